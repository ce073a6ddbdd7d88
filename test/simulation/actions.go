package simulation

import (
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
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
	keySpec   = v1alpha1.CoderAIGatewayKeySpec
	keyStatus = v1alpha1.CoderAIGatewayKeyStatus
	key       = v1alpha1.CoderAIGatewayKey
	plane     = v1alpha1.CoderControlPlane
)

// actions are those that random histories draw from.
var actions = slices.Concat(ordinaryUse, secretEdits, incidents, connections, teams, weather, lastingTroubles())

var actionsByName = byName(slices.Concat(actions, directions), func(a *action) string { return a.name })

func actionNamed(name string) *action { return mustFind(actionsByName, name) }

var ordinaryUse = []*action{
	{"wait", Use, false, func(*world, string) {}},
	{"create", Use, false, func(w *world, name string) { w.createKey(name, name) }},
	{"trigger", Use, true, func(w *world, name string) { w.setTrigger(name, w.freshName("t")) }},
	{"delete", Use, true, func(w *world, name string) { w.remove(memkube.Keys, name) }},
	{"add five consumers", Use, false, func(w *world, name string) {
		for i := range 5 {
			w.addConsumer(name+"-extra"+strconv.Itoa(i), name)
		}
	}},
	{"rotate daily", Use, false, editSpec(func(s *keySpec) { s.Rotation.IntervalSeconds = new(int64(86400)) })},
	{"wait for no consumer", Use, false, editSpec(func(s *keySpec) { s.Rotation.ConsumerWaitSeconds = new(int64(0)) })},
	{"restart no consumers", Use, false, editSpec(func(s *keySpec) { s.RestartConsumers = new(false) })},
	{"retain", Use, false, editSpec(func(s *keySpec) { s.DeletionPolicy = v1alpha1.DeletionPolicyRetain })},
	{"suspend or resume", People, false, editSpec(func(s *keySpec) { s.Suspend = !s.Suspend })},
	{"set a bad window", People, false, editSpec(func(s *keySpec) {
		s.Rotation.Window = &v1alpha1.CoderAIGatewayKeyRotationWindow{Schedule: "often"}
	})},
	{"revert the spec", People, false, editSpec(func(s *keySpec) {
		*s = keySpec{ControlPlaneRef: s.ControlPlaneRef, SecretName: s.SecretName}
	})},
	{"trigger A, B, A", Missed, false, func(w *world, name string) {
		for _, trigger := range []string{"A", "B", "A"} {
			w.setTrigger(name, trigger)
		}
	}},
	{"trigger every 20 s", People, false, func(w *world, name string) {
		for i := range 13 {
			w.after(time.Duration(i)*20*time.Second, func() { w.setTrigger(name, w.freshName("t")) })
		}
	}},
	{"delete and re-create", Missed, false, func(w *world, name string) {
		w.remove(memkube.Keys, name)
		for _, wait := range []time.Duration{0, time.Second, 17 * time.Second} {
			w.after(wait, func() { w.createKey(name, name) })
		}
	}},
	{"another controller adds a finalizer", TwoActors, true, (*world).holdBriefly},
	{"a second object wants the Secret", TwoActors, false, func(w *world, name string) {
		w.createKey(beside(name, "rival"), name)
	}},
	{"an object wants the token's Secret", TwoActors, false, func(w *world, name string) {
		if secret := w.tokenSecretName(name); secret != "" {
			w.createKey(beside(secret, "rival"), secret)
		}
	}},
}

