package connection

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/internal/loop"
	"coder-key-operator/internal/redact"
	"coder-key-operator/test/fake/codersim"
)

const (
	alice keyname.Owner = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
	bob   keyname.Owner = "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"
)

// polled is a connection whose loop the test runs by hand.
type polled struct {
	*Connection
	t      *testing.T
	now    time.Time
	server *codersim.Server
	woken  []string
}

func newPolled(t *testing.T) *polled {
	p := &polled{t: t, now: start}
	p.Connection = NewRegistry(func() time.Time { return p.now }, func(target loop.Target) {
		if target.Loop == loop.GatewayKeys {
			p.woken = append(p.woken, target.Name.Name)
		}
	}).For(types.NamespacedName{Name: "coder"})
	server, client := simulated(&p.now, 0)
	p.server = server
	p.Use(client, server.DeploymentID())
	p.Follow(types.NamespacedName{Name: "alice"}, Interest{Owner: alice})
	p.Follow(types.NamespacedName{Name: "bob"}, Interest{Owner: bob})
	p.runFor(0)
	return p
}

func (p *polled) runFor(d time.Duration) {
	end := p.now.Add(d)
	for next := p.now; !next.After(end); next = p.poll(p.t.Context()) {
		p.now = next
	}
	p.now = end
}

func (p *polled) wantWoken(after string, want ...string) {
	p.t.Helper()
	if slices.Sort(p.woken); !slices.Equal(p.woken, want) {
		p.t.Errorf("after %s: woke %v, want %v", after, p.woken, want)
	}
	p.woken = nil
}

func object(name string) loop.Target {
	return loop.Target{Loop: loop.GatewayKeys, Name: types.NamespacedName{Name: name}}
}

func TestAnObjectWakesOnlyWhenItsOwnKeysChange(t *testing.T) {
	p := newPolled(t)
	p.wantWoken("the first list", "alice", "bob")
	key := p.server.AddKey(alice.Name(0))
	p.server.AddKey("by-hand")
	p.runFor(PollInterval)
	p.wantWoken("a new key", "alice")
	p.server.StartGateway(key.Secret)
	p.runFor(PollInterval)
	p.wantWoken("its first heartbeat", "alice")
	p.runFor(5 * time.Minute)
	p.wantWoken("more heartbeats")
	p.server.DeleteKey(key.ID)
	p.runFor(PollInterval)
	p.wantWoken("its deletion", "alice")
}

func TestRequestsForAListShareOne(t *testing.T) {
	p := newPolled(t)
	p.woken = nil
	seen := p.View().List
	p.AwaitList(object("alice"), seen, true)
	p.AwaitList(object("bob"), seen, true)
	p.runFor(time.Minute)
	p.wantWoken("the list", "alice", "bob")
	if lists := p.server.Count(codersim.ListKeys); lists != 1+1+4 {
		t.Errorf("%d lists, want the first, the shared one, and one each 15 s", lists)
	}
	p.AwaitList(object("bob"), seen, false)
	p.wantWoken("asking with a list that is out of date", "bob")
}

func TestAHeartbeatStandsStillOnlyWhileListsSucceed(t *testing.T) {
	for title, c := range map[string]struct {
		interrupt func(*polled)
		want      time.Duration
	}{
		"nothing": {func(*polled) {}, 3 * time.Minute},
		"a failed list": {func(p *polled) { p.server.Inject(codersim.ListKeys, codersim.InternalError, 1) },
			30 * time.Second},
		"a sleep": {func(p *polled) { p.now = p.now.Add(time.Hour) }, time.Minute},
	} {
		p := newPolled(t)
		p.server.StartGateway(p.server.AddKey(alice.Name(0)).Secret).Stop(0)
		p.runFor(PollInterval + 2*time.Minute)
		c.interrupt(p)
		p.runFor(time.Minute)
		if key := p.View().List.Select(Interest{Owner: alice}).List.Keys[0]; !key.EverUsed || key.StillFor != c.want {
			t.Errorf("interrupted by %s: got %+v, want it still for %s", title, key, c.want)
		}
	}
}

// waitAMinute is a proxy that refuses creates with its text, and passes on the rest.
type waitAMinute struct {
	http.RoundTripper
	text string
}

func (w waitAMinute) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method != http.MethodPost {
		return w.RoundTripper.RoundTrip(r)
	}
	return &http.Response{
		StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"60"}},
		Body: io.NopCloser(strings.NewReader(w.text)),
	}, nil
}

func TestOnlyCodersOwnLimitOnACreatePausesTheLists(t *testing.T) {
	for text, want := range map[string]int{"Slow down.": 3, `{"message":"You've been rate limited."}`: 0} {
		p := newPolled(t)
		client := coder.New(p.View().Client.Endpoint(),
			coder.Options{Now: time.Now, Transport: waitAMinute{p.server, text}})
		p.Use(client, p.server.DeploymentID())
		turn := takeTurn(p.Connection, object("alice"), Paced)
		_, err := turn.CreateKey(t.Context(), client, alice.Name(0))
		turn.End()
		p.runFor(time.Minute - time.Second)
		if lists := p.server.Count(codersim.ListKeys) - 1; lists != want ||
			coder.Classify(err).RetryAfter != time.Minute {
			t.Errorf("%s: %d lists in the minute after %#v, want %d", text, lists, err, want)
		}
	}
}

func TestManyControlPlanesStayInsideTheLimitForCallsWithNoToken(t *testing.T) {
	now := start
	server, client := simulated(&now, codersim.DefaultRateLimit)
	server.AddKey(alice.Name(0))
	registry := NewRegistry(func() time.Time { return now }, func(loop.Target) {})
	for i := range 300 {
		user := fmt.Sprint("user-", i)
		server.AddUser(user, codersim.Owner)
		token := redact.Secret(server.AddToken(user, "supplied", codersim.DefaultTokenLifetime).Value)
		registry.For(types.NamespacedName{Namespace: user}).Use(client.WithToken(token), "")
	}
	pollAll := func(wantDeployment string) {
		t.Helper()
		for _, c := range registry.All() {
			c.poll(t.Context())
			if view := c.View(); view.Problem.Exists() || !view.List.Begun.Equal(now) ||
				view.List.DeploymentID != wantDeployment {
				t.Fatalf("%s, after %s: %+v, %+v", c.name, now.Sub(start), view.Problem, view.List)
			}
		}
		now = now.Add(PollInterval)
	}
	for range 8 {
		pollAll(server.DeploymentID())
	}
	const another = "11111111-1111-4111-8111-111111111111"
	server.SetDeploymentID(another)
	pollAll(another)
}

func TestFollowersHearWhenTheTokenMayCreateAgain(t *testing.T) {
	p := newPolled(t)
	p.Confine(true)
	p.woken = nil
	p.Confine(true)
	p.wantWoken("no change")
	p.Use(coder.New(p.View().Client.Endpoint(), coder.Options{}), p.View().List.DeploymentID)
	if !p.View().OnlyRevokes {
		t.Error("a new client has ended the confinement")
	}
	p.Confine(false)
	p.wantWoken("the end of the confinement", "alice", "bob")
}
