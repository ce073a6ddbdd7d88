package connection

import (
	"context"
	"slices"
	"time"

	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/loop"
	"coder-key-operator/internal/timing"
)

// Lane is a class of turns.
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

// maxTurns is what the parties that use one lane at one URL divide among them, to spare that Coder.
const maxTurns = 24

// minTurns is what a party may hold however many others do. So no party ever waits for another's turn to end, and
// a turn may be held across calls that hang.
var minTurns = [Lanes]int{Paced: 1, Urgent: 4}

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
	waiting   []loop.Target
	isWaiting map[loop.Target]bool
}

// turns are all the shares of a connection.
type turns struct {
	shares map[party]*share
	// queue has the shares in which someone waits. One that is served goes to the back.
	queue []*share
	// paced counts the paced turns held.
	paced int
}

// Turn is the right to call Coder in one lane. It must be ended.
type Turn struct {
	connection *Connection
	share      *share
}

// TakeTurn returns nil if the rate limit or the target's share has no room. The target is then woken when it has.
func (c *Connection) TakeTurn(target loop.Target, lane Lane) *Turn {
	c.mu.Lock()
	defer c.mu.Unlock()
	p, now := party{lane, target.Loop, target.Name.Namespace}, c.registry.now()
	s := c.turns.shares[p]
	if s == nil {
		s = &share{party: p, isWaiting: map[loop.Target]bool{}}
		c.turns.shares[p] = s
	}
	if creates, _ := c.ration.room(c.turns.paced, now); s.room() <= 0 || (lane == Paced && creates == 0) {
		c.enqueue(s, target)
		return nil
	}
	if s.held++; s.held == 1 {
		s.server = c.server
		s.server.holders[lane].Add(1)
	}
	if lane == Paced {
		c.turns.paced++
		c.ration.lastCreate = now
	}
	return &Turn{c, s}
}

// room is how many more turns the party may take.
func (s *share) room() int {
	if s.held == 0 {
		return minTurns[s.lane]
	}
	return max(maxTurns/int(s.server.holders[s.lane].Load()), minTurns[s.lane]) - s.held
}

func (c *Connection) enqueue(s *share, target loop.Target) {
	if s.isWaiting[target] {
		return
	}
	if s.isWaiting[target], s.waiting = true, append(s.waiting, target); len(s.waiting) == 1 {
		c.turns.queue = append(c.turns.queue, s)
		c.wakeLister() // Its loop is the queue's timer.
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

// End gives the turn to whoever is next.
func (t *Turn) End() {
	c, s := t.connection, t.share
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.held--; s.held == 0 {
		s.server.holders[s.lane].Add(-1)
	}
	if s.lane == Paced {
		c.turns.paced--
	}
	c.forgetIfIdle(s)
	c.dispatch()
}

func (c *Connection) forgetIfIdle(s *share) {
	if s.held == 0 && len(s.waiting) == 0 {
		delete(c.turns.shares, s.party)
	}
}

// dispatch wakes as many as there is room for, one from each party in rotation, and returns when to look again.
// It looks again even after waking some, because those may no longer want their turn.
func (c *Connection) dispatch() time.Time {
	now := c.registry.now()
	creates, opens := c.ration.room(c.turns.paced, now)
	creates = min(creates, maxTurns)
	woken := map[*share]int{}
	for i := 0; i < len(c.turns.queue); {
		s := c.turns.queue[i]
		if (s.lane == Paced && creates == 0) || woken[s] >= s.room() {
			i++
			continue
		}
		if woken[s]++; s.lane == Paced {
			creates--
		}
		c.registry.wake(s.waiting[0])
		delete(s.isWaiting, s.waiting[0])
		s.waiting, c.turns.queue = s.waiting[1:], slices.Delete(c.turns.queue, i, i+1)
		if len(s.waiting) > 0 {
			c.turns.queue = append(c.turns.queue, s)
		}
		c.forgetIfIdle(s)
	}
	if len(c.turns.queue) == 0 {
		return time.Time{}
	}
	return timing.Earliest(opens, now.Add(time.Second))
}
