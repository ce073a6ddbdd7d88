package loop

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Memories holds what a process remembers of each object between passes. Losing it costs time, never safety.
// A loop runs one pass at a time for a name, so the values need no lock.
type Memories[T any] struct {
	mu     sync.Mutex
	byName map[types.NamespacedName]*memory[T]
}

type memory[T any] struct {
	uid   types.UID
	value T
}

// Of returns an object's memory. An object that is re-created under the same name starts afresh.
func (m *Memories[T]) Of(object client.Object) *T {
	m.mu.Lock()
	defer m.mu.Unlock()
	name := client.ObjectKeyFromObject(object)
	if known := m.byName[name]; known != nil && known.uid == object.GetUID() {
		return &known.value
	}
	if m.byName == nil {
		m.byName = map[types.NamespacedName]*memory[T]{}
	}
	m.byName[name] = &memory[T]{uid: object.GetUID()}
	return &m.byName[name].value
}

// Forget drops the memory of an object that is gone.
func (m *Memories[T]) Forget(name types.NamespacedName) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.byName, name)
}
