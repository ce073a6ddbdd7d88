package connection

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/loop"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/harness/fixture"
)

func in(namespace string, name any) loop.Target {
	return loop.Target{Loop: loop.GatewayKeys, Name: types.NamespacedName{Namespace: namespace, Name: fmt.Sprint(name)}}
}

// takeTurn is a pass that goes on for as long as it has a turn, and ends if it is refused.
func takeTurn(c *Connection, target loop.Target, lane Lane) *Turn {
	caller := c.registry.CallerFor(target)
	turn := caller.TakeTurn(c, lane)
	if turn == nil {
		caller.Close()
	}
	return turn
}

// takeAll runs passes for a target until one is refused.
func takeAll(c *Connection, target loop.Target, lane Lane) (turns []*Turn) {
	for turn := takeTurn(c, target, lane); turn != nil; turn = takeTurn(c, target, lane) {
		turns = append(turns, turn)
	}
	return turns
}

// newRationed returns a connection to a Coder with the default rate limit.
func newRationed(t *testing.T) *polled {
	p := newPolled(t)
	server, client := simulated(&p.now, codersim.DefaultRateLimit)
	p.server = server
	p.Use(client, "")
	p.runFor(0)
	p.woken = nil
	return p
}

// create reports whether the target got a turn, and a key with it.
func (p *polled) create(target loop.Target, lane Lane) (created bool) {
	turn := takeTurn(p.Connection, target, lane)
	if turn == nil {
		return false
	}
	defer turn.End()
	key, err := turn.CreateKey(p.t.Context(), p.View().Client, "key")
	if err != nil && !coder.Classify(err).Certain() {
		p.t.Fatal(err)
	}
	return p.server.DeleteKey(key.ID)
}

func TestAnEndedTurnGoesToTheFirstInLineAndToNobodyElse(t *testing.T) {
	p := newPolled(t)
	p.woken = nil
	turns := takeAll(p.Connection, object("first"), Paced)
	fixture.Same(t, len(turns), maxTurns)
	gets := func(name string) bool { return takeTurn(p.Connection, object(name), Paced) != nil }
	fixture.Same(t, []bool{gets("second"), gets("first")}, []bool{false, false}) // Asking again keeps the place.
	turns[0].End()
	turns[0].End()
	p.wantWoken("one turn has ended", "first")
	fixture.Same(t, []bool{gets("newcomer"), gets("second"), gets("first")}, []bool{false, false, true})
	turns[1].End()
	p.wantWoken("another has ended", "second")
}

func TestARevocationWaitsForNoRoutineWorkOfItsOwnNamespace(t *testing.T) {
	p := newPolled(t)
	for i := range 1000 {
		takeTurn(p.Connection, in("a", i), Paced)
		takeTurn(p.Connection, in("a", i), Routine)
	}
	fixture.Same(t, takeTurn(p.Connection, in("a", "stolen"), Urgent) != nil, true)
}

func TestNobodyWaitsBehindThoseWhoNoLongerWantATurn(t *testing.T) {
	p := newPolled(t)
	turns := takeAll(p.Connection, in("a", 0), Urgent)
	for i := range 500 {
		takeTurn(p.Connection, in("a", i), Urgent)
	}
	takeTurn(p.Connection, in("a", "stolen"), Urgent)
	turns[0].End() // The first has its turn by the time that its pass finds nothing to do.
	p.woken = nil
	for i := 499; i >= 0; i-- {
		p.registry.CallerFor(in("a", i)).Close()
	}
	p.wantWoken("the others' passes", "stolen")
	fixture.Same(t, takeTurn(p.Connection, in("a", "stolen"), Urgent) != nil, true)
}

func TestATurnThatWasHandedOverWaitsOutALaterRetryAfter(t *testing.T) {
	p := newPolled(t)
	takeAll(p.Connection, object("next"), Paced)[0].End()
	p.woken = nil
	p.ration.hear(coder.Budget{}, time.Minute, p.now)
	fixture.Same(t, takeTurn(p.Connection, object("next"), Paced) != nil, false)
	p.runFor(time.Minute)
	p.wantWoken("the wait", "next")
	fixture.Same(t, takeTurn(p.Connection, object("next"), Paced) != nil, true)
}

