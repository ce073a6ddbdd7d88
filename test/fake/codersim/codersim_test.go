package codersim_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"coder-key-operator/test/fake/codersim"
)

// The contract suite checks the answers. These tests cover what a real Coder cannot be made to do on demand.

const (
	keysPath = "/api/v2/ai-gateway/keys"
	userPath = "/api/v2/users/me"
	day      = 24 * time.Hour
)

// world is a Coder with one Owner, on a clock that moves only by pass.
type world struct {
	*codersim.Server
	now       time.Time
	token     codersim.Token
	url       string
	transport http.RoundTripper
}

func newWorld(options codersim.Options) *world {
	w := &world{now: time.Date(2026, 9, 1, 10, 0, 0, 0, time.UTC), url: "http://coder.test"}
	options.Now = func() time.Time { return w.now }
	w.Server = codersim.New(options)
	w.transport = w.Server
	w.AddUser("admin", codersim.Owner)
	w.token = w.AddToken("admin", "supplied", 365*day)
	return w
}

func (w *world) pass(d time.Duration) { w.now = w.now.Add(d) }

type reply struct {
	status int
	header http.Header
	body   string
	err    error
}

func (w *world) send(ctx context.Context, method, path, body string) reply {
	request, err := http.NewRequestWithContext(ctx, method, w.url+path, strings.NewReader(body))
	if err != nil {
		return reply{err: err}
	}
	request.Header.Set("Coder-Session-Token", w.token.Value)
	response, err := w.transport.RoundTrip(request)
	if err != nil {
		return reply{err: err}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, string(text), err}
}

func (w *world) get(path string) reply { return w.send(context.Background(), http.MethodGet, path, "") }

func (w *world) create(name string) reply {
	return w.send(context.Background(), http.MethodPost, keysPath, `{"name":"`+name+`"}`)
}

func (w *world) keyNames() (names []string) {
	for _, key := range w.Keys() {
		names = append(names, key.Name)
	}
	return names
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (r reply) expect(t *testing.T, status int, text string) {
	t.Helper()
	if r.status != status || !strings.Contains(r.body, text) {
		t.Errorf("got %d %q (error %v), want %d with %q", r.status, r.body, r.err, status, text)
	}
}

func TestTheSeedDecidesEveryAnswer(t *testing.T) {
	history := func(seed uint64) []reply {
		w := newWorld(codersim.Options{Seed: seed, RateLimit: 5})
		return []reply{
			w.get("/api/v2/buildinfo"), w.create("a"), w.create("b"), w.create("c"), w.get(keysPath), w.get(userPath),
			w.send(t.Context(), http.MethodPost, userPath+"/keys/tokens", "{}"), w.get(userPath + "/keys/tokens"),
		}
	}
	first, other := history(1), history(2)
	expect(t, "the same seed again", history(1), first)
	for i := range first {
		if first[i].body == other[i].body {
			t.Errorf("two seeds gave %q", first[i].body)
		}
	}
}

func TestKeysAreOrderedByCodersClock(t *testing.T) {
	w := newWorld(codersim.Options{})
	w.AddKey("z")
	w.AddKey("a")
	w.pass(-time.Second)
	w.AddKey("m")
	expect(t, "names", w.keyNames(), []string{"m", "z", "a"})
}

func TestSettingsChangeTheAnswers(t *testing.T) {
	for name, test := range map[string]struct {
		change     func(*world)
		path, text string
		status     int
	}{
		"licence lost": {func(w *world) { w.SetLicensed(false) }, keysPath, "Premium", 403},
		"gateway off":  {func(w *world) { w.SetGatewayEnabled(false) }, keysPath, "Premium", 403},
		"off, entitled": {func(w *world) { w.SetGatewayEnabled(false) }, "/api/v2/entitlements",
			`{"enabled":false,"entitlement":"entitled"}`, 200},
		"no key routes":   {func(w *world) { w.SetKeyRoutes(false) }, keysPath, "Route not found.", 404},
		"Owner role lost": {func(w *world) { w.SetRole("admin", codersim.Member) }, keysPath, "Forbidden.", 403},
		"token deleted":   {func(w *world) { w.DeleteToken(w.token.ID) }, keysPath, "API key is invalid.", 401},
		"token expired":   {func(w *world) { w.ExpireToken(w.token.ID) }, keysPath, "API key expired at", 401},
		"version": {func(w *world) { w.SetVersion("v2.35.1") }, "/api/v2/buildinfo", `"version":"v2.35.1"`,
			200},
		"deployment ID": {func(w *world) { w.SetDeploymentID("other") }, "/api/v2/buildinfo",
			`"deployment_id":"other"`, 200},
		"HTTPS only": {func(w *world) { w.SetRedirect("https://coder.test") }, keysPath, "", 307},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(codersim.Options{})
			test.change(w)
			w.get(test.path).expect(t, test.status, test.text)
		})
	}
}

