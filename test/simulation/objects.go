package simulation

import (
	"cmp"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/fake/memkube"
)

// Reading and changing the objects in the cluster, as a person does.
// A name is "a" in the first team's namespace, and "team-b/a" in any other.

func named(name string) types.NamespacedName {
	dir, base := path.Split(name)
	return types.NamespacedName{Namespace: cmp.Or(strings.TrimSuffix(dir, "/"), namespace), Name: base}
}

func nameIn(space, name string) string {
	if space == namespace {
		return name
	}
	return space + "/" + name
}

func nameOf(object client.Object) string { return nameIn(object.GetNamespace(), object.GetName()) }

// beside names something in the namespace of another.
func beside(other, name string) string { return nameIn(named(other).Namespace, name) }

func objectMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: named(name).Namespace, Name: named(name).Name}
}

func (w *world) key(name string) *key { return memkube.As[*key](w.api.Get(memkube.Keys, named(name))) }

func (w *world) secret(name string) *corev1.Secret {
	return memkube.As[*corev1.Secret](w.api.Get(memkube.Secrets, named(name)))
}

// controlPlane returns the one in the namespace of the given name.
func (w *world) controlPlane(name string) *plane {
	return memkube.As[*plane](w.api.Get(memkube.ControlPlanes, named(beside(name, controlPlaneName))))
}

// sourceName names the control plane that has, or would have, the connection for the namespace of the given name.
func (w *world) sourceName(name string) string {
	if own := w.controlPlane(name); own != nil && own.Spec.SharedFrom != nil {
		return nameIn(own.Spec.SharedFrom.Namespace, own.Spec.SharedFrom.Name)
	}
	return beside(name, controlPlaneName)
}

// tokenSecretName names the Secret that the source's status last gave for its working token.
func (w *world) tokenSecretName(name string) string { return w.tokenSecrets[w.sourceName(name)] }

// value returns one value of a Secret, or "".
func (w *world) value(secretName, dataKey string) string {
	return valueOf(w.secret(secretName), dataKey)
}

// heldBy returns the key in a Secret, or nil.
func (w *world) heldBy(secretName string) *keyFacts {
	return w.keysByValue[w.value(secretName, v1alpha1.KeyData)]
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
