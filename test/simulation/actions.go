package simulation

import (
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/fake/memkube"
)

// action is something that a person, or the world, does between the operator's calls.
type action struct {
	name  string
	class Class
	// interrupts is true if it is also tried at each write of the operator's.
	interrupts bool
	do         func(w *world, object string)
}

type (
	keySpec = v1alpha1.CoderAIGatewayKeySpec
	key     = v1alpha1.CoderAIGatewayKey
	plane   = v1alpha1.CoderControlPlane
)

var actions = slices.Concat(ordinaryUse, secretEdits, incidents, weather, lastingTroubles())

var actionsByName = byName(actions, func(a *action) string { return a.name })

func actionNamed(name string) *action { return mustFind(actionsByName, name) }

var ordinaryUse = []*action{
	{"wait", Use, false, func(*world, string) {}},
	{"create", Use, false, func(w *world, name string) { w.createKey(name, name) }},
	{"trigger", Use, true, func(w *world, name string) { w.setTrigger(name, strconv.Itoa(w.step)) }},
	{"delete", Use, true, func(w *world, name string) { w.remove(memkube.Keys, name) }},
	{"rotate daily", Use, false, editSpec(func(s *keySpec) { s.Rotation.IntervalSeconds = new(int64(day / time.Second)) })},
	{"restart no consumers", Use, false, editSpec(func(s *keySpec) { s.RestartConsumers = new(false) })},
	{"retain", Use, false, editSpec(func(s *keySpec) { s.DeletionPolicy = v1alpha1.DeletionPolicyRetain })},
	{"suspend or resume", People, false, editSpec(func(s *keySpec) { s.Suspend = !s.Suspend })},
	{"set a bad window", People, false, editSpec(func(s *keySpec) { s.Rotation.Window = &v1alpha1.CoderAIGatewayKeyRotationWindow{Schedule: "often"} })},
	{"revert the spec", People, false, editSpec(func(s *keySpec) { *s = keySpec{ControlPlaneRef: s.ControlPlaneRef, SecretName: s.SecretName} })},
	{"trigger A, B, A", Missed, false, func(w *world, name string) {
		for _, trigger := range []string{"A", "B", "A"} {
			w.setTrigger(name, trigger)
		}
	}},
	{"trigger every 20 s", People, false, func(w *world, name string) {
		for i := range 13 {
			w.after(time.Duration(i)*20*time.Second, func() { w.setTrigger(name, strconv.Itoa(w.step)) })
		}
	}},
	{"delete and re-create", Missed, false, func(w *world, name string) {
		w.remove(memkube.Keys, name)
		for _, wait := range []time.Duration{0, time.Second, 17 * time.Second} {
			w.after(wait, func() { w.createKey(name, name) })
		}
	}},
	{"another controller adds a finalizer", TwoActors, true, (*world).holdBriefly},
	{"a second object wants the Secret", TwoActors, false, func(w *world, name string) { w.createKey(beside(name, "rival"), name) }},
	{"an object wants the token's Secret", TwoActors, false, func(w *world, name string) {
		w.createKey(beside(name, "rival"), controlPlaneName+v1alpha1.TokenSecretSuffix)
	}},
}

var secretEdits = []*action{
	{"edit the Secret", People, true, editSecret(func(s *corev1.Secret) { s.Data = map[string][]byte{v1alpha1.KeyData: []byte("edited")} })},
	{"delete the Secret", People, true, func(w *world, name string) { w.remove(memkube.Secrets, name) }},
	{"strip the Secret's labels and annotations", People, false, editSecret(func(s *corev1.Secret) { s.Labels, s.Annotations = nil, nil })},
	{"strip the Secret's owner", People, false, editSecret(func(s *corev1.Secret) { s.OwnerReferences = nil })},
	{"make the Secret immutable", Refuses, false, editSecret(func(s *corev1.Secret) { s.Immutable = new(true) })},
	{"edit the Secret and undo that", Missed, false, func(w *world, name string) {
		before := w.secret(name)
		edit(w, before, func(s *corev1.Secret) { s.Data = nil })
		edit(w, w.secret(name), func(s *corev1.Secret) { s.Data = maps.Clone(before.Data) })
	}},
	{"roll the Secret back", People, true, func(w *world, name string) {
		if old := w.formerSecrets[name]; old != nil {
			edit(w, w.secret(name), func(s *corev1.Secret) { s.Data, s.Annotations = maps.Clone(old.Data), maps.Clone(old.Annotations) })
		}
	}},
	{"replace the Secret with a hand-made one", People, true, func(w *world, name string) {
		w.remove(memkube.Secrets, name)
		handMade := w.coders[0].AddKey("hand-made-" + strconv.Itoa(w.step))
		w.create(&corev1.Secret{ObjectMeta: objectMeta(name), Data: map[string][]byte{v1alpha1.KeyData: []byte(handMade.Secret)}})
	}},
	{"hand the Secret over", Use, false, func(w *world, name string) {
		if object := w.key(name); object != nil {
			edit(w, w.secret(name), func(s *corev1.Secret) {
				s.OwnerReferences = []metav1.OwnerReference{v1alpha1.ControllerReference(v1alpha1.KindKey, object)}
			})
		}
	}},
}

