package coder_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"

	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/redact"
)

// fuzzSuccess feeds bodies to a call under its own status. Whatever it accepts must be JSON, and must pass check.
// No such answer may count as a certain failure.
func fuzzSuccess[T any](f *testing.F, o operation, check func(t *testing.T, result T, body string)) {
	for _, seed := range []string{
		o.body, o.body + o.body, o.body[:len(o.body)/2], "", "null", "[]", "{}", "<html>", message(token + keyValue),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		result, failure := o.try(t, answering(o.status, body, stamp))
		switch {
		case failure.Certain():
			t.Errorf("a certain failure: %v", failure)
		case failure.Kind != 0:
		case !json.Valid([]byte(body)):
			t.Errorf("accepted a body that is not JSON")
		default:
			check(t, result.(T), body)
		}
	})
}

var uuidForm = regexp.MustCompile(`^[0-9a-f-]{36}$`)

func alphanumeric(s redact.Secret, length int) bool {
	return len(s) == length && !strings.ContainsFunc(string(s), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) || r > 'z'
	})
}

func expectFitToShow(t *testing.T, text string) {
	expectNoSecret(t, text, tokenID, token[len(tokenID)+1:])
	if len(text) > 2000 || strings.ContainsFunc(text, unicode.IsControl) {
		t.Errorf("%q is not one short line", text)
	}
}

func FuzzCreateKey(f *testing.F) {
	fuzzSuccess(f, createKey, func(t *testing.T, key coder.CreatedKey, _ string) {
		if key.Name != keyName || !uuidForm.MatchString(key.ID) || !alphanumeric(key.Value, 43) ||
			len(key.Prefix) < 8 ||
			!strings.HasPrefix(string(key.Value), string(key.Prefix)) {
			t.Errorf("accepted %+v", key)
		}
	})
}

func FuzzListKeys(f *testing.F) {
	f.Add(longestList(3))
	fuzzSuccess(f, listKeys, func(t *testing.T, keys []coder.Key, body string) {
		equal(t, "the first character", strings.TrimSpace(body)[0], '[')
		var entries []json.RawMessage
		must(t, json.Unmarshal([]byte(body), &entries))
		equal(t, "entries", len(keys), len(entries))
		for _, key := range keys {
			_, timeErr := key.CreatedAt.UTC().MarshalJSON()
			if (key.ID != "" && !uuidForm.MatchString(key.ID)) || len(key.Name) > 70 || timeErr != nil ||
				key.Matches("") {
				t.Errorf("accepted %+v", key)
			}
		}
	})
}

func FuzzCreateToken(f *testing.F) {
	fuzzSuccess(f, createToken, func(t *testing.T, value redact.Secret, _ string) {
		equal(t, "well formed", len(value) == 33 && alphanumeric(coder.TokenID(value), 10) &&
			alphanumeric(value[11:], 22), true)
	})
}

func FuzzListTokens(f *testing.F) {
	fuzzSuccess(f, listTokens, func(t *testing.T, tokens []coder.Token, _ string) {
		for _, token := range tokens {
			equal(t, "the ID is fit for a path", alphanumeric(token.ID, 10), true)
		}
	})
}

func FuzzOwnToken(f *testing.F) {
	fuzzSuccess(f, getToken, func(t *testing.T, own coder.Token, _ string) {
		equal(t, "ours, with a lifetime", own.ID == tokenID && own.ExpiresAt.Sub(own.CreatedAt) > 0, true)
	})
}

func FuzzTokenConfig(f *testing.F) {
	fuzzSuccess(f, tokenConfig, func(t *testing.T, limit time.Duration, _ string) {
		equal(t, "positive", limit > 0, true)
	})
}

func FuzzBuildInfo(f *testing.F) {
	f.Add(`{"version":"v2.35.0+` + token + `"}`)
	fuzzSuccess(f, buildInfo, func(t *testing.T, info coder.BuildInfo, _ string) {
		expectFitToShow(t, info.Version)
		equal(t, "too old or identified", info.TooOld() || uuidForm.MatchString(info.DeploymentID), true)
	})
}

func FuzzMe(f *testing.F) {
	f.Add(`{"username":"\n` + token + `"}`)
	fuzzSuccess(f, me, func(t *testing.T, user coder.User, body string) {
		expectFitToShow(t, user.Name)
		equal(t, "an Owner without the role", user.Owner && !mentions(body, "owner"), false)
	})
}

func FuzzEntitlements(f *testing.F) {
	fuzzSuccess(f, turnedOff, func(t *testing.T, off bool, body string) {
		equal(t, "turned off without a licence", off && !mentions(body, "entitled") &&
			!mentions(body, "grace_period"), false)
	})
}

// mentions reports whether a JSON text may have a string with this in it.
func mentions(body, text string) bool {
	return strings.Contains(body, text) || strings.Contains(body, `\u`)
}

// FuzzFailure feeds every call, deletes included, an answer with a status other than its own.
func FuzzFailure(f *testing.F) {
	for i, failure := range failures {
		f.Add(uint8(i), uint16(failure.status), failure.body, stamp)
	}
	for _, header := range []string{
		"Location: https://coder.example.com/" + token, "Location: //[::1]:80", "Retry-After: 9999999999",
	} {
		f.Add(uint8(0), uint16(307), "", header)
	}
	f.Fuzz(func(t *testing.T, which uint8, code uint16, body, header string) {
		o, status := operations[int(which)%len(operations)], int(code)%1000
		if status == o.status {
			status++
		}
		_, failure := o.try(t, answering(status, body, header))
		expectFitToShow(t, failure.Text)
		gone := o.status == 204 && status == 404 && mentions(body, "Resource not found")
		switch {
		case failure.Kind == 0 && !gone:
			t.Errorf("%s took status %d for success", o.name, status)
		case failure.Certain() && (status < 400 || status > 429 || !strings.HasPrefix(strings.TrimSpace(body), "{")):
			t.Errorf("%s is certain after status %d", o.name, status)
		case failure.RetryAfter < 0 || failure.RetryAfter > time.Hour:
			t.Errorf("Retry-After is %v", failure.RetryAfter)
		}
	})
}
