package simulation

import (
	"fmt"
	"maps"
	"math"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"coder-key-operator/api/v1alpha1"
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

func (w *world) rollSecretBack(name string) {
	if old := w.formerSecrets[name]; old != nil {
		edit(w, w.secret(name), func(s *corev1.Secret) {
			s.Data, s.Annotations = maps.Clone(old.Data), maps.Clone(old.Annotations)
		})
	}
}

// offerSecret annotates a Secret for the object of the same name.
func (w *world) offerSecret(name string, withItsKey bool) {
	edit(w, w.secret(name), func(s *corev1.Secret) {
		metav1.SetMetaDataAnnotation(&s.ObjectMeta, v1alpha1.AdoptByAnnotation, named(name).Name)
		delete(s.Annotations, v1alpha1.AdoptBySpentAnnotation)
		if withItsKey {
			delete(s.Annotations, v1alpha1.RetireOldKeySpentAnnotation)
			metav1.SetMetaDataAnnotation(&s.ObjectMeta, v1alpha1.RetireOldKeyAnnotation, "true")
		}
	})
}

func (w *world) setStatus(name string, change func(*objectFacts, *keyStatus)) {
	if object := w.key(name); object != nil {
		o, next := w.objects[object.UID], memkube.Clone(object)
		change(o, &next.Status)
		w.forget(o)
		_, _ = w.api.UpdateStatus(next)
	}
}

// forget drops the facts that only an object's status carried.
func (w *world) forget(o *objectFacts) {
	o.amnesiaAt, o.pulled, o.resumed, o.suspensionSeen = w.step, nil, time.Time{}, false
	for _, key := range w.keys {
		if key.object == o {
			key.replaced, key.awaitsRoll = key.firstReplaced, false
		}
	}
}

func (w *world) spoilSerial(name string) {
	w.setStatus(name, func(o *objectFacts, s *keyStatus) {
		serials := []*int64{&s.NextSerial, &s.RevokedBelowSerial, &s.SweptBelowSerial}
		if s.CurrentKey != nil {
			serials = append(serials, &s.CurrentKey.Serial)
		}
		*pick(w.random, serials), o.absurd = pick(w.random, []int64{math.MaxInt64, maxRevokeBelowSerial, -1}), true
	})
}

// freshName returns a name that no other in this run has.
func (w *world) freshName(prefix string) string {
	w.named[prefix]++
	return prefix + strconv.Itoa(w.named[prefix])
}

func (w *world) stopOperator(length time.Duration) {
	for _, p := range w.processes {
		w.kill(p)
	}
	w.elect(length, 0)
}