func TestATokenExpiresDespiteUseAndIsPurgedAWeekLater(t *testing.T) {
	w := newWorld(codersim.Options{})
	w.token = w.AddToken("admin", "short", 2*day)
	for range 2 {
		w.pass(day)
		w.get(userPath).expect(t, 200, "admin")
	}
	w.pass(time.Second)
	w.get(userPath).expect(t, 401, `API key expired at \"2026-09-03 10:00:00 +0000 UTC\".`)
	expect(t, "tokens after expiry", len(w.Tokens()), 2)
	w.pass(7 * day)
	w.get(userPath).expect(t, 401, "API key is invalid.")
	expect(t, "tokens after the purge", len(w.Tokens()), 1)
}

func TestASessionLivesWhileItIsUsed(t *testing.T) {
	w := newWorld(codersim.Options{})
	w.token = w.LogIn("admin")
	for range 3 {
		w.pass(20 * time.Hour)
		w.get(userPath).expect(t, 200, "admin")
	}
	w.pass(day + time.Second)
	w.get(userPath).expect(t, 401, "API key expired at")
}

func TestTheObserverSeesEachChangeAndMayCallBack(t *testing.T) {
	var w *world
	var seen []string
	w = newWorld(codersim.Options{Observe: func(e codersim.Event) {
		if w != nil {
			seen = append(seen, fmt.Sprint(e.Kind, " ", e.Key.Name+e.Token.Name, " ", e.ViaAPI, " ", len(w.Keys())))
		}
	}})
	byHand := w.AddKey("by-hand")
	w.create("ours")
	w.create("ours")
	w.DeleteKey(byHand.ID)
	w.send(t.Context(), http.MethodDelete, keysPath+"/"+w.Keys()[0].ID, "")
	w.send(t.Context(), http.MethodPost, userPath+"/keys/tokens", `{"token_name":"minted"}`)
	w.send(t.Context(), http.MethodDelete, userPath+"/keys/"+w.token.ID, "")
	expect(t, "events", seen, []string{
		"key created by-hand false 1", "key created ours true 2", "key deleted by-hand false 1",
		"key deleted ours true 0",
		"token created minted true 0", "token deleted supplied true 0",
	})
	expect(t, "counts", w.Counts(), map[codersim.Outcome]int{
		{codersim.CreateKey, 201}: 1, {codersim.CreateKey, 400}: 1, {codersim.DeleteKey, 204}: 1,
		{codersim.MintToken, 201}: 1, {codersim.DeleteToken, 204}: 1,
	})
	expect(t, "creates and all calls", []int{w.Count(codersim.CreateKey), w.Count(codersim.AnyCall)}, []int{2, 5})
}

func TestConcurrentRequestsWaitOutTheirLatencyTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(codersim.Options{Latency: 20 * time.Millisecond})
		start := time.Now()
		var group sync.WaitGroup
		for i := range 200 {
			group.Go(func() { w.create(fmt.Sprint("key-", i%100)) })
		}
		group.Wait()
		expect(t, "time taken", time.Since(start), 20*time.Millisecond)
		names := slices.Sorted(slices.Values(w.keyNames()))
		expect(t, "keys, and distinct names", []int{len(names), len(slices.Compact(names))}, []int{100, 100})
	})
}

func BenchmarkNew(b *testing.B) {
	for b.Loop() {
		newWorld(codersim.Options{})
	}
}

func BenchmarkCreateAndDeleteAmong10000Keys(b *testing.B) {
	var id string
	w := newWorld(codersim.Options{Observe: func(e codersim.Event) { id = e.Key.ID }})
	for i := range 10_000 {
		w.AddKey(fmt.Sprint("key-", i))
	}
	for b.Loop() {
		w.create("one-more")
		w.send(b.Context(), http.MethodDelete, keysPath+"/"+id, "")
	}
}
