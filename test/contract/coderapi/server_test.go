package coderapi

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"
)

func testDiscovery(t *testing.T, d deployment) {
	anonymous := d.addUser(t, "discovery").with("")
	r := anonymous.get("/api/v2/buildinfo").is(200)
	info := r.object()
	equal(t, "version", info["version"], r.header.Get("X-Coder-Build-Version"))
	equal(t, "dashboard_url", info["dashboard_url"], anonymous.url)
	equal(t, "workspace_proxy", info["workspace_proxy"], false)
	matches(t, "deployment_id", info["deployment_id"], uuidPattern)

	entitlements := anonymous.get("/api/v2/entitlements").is(200).object()
	equal(t, "has_license", entitlements["has_license"], false)
	equal(t, "aibridge", entitlements["features"].(object)["aibridge"],
		object{"entitlement": "not_entitled", "enabled": false})
}

func testIdentity(t *testing.T, d deployment) {
	c := addOwner(t, d, "identity")
	user := c.get(userPath).is(200).object()
	matches(t, "id", user["id"], uuidPattern)
	equal(t, "username", user["username"], "identity")
	equal(t, "status", user["status"], "active")
	equal(t, "an Owner's roles", user["roles"], []any{object{"name": "owner", "display_name": "Owner"}})

	matches(t, "suspending an Owner", fmt.Sprint(d.suspend(t, "identity")), "cannot suspend a user with the .*owner")
	d.setOwner(t, "identity", false)
	equal(t, "a member's roles", c.get(userPath).is(200).object()["roles"], []any{})

	must(t, d.suspend(t, "identity"))
	c.get(userPath).refused(401,
		`User is not active (status = "suspended"). Contact an admin to reactivate your account.`, "")
}

func testAuthentication(t *testing.T, d deployment) {
	c := d.addUser(t, "authentication")
	id, secret, _ := strings.Cut(c.token, "-")
	const format = "Invalid API key format: "
	for token, detail := range map[string]string{
		"":                                 `Cookie "coder_session_token" or query parameter must be provided.`,
		id:                                 format + "incorrect amount of API key parts, expected 2 got 1",
		c.token + "-x":                     format + "incorrect amount of API key parts, expected 2 got 3",
		"short-" + secret:                  format + "invalid API key ID length, expected 10 got 5",
		id + "-short":                      format + "invalid API key secret length, expected 22 got 5",
		"0000000000-" + secret:             "API key is invalid.",
		id + "-" + strings.Repeat("0", 22): "API key secret is invalid.",
	} {
		r := c.with(token).get(userPath)
		r.refused(401, signedOut, detail)
		matches(t, "WWW-Authenticate", r.header.Get("WWW-Authenticate"), `^Bearer .*has expired`)
	}

	c.with("").get(userPath, "Authorization: Bearer "+c.token).is(200)
	c.get(userPath, "Authorization: Bearer a-proxys").is(200)
	c.with("wrong").get(userPath, "Cookie: coder_session_token="+c.token).is(200)
	c.with("wrong").get(userPath + "?coder_session_token=" + c.token).is(200)
}

func testRouting(t *testing.T, d deployment) {
	c := d.addUser(t, "routing")
	c.get("/api/v2/nothing").refused(404, routeNotFound, "")
	c.with("").get("/api/v2/nothing").refused(404, routeNotFound, "")
	equal(t, "Allow", c.post("/api/v2/buildinfo", "").is(405).header.Get("Allow"), "GET")
	c.delete(tokensPath).is(405)

	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodDelete} {
		for _, base := range []string{"/wrong-base", "/api"} {
			page := c.send(method, base+keysPath, "").is(200)
			equal(t, "the web app's type", page.header.Get("Content-Type"), "text/html; charset=utf-8")
			matches(t, "the web app's version header", page.header.Get("X-Coder-Build-Version"), "^v")
		}
		redirect := c.send(method, keysPath, "", "Host: coder.coder.svc").is(307)
		equal(t, "Location", redirect.header.Get("Location"), c.url)
		equal(t, "a redirect's version header", redirect.header.Get("X-Coder-Build-Version"), "")
	}
	c.get(userPath, "Host: coder.coder.svc", "X-Forwarded-Host: "+strings.TrimPrefix(c.url, "http://")).is(200)
	equal(t, "healthz", string(c.get("/healthz", "Host: coder.coder.svc").is(200).body), "OK")
}

func testLicenceCheck(t *testing.T, d deployment) {
	owner, member := addOwner(t, d, "licence-owner"), d.addUser(t, "licence-member")
	owner.with("").get(keysPath).is(401)
	for _, r := range []reply{
		owner.get(keysPath),
		owner.post(keysPath, `{"name":"a"}`),
		owner.delete(keysPath + "/" + noSuchID),
		// The licence comes before the method, the route, the body, the role and the gateway's key.
		owner.get(keysPath + "/" + noSuchID),
		owner.get(keysPath + "/x/y"),
		owner.post(keysPath, "{"),
		member.get(keysPath),
		owner.with("").get(servePath),
	} {
		r.refused(403, "AI Gateway is a Premium feature. Contact sales!", "")
	}
}

func testRateLimit(t *testing.T, d deployment) {
	const limit, bypass = 512, "X-Coder-Bypass-Ratelimit: true"
	c, member := addOwner(t, d, "limit-owner"), d.addUser(t, "limit-member")
	first := c.get(keysPath)
	equal(t, "limit", first.header.Get("X-RateLimit-Limit"), strconv.Itoa(limit))
	equal(t, "remaining", first.header.Get("X-RateLimit-Remaining"), strconv.Itoa(limit-1))
	reset, err := strconv.ParseInt(first.header.Get("X-RateLimit-Reset"), 10, 64)
	must(t, err)
	equal(t, "the reset is about a minute away at most", time.Until(time.Unix(reset, 0)).Abs() <= time.Minute, true)

	// Another token, another method and a query share the bucket. If a window ends meanwhile, a few more get through.
	sibling := c.mint("sibling", time.Hour)
	allowed, r := 1, sibling.post(keysPath+"?a=b", "{}")
	for ; r.status == 403 && allowed < 2*limit; allowed++ {
		r = c.get(keysPath)
	}
	r.refused(429, "You've been rate limited for sending more than 512 requests in 1m0s.", "")
	equal(t, "Retry-After", r.header.Get("Retry-After"), "60")
	equal(t, "remaining", r.header.Get("X-RateLimit-Remaining"), "0")
	if sameWindow := r.header.Get("X-RateLimit-Reset") == first.header.Get("X-RateLimit-Reset"); allowed < limit ||
		sameWindow && allowed > limit {
		t.Errorf("%d requests got through, want %d", allowed, limit)
	}

	c.delete(keysPath + "/" + noSuchID).is(403)
	member.get(keysPath).is(403)
	c.get(keysPath, bypass).is(403)
	equal(t, "a member's bypass", string(member.get(keysPath, bypass).is(428).body),
		`"X-Coder-Bypass-Ratelimit" provided but user is not owner`+"\n")
}
