package connection

import (
	"context"
	"slices"
	"time"

	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/loop"
)

// Lane is a class of turns.
type Lane int

// The lanes.
const (
	// Paced creates wait for room under Coder's rate limit.
	Paced Lane = iota
	// Routine is for the deletes that no person is waiting for.
	Routine
	// Urgent is for a revocation, with the create that replaces a stolen key, and for cleanup records.
	Urgent
	// Lanes is their number.
	Lanes
)

// maxTurns is what the parties that use one lane at one URL divide among them, to spare that Coder.
const maxTurns = 24

// minTurns is what a party may hold however many others do. So no party ever waits for another's turn to end, and
// a turn may be held across calls that hang.
var minTurns = [Lanes]int{Paced: 1, Routine: 1, Urgent: 4}

// party is those who share a fate on a connection: one namespace's objects, or the cleanup records, in one lane.
type party struct {
	lane      Lane
	loop      loop.Name
	namespace string
}

// share is a party's turns. It exists while the party holds one, or waits for one.
type share struct {
	party
	// server is where the share counts as a holder, while held is above 0.
	server *server
	held   int
	// creating counts the turns that are inside CreateKey.
	creating int
	// waiting is in order of arrival.
	waiting []*Turn
}

// turns are all the shares of a connection.
type turns struct {
	shares map[party]*share
	// queue has the shares in which someone waits. One that is served goes to the back.
	queue []*share
	// paced counts the paced turns held.
	paced int
	// opens is when the rate limit next has room, if anyone waits for that.
	opens time.Time
}

// Turn is a place in a lane's queue, and then the right to call Coder. It is handed to the first in line, so that
// nobody is overtaken, and nobody is woken in vain.
type Turn struct {
	connection *Connection
	share      *share
	target     loop.Target
	state      turnState
}

type turnState int

const (
	arriving turnState = iota
	// waiting: the target has been refused, and is woken when it has the turn.
	waiting
	held
	ended
)

// join returns a turn that is held or waiting.
func (c *Connection) join(target loop.Target, lane Lane) *Turn {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := party{lane, target.Loop, target.Name.Namespace}
	s := c.turns.shares[p]
	if s == nil {
		s = &share{party: p}
		c.turns.shares[p] = s
	}
	t := &Turn{connection: c, share: s, target: target}
	if s.waiting = append(s.waiting, t); len(s.waiting) == 1 {
		c.turns.queue = append(c.turns.queue, s)
	}
	if c.dispatch(); t.state == arriving {
		t.state = waiting
	}
	return t
}

func (t *Turn) is(state turnState) bool {
	t.connection.mu.Lock()
	defer t.connection.mu.Unlock()
	return t.state == state
}

// isBlocked is true for a paced turn that was handed over before Coder said to wait.
func (t *Turn) isBlocked() bool {
	c := t.connection
	c.mu.Lock()
	defer c.mu.Unlock()
	return t.state == held && t.share.lane == Paced && c.registry.now().Before(c.ration.blockedUntil)
}

// End gives the turn, or the place, to whoever is next. Ending it again does nothing.
func (t *Turn) End() {
	c, s := t.connection, t.share
	c.mu.Lock()
	defer c.mu.Unlock()
	switch t.state {
	case ended:
		return
	case held:
		if s.held--; s.held == 0 {
			s.server.holders[s.lane].Add(-1)
		}
		if s.lane == Paced {
			c.turns.paced--
		}
	default:
		if s.waiting = without(s.waiting, t); len(s.waiting) == 0 {
			c.turns.queue = without(c.turns.queue, s)
		}
	}
	if t.state = ended; s.held == 0 && len(s.waiting) == 0 {
		delete(c.turns.shares, s.party)
	}
	c.dispatch()
}

func without[T comparable](items []T, item T) []T {
	return slices.DeleteFunc(items, func(other T) bool { return other == item })
}

// dispatch hands out as many turns as there is room for, one to each party in rotation.
func (c *Connection) dispatch() {
	now := c.registry.now()
	var opens time.Time
	for i := 0; i < len(c.turns.queue); {
		s := c.turns.queue[i]
		if s.lane == Paced && opens.IsZero() {
			opens = c.ration.nextCreate(c.turns.paced, now)
		}
		if (s.lane == Paced && !opens.IsZero()) || !s.hasRoom() {
			i++
			continue
		}
		c.handOver(s, now)
		if c.turns.queue = slices.Delete(c.turns.queue, i, i+1); len(s.waiting) > 0 {
			c.turns.queue = append(c.turns.queue, s)
		}
	}
	if !opens.Equal(c.turns.opens) {
		c.turns.opens = opens
		c.wakeLister() // Its loop is the queue's timer.
	}
}

func (s *share) hasRoom() bool {
	return s.held < minTurns[s.lane] || s.held < maxTurns/int(s.server.holders[s.lane].Load())
}

func (c *Connection) handOver(s *share, now time.Time) {
	t := s.waiting[0]
	if t.state == waiting {
		c.registry.wake(t.target)
	}
	s.waiting, t.state = s.waiting[1:], held
	if s.held++; s.held == 1 {
		s.server = c.server
		s.server.holders[s.lane].Add(1)
	}
	if s.lane == Paced {
		c.turns.paced++
		c.ration.lastCreate = now
	}
}

// CreateKey creates a key, and learns from the answer how much of the rate limit is left. An urgent create is refused
// if it would take the part of that limit which is kept for other namespaces.
func (t *Turn) CreateKey(ctx context.Context, client *coder.Client, name string) (coder.CreatedKey, error) {
	if !t.beginCreate() {
		const text = "this namespace has used its share of Coder's rate limit"
		return coder.CreatedKey{}, &coder.Error{Kind: coder.RateLimited, Text: text}
	}
	key, budget, err := client.CreateKey(ctx, name)
	c := t.connection
	c.mu.Lock()
	defer c.mu.Unlock()
	t.share.creating--
	if c.view.Client == client {
		// Lists share Coder's limit with creates. Any other wait is for this object alone.
		var wait time.Duration
		if failure := coder.Classify(err); failure.Kind == coder.RateLimited {
			wait = failure.RetryAfter
		}
		c.ration.hear(budget, wait, c.registry.now())
		if err == nil {
			c.lastCreated = key.ID
		}
	}
	return key, err
}

func (t *Turn) beginCreate() (allowed bool) {
	c, s := t.connection, t.share
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.registry.now()
	if s.lane == Urgent && c.ration.isShort(s.creating, now) && !c.ration.takeFavour(s.namespace, now) {
		return false
	}
	s.creating++
	return true
}