var incidents = []*action{
	{"delete the key in Coder", People, true, func(w *world, name string) {
		if held := w.heldBy(name); held != nil && held.alive {
			held.killedAt = w.step
			held.coder.DeleteKey(held.ID)
		}
	}},
	{"make keys with names like ours", People, false, (*world).addLookAlikes},
	{"revoke", People, true, func(w *world, name string) {
		edit(w, w.key(name), func(k *key) { k.Spec.Rotation.RevokeBelowSerial = k.Status.NextSerial })
	}},
	{"lose the status", People, false, func(w *world, name string) {
		w.setStatus(name, func(*objectFacts) (none v1alpha1.CoderAIGatewayKeyStatus) { return none })
	}},
	{"roll the status back", People, false, func(w *world, name string) {
		w.setStatus(name, func(o *objectFacts) v1alpha1.CoderAIGatewayKeyStatus { return o.formerStatus })
	}},
	{"restore a backup, with new UIDs", People, false, func(w *world, _ string) { w.restore() }},
	{"turn allowKeys off or on", People, false, func(w *world, name string) {
		edit(w, w.controlPlane(name), func(c *plane) { c.Spec.AIGateway.AllowKeys = !c.Spec.AIGateway.AllowKeys })
	}},
	{"delete the control plane", People, false, func(w *world, name string) {
		w.remove(memkube.ControlPlanes, beside(name, controlPlaneName))
	}},
	{"connect", Use, false, (*world).connect},
	{"connect to another Coder", People, false, func(w *world, name string) { w.supply(name, w.coders[1]) }},
	{"put the previous connection Secret back", People, false, func(w *world, name string) {
		if former := w.formerConnections[w.connectionName(name)]; former != nil {
			w.setConnection(name, former)
		}
	}},
	{"delete the connection Secret", People, false, func(w *world, name string) {
		w.remove(memkube.Secrets, w.connectionName(name))
	}},
	{"delete the token Secret", People, false, func(w *world, name string) {
		w.remove(memkube.Secrets, w.tokenSecretName(name))
	}},
	{"delete the token in Coder", People, false, func(w *world, name string) {
		if held := w.workingToken(name); held != nil {
			held.coder.DeleteToken(held.ID)
		}
	}},
	{"delete the namespace", Refuses, false, (*world).deleteNamespace},
}

var weather = []*action{
	{"restart the operator", Crash, false, func(w *world, _ string) { w.stopOperator(time.Second) }},
	{"stop the operator for an hour", Crash, false, func(w *world, _ string) { w.stopOperator(time.Hour) }},
	{"run two leaders for 10 minutes", TwoActors, false, func(w *world, _ string) {
		w.startProcess(0)
		second := w.processes[len(w.processes)-1]
		w.after(10*time.Minute, func() {
			w.kill(second)
			w.elect(time.Second, 0)
		})
	}},
	{"every cache stops for an hour", Stale, false, func(w *world, _ string) {
		for _, p := range w.processes {
			for kind := range memkube.Workloads {
				w.freeze(p, kind, time.Hour)
			}
		}
	}},
	{"Coder is down for 4 minutes", Misbehaves, false, lapse(4*time.Minute, (*codersim.Server).SetDown, true)},
	{"Coder is down for 3 days", Clock, false, lapse(3*day, (*codersim.Server).SetDown, true)},
	{"Coder's licence lapses for 10 minutes", Misbehaves, false, lapse(10*time.Minute, (*codersim.Server).SetLicensed, false)},
	{"Coder's key routes vanish for 10 minutes", Misbehaves, false, lapse(10*time.Minute, (*codersim.Server).SetKeyRoutes, false)},
	{"Coder's clock gains an hour", Clock, false, func(w *world, _ string) { w.coders[0].skew += time.Hour }},
	{"the clock jumps 3 minutes", Clock, true, func(w *world, _ string) { w.now = w.now.Add(3 * time.Minute) }},
	{"the token falls due", Clock, false, func(w *world, _ string) { w.now = w.now.Add(codersim.DefaultTokenLifetime / 3) }},
	{"run to a second before the next deadline", Clock, false, runToDeadline(-time.Second)},
	{"run to the next deadline", Clock, false, runToDeadline(0)},
	{"run to a second after the next deadline", Clock, false, runToDeadline(time.Second)},
}

// lastingTroubles last long enough to reach the stall that ten failures cause.
func lastingTroubles() (all []*action) {
	for _, trouble := range troubles {
		all = append(all, &action{"for 3 hours, " + trouble.name, trouble.class, false, func(w *world, _ string) {
			w.troubles[trouble.name] = true
			w.after(3*time.Hour, func() { delete(w.troubles, trouble.name) })
		}})
	}
	return all
}

func editSpec(change func(*keySpec)) func(*world, string) {
	return func(w *world, name string) { edit(w, w.key(name), func(k *key) { change(&k.Spec) }) }
}

func editSecret(change func(*corev1.Secret)) func(*world, string) {
	return func(w *world, name string) { edit(w, w.secret(name), change) }
}

func lapse(length time.Duration, set func(*codersim.Server, bool), during bool) func(*world, string) {
	return func(w *world, _ string) {
		set(w.coders[0].Server, during)
		w.after(length, func() { set(w.coders[0].Server, !during) })
	}
}

func runToDeadline(offset time.Duration) func(*world, string) {
	return func(w *world, name string) {
		for _, p := range w.processes {
			for _, s := range p.slots {
				if s.Name == named(name) && s.distant && !s.alarm.IsZero() && s.alarm.Sub(w.now) <= 2*day {
					w.runUntil(s.alarm.Add(offset))
					return
				}
			}
		}
	}
}
