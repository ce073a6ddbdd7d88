package connection

import (
	"context"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/keylist"
	"coder-key-operator/internal/loop"
	"coder-key-operator/internal/timing"
)

const (
	// PollInterval is the time between lists when nobody asks for one.
	PollInterval = 15 * time.Second
	// When many objects ask for long lists, a rest after each makes them share the next.
	// One that asks alone never waits.
	restPerKeyAndRequest = 20 * time.Microsecond
	maxRest              = 500 * time.Millisecond
)

// schedule says when the next list begins.
type schedule struct {
	nextPoll  time.Time
	restUntil time.Time
	// underWay is the tick of the list in flight, or 0.
	underWay keylist.Tick
	requests int
	hurried  bool
	failures int
}

// attempt is one try at a list.
type attempt struct {
	View
	tick        keylist.Tick
	begun       time.Time
	routine     bool
	requests    int
	lastCreated string
	server      *server
	sieve       *sieve

	list       *KeyList
	problem    condition.Verdict
	budget     coder.Budget
	retryAfter time.Duration
}

// poll lists the keys if a list is due, and returns when to be called again.
func (c *Connection) poll(ctx context.Context) time.Time {
	if a := c.begin(c.registry.spare()); a != nil {
		a.run(ctx)
		// A list cut short by shutdown says nothing about Coder.
		if ctx.Err() == nil {
			c.end(a)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.dispatch(); c.view.Client == nil {
		return time.Time{}
	}
	return timing.Earliest(timing.Latest(c.nextList(), c.registry.now()), c.turns.opens)
}

func (c *Connection) nextList() time.Time {
	next := c.schedule.nextPoll
	if c.schedule.requests > 0 && c.schedule.failures == 0 {
		if c.schedule.hurried {
			next = time.Time{}
		} else if rested := timing.Latest(c.schedule.restUntil, c.ration.nextList()); rested.Before(next) {
			next = rested
		}
	}
	return timing.Latest(next, c.ration.blockedUntil)
}

func (c *Connection) begin(spare int) *attempt {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.registry.now()
	if c.view.Client == nil || now.Before(c.nextList()) {
		return nil
	}
	requests := c.schedule.requests
	c.schedule.underWay, c.schedule.requests = keylist.Tick(c.registry.ticks.Add(1)), 0
	c.schedule.hurried, c.ration.lastList = false, now
	sieve := newSieve(c.followers, c.registry.isLive, spare)
	if c.view.List != nil {
		sieve.list.dropped.expected = c.view.List.length
	}
	return &attempt{
		View: c.view, tick: c.schedule.underWay, begun: now, requests: requests,
		routine: !now.Before(c.schedule.nextPoll), lastCreated: c.lastCreated, server: c.server, sieve: sieve,
	}
}

// run lists the keys, and then makes sure whose keys they are.
func (a *attempt) run(ctx context.Context) {
	url := a.Client.Endpoint().URL
	continued := false
	stamped, budget, err := a.Client.ScanKeys(ctx, func(key coder.Key) {
		// IDs are random, so a key that is known to be of the last list's deployment proves that this list is too.
		if !continued && a.List != nil && key.ID != "" {
			continued = key.ID == a.lastCreated || a.List.find(key) != nil
		}
		a.sieve.add(key)
	})
	a.budget = budget
	if err != nil {
		a.problem, a.retryAfter = diagnose(ctx, a.Client, err), coder.Classify(err).RetryAfter
		return
	}
	list := a.sieve.list
	list.URL, list.Tick, list.Begun = url, a.tick, a.begun
	if continued && (!a.routine || a.server.lastSaid(a.List.BuildInfo, a.begun)) {
		list.BuildInfo, a.list = a.List.BuildInfo, list
		return
	}
	switch list.BuildInfo, err = a.Client.BuildInfo(ctx); {
	case err != nil:
		a.problem = Explain(url, err)
	case list.TooOld():
		a.problem = TooOld(url, list.BuildInfo)
	case list.length == 0 && list.Stamped && !stamped:
		const text = "an empty key list came without Coder's headers"
		a.problem = Explain(url, &coder.Error{Kind: coder.NotCoder, Text: text})
	default:
		a.list = list
		a.server.identified.Store(&identification{list.BuildInfo, a.begun})
	}
}

// diagnose asks further where one answer has two causes.
func diagnose(ctx context.Context, client *coder.Client, err error) condition.Verdict {
	url := client.Endpoint().URL
	kind := coder.Classify(err).Kind
	if kind == coder.Unlicensed {
		if off, err := client.GatewayTurnedOff(ctx); err == nil && off {
			return condition.New(v1alpha1.ReasonGatewayDisabled,
				"%s has AI Gateway turned off. Start Coder with CODER_AI_GATEWAY_ENABLED=true.", url)
		}
	}
	if kind == coder.Forbidden {
		// Only a narrow token cannot read itself.
		if own, err := client.OwnToken(ctx); own.IsNarrow() || coder.Classify(err).Kind == coder.NotFound {
			const text = "it has scopes or an allow list, and may not list gateway keys"
			return Explain(url, &coder.Error{Kind: coder.TooNarrow, Text: text})
		}
	}
	if kind == coder.NoRoute {
		if info, err := client.BuildInfo(ctx); err == nil && info.TooOld() {
			return TooOld(url, info)
		}
	}
	return Explain(url, err)
}

// end publishes an attempt's result and wakes those whom it concerns.
func (c *Connection) end(a *attempt) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.schedule.underWay != a.tick {
		return // The connection was reset meanwhile.
	}
	c.schedule.underWay = 0
	if c.view.Client != a.Client && a.list == nil {
		c.schedule.requests++ // The token was renewed meanwhile, and its predecessor's failure is no news.
		return
	}
	now := c.registry.now()
	c.ration.hear(a.budget, a.retryAfter, now)
	before := c.view
	if a.list == nil {
		c.failList(a, now)
	} else {
		c.publishList(a, now)
	}
	c.announce(before)
	c.wakeAwaiting()
}

// announce wakes those for whom the view is no longer what it was before.
func (c *Connection) announce(before View) {
	list, controlPlane := c.view.List, loop.Target{Loop: loop.ControlPlanes, Name: c.name}
	switch {
	case before.Problem == c.view.Problem && list == before.List:
	case before.Problem != c.view.Problem || before.List == nil || before.List.BuildInfo != list.BuildInfo:
		c.wakeFollowers()
		c.registry.wake(controlPlane)
	default:
		for target, interest := range c.followers {
			if !list.sameKeys(before.List, interest) {
				c.registry.wake(target)
			}
		}
		if !list.sameUntracked(before.List) {
			c.registry.wake(controlPlane)
		}
	}
}

func (c *Connection) failList(a *attempt, now time.Time) {
	if !c.view.Problem.Exists() {
		c.view.ProblemSince = now
	}
	c.view.Problem = a.problem
	c.schedule.failures++
	c.schedule.nextPoll = now.Add(timing.Backoff(c.schedule.failures, PollInterval))
}

func (c *Connection) publishList(a *attempt, now time.Time) {
	unbroken := c.view.List
	if unbroken == nil || c.view.Problem.Exists() || now.Sub(unbroken.Begun) > keylist.MaxAge {
		unbroken = nil
	}
	a.list.trackHeartbeats(unbroken, now)
	c.view.List, c.view.Problem = a.list, condition.Verdict{}
	c.schedule.failures = 0
	rest := time.Duration(a.list.length/100*100*(a.requests-1)) * restPerKeyAndRequest
	c.schedule.restUntil = now.Add(min(rest, maxRest))
	if a.routine {
		c.schedule.nextPoll = a.begun.Add(PollInterval)
	}
}
