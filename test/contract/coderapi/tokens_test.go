package coderapi

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const week = 168 * time.Hour

func mintBody(name string, lifetime time.Duration) string {
	return fmt.Sprintf(`{"token_name":%q,"lifetime":%d}`, name, lifetime)
}

// mint returns a caller with a new token.
func (c caller) mint(name string, lifetime time.Duration) caller {
	c.t.Helper()
	minted := c.post(tokensPath, mintBody(name, lifetime)).is(201).object()
	equal(c.t, "fields", len(minted), 1)
	return c.with(matches(c.t, "token", minted["key"], `^[0-9A-Za-z]{10}-[0-9A-Za-z]{22}$`))
}

// record is the path of the caller's token.
func (c caller) record() string { return apiKeysPath + c.token[:10] }

func testTokenLife(t *testing.T, d deployment) {
	session := addOwner(t, d, "life")
	equal(t, "the list with only a login", string(session.get(tokensPath).is(200).body), "null\n")
	login := session.get(session.record()).is(200).object()
	equal(t, "a login", []any{login["login_type"], login["token_name"], login["lifetime_seconds"]},
		[]any{"password", "", 86400.0})

	first := session.mint("first", time.Hour)
	record := session.get(first.record()).is(200).object()
	equal(t, "record", record, object{
		"id": first.token[:10], "user_id": login["user_id"], "token_name": "first", "lifetime_seconds": 3600.0,
		"login_type": "token", "scope": "all", "scopes": []any{"coder:all"}, "allow_list": []any{"*:*"},
		"last_used": "1970-01-01T00:00:00Z", "created_at": record["created_at"], "updated_at": record["created_at"],
		"expires_at": record["expires_at"],
	})
	equal(t, "life", timeOf(t, record["expires_at"]).Sub(timeOf(t, record["created_at"])).Round(time.Minute), time.Hour)
	equal(t, "by name", session.get(tokensPath+"/first").is(200).object(), record)
	listed := maps.Clone(record)
	listed["username"] = "life"
	equal(t, "list", session.get(tokensPath).is(200).list(), []object{listed})

	second := first.mint("second", week) // outlives its maker
	used := second.get(first.record()).is(200).object()
	equal(t, "expiry after use", used["expires_at"], record["expires_at"])
	equal(t, "last_used has moved", used["last_used"] != record["last_used"], true)

	first.delete(first.record()).is(204)
	first.get(userPath).refused(401, signedOut, "API key is invalid.")
	second.get(first.record()).refused(404, notFound, "")
	second.get(tokensPath+"/first").refused(404, notFound, "")
	second.delete(first.record()).refused(404, notFound, "")
	second.mint("first", time.Hour)

	unnamed := second.get(second.mint("", 0).record()).is(200).object()
	matches(t, "a generated name", unnamed["token_name"], ".")
	equal(t, "the default lifetime", unnamed["lifetime_seconds"], week.Seconds())
}

func testTokenExpiry(t *testing.T, d deployment) {
	session := addOwner(t, d, "expiry")
	brief, ended := session.mint("brief", 200*time.Millisecond), session.mint("ended", time.Hour)
	for range 2 {
		session.send(http.MethodPut, ended.record()+"/expire", "").is(204)
	}
	must(t, wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, 20*time.Second, true,
		func(context.Context) (bool, error) { return brief.get(userPath).status != 200, nil }))

	for _, c := range []caller{brief, ended} {
		expiry := timeOf(t, session.get(c.record()).is(200).object()["expires_at"])
		c.post(tokensPath, "{}").refused(401, signedOut, fmt.Sprintf("API key expired at %q.", expiry))
	}
	equal(t, "listed", len(session.get(tokensPath).is(200).list()), 0)
	equal(t, "listed with the expired", len(session.get(tokensPath+"?include_expired=true").is(200).list()), 2)
	session.post(tokensPath, mintBody("brief", time.Hour)).is(409)
	session.delete(brief.record()).is(204)
	session.mint("brief", time.Hour)
}

func testTokenRefusals(t *testing.T, d deployment) {
	const badLifetime = "Failed to validate create API key request."
	c := addOwner(t, d, "refusals")
	equal(t, "an Owner's limit", c.get(tokensPath+"/tokenconfig").is(200).object(),
		object{"max_token_lifetime": float64(week)})
	c.mint("taken", week)
	c.mint("Taken", week)
	c.post(tokensPath, mintBody("taken", week)).refusedName(409,
		`A token with name "taken" already exists.`, "This value is already in use and should be unique.")
	c.post(tokensPath, mintBody("taken", week+1)).refused(400, badLifetime, "lifetime must be less than 168h0m0s")
	c.post(tokensPath, mintBody("a", -1)).refused(400, badLifetime, "lifetime must be positive number greater than 0")
	c.post(tokensPath, "{").refused(400, "Request body must be valid JSON.", "unexpected EOF")
	c.post(tokensPath, `{"scopes":["ai_gateway_key:*"]}`).refused(400,
		"Failed to create API key.", `invalid or unsupported API key scope: "ai_gateway_key:*"`)

	d.setOwner(t, "refusals", false)
	equal(t, "a member's limit", c.get(tokensPath+"/tokenconfig").is(200).object(),
		object{"max_token_lifetime": float64(876600 * time.Hour)})
	c.mint("long", 2*week)
}

func testTokenPrivacy(t *testing.T, d deployment) {
	owner := addOwner(t, d, "privacy-owner").mint("same", time.Hour)
	member := d.addUser(t, "privacy-member").mint("same", time.Hour)
	member.get(owner.record()).refused(404, notFound, "")
	member.delete(owner.record()).refused(404, notFound, "")
	equal(t, "all that a member sees", len(member.get(tokensPath+"?include_all=true").is(200).list()), 1)
	equal(t, "an Owner's own", len(owner.get(tokensPath).is(200).list()), 1)
	equal(t, "an Owner can see more", len(owner.get(tokensPath+"?include_all=true").is(200).list()) > 1, true)

	// "me" in the path does not confine an Owner to their own tokens.
	owner.delete(member.record()).is(204)
	member.get(userPath).is(401)
}