func TestATargetThatChangesItsConnectionLeavesTheOldQueue(t *testing.T) {
	p := newPolled(t)
	takeAll(p.Connection, in("a", 1), Paced)
	fixture.Same(t, takeTurn(p.registry.For(named("other")), in("a", 1), Paced) != nil, true)
	fixture.Same(t, len(p.turns.queue), 0)
}

func TestNobodyWaitsForTheTurnsOfOthers(t *testing.T) {
	p := newRationed(t)
	record := loop.Target{Loop: loop.CleanupRecords, Name: types.NamespacedName{Namespace: "victim"}}
	held := len(takeAll(p.Connection, record, Urgent))
	for i := range 100 {
		neighbour := p.registry.For(named(fmt.Sprint(i)))
		neighbour.Use(p.View().Client, "")
		for lane := range Lanes {
			held += len(takeAll(p.Connection, in(fmt.Sprint("team-", i), "a"), lane))
			held += len(takeAll(neighbour, in("victim", "a"), lane))
		}
	}
	for lane := range Lanes {
		fixture.Same(t, len(takeAll(p.Connection, in("victim", "a"), lane)), minTurns[lane])
	}
	if limit := 200*(minTurns[Paced]+minTurns[Routine]+minTurns[Urgent]) + 9*maxTurns; held > limit {
		t.Errorf("%d turns are held at one Coder, want at most %d", held, limit)
	}
}

func TestEndedTurnsLeaveNothingBehind(t *testing.T) {
	p := newPolled(t)
	for _, turn := range append(takeAll(p.Connection, in("a", 1), Urgent),
		takeAll(p.Connection, in("b", 1), Urgent)...) {
		turn.End()
	}
	p.registry.CallerFor(in("a", 1)).Close()
	p.registry.CallerFor(in("b", 1)).Close()
	fixture.Same(t, []int{len(p.turns.shares), len(p.turns.queue), len(p.registry.places)}, []int{0, 0, 0})
	fixture.Same(t, len(takeAll(p.Connection, in("c", 1), Urgent)), maxTurns)
}

func TestABurstDoesNotStarveAnotherNamespace(t *testing.T) {
	p := newRationed(t)
	for i := range 2000 {
		p.create(in("burst", i), Paced)
	}
	fixture.Same(t, []bool{p.View().Rationed, p.create(in("quiet", "q"), Paced)}, []bool{true, false})
	for served := 0; ; {
		p.woken = nil
		p.runFor(100 * time.Millisecond)
		for _, name := range p.woken {
			if name == "q" {
				fixture.Same(t, p.create(in("quiet", name), Paced), true)
				return
			}
			if served++; served > 1 {
				t.Fatal("the burst was served twice before the quiet namespace")
			}
			p.create(in("burst", name), Paced)
		}
	}
}

func TestANamespaceThatWantsTheWholeLimitLeavesRoomForARevocation(t *testing.T) {
	p := newRationed(t)
	asksForAList := func(target loop.Target) (atOnce bool) {
		seen := p.View().List
		p.AwaitList(target, seen, true)
		p.Hurry(target)
		p.runFor(0)
		return p.View().List != seen
	}
	for second := range 300 {
		for range 10 {
			p.create(in("greedy", "a"), Paced)
			p.create(in("greedy", "b"), Urgent)
			asksForAList(in("greedy", "c"))
			p.runFor(100 * time.Millisecond)
		}
		if victim := in("victim", "a"); second%37 == 5 {
			got := []bool{asksForAList(victim), !p.View().Exhausted, p.create(victim, Urgent), asksForAList(victim)}
			if fmt.Sprint(got) != "[true true true true]" {
				t.Errorf("after %d s: list, room, create, list: %v", second, got)
			}
		}
		fixture.Same(t, p.View().Problem.Exists(), false)
	}
}
