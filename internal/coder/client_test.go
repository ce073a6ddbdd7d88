package coder_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/redact"
	"coder-key-operator/test/fake/codersim"
)

const (
	coderURL     = "https://coder.test"
	tokenID      = "EXAMPLEid0"
	token        = tokenID + "-ExampleTokenSecret0000"
	otherTokenID = "AnotherID1"
	keyID        = "3f6c1a52-8d0e-4b7a-9c11-5e2f7a90b4d3"
	keyName      = "team-a-gw-7"
	mintedName   = "ck8s-0123456789abcdef0123456789abcdef-3"
	keyPrefix    = "SAMPLEpfx01"
	keyValue     = keyPrefix + "SampleGatewayKeySampleGateway000"

	keyFields = `"id":"` + keyID + `","name":"` + keyName + `","key_prefix":"` + keyPrefix +
		`","created_at":"2026-09-01T10:00:00.123456Z"`
	listedKey  = `{` + keyFields + `}`
	createdKey = `{` + keyFields + `,"key":"` + keyValue + `"}`
	ownToken   = `{"id":"` + tokenID + `","token_name":"` + mintedName +
		`","created_at":"2026-09-01T10:00:00Z","expires_at":"2026-09-08T10:00:00Z"}`
)

var now = time.Date(2026, 9, 1, 10, 0, 0, 0, time.UTC)

// An operation is one of the client's calls, with an answer that it accepts.
type operation struct {
	name   string
	status int
	body   string
	run    func(context.Context, *coder.Client) (any, error)
}

var (
	createKey = operation{"CreateKey", 201, createdKey, func(ctx context.Context, c *coder.Client) (any, error) {
		key, _, err := c.CreateKey(ctx, keyName)
		return key, err
	}}
	listKeys = operation{"ScanKeys", 200, "[" + listedKey + "]",
		func(ctx context.Context, c *coder.Client) (any, error) {
			var keys []coder.Key
			if _, _, err := c.ScanKeys(ctx, func(key coder.Key) { keys = append(keys, key) }); err != nil {
				return []coder.Key(nil), err
			}
			return keys, nil
		}}
	deleteKey = operation{"DeleteKey", 204, "", func(ctx context.Context, c *coder.Client) (any, error) {
		return false, c.DeleteKey(ctx, keyID)
	}}
	createToken = operation{"CreateToken", 201, `{"key":"` + token + `"}`,
		func(ctx context.Context, c *coder.Client) (any, error) {
			return c.CreateToken(context.WithValue(ctx, minting{}, true), "op-3", time.Hour)
		}}
	deleteToken = operation{"DeleteToken", 204, "", func(ctx context.Context, c *coder.Client) (any, error) {
		return false, c.DeleteToken(ctx, otherTokenID)
	}}
	listTokens  = read("Tokens", "["+ownToken+"]", (*coder.Client).Tokens)
	getToken    = read("OwnToken", ownToken, (*coder.Client).OwnToken)
	tokenConfig = read("MaxTokenLifetime", `{"max_token_lifetime":604800000000000}`, (*coder.Client).MaxTokenLifetime)
	buildInfo   = read("BuildInfo", `{"version":"v2.37.0+0a1b2c3","deployment_id":"`+keyID+`"}`,
		(*coder.Client).BuildInfo)
	me        = read("Me", `{"username":"admin","roles":[{"name":"owner"}]}`, (*coder.Client).Me)
	turnedOff = read("GatewayTurnedOff", `{"features":{"aibridge":{"entitlement":"entitled"}}}`,
		(*coder.Client).GatewayTurnedOff)

	operations = []operation{
		createKey, listKeys, deleteKey, createToken, deleteToken, listTokens, getToken, tokenConfig, buildInfo, me,
		turnedOff,
	}
)

func read[T any](name, body string, method func(*coder.Client, context.Context) (T, error)) operation {
	return operation{name, 200, body, func(ctx context.Context, c *coder.Client) (any, error) { return method(c, ctx) }}
}

type transport func(*http.Request) (*http.Response, error)

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) { return t(r) }

// minting marks the context of a CreateToken, which reads the client's own token first.
type minting struct{}

// knowingOwnToken answers that read, so that a test's answer goes to the call that mints.
func knowingOwnToken(next http.RoundTripper) transport {
	return func(r *http.Request) (*http.Response, error) {
		if r.Context().Value(minting{}) != nil && r.Method == http.MethodGet {
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(ownToken))}, nil
		}
		return next.RoundTrip(r)
	}
}

