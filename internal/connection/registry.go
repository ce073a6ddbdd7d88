// Package connection holds each control plane's live state: its client, the turns to call Coder,
// and the one key list that its objects share. Nothing here blocks a worker: who must wait is woken later.
package connection

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/keylist"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/internal/loop"
)

const maxSpareKeys = 20_000

// Registry holds the connections of one process.
type Registry struct {
	now   func() time.Time
	wake  loop.Wake
	ticks atomic.Uint64
	// servers holds a *server for each URL.
	servers sync.Map

	mu     sync.Mutex
	byName map[types.NamespacedName]*Connection
	// followed is the one connection that each follower follows.
	followed map[loop.Target]*Connection
	// places are the turns that targets keep from one pass to the next.
	places map[loop.Target][Lanes]*Turn
	// owners holds the keyname.Owner of each key object that the process sees, whether it follows anything or not.
	owners sync.Map
}

// NewRegistry returns an empty registry.
func NewRegistry(now func() time.Time, wake loop.Wake) *Registry {
	return &Registry{
		now: now, wake: wake, byName: map[types.NamespacedName]*Connection{}, followed: map[loop.Target]*Connection{},
		places: map[loop.Target][Lanes]*Turn{},
	}
}

// Tick marks this moment: every list that begins later has a higher tick.
func (r *Registry) Tick() keylist.Tick { return keylist.Tick(r.ticks.Load()) }

// For returns a control plane's connection, which is unsettled until its reconciler has run.
func (r *Registry) For(controlPlane types.NamespacedName) *Connection {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byName[controlPlane] == nil {
		r.byName[controlPlane] = &Connection{
			registry:  r,
			name:      controlPlane,
			server:    &server{},
			followers: map[loop.Target]Interest{},
			turns:     turns{shares: map[party]*share{}},
			awaiting:  map[loop.Target]struct{}{},
		}
	}
	return r.byName[controlPlane]
}

// spare is how many keys a list may keep for objects that do not follow its connection. After a restart they have
// yet to, and so they share the first list. The bound is on all connections together.
func (r *Registry) spare() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maxSpareKeys / max(len(r.byName), 1)
}

func (r *Registry) serverAt(url string) *server {
	stored, _ := r.servers.LoadOrStore(url, &server{})
	s, _ := stored.(*server)
	return s
}

// All returns every connection, in order of name.
func (r *Registry) All() []*Connection {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := make([]*Connection, 0, len(r.byName))
	for _, c := range r.byName {
		all = append(all, c)
	}
	slices.SortFunc(all, func(a, b *Connection) int {
		return cmp.Or(cmp.Compare(a.name.Namespace, b.name.Namespace), cmp.Compare(a.name.Name, b.name.Name))
	})
	return all
}

// Drop ends the connection of a control plane that is gone.
func (r *Registry) Drop(controlPlane types.NamespacedName) {
	r.mu.Lock()
	c := r.byName[controlPlane]
	delete(r.byName, controlPlane)
	r.mu.Unlock()
	if c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.reset(nil, condition.Verdict{})
	}
}

// Loop returns the loop that keeps each connection's key list fresh. It is apart from the control plane's loop,
// so that a slow renewal never delays the kill switch.
func (r *Registry) Loop() loop.Loop {
	return loop.Loop{
		Name:     loop.KeyLists,
		Workers:  0, // A list costs the API server nothing, and a revocation may be waiting for it.
		Affected: r.noteOwners,
		Reconcile: func(ctx context.Context, name types.NamespacedName) (time.Time, error) {
			r.mu.Lock()
			c := r.byName[name]
			r.mu.Unlock()
			if c == nil {
				return time.Time{}, nil
			}
			return c.poll(ctx), nil
		},
	}
}

// noteOwners only listens: no change to an object calls for a list.
func (r *Registry) noteOwners(_ context.Context, before, after client.Object) []types.NamespacedName {
	if _, isKey := loop.Subject(before, after).(*v1alpha1.CoderAIGatewayKey); !isKey {
		return nil
	}
	if after != nil {
		r.owners.LoadOrStore(keyname.OwnerOf(after.GetUID()), nil)
	}
	if before != nil && (after == nil || after.GetUID() != before.GetUID()) {
		r.owners.Delete(keyname.OwnerOf(before.GetUID()))
	}
	return nil
}

func (r *Registry) isLive(owner keyname.Owner) bool {
	_, live := r.owners.Load(owner)
	return live
}
