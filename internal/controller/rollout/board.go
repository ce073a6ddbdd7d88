// Package rollout rolls the consumers of a key, and follows them until they run on it. It works in loops of its own,
// so that a slow list or webhook never holds up a key. It writes no status: it takes orders and reports in memory.
package rollout

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	"coder-key-operator/internal/consumers"
	"coder-key-operator/internal/loop"
)

// Cluster is every call that the loops make to Kubernetes.
type Cluster interface {
	consumers.Lister
	// AnnotateWorkload sets one pod-template annotation. It is a conflict if that one has changed since it was listed.
	AnnotateWorkload(ctx context.Context, workload consumers.Workload, name, value string) error
}

// Board holds the orders of one process. Losing it costs time, never safety: status and the workloads say what is done.
type Board struct {
	cluster Cluster
	now     func() time.Time
	wake    loop.Wake

	// mu guards all that follows and all that it leads to. It is never held across a request.
	mu     sync.Mutex
	spaces map[string]*space
	// looks counts the looks that have begun.
	looks int
	// These pace the looks across namespaces, as pace.go explains.
	wideRation, narrowRation   *rate.Limiter
	wideRestUntil, narrowUntil time.Time
	burst                      burst
}

// space is the work in one namespace.
type space struct {
	// jobs are by the name of the key's object.
	jobs map[string]*job
	// restUntil keeps looks apart, so that a burst of orders shares them.
	restUntil time.Time
	// turn is its place in the narrow ration, if it waits for one.
	turn time.Time
	// queue holds the patches that wait for a lane.
	queue []*patch
	// sending is true for each lane that has a patch on its way.
	sending [lanes]bool
}

// NewBoard returns a Board with no orders.
func NewBoard(cluster Cluster, now func() time.Time, wake loop.Wake) *Board {
	return &Board{
		cluster: cluster, now: now, wake: wake, spaces: map[string]*space{},
		wideRation: rate.NewLimiter(wideRation, 2), narrowRation: rate.NewLimiter(narrowRation, 1),
	}
}

// Loops returns the loop that looks at a namespace, and the one that patches its workloads.
func (b *Board) Loops() []loop.Loop {
	return []loop.Loop{
		{Name: loop.Rollouts, Workers: 16, Reconcile: b.look},
		{Name: loop.Patches, Workers: 16 * lanes, Reconcile: b.runLane},
	}
}

// Ask places an order, unless it stands already, and returns its latest report: nil until there is one. The object is
// woken whenever the report changes. An order for another key or round replaces the one before.
func (b *Board) Ask(object types.NamespacedName, order consumers.Order) *consumers.Report {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := b.spaces[object.Namespace]
	if s == nil {
		s = &space{jobs: map[string]*job{}}
		b.spaces[object.Namespace] = s
	}
	if j := s.jobs[object.Name]; j != nil {
		if j.order.Restart() == order.Restart() && order.Scope <= j.asked {
			if j.asked = order.Scope; order.Scope == consumers.RollNone {
				j.stopRolling()
			}
			return j.report
		}
		j.stopRolling()
	}
	order.Known, order.Rolled = slices.Clone(order.Known), slices.Clone(order.Rolled)
	s.jobs[object.Name] = newJob(object, order, b.now())
	b.wakeLook(object.Namespace)
	return nil
}

// Drop ends an object's order, if it has one.
func (b *Board) Drop(object types.NamespacedName) {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := b.spaces[object.Namespace]
	if s == nil || s.jobs[object.Name] == nil {
		return
	}
	s.jobs[object.Name].stopRolling()
	if delete(s.jobs, object.Name); len(s.jobs) == 0 {
		// The space stays until its rest is over.
		b.wakeLook(object.Namespace)
	}
}

func (b *Board) wakeLook(namespace string) {
	b.wake(loop.Target{Loop: loop.Rollouts, Name: types.NamespacedName{Namespace: namespace, Name: "consumers"}})
}

// stands reports whether a job has been neither dropped nor replaced.
func (b *Board) stands(j *job) bool {
	s := b.spaces[j.object.Namespace]
	return s != nil && s.jobs[j.object.Name] == j
}

// publish brings a job's report up to date, and wakes its object if that changes it.
func (b *Board) publish(j *job) {
	if j.update(b.now()) {
		b.wake(loop.Target{Loop: loop.GatewayKeys, Name: j.object})
	}
}