// clientOver returns a client on a transport, or on the network if that is nil.
func clientOver(url string, t http.RoundTripper) *coder.Client {
	if t != nil {
		t = knowingOwnToken(t)
	}
	return coder.New(coder.Endpoint{URL: url, Token: token},
		coder.Options{Now: func() time.Time { return now }, Transport: t})
}

const stamp = "X-Coder-Build-Version: v2.36.0"

// answering returns a client that gets this answer. Headers are given as "Name: value".
func answering(status int, body string, headers ...string) *coder.Client {
	return streaming(status, strings.NewReader(body), headers...)
}

func streaming(status int, body io.Reader, headers ...string) *coder.Client {
	return clientOver(coderURL, transport(func(r *http.Request) (*http.Response, error) {
		response := &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(body), Request: r}
		for _, header := range headers {
			name, value, _ := strings.Cut(header, ": ")
			response.Header.Set(name, value)
		}
		return response, nil
	}))
}

// try makes the call, and checks what holds for every failure: it is classified, has no result, and shows no secret.
func (o operation) try(t *testing.T, c *coder.Client) (any, *coder.Error) {
	t.Helper()
	result, err := o.run(t.Context(), c)
	if err == nil {
		return result, coder.Classify(nil)
	}
	failure, ok := errors.AsType[*coder.Error](err)
	if !ok || failure.Kind == 0 || failure.Text == "" {
		t.Fatalf("%s: unclassified error %#v", o.name, err)
	}
	if !reflect.ValueOf(result).IsZero() {
		t.Errorf("%s: a result beside the error: %v", o.name, result)
	}
	expectNoSecret(t, fmt.Sprintf("%v %#v", err, err), token, otherTokenID, keyValue)
	return result, failure
}

func (o operation) expect(t *testing.T, c *coder.Client, kind coder.Kind, text string) {
	t.Helper()
	if _, failure := o.try(t, c); failure.Kind != kind || !strings.Contains(failure.Text, text) {
		t.Errorf("%s: got kind %d %q, want kind %d with %q", o.name, failure.Kind, failure.Text, kind, text)
	}
}

