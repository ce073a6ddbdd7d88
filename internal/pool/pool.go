// Package pool runs the passes of a loop. A fixed set of workers could all hang in one Coder or one webhook, so each
// pass has a goroutine of its own, and only the start of routine passes is bounded.
package pool

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"coder-key-operator/internal/elastic"
	"coder-key-operator/internal/loop"
	"coder-key-operator/internal/timing"
)

// A Queue holds each target once, at its earliest time.
type Queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// NewQueue returns a queue on the real clock.
func NewQueue(name string) Queue {
	return priorityqueue.New(name, func(o *priorityqueue.Opts[reconcile.Request]) { o.RateLimiter = NewBackoff() })
}

// NewBackoff returns the waits after errors. They are capped, because an error also drops the target's alarm.
func NewBackoff() workqueue.TypedRateLimiter[reconcile.Request] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](50*time.Millisecond, timing.Recheck)
}

// A Pool runs one loop.
//
// Invariant: a target with work to do is in a queue, or taken from one and not yet done, so queues that are idle
// mean a pool that is idle.
type Pool struct {
	loop loop.Loop
	now  func() time.Time
	// due has every wake-up and timer, and is emptied at once. Routine targets then wait in line.
	due, line Queue
	passes    sync.WaitGroup
	closing   sync.Once

	mu sync.Mutex
	// running has the targets in a pass, and says whether each is wanted again.
	running map[reconcile.Request]bool
}

// New returns a pool, which takes wake-ups at once and acts on them while Run runs.
func New(l loop.Loop, newQueue func(name string) Queue, now func() time.Time) *Pool {
	return &Pool{
		loop: l, now: now, due: newQueue(string(l.Name) + "-due"), line: newQueue(string(l.Name)),
		running: map[reconcile.Request]bool{},
	}
}

// Wake asks for a pass. It never blocks.
func (p *Pool) Wake(name types.NamespacedName) { p.due.Add(reconcile.Request{NamespacedName: name}) }

// Close ends the queues.
func (p *Pool) Close() {
	p.closing.Do(func() {
		p.due.ShutDown()
		p.line.ShutDown()
	})
}

// Run starts passes until ctx ends, and then waits for them.
func (p *Pool) Run(ctx context.Context) {
	p.passes.Go(func() { p.triage(ctx) })
	p.passes.Go(func() { p.serveLine(ctx) })
	<-ctx.Done()
	p.Close()
	p.passes.Wait()
}

// triage never waits for a pass. Invariant (P7): so an urgent target waits behind no other.
func (p *Pool) triage(ctx context.Context) {
	for target, closed := p.due.Get(); !closed; target, closed = p.due.Get() {
		if p.loop.Urgent != nil && p.loop.Urgent(ctx, target.NamespacedName) {
			p.start(ctx, target, func() { p.due.Done(target) })
		} else {
			p.line.Add(target)
			p.due.Done(target)
		}
	}
}

func (p *Pool) serveLine(ctx context.Context) {
	limit := elastic.NewLimit(p.loop.Workers)
	for target, closed := p.line.Get(); !closed; target, closed = p.line.Get() {
		work, leave, err := limit.Enter(ctx)
		if err != nil {
			return
		}
		p.start(work, target, func() { leave(); p.line.Done(target) })
	}
}

// start runs a pass and then done. A target has one pass at a time, so one that is running comes due again afterwards.
func (p *Pool) start(ctx context.Context, target reconcile.Request, done func()) {
	p.mu.Lock()
	_, isRunning := p.running[target]
	p.running[target] = isRunning
	p.mu.Unlock()
	if isRunning {
		done()
		return
	}
	p.passes.Go(func() {
		defer done()
		p.pass(ctx, target)
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.running[target] {
			p.due.Add(target)
		}
		delete(p.running, target)
	})
}

func (p *Pool) pass(ctx context.Context, target reconcile.Request) {
	log := logr.FromContextOrDiscard(ctx).
		WithValues("controller", p.loop.Name, "namespace", target.Namespace, "name", target.Name)
	end := measure(p.loop.Name)
	wake, err := p.reconcile(logr.NewContext(ctx, log), target)
	switch {
	case err != nil && ctx.Err() == nil: // Being cut short by shutdown is no fault.
		log.Error(err, "Reconciler error")
		p.due.AddRateLimited(target)
		end(failed)
	case wake.IsZero():
		p.due.Forget(target)
		end(finished)
	default:
		p.due.Forget(target)
		p.due.AddAfter(target, max(wake.Sub(p.now()), time.Nanosecond))
		end(requeued)
	}
}

// reconcile turns a panic into an error, so that one target cannot end the process for all.
func (p *Pool) reconcile(ctx context.Context, target reconcile.Request) (wake time.Time, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return p.loop.Reconcile(ctx, target.NamespacedName)
}
