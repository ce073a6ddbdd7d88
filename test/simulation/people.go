package simulation

import (
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/fake/memkube"
)

// The longer of the things that people do.

func (w *world) createKey(name, secretName string) {
	w.create(&key{ObjectMeta: objectMeta(name), Spec: keySpec{
		ControlPlaneRef: v1alpha1.CoderControlPlaneReference{Name: controlPlaneName},
		SecretName:      named(secretName).Name,
	}})
	if name == secretName {
		w.addConsumer(name, secretName)
	}
}

func (w *world) setTrigger(name, trigger string) {
	edit(w, w.key(name), func(k *key) { k.Spec.Rotation.Trigger = trigger })
}

const otherFinalizer = "example.com/other"

// holdBriefly is another controller, which keeps a finalizer on the object for a second.
func (w *world) holdBriefly(name string) {
	edit(w, w.key(name), func(k *key) { controllerutil.AddFinalizer(k, otherFinalizer) })
	w.after(time.Second, func() {
		edit(w, w.key(name), func(k *key) { controllerutil.RemoveFinalizer(k, otherFinalizer) })
	})
}

// addLookAlikes makes keys by hand whose names are nearly an object's.
func (w *world) addLookAlikes(name string) {
	if object := w.key(name); object != nil {
		for _, format := range []string{"ck8s-%s-0%d", "ck8s-%s-%d-copy", "old-ck8s-%s-%d"} {
			w.coders[0].AddKey(fmt.Sprintf(format, ownerOf(object), w.step))
		}
	}
}

// connect supplies a token, and makes a control plane with a connection of its own if there is none.
func (w *world) connect(name string) {
	w.supply(name, w.coders[0])
	w.create(&plane{ObjectMeta: objectMeta(w.sourceName(name)), Spec: v1alpha1.CoderControlPlaneSpec{
		ConnectionSecretName: connectionName, AIGateway: v1alpha1.CoderControlPlaneAIGateway{AllowKeys: true},
	}})
}

// supply puts a fresh token in the connection Secret that serves the namespace of the given name.
func (w *world) supply(name string, coder *deployment) {
	if coder != w.coders[0] && w.movedAt == 0 {
		w.movedAt = w.step
	}
	token := coder.AddToken("admin", "supplied-"+strconv.Itoa(len(w.tokensByValue)), codersim.DefaultTokenLifetime)
	w.setConnection(name, map[string][]byte{
		v1alpha1.URLData: []byte(coder.url()), v1alpha1.TokenData: []byte(token.Value),
	})
}

func (w *world) connectionName(name string) string { return beside(w.sourceName(name), connectionName) }

func (w *world) setConnection(name string, data map[string][]byte) {
	secretName := w.connectionName(name)
	if former := w.secret(secretName); former != nil {
		w.formerConnections[secretName] = former.Data
	}
	w.create(&corev1.Secret{ObjectMeta: objectMeta(secretName), Data: data})
	edit(w, w.secret(secretName), func(s *corev1.Secret) { s.Data = data })
	edit(w, w.controlPlane(secretName), func(c *plane) {
		metav1.SetMetaDataAnnotation(&c.ObjectMeta, "connected", strconv.Itoa(w.changes))
	})
}

func (w *world) setStatus(name string, status func(*objectFacts) v1alpha1.CoderAIGatewayKeyStatus) {
	if object := w.key(name); object != nil {
		facts, next := w.objects[object.UID], memkube.Clone(object)
		facts.amnesiaAt, next.Status = w.step, status(facts)
		_, _ = w.api.UpdateStatus(next)
		for _, key := range w.keys {
			if key.object == facts {
				key.replaced = key.firstReplaced // Only status knew of a second grace period.
			}
		}
	}
}

func (w *world) stopOperator(length time.Duration) {
	for _, p := range w.processes {
		w.kill(p)
	}
	w.elect(length, 0)
}

// restore turns the cluster into another one, restored from its backup: new UIDs, no status, no owner references.
// The original lives on out of sight, and whatever it made in Coder is no longer ours.
func (w *world) restore() {
	if len(w.api.Terminating) > 0 || len(w.agenda) > 0 {
		return // What is under way belongs to the original.
	}
	w.stopOperator(time.Second)
	for kind := range memkube.Records {
		for _, object := range w.api.List(kind, "") {
			w.abandoned[ownerOf(object)] = true
			edit(w, object, func(o client.Object) { o.SetFinalizers(nil) })
			w.remove(kind, nameOf(object))
			if restored := memkube.Clone(object); object.GetDeletionTimestamp() == nil {
				restored.SetOwnerReferences(nil)
				w.create(restored)
			}
		}
	}
}