func expectNoSecret(t *testing.T, text string, secrets ...string) {
	t.Helper()
	const part = 10 // as long as a token's ID
	for _, secret := range secrets {
		for i := range len(secret) - part + 1 {
			if strings.Contains(text, secret[i:i+part]) {
				t.Fatalf("%q has a part of %q", text, secret)
			}
		}
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func simulated() (*codersim.Server, *coder.Client) {
	sim := codersim.New(codersim.Options{Now: func() time.Time { return now }, RateLimit: 100})
	sim.AddUser("admin", codersim.Owner)
	return sim, clientOver(coderURL, sim).WithToken(redact.Secret(sim.AddToken("admin", "supplied", time.Hour).Value))
}

func TestAKeysLife(t *testing.T) {
	sim, c := simulated()
	created, budget, err := c.CreateKey(t.Context(), keyName)
	must(t, err)
	stored := sim.Keys()[0]
	want := coder.Key{ID: stored.ID, Name: keyName, Prefix: redact.Secret(stored.Prefix), CreatedAt: now}
	equal(t, "created", created, coder.CreatedKey{Key: want, Value: redact.Secret(stored.Secret)})
	equal(t, "budget", budget, coder.Budget{Limit: 100, Remaining: 99})
	equal(t, "matches its value, and another", []bool{want.Matches(created.Value), want.Matches(keyValue)},
		[]bool{true, false})
	expectNoSecret(t, fmt.Sprintf("%v %#v", created, created), stored.Secret)

	sim.StartGateway(stored.Secret)
	want.LastHeartbeat = now
	var list []coder.Key
	stamped, budget, err := c.ScanKeys(t.Context(), func(key coder.Key) { list = append(list, key) })
	must(t, err)
	equal(t, "list", list, []coder.Key{want})
	equal(t, "stamped", stamped, true)
	accepted, err := c.KeyAccepted(t.Context(), created.Value)
	equal(t, "accepted", []any{accepted, err}, []any{true, nil})
	equal(t, "budget", budget.Remaining, 98)

	for range 2 {
		must(t, c.DeleteKey(t.Context(), created.ID))
	}
	equal(t, "keys left", len(sim.Keys()), 0)
	accepted, err = c.KeyAccepted(t.Context(), created.Value)
	equal(t, "accepted once deleted", []any{accepted, err}, []any{false, nil})
	sim.SetLicensed(false)
	_, err = c.KeyAccepted(t.Context(), created.Value)
	equal(t, "an answer that is about something else", coder.Classify(err).Kind, coder.Unlicensed)
}

func TestATokensLife(t *testing.T) {
	sim, c := simulated()
	limit, err := c.MaxTokenLifetime(t.Context())
	must(t, err)
	value, err := c.CreateToken(t.Context(), mintedName, limit)
	must(t, err)
	successor := c.WithToken(value)
	own, err := successor.OwnToken(t.Context())
	must(t, err)
	want := coder.Token{ID: coder.TokenID(value), Name: mintedName, CreatedAt: now, ExpiresAt: now.Add(168 * time.Hour)}
	want.Grant = coder.Grant{Scopes: []string{"coder:all"}, AllowList: []coder.Allowed{"*:*"}}
	equal(t, "own token", own, want)

	sim.ExpireToken(string(own.ID))
	tokens, err := c.Tokens(t.Context())
	must(t, err)
	want.Grant, want.ExpiresAt = coder.Grant{}, now
	equal(t, "minted tokens, also when expired", tokens, []coder.Token{want})
	for range 2 {
		must(t, c.DeleteToken(t.Context(), own.ID))
	}
	equal(t, "tokens left", len(sim.Tokens()), 1)
}

// A certain failure counts for nothing in the operator, so it must never have made a key.
func TestACertainFailureCreatesNothing(t *testing.T) {
	for fault, certain := range map[codersim.Fault]bool{
		codersim.BadRequest: true, codersim.Unauthorized: true, codersim.Forbidden: true, codersim.NoLicense: true,
		codersim.NotFound: true, codersim.RouteNotFound: true, codersim.Conflict: true, codersim.RateLimited: true,
		codersim.Unreachable: true, codersim.InternalError: false, codersim.ProxyNotFound: false,
		codersim.ProxyBadGateway: false, codersim.ProxyHTML: false, codersim.ProxyEmptyList: false,
		codersim.Dropped: false,
		codersim.Late:    false, codersim.AnswerLost: false, codersim.AppliedThen500: false, codersim.CutOff: false,
		codersim.Mismatch: false,
	} {
		sim, c := simulated()
		sim.Inject(codersim.CreateKey, fault, 1)
		_, failure := createKey.try(t, c)
		sim.Land()
		if failure.Kind == 0 || failure.Certain() != certain || certain && len(sim.Keys()) > 0 {
			t.Errorf("%s: got kind %d and %d keys, want a failure with Certain() = %v", fault, failure.Kind,
				len(sim.Keys()), certain)
		}
	}
}

func TestWhatIsSentAndObserved(t *testing.T) {
	endpoint := coder.Endpoint{URL: coderURL + "/base", Token: token, Headers: "X-Gate=a=b\nX-Gate=c"}
	for _, o := range operations {
		var sent *http.Request
		var observed []int
		c := coder.New(endpoint, coder.Options{
			Now:     time.Now,
			Observe: func(_ string, status int, _ time.Duration) { observed = append(observed, status) },
			Transport: knowingOwnToken(transport(func(r *http.Request) (*http.Response, error) {
				sent = r
				return &http.Response{StatusCode: o.status, Body: io.NopCloser(strings.NewReader(o.body))}, nil
			})),
		})
		o.expect(t, c, 0, "")
		if o.name == createToken.name {
			observed = observed[1:]
		}
		equal(t, o.name+": has the proxy's header", sent.Header.Values("X-Gate"), []string{"a=b", "c"})
		equal(t, o.name+": observed", observed, []int{o.status})
		equal(t, o.name+": under the base path", strings.HasPrefix(sent.URL.Path, "/base/api/v2/"), true)
		equal(t, o.name+": has the token", sent.Header.Get("Coder-Session-Token") == token, o.name != buildInfo.name)
		equal(t, o.name+": bypasses caches", sent.Header.Get("Cache-Control") == "no-cache",
			sent.Method != http.MethodPost)
	}
}

func TestAnIDStaysOneSegmentOfThePath(t *testing.T) {
	var paths []string
	c := clientOver(coderURL, transport(func(r *http.Request) (*http.Response, error) {
		paths = append(paths, r.URL.RequestURI())
		return &http.Response{StatusCode: http.StatusNoContent, Body: http.NoBody}, nil
	}))
	must(t, c.DeleteKey(t.Context(), "a/b?c"))
	must(t, c.DeleteToken(t.Context(), "a/b#c"))
	equal(t, "paths", paths, []string{"/api/v2/ai-gateway/keys/a%2Fb%3Fc", "/api/v2/users/me/keys/a%2Fb%23c"})
}
