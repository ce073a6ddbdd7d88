package simulation

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/fake/memkube"
)

// Reading and changing the objects in the cluster, as a person does.

func named(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: namespace, Name: name}
}

func (w *world) key(name string) *v1alpha1.CoderAIGatewayKey {
	return memkube.As[*v1alpha1.CoderAIGatewayKey](w.api.Get(memkube.Keys, named(name)))
}

func (w *world) secret(name string) *corev1.Secret {
	return memkube.As[*corev1.Secret](w.api.Get(memkube.Secrets, named(name)))
}

func (w *world) controlPlane() *v1alpha1.CoderControlPlane {
	return memkube.As[*v1alpha1.CoderControlPlane](w.api.Get(memkube.ControlPlanes, named(controlPlaneName)))
}

// value returns one value of a Secret, or "".
func (w *world) value(secretName, dataKey string) string {
	return valueOf(w.secret(secretName), dataKey)
}

func valueOf(secret *corev1.Secret, dataKey string) string {
	if secret == nil {
		return ""
	}
	return string(secret.Data[dataKey])
}

// A person's writes may fail, as when the object exists already. Then the action has simply had no effect.

func (w *world) create(object client.Object) { _, _ = w.api.Create(object, false) }

func (w *world) remove(kind memkube.Kind, name string) {
	if object := w.api.Get(kind, named(name)); object != nil {
		_ = w.api.Delete(memkube.Clone(object))
	}
}

func edit[T interface {
	comparable
	client.Object
}](w *world, object T, change func(T)) {
	var none T
	if object != none {
		next := memkube.Clone(object)
		change(next)
		_, _ = w.api.Update(next, false)
	}
}
