package connection

import (
	"context"
	"time"

	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/loop"
	"coder-key-operator/internal/timing"
)

// Lane is a class of calls to Coder. Each has its own queue.
type Lane int

// The lanes.
const (
	// Paced creates wait for room under Coder's rate limit.
	Paced Lane = iota
	// Urgent is for deletes, and for the create that replaces a stolen key.
	Urgent
	// Lanes is their number.
	Lanes
)

// laneWidth bounds the calls in flight in each lane, and so the workers that one slow Coder can hold.
const laneWidth = 24

// line remembers, in order, those who were turned away.
type line struct {
	targets []loop.Target
	queued  map[loop.Target]bool
}

// join reports whether the target is the first in line.
func (l *line) join(target loop.Target) (first bool) {
	if l.queued[target] {
		return false
	}
	if l.queued == nil {
		l.queued = map[loop.Target]bool{}
	}
	l.queued[target], l.targets = true, append(l.targets, target)
	return len(l.targets) == 1
}

// call wakes up to n, and reports whether any are left.
func (l *line) call(n int, wake loop.Wake) (left bool) {
	for ; n > 0 && len(l.targets) > 0; n-- {
		wake(l.targets[0])
		delete(l.queued, l.targets[0])
		l.targets = l.targets[1:]
	}
	if len(l.targets) == 0 {
		*l = line{}
	}
	return len(l.targets) > 0
}

// Turn is the right to call Coder in one lane. It must be ended.
type Turn struct {
	connection *Connection
	server     *server
	lane       Lane
}

// TakeTurn returns nil if the rate limit or the lane has no room. The target is then woken when it has.
func (c *Connection) TakeTurn(target loop.Target, lane Lane) *Turn {
	c.mu.Lock()
	defer c.mu.Unlock()
	s, now := c.server, c.registry.now()
	s.mu.Lock()
	defer s.mu.Unlock()

	var waitIn *line
	if room, _ := c.pacer.room(c.creating, now); lane == Paced && room == 0 {
		waitIn = &c.paced
	} else if s.inFlight[lane] >= laneWidth {
		waitIn = &s.waiting[lane]
	}
	if waitIn != nil {
		if waitIn.join(target) {
			c.wakeLister() // Its loop is the line's timer.
		}
		return nil
	}
	if s.inFlight[lane]++; lane == Paced {
		c.creating++
		c.pacer.lastCreate = now
	}
	return &Turn{c, s, lane}
}

// CreateKey creates a key, and learns from the answer how much of the rate limit is left.
func (t *Turn) CreateKey(ctx context.Context, client *coder.Client, name string) (coder.CreatedKey, error) {
	key, budget, err := client.CreateKey(ctx, name)
	c := t.connection
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.view.Client == client {
		// Lists share Coder's limit with creates. Any other wait is for this object alone.
		var wait time.Duration
		if failure := coder.Classify(err); failure.Kind == coder.RateLimited {
			wait = failure.RetryAfter
		}
		c.pacer.hear(budget, wait, c.registry.now())
		if err == nil {
			c.lastCreated = key.ID
		}
	}
	return key, err
}

// End gives the turn to the next in line.
func (t *Turn) End() {
	t.server.mu.Lock()
	t.server.inFlight[t.lane]--
	t.server.mu.Unlock()

	c := t.connection
	c.mu.Lock()
	defer c.mu.Unlock()
	if t.lane == Paced {
		c.creating--
	}
	c.dispatch(t.server)
}

// dispatch wakes as many as there is room for, and returns when to look again. It looks again even after
// waking some, because those may no longer want their turn.
func (c *Connection) dispatch(s *server) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := c.registry.now()
	room, opens := c.pacer.room(c.creating, now)
	left := c.paced.call(min(room, laneWidth), c.registry.wake)
	for lane := range Lanes {
		left = s.waiting[lane].call(laneWidth-s.inFlight[lane], c.registry.wake) || left
	}
	if !left {
		return time.Time{}
	}
	return timing.Earliest(opens, now.Add(time.Second))
}
