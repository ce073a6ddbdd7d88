package coder_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"coder-key-operator/internal/coder"
)

func message(text string) string { return fmt.Sprintf(`{"message":%q}`, text) }

const (
	signedOut = "You are signed out or your session has expired. Please sign in again to continue."
	notFound  = "Resource not found or you do not have access to this resource"
)

// failures has each error that Coder gives on the routes we call, then what else may answer in its place.
var failures = []struct {
	status int
	body   string
	kind   coder.Kind
}{
	{400, `{"message":"Request body must be valid JSON.","detail":"unexpected EOF"}`, coder.Rejected},
	{400, `{"message":"Validation failed.","validations":[{"field":"name","detail":"Validation failed for tag"}]}`,
		coder.Rejected},
	{400, `{"message":"Invalid key ID.","detail":"invalid UUID length: 10"}`, coder.Rejected},
	{400, message("Invalid key name."), coder.Rejected},
	{400, message("Key name must be unique."), coder.NameTaken},
	{400, `{"message":"Failed to validate create API key request.","detail":"lifetime must be less than 168h0m0s"}`,
		coder.Rejected},
	{400, message("Failed to create API key."), coder.Rejected},
	{400, "no authentication key provided\n", coder.NotCoder},
	{401, `{"message":"` + signedOut + `","detail":"API key is invalid."}`, coder.Unauthorized},
	{401, message(`User is not active (status = "suspended"). Contact an admin to reactivate your account.`),
		coder.Unauthorized},
	{403, message("AI Gateway is a Premium feature. Contact sales!"), coder.Unlicensed},
	{403, message("AI Bridge is a Premium feature. Contact sales!"), coder.Unlicensed},
	{403, `{"message":"Forbidden.","detail":"You don't have permission to view this content."}`, coder.Forbidden},
	{404, message("Route not found."), coder.NoRoute},
	{404, message(notFound), coder.NotFound},
	{405, "", coder.NotCoder},
	{409, message(`A token with name "op-3" already exists.`), coder.NameTaken},
	{428, `"X-Coder-Bypass-Ratelimit" provided but user is not owner` + "\n", coder.NotCoder},
	{429, message("You've been rate limited for sending more than 512 requests in 1m0s."), coder.RateLimited},
	{500, message("Failed to create key. Please retry."), coder.ServerError},
	{500, message("Failed to list keys."), coder.ServerError},
	{500, message("Failed to delete key."), coder.ServerError},
	{307, `<a href="https://coder.example.com">Temporary Redirect</a>.`, coder.Redirected},
	{200, "<!doctype html><html></html>", coder.NotCoder},

	{200, "", coder.NotCoder},
	{202, createdKey, coder.NotCoder},
	{206, "[]", coder.NotCoder},
	{302, "", coder.Redirected},
	{401, "<html>Sign in</html>", coder.Gated},
	{403, "RBAC: access denied", coder.Gated},
	{407, "", coder.Gated},
	{400, "<html><title>400 No required SSL certificate was sent</title>", coder.Gated},
	{404, "", coder.NotCoder},
	{404, "404 page not found\n", coder.NotCoder},
	{404, notFound, coder.NotCoder},
	{404, message("no Route matched with those values"), coder.NotCoder},
	{410, message(notFound), coder.NotCoder},
	{408, "", coder.ServerError},
	{429, "slow down", coder.ServerError},
	{500, message(notFound), coder.ServerError},
	{502, "<html>Bad Gateway</html>", coder.ServerError},
	{504, "upstream request timeout", coder.ServerError},
}

// A proxy may add or strip Coder's headers, so the body decides.
func TestEveryFailureIsClassifiedAlikeOnEveryCall(t *testing.T) {
	for _, failure := range failures {
		t.Run(fmt.Sprint(failure.status, " ", failure.body), func(t *testing.T) {
			for _, o := range operations {
				want := failure.kind
				if want == coder.NotFound && o.status == http.StatusNoContent {
					want = 0 // it is gone, which is what a delete wants
				}
				if want == coder.NotFound && o.name == me.name {
					want = coder.TooNarrow
				}
				o.expect(t, answering(failure.status, failure.body, stamp), want, "")
				o.expect(t, answering(failure.status, failure.body), want, "")
			}
		})
	}
}

