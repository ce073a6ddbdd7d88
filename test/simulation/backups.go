package simulation

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/fake/memkube"
)

// backup is a snapshot of etcd, with the facts that only the cluster's objects carry.
type backup struct {
	memkube.Snapshot
	objects      map[types.UID]objectFacts
	gone         map[types.UID]bool
	tokenSecrets map[string]string
}

// backUp is called before each episode, so that "restore etcd" undoes the one before it.
// It leaves out a cluster in which a person's action is half done, since nobody would finish that after the restore.
func (w *world) backUp() {
	if len(w.agenda) > 0 || len(w.api.Terminating) > 0 {
		return
	}
	w.backup = &backup{w.api.Snapshot(), map[types.UID]objectFacts{}, maps.Clone(w.gone), maps.Clone(w.tokenSecrets)}
	for uid, o := range w.objects {
		w.backup.objects[uid] = *o
	}
}

// rollBack restores etcd: every object is as it was, with the same UID. Coder and running gateways go on as they are.
func (w *world) rollBack() {
	if w.backup == nil || len(w.api.Terminating) > 0 {
		return
	}
	w.stopOperator(time.Second)
	for _, o := range w.objects {
		if held := w.heldBy(o.secretName); held != nil {
			held.replace(w.now)
		}
	}
	running := w.api.List(memkube.Pods, "")
	w.api.Restore(w.backup.Snapshot)
	w.gone, w.tokenSecrets = maps.Clone(w.backup.gone), maps.Clone(w.backup.tokenSecrets)
	for uid, o := range w.objects {
		then, existed := w.backup.objects[uid]
		if !existed {
			w.gone[uid], w.abandoned[ownerOf(o.latest)] = true, true
		} else if !w.gone[uid] {
			o.latest, o.revokedBelow, o.absurd = then.latest, then.revokedBelow, then.absurd
			o.specChangedAt, o.needsListAfter, o.rolledBackAt = w.step, w.step, w.step
			w.forget(o)
		}
	}
	for _, secret := range w.api.List(memkube.Secrets, "") {
		w.tamperedAt[nameOf(secret)] = w.step
	}
	clear(w.rolled)
	w.keepPods(running)
}

// restoreElsewhere turns the cluster into another one, restored from its backup: new UIDs, no status, no owner
// references. The original lives on out of sight, and whatever it made in Coder is no longer ours.
func (w *world) restoreElsewhere() {
	if len(w.agenda) > 0 || len(w.api.Terminating) > 0 {
		return // What is under way belongs to the original.
	}
	w.stopOperator(time.Second)
	w.backup = nil
	for kind := range memkube.Records {
		for _, object := range w.api.List(kind, "") {
			w.abandoned[ownerOf(object)] = true
			if owner := object.GetAnnotations()["coder.com/outlives-control-plane"]; owner != "" {
				w.bequeathed[owner] = true
			}
			edit(w, object, func(o client.Object) { o.SetFinalizers(nil) })
			w.remove(kind, nameOf(object))
			if restored := memkube.Clone(object); object.GetDeletionTimestamp() == nil {
				restored.SetOwnerReferences(nil)
				w.create(restored)
			}
		}
	}
}

// keepPods has the pods outlive a restore, but for those of workloads that the backup lacks.
func (w *world) keepPods(running []client.Object) {
	for _, object := range w.api.List(memkube.Pods, "") {
		w.remove(memkube.Pods, nameOf(object))
	}
	for _, object := range running {
		w.create(memkube.Clone(object))
	}
	for _, name := range slices.Sorted(maps.Keys(w.pods)) {
		p, workload := w.pods[name], w.api.Get(memkube.Workloads, named(name))
		if workload == nil {
			w.stopPod(p.runningPod, p.running)
			w.stopPod(p.startingPod, p.starting)
			delete(w.pods, name)
		} else if workload.GetGeneration() != p.generation {
			p.generation = 0 // Its number will be used again, for another template.
		}
	}
}

func (w *world) stopPod(name string, gateway *codersim.Gateway) {
	if w.remove(memkube.Pods, name); gateway != nil {
		gateway.Stop(0)
	}
}
