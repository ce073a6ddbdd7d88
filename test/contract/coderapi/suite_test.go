package coderapi

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"
)

const (
	keysPath    = "/api/v2/ai-gateway/keys"
	servePath   = "/api/v2/ai-gateway/serve"
	userPath    = "/api/v2/users/me"
	apiKeysPath = userPath + "/keys/"
	tokensPath  = apiKeysPath + "tokens"

	noSuchID = "00000000-0000-4000-8000-000000000000"

	signedOut     = "You are signed out or your session has expired. Please sign in again to continue."
	notFound      = "Resource not found or you do not have access to this resource"
	routeNotFound = "Route not found."
)

// A deployment is a throw-away Coder with default limits and --redirect-to-access-url, and its administrator.
type deployment interface {
	// addUser makes a user who is not an Owner, and returns a caller with the token of a login.
	addUser(t *testing.T, name string) caller
	setOwner(t *testing.T, name string, owner bool)
	suspend(t *testing.T, name string) error
}

// unlicensedContract is everything that a Coder without a licence can show.
func unlicensedContract(t *testing.T, d deployment) {
	for _, part := range []struct {
		name string
		test func(*testing.T, deployment)
	}{
		{"discovery", testDiscovery},
		{"identity", testIdentity},
		{"authentication", testAuthentication},
		{"routing", testRouting},
		{"licence check", testLicenceCheck},
		{"rate limit", testRateLimit},
		{"token life", testTokenLife},
		{"token expiry", testTokenExpiry},
		{"token refusals", testTokenRefusals},
		{"token privacy", testTokenPrivacy},
		{"allow lists", testAllowLists},
		{"scopes", testScopes},
	} {
		t.Run(part.name, func(t *testing.T) { part.test(t, d) })
	}
}

func addOwner(t *testing.T, d deployment, name string) caller {
	c := d.addUser(t, name)
	d.setOwner(t, name, true)
	return c
}

// A caller sends requests with one token.
type caller struct {
	t          *testing.T
	url, token string
}

func (c caller) with(token string) caller { return caller{c.t, c.url, token} }

func (c caller) get(path string, headers ...string) reply {
	c.t.Helper()
	return c.send(http.MethodGet, path, "", headers...)
}

func (c caller) post(path, body string) reply {
	c.t.Helper()
	return c.send(http.MethodPost, path, body)
}

func (c caller) delete(path string) reply {
	c.t.Helper()
	return c.send(http.MethodDelete, path, "")
}

var client = &http.Client{
	Timeout:       30 * time.Second,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// send takes extra headers as "Name: value".
func (c caller) send(method, path, body string, headers ...string) reply {
	c.t.Helper()
	request, err := http.NewRequest(method, c.url+path, strings.NewReader(body)) // no t.Context: cleanups send too
	must(c.t, err)
	request.Header.Set("Coder-Session-Token", c.token)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	request.Host = request.Header.Get("Host")
	response, err := client.Do(request)
	must(c.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(c.t, err)
	return reply{c.t, response.StatusCode, response.Header, text}
}

type reply struct {
	t      *testing.T
	status int
	header http.Header
	body   []byte
}

type object = map[string]any

// is requires a status. It prints the body of errors only, since a success may hold a key.
func (r reply) is(status int) reply {
	r.t.Helper()
	if r.status != status && r.status >= http.StatusBadRequest {
		r.t.Fatalf("got status %d, want %d: %s", r.status, status, r.body)
	} else if r.status != status {
		r.t.Fatalf("got status %d, want %d", r.status, status)
	}
	return r
}

// decode requires Coder's headers and its way of writing JSON.
func (r reply) decode(value any) {
	r.t.Helper()
	equal(r.t, "Content-Type", r.header.Get("Content-Type"), "application/json; charset=utf-8")
	equal(r.t, "X-Content-Type-Options", r.header.Get("X-Content-Type-Options"), "nosniff")
	matches(r.t, "X-Coder-Build-Version", r.header.Get("X-Coder-Build-Version"), `^v\d+\.\d+\.\d+`)
	matches(r.t, "X-Coder-Request-Id", r.header.Get("X-Coder-Request-Id"), uuidPattern)
	equal(r.t, "the body ends in a newline", bytes.HasSuffix(r.body, []byte("\n")), true)
	must(r.t, json.Unmarshal(r.body, value))
}

func (r reply) object() (value object) {
	r.t.Helper()
	r.decode(&value)
	return value
}

func (r reply) list() (values []object) {
	r.t.Helper()
	r.decode(&values)
	return values
}

// refused requires an error body with exactly this message and detail.
func (r reply) refused(status int, message, detail string) {
	r.t.Helper()
	want := object{"message": message}
	if detail != "" {
		want["detail"] = detail
	}
	equal(r.t, "error", r.is(status).object(), want)
}

// refusedName requires an error body with exactly this message and one validation, on the name.
func (r reply) refusedName(status int, message, detail string) {
	r.t.Helper()
	equal(r.t, "error", r.is(status).object(),
		object{"message": message, "validations": []any{object{"field": "name", "detail": detail}}})
}

const uuidPattern = `^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

// matches returns value as a string. It does not print it, since it may be a key.
func matches(t *testing.T, what string, value any, pattern string) string {
	t.Helper()
	text, _ := value.(string)
	if !regexp.MustCompile(pattern).MatchString(text) {
		t.Fatalf("%s does not match %s", what, pattern)
	}
	return text
}

func timeOf(t *testing.T, value any) time.Time {
	t.Helper()
	parsed, err := time.Parse(time.RFC3339Nano, matches(t, "a time", value, "T"))
	must(t, err)
	return parsed
}
