package gatewaykey

import (
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
)

// ahead holds what the API server has shown to an object's passes, until the cache catches up. Acting on the older copy
// would be safe, but would cost live reads, and writes that conflict. The watch's echo of such a copy needs no pass.
//
// Invariant: a pass decides on each copy that it puts here, or fails and is retried. So no change goes unanswered.
type ahead[T any, P pointer[T]] struct {
	mu sync.Mutex
	// copies are by the name of the key's object.
	copies map[types.NamespacedName]P
}

type pointer[T any] interface {
	*T
	client.Object
}

type (
	objectsAhead = ahead[v1alpha1.CoderAIGatewayKey, *v1alpha1.CoderAIGatewayKey]
	secretsAhead = ahead[corev1.Secret, *corev1.Secret]
)

func (a *ahead[T, P]) put(name types.NamespacedName, seen P) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.copies == nil {
		a.copies = map[types.NamespacedName]P{}
	}
	a.copies[name] = seen
}

func (a *ahead[T, P]) forget(name types.NamespacedName) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.copies, name)
}

func (a *ahead[T, P]) get(name types.NamespacedName) P {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.copies[name]
}

// newest returns what the cache has, or our later copy.
func (a *ahead[T, P]) newest(name types.NamespacedName, readCache func() (P, error)) (P, error) {
	seen := a.get(name) // First, or an echo could take it away after a read that was too early to show it.
	cached, err := readCache()
	if isLaterCopy(seen, cached) {
		return seen, err
	}
	a.forget(name)
	return cached, err
}

// hear takes in a version from the watch, which is nil for a deletion, and reports whether it is news.
func (a *ahead[T, P]) hear(name types.NamespacedName, watched P) (isNews bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	seen := a.copies[name]
	if isLaterCopy(seen, watched) {
		return false
	}
	delete(a.copies, name)
	return watched == nil || versionOf(seen) != versionOf(watched)
}

// isLaterCopy compares names too, because an object that is re-created may name another Secret.
func isLaterCopy[T any, P pointer[T]](seen, than P) bool {
	return isNewer(versionOf(seen), versionOf(than)) && seen.GetName() == than.GetName()
}

// versionOf is "" for what does not exist.
func versionOf[T any, P pointer[T]](object P) string {
	if object == nil {
		return ""
	}
	return object.GetResourceVersion()
}

// isNewer is false if either version is empty.
func isNewer(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err == nil && order > 0
}
