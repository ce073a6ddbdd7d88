// Package loop says what a control loop is, apart from what runs it:
// a pool in the operator, and a scheduler on a virtual clock in the simulation.
package loop

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Name identifies a loop.
type Name string

// The operator's loops.
const (
	GatewayKeys    Name = "gatewaykey"
	Backstop       Name = "backstop"
	ControlPlanes  Name = "controlplane"
	KeyLists       Name = "keylist"
	CleanupRecords Name = "cleanup"
	Rollouts       Name = "rollout"
	Patches        Name = "patch"
)

// Loop is a reconciler with its watches. It starts no goroutine and no timer of its own.
type Loop struct {
	Name Name
	// Workers is how many routine passes may run at once, not counting those that hang. 0 means any number.
	Workers int
	// Reconcile returns when to run again, or the zero time to wait for a wake-up. After an error it is retried.
	Reconcile func(ctx context.Context, name types.NamespacedName) (time.Time, error)
	// Urgent, if set, reports from the cache whether a target has a revocation to do, and so waits behind nothing.
	Urgent func(ctx context.Context, name types.NamespacedName) bool
	// Affected names what to reconcile when a watched object changes. Before is nil for a creation,
	// and after is nil for a deletion.
	Affected func(ctx context.Context, before, after client.Object) []types.NamespacedName
}

// Target is one object of one loop.
type Target struct {
	Loop Name
	Name types.NamespacedName
}

// Wake queues a target. It never blocks.
type Wake func(Target)

// Subject returns the object that a change is about.
func Subject(before, after client.Object) client.Object {
	if after != nil {
		return after
	}
	return before
}

// Reconfigured reports whether a change is more than one to status or metadata.
// The start of a deletion counts, because it moves the generation.
func Reconfigured(before, after client.Object) bool {
	return before == nil || after == nil ||
		before.GetUID() != after.GetUID() || before.GetGeneration() != after.GetGeneration()
}