func TestARewordedRefusalNeedsCodersHeader(t *testing.T) {
	for status, kind := range map[int]coder.Kind{400: coder.Rejected, 401: coder.Unauthorized, 403: coder.Rejected} {
		createKey.expect(t, answering(status, message("New words."), stamp), kind, fmt.Sprint("HTTP ", status))
		unstamped := map[int]coder.Kind{400: coder.NotCoder, 401: coder.Gated, 403: coder.Gated}[status]
		createKey.expect(t, answering(status, message("New words.")), unstamped, fmt.Sprint("HTTP ", status))
	}
}

func TestASuccessInTheWrongFormIsAFailure(t *testing.T) {
	for _, test := range []struct {
		operation
		old, replacement string
		kind             coder.Kind
	}{
		{createKey, keyName, "team-a-gw-8", coder.Mismatch},
		{createKey, keyID, "../../users/me", coder.Mismatch},
		{createKey, keyValue, keyValue[:42], coder.Mismatch},
		{createKey, keyValue, keyValue[:42] + `\n`, coder.Mismatch},
		{createKey, keyValue, "x" + keyValue[1:], coder.Mismatch},
		{createKey, "created_at", "made_at", coder.Mismatch},
		{createKey, createdKey, `{"ok":true}`, coder.NotCoder},
		{createKey, "}", "}{}", coder.NotCoder},
		{listKeys, listKeys.body, "null", coder.NotCoder},
		{listKeys, listKeys.body, `{"keys":[]}`, coder.NotCoder},
		{listKeys, "]", ",]", coder.NotCoder},
		{listKeys, "]", "}", coder.NotCoder},
		{listKeys, "]", "][]", coder.NotCoder},
		{createToken, token, tokenID, coder.NotCoder},
		{getToken, tokenID, otherTokenID, coder.NotCoder},
		{getToken, "2026-09-08", "2026-08-08", coder.NotCoder},
		{tokenConfig, "604800000000000", "0", coder.NotCoder},
		{buildInfo, keyID, "", coder.NotCoder},
		{me, "admin", "", coder.NotCoder},
	} {
		body := strings.Replace(test.body, test.old, test.replacement, 1)
		t.Run(test.name+" "+body, func(t *testing.T) {
			test.expect(t, answering(test.status, body, stamp), test.kind, "")
		})
	}
}

func TestWhatCoderMayVary(t *testing.T) {
	result := func(o operation, body string) any {
		t.Helper()
		value, failure := o.try(t, answering(o.status, body))
		equal(t, "failure of "+body, failure.Text, "")
		return value
	}
	equal[any](t, "no keys, without the header", result(listKeys, "[]\n"), []coder.Key(nil))
	equal[any](t, "no tokens", result(listTokens, "null\n"), []coder.Token(nil))
	key := result(listKeys,
		`[{"new":{"a":[1]},"last_heartbeat_at":"2026-09-01T12:00:00.5+02:00",`+keyFields+`}]`).([]coder.Key)[0]
	equal(t, "a heartbeat with an offset", key.LastHeartbeat.Sub(now), 500*time.Millisecond)
	equal[any](t, "an Owner", result(me, `{"username":"a","roles":[{"name":"auditor"},{"name":"owner"}]}`),
		coder.User{Name: "a", Owner: true})
	equal[any](t, "no Owner", result(me, `{"username":"a","roles":[{"name":"auditor","display_name":"owner"}]}`),
		coder.User{Name: "a"})

	for feature, off := range map[string]bool{
		`"entitled","enabled":true`: false, `"entitled","enabled":false`: true,
		`"grace_period","enabled":false`: true, `"not_entitled","enabled":false`: false,
	} {
		equal[any](t, feature, result(turnedOff, `{"features":{"aibridge":{"entitlement":`+feature+`}}}`), off)
	}
	for version, tooOld := range map[string]bool{
		"v2.35.9+0a1b2c3": true, "v0.27.0": true, "v2.36.0": false, "v2.37.0-devel+0a1b2c3": false, "v2.100.0": false,
		"v3.0.0": false, "v0.0.0-devel": false,
	} {
		info := result(buildInfo, `{"version":"`+version+`","deployment_id":"`+keyID+`"}`).(coder.BuildInfo)
		equal(t, version+" is too old", info.TooOld(), tooOld)
	}
}

