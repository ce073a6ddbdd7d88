package connection

import (
	"context"
	"time"

	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/controller"
	"coder-key-operator/internal/lifecycle"
	"coder-key-operator/internal/timing"
)

// laneWidth bounds the calls in flight in each lane, and so the workers that one slow Coder can hold.
const laneWidth = 24

// lane admits callers, and remembers in order those it turned away.
type lane struct {
	inFlight int
	queue    []controller.Target
	queued   map[controller.Target]bool
}

// Turn is the right to call Coder in one lane. It must be ended.
type Turn struct {
	connection *Connection
	lane       lifecycle.Lane
}

// TakeTurn returns nil if the lane has no room. The target is then woken when it has.
func (c *Connection) TakeTurn(target controller.Target, which lifecycle.Lane) *Turn {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := &c.lanes[which]
	if room, _ := c.room(which); room > 0 {
		l.inFlight++
		if which == lifecycle.Paced {
			c.pacer.lastCreate = c.registry.now()
		}
		return &Turn{c, which}
	}
	if l.queued == nil {
		l.queued = map[controller.Target]bool{}
	}
	if !l.queued[target] {
		l.queued[target], l.queue = true, append(l.queue, target)
		if len(l.queue) == 1 {
			c.wakeLister() // Its loop is the queue's timer.
		}
	}
	return nil
}

// CreateKey creates a key, and learns from the answer how much of the rate limit is left.
func (t *Turn) CreateKey(ctx context.Context, client *coder.Client, name string) (coder.CreatedKey, error) {
	key, budget, err := client.CreateKey(ctx, name)
	c := t.connection
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.view.Client == client {
		c.pacer.hear(budget, coder.Classify(err).RetryAfter, c.registry.now())
		if err == nil {
			c.lastCreated = key.ID
		}
	}
	return key, err
}

// End gives the turn to the next in line.
func (t *Turn) End() {
	c := t.connection
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lanes[t.lane].inFlight--
	c.dispatch()
}

func (c *Connection) room(which lifecycle.Lane) (calls int, next time.Time) {
	inFlight := c.lanes[which].inFlight
	if which == lifecycle.Urgent {
		return laneWidth - inFlight, time.Time{}
	}
	calls, next = c.pacer.room(inFlight, c.registry.now())
	return min(calls, laneWidth-inFlight), next
}

// dispatch wakes as many as there is room for, and returns when to look again. It looks again even after
// waking some, because those may no longer want their turn.
func (c *Connection) dispatch() (next time.Time) {
	for which := range lifecycle.Lanes {
		l := &c.lanes[which]
		room, opens := c.room(which)
		for ; room > 0 && len(l.queue) > 0; room-- {
			c.registry.wake(l.queue[0])
			delete(l.queued, l.queue[0])
			l.queue = l.queue[1:]
		}
		if len(l.queue) > 0 {
			next = timing.Earliest(next, opens, c.registry.now().Add(time.Second))
		}
	}
	return next
}
