package connection

import (
	"slices"
	"testing"
	"time"

	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/redact"
	"coder-key-operator/test/fake/codersim"
)

var start = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// simulated returns a Coder on the clock that now points to, and an Owner's client for it.
func simulated(now *time.Time, rateLimit int) (*codersim.Server, *coder.Client) {
	clock := func() time.Time { return *now }
	server := codersim.New(codersim.Options{Now: clock, RateLimit: rateLimit})
	server.AddUser("admin", codersim.Owner)
	client := coder.New(coder.Endpoint{URL: cleanURL}, coder.Options{Now: clock, Transport: server})
	token := server.AddToken("admin", "supplied", codersim.DefaultTokenLifetime)
	return server, client.WithToken(redact.Secret(token.Value))
}

// A crowd calls one Coder as one user.
type crowd struct {
	limit int
	// controlPlanes each have a ration, and always have another key to create.
	controlPlanes int
	// otherEvery is the time between the calls of a program that does not pace itself.
	otherEvery time.Duration
}

// run returns the number of calls made, and when each 429 came.
func (c crowd) run(t *testing.T, span time.Duration) (calls int, refusals []time.Duration) {
	now, rations := start, make([]ration, c.controlPlanes)
	server, client := simulated(&now, c.limit)
	call := func(p *ration, budget coder.Budget, err error) {
		if calls++; coder.Classify(err).Kind == coder.RateLimited {
			refusals = append(refusals, now.Sub(start))
		}
		p.hear(budget, coder.Classify(err).RetryAfter, now)
	}
	create := func(p *ration) {
		key, budget, err := client.CreateKey(t.Context(), "key")
		server.DeleteKey(key.ID)
		call(p, budget, err)
	}
	for ; now.Sub(start) < span; now = now.Add(100 * time.Millisecond) {
		if now.Sub(start)%c.otherEvery == 0 {
			create(&ration{})
		}
		for i := range rations {
			if now.Sub(start)%PollInterval == 0 {
				_, budget, err := client.ScanKeys(t.Context(), func(coder.Key) {})
				call(&rations[i], budget, err)
			}
			room := 0
			for ; room < maxTurns && rations[i].nextCreate(room, now).IsZero(); room++ {
				rations[i].lastCreate = now
			}
			for range room {
				create(&rations[i])
			}
		}
	}
	return calls, refusals
}

func TestPacingUsesTheLimitAndNeverExceedsIt(t *testing.T) {
	const minutes = 5
	for _, c := range []crowd{
		{512, 1, time.Hour}, {128, 1, time.Hour}, {512, 2, time.Hour}, {512, 3, time.Hour},
		{512, 1, 5 * time.Second}, {512, 1, 2 * time.Second},
	} {
		calls, refusals := c.run(t, minutes*time.Minute)
		if len(refusals) > 0 {
			t.Errorf("%+v: %d calls met the limit, from %s to %s", c, len(refusals), refusals[0],
				refusals[len(refusals)-1])
		}
		if allowed := c.limit * minutes; c.limit == codersim.DefaultRateLimit && calls*100 < allowed*85 {
			t.Errorf("%+v: %d of %d allowed calls were made, want 85%% at least", c, calls, allowed)
		}
	}
}

// The first burst leaves others a tenth of the limit, and only the answers can show that they want more.
func TestPacingMakesWayForABusierCallerAfterOneWindow(t *testing.T) {
	for _, every := range []time.Duration{time.Second, 500 * time.Millisecond} {
		_, refusals := crowd{512, 1, every}.run(t, 5*time.Minute)
		if late := slices.DeleteFunc(refusals, func(at time.Duration) bool { return at <= rateWindow }); len(late) > 0 {
			t.Errorf("with another call each %s, calls met the limit at %v", every, late)
		}
	}
}

func TestRetryAfterStopsEveryCreate(t *testing.T) {
	var p ration
	p.hear(coder.Budget{}, time.Minute, start)
	p.hear(coder.Budget{}, time.Second, start)
	end := start.Add(time.Minute)
	if next := p.nextCreate(0, end.Add(-time.Second)); !next.Equal(end) || !p.isExhausted(start) {
		t.Errorf("a second early: the next create is at %s", next)
	}
	if !p.nextCreate(0, end).IsZero() || p.isExhausted(end) {
		t.Error("there is no room when the wait has ended")
	}
}
