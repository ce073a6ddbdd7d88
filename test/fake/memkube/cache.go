package memkube

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
)

// Cache is one process's informers. Each kind follows the API on its own, as far as it is told to.
type Cache struct {
	api    *API
	stores [Workloads]store
	seen   [Workloads]int
}

// NewCache returns a cache that has seen nothing.
func NewCache(api *API) *Cache { return &Cache{api: api} }

// Behind is the number of changes to a kind that the cache has not seen.
func (c *Cache) Behind(kind Kind) int { return len(c.api.log[kind]) - c.seen[kind] }

// List returns the cached objects of a kind.
func (c *Cache) List(kind Kind) []client.Object { return c.stores[kind].list("") }

// Advance takes in the next change to a kind, and returns it as the watch shows it, if it does.
func (c *Cache) Advance(kind Kind) (Change, bool) {
	change := c.api.log[kind][c.seen[kind]]
	c.seen[kind]++
	change = Change{selected(change.Before), selected(change.After)}
	switch {
	case change.After != nil:
		c.stores[kind] = c.stores[kind].with(client.ObjectKeyFromObject(change.After), change.After)
	case change.Before != nil:
		c.stores[kind] = c.stores[kind].with(client.ObjectKeyFromObject(change.Before), nil)
	}
	return change, change != Change{}
}

// selected applies the operator's label selectors.
func selected(object client.Object) client.Object {
	if object == nil {
		return nil
	}
	kind, labels := KindOf(object), object.GetLabels()
	if (kind == Secrets && labels[v1alpha1.ManagedByLabel] != v1alpha1.Manager) ||
		(kind == Records && labels[v1alpha1.CleanupRecordLabel] != "true") {
		return nil
	}
	return object
}
