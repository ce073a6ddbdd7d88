package simulation

import (
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/test/fake/memkube"
)

// collectGarbage does what Kubernetes' garbage collector does, and ends the deletion of an empty namespace.
func (w *world) collectGarbage() {
	for _, object := range w.api.List(memkube.Secrets, "") {
		if owner := metav1.GetControllerOfNoCopy(object); owner != nil && w.gone[owner.UID] {
			w.remove(memkube.Secrets, nameOf(object))
		}
	}
	maps.DeleteFunc(w.api.Terminating, func(space string, _ bool) bool { return w.isEmpty(space) })
}

func (w *world) isEmpty(space string) bool {
	for kind := range memkube.Records {
		if len(w.api.List(kind, space)) > 0 {
			return false
		}
	}
	return true
}

// deleteNamespace deletes one kind after another, in any order.
func (w *world) deleteNamespace(name string) {
	space := named(name).Namespace
	w.api.Terminating[space] = true
	for i, kind := range w.random.Perm(int(memkube.Records)) {
		w.after(time.Duration(i)*time.Second, func() {
			for _, object := range w.api.List(memkube.Kind(kind), space) {
				w.remove(memkube.Kind(kind), nameOf(object))
			}
		})
	}
}
