// Package elastic bounds how much work loads the API server at once, without letting work that hangs hold up the rest.
package elastic

import (
	"context"
	"sync/atomic"
	"time"
)

// These are in real time.
const (
	// Patience is how long work counts against a limit.
	Patience = time.Second
	// MaxPatience is how long it counts while it is in a Call. More work would make a slow API server slower, also for
	// a revocation.
	MaxPatience = 20 * time.Second
	// standstill ends that early: if no work at all finishes for so long, the calls are not slow but hang.
	standstill = 5 * time.Second
)

// A Limit has a number of places. A nil Limit has as many as are asked for.
type Limit struct {
	places   chan struct{}
	finished atomic.Uint64
}

// NewLimit returns a limit, or nil for 0 places.
func NewLimit(places int) *Limit {
	if places == 0 {
		return nil
	}
	return &Limit{places: make(chan struct{}, places)}
}

// callsKey is the context's key for the number of calls that its work is in.
type callsKey struct{}

// Enter waits for a place, and returns the context for the work. It fails only if ctx ends.
func (l *Limit) Enter(ctx context.Context) (work context.Context, leave func(), err error) {
	if l == nil {
		return ctx, func() {}, ctx.Err()
	}
	select {
	case l.places <- struct{}{}:
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	left, calls := make(chan struct{}), &atomic.Int32{}
	go l.hold(left, calls, l.finished.Load())
	return context.WithValue(ctx, callsKey{}, calls), func() { l.finished.Add(1); close(left) }, nil
}

func (l *Limit) hold(left <-chan struct{}, calls *atomic.Int32, finished uint64) {
	defer func() { <-l.places }()
	moved := time.Now()
	for range MaxPatience / Patience {
		select {
		case <-left:
			return
		case <-time.After(Patience):
		}
		if now := l.finished.Load(); now != finished {
			finished, moved = now, time.Now()
		}
		if calls.Load() == 0 || time.Since(moved) >= standstill {
			return
		}
	}
}

// Call says that the work of a context, if it has any, waits for the API server until end is called.
func Call(ctx context.Context) (end func()) {
	calls, ok := ctx.Value(callsKey{}).(*atomic.Int32)
	if !ok {
		return func() {}
	}
	calls.Add(1)
	return func() { calls.Add(-1) }
}
