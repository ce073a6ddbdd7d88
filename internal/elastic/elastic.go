// Package elastic bounds how much work runs at once, without letting work that hangs hold up the rest.
package elastic

import (
	"context"
	"sync"
	"time"
)

// Patience is how long a piece of work counts against a limit, in real time. Any that is healthy ends sooner.
const Patience = time.Second

// A Limit has a number of places. A nil Limit has as many as are asked for.
type Limit chan struct{}

// NewLimit returns a limit, or nil for 0 places.
func NewLimit(places int) Limit {
	if places == 0 {
		return nil
	}
	return make(Limit, places)
}

// Enter waits for a place, which is free again when leave is called or Patience is over. It fails only if ctx ends.
func (l Limit) Enter(ctx context.Context) (leave func(), err error) {
	if l == nil {
		return func() {}, ctx.Err()
	}
	select {
	case l <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	free := sync.OnceFunc(func() { <-l })
	timer := time.AfterFunc(Patience, free)
	return func() { timer.Stop(); free() }, nil
}