var secretEdits = []*action{
	{"edit the Secret", People, true, editSecret(func(s *corev1.Secret) {
		s.Data = map[string][]byte{v1alpha1.KeyData: []byte("edited")}
	})},
	{"delete the Secret", People, true, func(w *world, name string) { w.remove(memkube.Secrets, name) }},
	{"strip the Secret's labels and annotations", People, false, editSecret(func(s *corev1.Secret) {
		s.Labels, s.Annotations = nil, nil
	})},
	{"strip the Secret's owner", People, false, editSecret(func(s *corev1.Secret) { s.OwnerReferences = nil })},
	{"make the Secret immutable", Refuses, false, editSecret(func(s *corev1.Secret) { s.Immutable = new(true) })},
	{"edit the Secret and undo that", Missed, false, func(w *world, name string) {
		before := w.secret(name)
		edit(w, before, func(s *corev1.Secret) { s.Data = nil })
		edit(w, w.secret(name), func(s *corev1.Secret) { s.Data = maps.Clone(before.Data) })
	}},
	{"roll the Secret back", People, true, (*world).rollSecretBack},
	{"replace the Secret with a hand-made one", People, true, func(w *world, name string) {
		w.remove(memkube.Secrets, name)
		data := map[string][]byte{v1alpha1.KeyData: []byte(w.coders[0].AddKey(w.freshName("hand-made-")).Secret)}
		w.create(&corev1.Secret{ObjectMeta: objectMeta(name), Data: data})
	}},
	{"hand the Secret over", Use, false, func(w *world, name string) {
		if object := w.key(name); object != nil {
			edit(w, w.secret(name), func(s *corev1.Secret) {
				s.OwnerReferences = []metav1.OwnerReference{v1alpha1.ControllerReference(v1alpha1.KindKey, object)}
			})
		}
	}},
	{"adopt", Use, false, func(w *world, name string) { w.offerSecret(name, false) }},
	{"adopt and retire the old key", Use, false, func(w *world, name string) { w.offerSecret(name, true) }},
}

var incidents = []*action{
	{"delete the key in Coder", People, true, func(w *world, name string) {
		if held := w.heldBy(name); held != nil && held.alive {
			held.killedAt, held.killed = w.step, w.now
			held.coder.DeleteKey(held.ID)
		}
	}},
	{"make keys with names like ours", People, false, (*world).addLookAlikes},
	{"revoke", People, true, func(w *world, name string) {
		edit(w, w.key(name), func(k *key) {
			k.Spec.Rotation.RevokeBelowSerial = min(max(k.Status.NextSerial, 0), maxRevokeBelowSerial)
		})
	}},
	{"revoke a thousand serials ahead", People, false, editSpec(func(s *keySpec) {
		s.Rotation.RevokeBelowSerial = min(s.Rotation.RevokeBelowSerial+1000, maxRevokeBelowSerial)
	})},
	{"revoke below the highest serial", People, false, editSpec(func(s *keySpec) {
		s.Rotation.RevokeBelowSerial = maxRevokeBelowSerial
	})},
	{"lose the status", People, false, func(w *world, name string) {
		w.setStatus(name, func(_ *objectFacts, s *keyStatus) { *s = keyStatus{} })
	}},
	{"roll the status back", People, false, func(w *world, name string) {
		w.setStatus(name, func(o *objectFacts, s *keyStatus) { *s = o.formerStatus })
	}},
	{"put an absurd serial in the status", People, false, (*world).spoilSerial},
	{"restore a backup with new UIDs", People, false, func(w *world, _ string) { w.restoreElsewhere() }},
	{"restore etcd", Stale, false, func(w *world, _ string) { w.rollBack() }},
}

var connections = []*action{
	{"turn allowKeys off or on", People, false, func(w *world, name string) {
		edit(w, w.controlPlane(name), func(c *plane) { c.Spec.AIGateway.AllowKeys = !c.Spec.AIGateway.AllowKeys })
	}},
	{"delete the control plane", People, false, func(w *world, name string) {
		w.remove(memkube.ControlPlanes, beside(name, controlPlaneName))
	}},
	{"connect", Use, false, (*world).connect},
	{"connect to another Coder", People, false, func(w *world, name string) { w.connectTo(name, w.coders[1]) }},
	{"copy Coder", Use, false, func(w *world, _ string) { w.copyCoder() }},
	{"connect to the copy", People, false, (*world).connectToCopy},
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

var teams = []*action{
	{"share", Teams, false, (*world).share},
	{"stop sharing", Teams, false, (*world).stopSharing},
	{"connect locally", Teams, false, (*world).connectLocally},
	{"delete the source", Teams, false, func(w *world, _ string) { w.remove(memkube.ControlPlanes, source) }},
}

func editSpec(change func(*keySpec)) func(*world, string) {
	return func(w *world, name string) { edit(w, w.key(name), func(k *key) { change(&k.Spec) }) }
}

func editSecret(change func(*corev1.Secret)) func(*world, string) {
	return func(w *world, name string) { edit(w, w.secret(name), change) }
}
