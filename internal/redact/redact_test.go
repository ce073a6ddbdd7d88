package redact

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"
)

const madeUp Secret = "MadeUpKey0123456789abcdefghijklmnopqrstuvwx"

func TestASecretPrintsAsAMask(t *testing.T) {
	holder := struct{ Value Secret }{madeUp}
	var out strings.Builder
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d"} {
		fmt.Fprintf(&out, verb, holder)
	}
	if err := json.NewEncoder(&out).Encode(holder); err != nil {
		t.Fatal(err)
	}
	slog.New(slog.NewJSONHandler(&out, nil)).Info("m", "secret", madeUp)
	slog.New(slog.NewTextHandler(&out, nil)).Info("m", "secret", madeUp)
	if got := out.String(); strings.Count(got, mask) != 10 || strings.Contains(got, "MadeUp") {
		t.Errorf("want ten masks in %s", got)
	}
}

func TestText(t *testing.T) {
	for text, want := range map[string]string{
		"admission webhook denied the request":     "admission webhook denied the request",
		`value "` + string(madeUp) + `" is no URL`: `value "[redacted]" is no URL`,
		"starts with madeupkey01...":               "starts with [redacted]...",
		"two\nlines\x1b[2J\u202e":                  "two lines [2J ",
		strings.Repeat("é", 401):                   strings.Repeat("é", 400) + "…",
	} {
		if got := Text(text, "", madeUp); got != want {
			t.Errorf("Text(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestNoPartOfASecretSurvives(t *testing.T) {
	const alphabet = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(from string, n int) string {
		text := make([]byte, n)
		for i := range text {
			text[i] = from[random.IntN(len(from))]
		}
		return string(text)
	}
	noise := func() string { return draw(alphabet+" \n\"/=:-", random.IntN(250)) }
	for range 1000 {
		key, id := draw(alphabet, 43), draw(alphabet, 10)
		token := id + "-" + draw(alphabet, 22)
		from := random.IntN(len(key) - fragment)
		parts := []string{
			key, key[:11], key[from : from+fragment], id, token, base64.StdEncoding.EncodeToString([]byte(key)),
		}
		part := parts[random.IntN(len(parts))]

		got := Text(noise()+part+noise(), Secret(key), Secret(token))
		for i := range len(part) - fragment + 1 {
			if strings.Contains(got, part[i:i+fragment]) {
				t.Fatalf("a part of %q is left in %q", part, got)
			}
		}
	}
}
