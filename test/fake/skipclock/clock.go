// Package skipclock is a clock for running the real operator through days in seconds. It ticks at the speed of the
// real clock, and skips ahead only when asked, and only while all is idle. So no work ever seems to take longer than
// it did, and no timeout fires early.
package skipclock

import (
	"context"
	"sync"
	"time"
)

// A Clock owns the timers of the work queues that it makes. It is safe for concurrent use, but only one goroutine at
// a time should skip.
type Clock struct {
	mu      sync.Mutex
	changed *sync.Cond // Broadcast when a queue gains work or shuts down.

	// The clock read base at the real time since.
	base, since time.Time
	pauses      int

	queues  map[*queue]struct{}
	alarm   *time.Timer // Fires timers that come due with no skip.
	stop    time.Time
	quietAt time.Time // Real time.
	actors  []Actor
}

// An Actor does the work of something that has no queue, and reports whether the clock must wait for more.
type Actor func(ctx context.Context) (busy bool, err error)

// New returns a clock that starts at the real time.
func New() *Clock {
	now := time.Now()
	c := &Clock{base: now.Round(0), since: now, queues: map[*queue]struct{}{}}
	c.changed = sync.NewCond(&c.mu)
	c.alarm = time.AfterFunc(time.Hour, func() { c.update(func() {}) })
	c.alarm.Stop()
	return c
}

// Now returns the time. Each reading is later than the one before.
func (c *Clock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.base = c.base.Add(time.Nanosecond)
	return c.now()
}

// Pause keeps real time from counting until resume is called. Only skips move a paused clock, so a deadline on it
// says what the operator waits for, whatever the speed of the machine.
func (c *Clock) Pause() (resume func()) {
	add := func(pauses int) {
		c.update(func() {
			c.set(c.now())
			c.pauses += pauses
		})
	}
	add(1)
	return sync.OnceFunc(func() { add(-1) })
}

// AddActor has the clock run an actor before each skip.
func (c *Clock) AddActor(actor Actor) {
	c.update(func() { c.actors = append(c.actors, actor) })
}

// Expect holds skips back for some real time, in which an event that is on its way can reach a queue.
func (c *Clock) Expect(within time.Duration) {
	c.update(func() {
		if at := time.Now().Add(within); at.After(c.quietAt) {
			c.quietAt = at
		}
	})
}

// StopAt keeps Run from skipping past a time, as a timer would. Only the earliest request is remembered.
func (c *Clock) StopAt(at time.Time) {
	c.update(func() {
		if !c.stop.After(c.now()) || at.Before(c.stop) {
			c.stop = at
		}
	})
}

// Settle waits until all is idle.
func (c *Clock) Settle(ctx context.Context) error {
	for {
		pause := 200 * time.Microsecond
		if c.idle() {
			busy, err := c.runActors(ctx)
			if err != nil || (!busy && c.idle()) {
				return err
			}
			pause = 10 * time.Millisecond
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}

// Jump skips to a time at once, like a machine that wakes from sleep: each overdue timer fires once.
// It settles before and after.
func (c *Clock) Jump(ctx context.Context, to time.Time) error {
	if err := c.Settle(ctx); err != nil {
		return err
	}
	c.update(func() { c.advance(to) })
	return c.Settle(ctx)
}

// Run skips from timer to timer, and settles at each, until done reports true or the clock reaches end.
// It returns done's last answer.
func (c *Clock) Run(ctx context.Context, end time.Time, done func() bool) (bool, error) {
	for last := false; ; {
		if err := c.Settle(ctx); err != nil {
			return false, err
		}
		if finished := done(); finished || last {
			return finished, nil
		}
		c.update(func() {
			if !c.idleLocked() {
				return // An event came while done was running.
			}
			next := c.nextTimer(end)
			if c.stop.After(c.now()) && c.stop.Before(next) {
				next = c.stop
			}
			c.advance(next)
			last = !next.Before(end)
		})
	}
}

func (c *Clock) runActors(ctx context.Context) (busy bool, err error) {
	c.mu.Lock()
	actors := c.actors
	c.mu.Unlock()
	for _, act := range actors {
		if busy, err := act(ctx); busy || err != nil {
			return busy, err
		}
	}
	return false, nil
}

func (c *Clock) idle() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.idleLocked()
}

// update makes a change under the lock, and then fires the timers that are due and sets the alarm for the next.
func (c *Clock) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	now := c.now()
	for q := range c.queues {
		q.fireTimers(now)
	}
	c.alarm.Stop()
	if c.pauses == 0 && len(c.queues) > 0 {
		c.alarm.Reset(c.nextTimer(now.Add(time.Hour)).Sub(now))
	}
}

// The rest needs the lock.

func (c *Clock) now() time.Time {
	if c.pauses > 0 {
		return c.base
	}
	return c.base.Add(time.Since(c.since))
}

func (c *Clock) set(now time.Time) { c.base, c.since = now.Round(0), time.Now() }

func (c *Clock) advance(to time.Time) {
	if to.After(c.now()) {
		c.set(to)
	}
}

func (c *Clock) idleLocked() bool {
	for q := range c.queues {
		if q.busy() {
			return false
		}
	}
	return !time.Now().Before(c.quietAt)
}

func (c *Clock) nextTimer(atLatest time.Time) time.Time {
	for q := range c.queues {
		for _, at := range q.timers {
			if at.Before(atLatest) {
				atLatest = at
			}
		}
	}
	return atLatest
}
