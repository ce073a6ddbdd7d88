package skipclock

import (
	"slices"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"coder-key-operator/internal/pool"
)

// NewQueue returns a work queue whose delays are on this clock, for operator.Options.NewQueue.
func (c *Clock) NewQueue(string) workqueue.TypedRateLimitingInterface[reconcile.Request] {
	q := &queue{
		clock:            c,
		TypedRateLimiter: pool.NewBackoff(),
		timers:           map[reconcile.Request]time.Time{},
		processing:       map[reconcile.Request]bool{},
	}
	c.update(func() { c.queues[q] = struct{}{} })
	return q
}

// Queues returns how many of the clock's queues have not been shut down.
func (c *Clock) Queues() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.queues)
}

// A queue is guarded by its clock's lock. Like controller-runtime's own, it holds each item once, at its earliest
// time: an event replaces the item's timer, so a reconciler that fails to ask for it again loses it here too.
type queue struct {
	clock *Clock
	workqueue.TypedRateLimiter[reconcile.Request]

	ready      []reconcile.Request
	timers     map[reconcile.Request]time.Time
	processing map[reconcile.Request]bool
	// started is set by the first Get. Until then the controller is filling its cache.
	started      bool
	shuttingDown bool
}

func (q *queue) Add(item reconcile.Request) { q.AddAfter(item, 0) }

func (q *queue) AddRateLimited(item reconcile.Request) { q.AddAfter(item, q.When(item)) }

func (q *queue) AddAfter(item reconcile.Request, delay time.Duration) {
	// That is how a reconciler says "at once", and it must not wait for a paused clock.
	if delay == time.Nanosecond {
		delay = 0
	}
	q.clock.update(func() {
		at := q.clock.now().Add(delay)
		if earlier, waiting := q.timers[item]; slices.Contains(q.ready, item) || (waiting && earlier.Before(at)) {
			return
		}
		q.timers[item] = at
	})
}

func (q *queue) Get() (item reconcile.Request, shutdown bool) {
	q.clock.mu.Lock()
	defer q.clock.mu.Unlock()
	q.started = true
	for !q.shuttingDown {
		if i := slices.IndexFunc(q.ready, func(r reconcile.Request) bool { return !q.processing[r] }); i >= 0 {
			item = q.ready[i]
			q.ready = slices.Delete(q.ready, i, i+1)
			q.processing[item] = true
			return item, false
		}
		q.clock.changed.Wait()
	}
	return item, true
}

func (q *queue) Done(item reconcile.Request) {
	q.clock.update(func() {
		delete(q.processing, item)
		q.clock.changed.Broadcast()
	})
}

func (q *queue) Len() int {
	q.clock.mu.Lock()
	defer q.clock.mu.Unlock()
	return len(q.ready)
}

func (q *queue) ShutDown() {
	q.clock.update(func() {
		q.shuttingDown = true
		delete(q.clock.queues, q)
		q.clock.changed.Broadcast()
	})
}

func (q *queue) ShutDownWithDrain() {
	q.ShutDown()
	q.clock.mu.Lock()
	defer q.clock.mu.Unlock()
	for len(q.processing) > 0 {
		q.clock.changed.Wait()
	}
}

func (q *queue) ShuttingDown() bool {
	q.clock.mu.Lock()
	defer q.clock.mu.Unlock()
	return q.shuttingDown
}

func (q *queue) busy() bool { return !q.started || len(q.ready) > 0 || len(q.processing) > 0 }

func (q *queue) fireTimers(now time.Time) {
	for item, at := range q.timers {
		if !at.After(now) {
			delete(q.timers, item)
			q.ready = append(q.ready, item)
			q.clock.changed.Broadcast()
		}
	}
}