// NotCoder asks a person to mend the URL, so a broken connection must never look like it. Nor like a shorter list.
func TestABodyThatBreaksOffAnywhereIsNoAnswer(t *testing.T) {
	reset := errors.New("stream error: stream ID 1; INTERNAL_ERROR")
	gone := deleteKey
	gone.status, gone.body = 404, message(notFound)
	for _, o := range append([]operation{gone}, operations...) {
		for i := range len(o.body) {
			o.expect(t, streaming(o.status, io.MultiReader(strings.NewReader(o.body[:i]), iotest.ErrReader(reset))),
				coder.NoAnswer, "broke")
			if _, failure := o.try(t, answering(o.status, o.body[:i])); failure.Kind == 0 || failure.Certain() {
				t.Errorf("%s: got kind %d for %q", o.name, failure.Kind, o.body[:i])
			}
		}
	}
}

func TestRetryAfter(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"60": time.Minute, "": 0, "-5": 0, "soon": 0, "86400": time.Hour,
		"Tue, 01 Sep 2026 10:02:00 GMT": 2 * time.Minute, "Tue, 01 Sep 2026 09:00:00 GMT": 0,
	} {
		_, failure := listKeys.try(t, answering(429, message("You've been rate limited."), "Retry-After: "+value))
		equal(t, "Coder's Retry-After: "+value, failure.RetryAfter, want)
		for _, status := range []int{429, 503} {
			_, failure := listKeys.try(t, answering(status, "", "Retry-After: "+value))
			equal(t, "a proxy's Retry-After: "+value, failure.RetryAfter, min(want, time.Minute))
		}
	}
}

func TestTheBudgetIsReadFromRefusalsToo(t *testing.T) {
	for headers, want := range map[[2]string]coder.Budget{
		{"512", "7"}: {Limit: 512, Remaining: 7}, {"512", "-1"}: {Limit: 512},
		{"512", "900"}: {Limit: 512, Remaining: 512},
		{"512", ""}:    {}, {"", "7"}: {}, {"-1", "7"}: {},
	} {
		c := answering(429, "", "X-RateLimit-Limit: "+headers[0], "X-RateLimit-Remaining: "+headers[1])
		_, budget, _ := c.CreateKey(t.Context(), keyName)
		equal(t, fmt.Sprint(headers), budget, want)
	}
}

// try does the checking.
func TestNoEchoOfASecretReachesAnError(t *testing.T) {
	for _, secret := range []string{token, tokenID, otherTokenID, keyValue, keyPrefix} {
		headers := []string{
			stamp, "Location: https://" + secret + ".test/" + secret + "?" + secret, "Retry-After: " + secret,
		}
		for _, o := range operations {
			for _, status := range []int{200, 201, 307, 400, 401, 403, 404, 409, 429, 500} {
				for _, body := range []string{
					secret, message(secret), message(signedOut + secret), `{"created_at":"` + secret + `"}`,
				} {
					_, _ = o.try(t, answering(status, body, headers...))
				}
			}
			failing := transport(func(r *http.Request) (*http.Response, error) {
				return nil, fmt.Errorf("%s: %s", r.URL, secret)
			})
			o.expect(t, clientOver(coderURL, failing), coder.NoAnswer, "")
			o.expect(t, clientOver("https://bad host/"+secret, failing), coder.Unreachable, "not valid")
		}
	}
	buildInfo.expect(t, answering(307, "", "Location: https://"+strings.ToLower(tokenID)+".test"), coder.Redirected,
		"https://[redacted].test")
}

func TestTextFromCoderIsMadeFitToShow(t *testing.T) {
	const hostile = `a\u001b[2J\n` + token
	user, _ := me.try(t, answering(200, `{"username":"`+hostile+`"}`))
	info, _ := buildInfo.try(t, answering(200, `{"version":"`+hostile+`","deployment_id":"`+keyID+`"}`))
	const want = "a [2J [redacted]-[redacted]"
	equal(t, "username and version", []string{user.(coder.User).Name, info.(coder.BuildInfo).Version},
		[]string{want, want})
}
