package connection

import (
	"encoding/pem"
	"errors"
	"net/http/httptest"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"coder-key-operator/internal/coder"
)

const (
	cleanURL   = "https://coder.example.com"
	cleanToken = "AbCdEfGh12-MadeUpMadeUpMadeUp3456"
)

func supplied(url, token, ca string) map[string][]byte {
	return map[string][]byte{"url": []byte(url), "token": []byte(token), "ca.crt": []byte(ca)}
}

func certificate() string {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

func TestPastedValuesReadLikeCleanOnes(t *testing.T) {
	around := func(before, after string) func(string) string {
		return func(value string) string { return before + value + after }
	}
	ca := certificate()
	for title, paste := range map[string]func(string) string{
		"echo": around("", "\n"),
		"Notepad": func(value string) string {
			return "\ufeff" + strings.ReplaceAll(value+"\n", "\n", "\r\n")
		},
		"indented":         around(" \t", "  "),
		"double quotes":    around(`"`, `"`),
		"single quotes":    around("'", "'\n"),
		"a word processor": around("“", "”\u00a0"),
		"a web page":       around("\u200b", "\u200e"),
		"PowerShell's >": func(value string) string {
			encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(value + "\r\n")
			return encoded
		},
	} {
		got, err := ParseSupplied(supplied(paste(cleanURL), paste(cleanToken), paste(ca)), false)
		if err != nil || got.URL != cleanURL || got.Token != cleanToken ||
			strings.ReplaceAll(got.CA, "\r", "") != strings.TrimSpace(ca) {
			t.Errorf("%s: got %+v, %v", title, got, err)
		}
	}
	if got, err := ParseSupplied(supplied(cleanURL, "Bearer "+cleanToken, ""), false); err != nil ||
		got.Token != cleanToken {
		t.Errorf("a header's value: got %q, %v", string(got.Token), err)
	}
}

func TestEachAddressHasOneSpelling(t *testing.T) {
	for url, want := range map[string]string{
		"coder.example.com":                     cleanURL,
		"coder.example.com:443/":                cleanURL,
		"HTTPS://Coder.Example.COM//":           cleanURL,
		"https://coder.example.com/api/v2/":     cleanURL,
		"https://coder.example.com/#top":        cleanURL,
		"https://coder.example.com:8443/Coder/": cleanURL + ":8443/Coder",
		"https://[2001:DB8::1]:443":             "https://[2001:db8::1]",
		"http://localhost:3000":                 "http://localhost:3000",
		"http://127.0.0.1:80":                   "http://127.0.0.1",
		"http://[::1]:3000":                     "http://[::1]:3000",
		"http://coder.coder.svc":                "http://coder.coder.svc",
		"http://Coder.coder.SVC.cluster.local":  "http://coder.coder.svc.cluster.local",
	} {
		if got, err := ParseSupplied(supplied(url, cleanToken, ""), false); err != nil || got.URL != want {
			t.Errorf("%s: got %q, %v; want %q", url, got.URL, err, want)
		}
	}
}

func TestPlainHTTPToOtherHostsNeedsConsent(t *testing.T) {
	for _, url := range []string{
		"http://coder.example.com", "http://coder", "http://192.0.2.1", "http://coder.svc.example.com",
		"http://localhost.example.com",
	} {
		if _, err := ParseSupplied(supplied(url, cleanToken, ""), false); err == nil ||
			!strings.Contains(err.Error(), "allowPlainHTTP") {
			t.Errorf("%s without consent: got %v", url, err)
		}
		if got, err := ParseSupplied(supplied(url, cleanToken, ""), true); err != nil || got.URL != url {
			t.Errorf("%s with consent: got %q, %v", url, got.URL, err)
		}
	}
}

func TestAWrongValueIsNamedAndNeverQuoted(t *testing.T) {
	for _, c := range []struct{ url, token, ca, want string }{
		{"", cleanToken, "", `"url" is missing`},
		{cleanURL, " \n", "", `"token" is missing`},
		{cleanToken, cleanURL, "", `"url" is not a URL`},
		{"ssh://coder.example.com", cleanToken, "", `"url" is not a URL`},
		{"https://", cleanToken, "", `"url" is not a URL`},
		{"${CODER_URL}", cleanToken, "", `"url" is not a URL`},
		{cleanURL + " " + cleanToken, cleanToken, "", `"url" is not a URL`},
		{"https://admin:" + cleanToken + "@coder.example.com", cleanToken, "", "user name"},
		{cleanURL + "/login?redirect=%2F", cleanToken, "", "query"},
		{cleanURL + "/" + cleanToken, cleanToken, "", "contains the token"},
		{cleanURL + strings.Repeat("/a", 1024), cleanToken, "", "longer than"},
		{cleanURL, "Coder-Session-Token: " + cleanToken, "", `"token" holds more than a token`},
		{cleanURL, cleanToken + "\n" + cleanToken, "", `"token" holds more than a token`},
		{cleanURL, cleanToken, "/etc/ssl/ca.pem", `"ca.crt" holds no PEM certificate`},
	} {
		got, err := ParseSupplied(supplied(c.url, c.token, c.ca), false)
		if err == nil || got != (coder.Endpoint{}) || !strings.Contains(err.Error(), c.want) ||
			strings.Contains(err.Error(), cleanToken[:8]) {
			t.Errorf("%.80q: got %+v, %v; want %q", c, got, err, c.want)
		}
		if errors.Is(err, ErrMissing) != strings.Contains(c.want, "missing") {
			t.Errorf("%v: only a missing value is ErrMissing", err)
		}
	}
}
