package connection

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"coder-key-operator/internal/coder"
	"coder-key-operator/test/harness/fixture"
)

const bom = "\ufeff"

// newPair returns a certificate and its key, each with a final newline.
func newPair(t *testing.T) (cert, key string) {
	public, private, err := ed25519.GenerateKey(nil)
	fixture.Same(t, err, nil)
	certDER, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	fixture.Same(t, err, nil)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	fixture.Same(t, err, nil)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
}

// parseWith parses a clean URL and token, and pairs of a data key and its value.
func parseWith(pairs ...string) (coder.Endpoint, error) {
	data := supplied(cleanURL, cleanToken, "")
	for i := 0; i < len(pairs); i += 2 {
		data[pairs[i]] = []byte(pairs[i+1])
	}
	return ParseSupplied(data, false)
}

func inUTF16(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

func TestABundleJoinedFromAnyTwoFilesWorksWhole(t *testing.T) {
	first, key := newPair(t)
	second, _ := newPair(t)
	saved := map[string]func(string) string{
		"clean":      func(s string) string { return s },
		"BOM":        func(s string) string { return bom + s },
		"UTF-16":     inUTF16,
		"CRLF":       func(s string) string { return bom + strings.ReplaceAll(s, "\n", "\r\n") },
		"no newline": strings.TrimSpace,
		"indented":   func(s string) string { return "  " + strings.ReplaceAll(s, "\n", "\n  ") },
		"comment":    func(s string) string { return "# Autorité\nsubject=CN=a\n" + s },
		"with a key": func(s string) string { return key + s },
	}
	for a, saveFirst := range saved {
		for b, saveSecond := range saved {
			got, err := parseWith("ca.crt", saveFirst(first)+saveSecond(second))
			if err != nil || got.CA != strings.TrimSpace(first+second) {
				t.Errorf("%s, then %s: %d certificates, %v", a, b, strings.Count(got.CA, "BEGIN"), err)
			}
		}
	}
}

func TestADamagedBundleIsRefusedWhereverTheDamageIs(t *testing.T) {
	sound, _ := newPair(t)
	lines := strings.SplitAfter(strings.TrimSpace(sound), "\n")
	for i := range lines {
		damaged := strings.Join(lines[:i], "") + strings.Join(lines[i+1:], "") + "\n"
		for _, bundle := range []string{damaged + sound, sound + damaged} {
			if _, err := parseWith("ca.crt", bundle); err == nil || !strings.Contains(err.Error(), "PEM block") {
				t.Errorf("without line %d: %v", i, err)
			}
		}
	}
}

func TestAStoredTokenOutlivesADamagedBundle(t *testing.T) {
	sound, _ := newPair(t)
	bundle := sound + sound[:100]
	got := ParseStored(supplied(cleanURL, cleanToken, bundle), false)
	fixture.Same(t, got, coder.Endpoint{URL: cleanURL, Token: cleanToken, CA: bundle})
	fixture.Same(t, ParseStored(supplied(cleanURL, "", bundle), false), coder.Endpoint{})
}

func TestAnEndpointSurvivesItsSecret(t *testing.T) {
	cert, key := newPair(t)
	want, err := parseWith("ca.crt", cert, "tls.crt", cert, "tls.key", key, "headers", `X-A=b==`+"\n"+`Cookie=a="b"`)
	fixture.Same(t, err, nil)
	fixture.Same(t, string(want.Headers), "X-A=b==\nCookie=a=\"b\"")
	got, err := ParseSupplied(SecretData(want), false)
	fixture.Same(t, []any{got == want, err}, []any{true, nil})

	for _, headers := range []string{
		bom + "x-a = b==\r\n\r\n" + bom + "# A comment\r\n'Cookie=a=\"b\"'\r\n",
		inUTF16("X-A=\"b==\"\nCookie=a=\"b\"\n"),
	} {
		got, err = parseWith("ca.crt", cert, "tls.crt", bom+key+cert, "tls.key", inUTF16(cert+key), "headers", headers)
		fixture.Same(t, []any{got == want, err}, []any{true, nil})
	}
	if text := fmt.Sprintf("%v %#v", want, want); strings.Contains(text, "PRIVATE") ||
		strings.Contains(text, "Cookie") {
		t.Errorf("an endpoint prints as %s", text)
	}
}

func TestWhatIsWrongForAProxyIsNamedAndNotQuoted(t *testing.T) {
	const value = "hunter2"
	cert, key := newPair(t)
	_, otherKey := newPair(t)
	for _, c := range []struct {
		want  string
		pairs []string
	}{
		{"go together", []string{"tls.crt", cert}},
		{"go together", []string{"tls.key", key}},
		{"is not the key", []string{"tls.crt", cert, "tls.key", otherKey}},
		{"no PEM certificate", []string{"tls.crt", key, "tls.key", cert}},
		{"no PEM private key", []string{"tls.crt", cert, "tls.key", value}},
		{"passphrase", []string{"tls.crt", cert, "tls.key", strings.ReplaceAll(key, "PRIVATE", "ENCRYPTED PRIVATE")}},
		{"line 3 is not Name=value", []string{"headers", "A=b\r\n\r\n" + value}},
		{"line 1 is not Name=value", []string{"headers", "X-A: " + value + "=x"}},
		{"line 1 is not Name=value", []string{"headers", value + "=="}},
		{"control character", []string{"headers", "A=" + value + "\x00"}},
		{"own Coder-Session-Token header", []string{"headers", "coder-session-token=" + value}},
		{"session cookie", []string{"headers", "cookie=a=b; coder_session_token=" + value}},
		{"longer than 16 KiB", []string{"headers", "A=" + strings.Repeat(value, 3000)}},
	} {
		_, err := parseWith(c.pairs...)
		if err == nil || !strings.Contains(err.Error(), c.want) ||
			strings.Contains(strings.ToLower(err.Error()), value) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
