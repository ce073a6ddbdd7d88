package connection

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/redact"
)

// ErrMissing is wrapped by the error for an absent or empty data key.
var ErrMissing = errors.New("is missing or empty")

const (
	maxURL   = 2048
	maxToken = 512
)

// ParseSupplied reads the data of a connection Secret as people paste it.
// Its errors quote no value, because a token may have been pasted anywhere.
func ParseSupplied(data map[string][]byte, allowPlainHTTP bool) (coder.Endpoint, error) {
	address, token, ca := clean(data[v1alpha1.URLData]), clean(data[v1alpha1.TokenData]), clean(data[v1alpha1.CAData])
	token = strings.TrimSpace(strings.TrimPrefix(token, "Bearer "))
	switch {
	case address == "":
		return coder.Endpoint{}, fmt.Errorf("%q %w; set it to Coder's access URL", v1alpha1.URLData, ErrMissing)
	case token == "":
		return coder.Endpoint{}, fmt.Errorf("%q %w; set it to the token of a Coder Owner", v1alpha1.TokenData, ErrMissing)
	case len(token) > maxToken || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return coder.Endpoint{}, fmt.Errorf("%q holds more than a token; keep only what `coder tokens create` prints", v1alpha1.TokenData)
	case ca != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(ca)):
		return coder.Endpoint{}, fmt.Errorf("%q holds no PEM certificate; it should start with -----BEGIN CERTIFICATE-----", v1alpha1.CAData)
	}
	address, err := parseURL(address, allowPlainHTTP)
	if err == nil && coder.LooksLikeToken(redact.Secret(token)) && strings.Contains(address, string(coder.TokenID(redact.Secret(token)))) {
		err = errors.New("contains the token; keep only Coder's access URL")
	}
	if err != nil {
		return coder.Endpoint{}, fmt.Errorf("%q %w", v1alpha1.URLData, err)
	}
	return coder.Endpoint{URL: address, Token: redact.Secret(token), CA: ca}, nil
}

// clean undoes what editors and shells add: a byte-order mark, UTF-16, white space and quotes.
func clean(value []byte) string {
	// The decoder replaces what it cannot read, and so does not fail.
	text, _, _ := transform.String(textunicode.BOMOverride(textunicode.UTF8.NewDecoder()), string(value))
	return strings.TrimFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.In(r, unicode.Cf, unicode.Quotation_Mark)
	})
}

// parseURL returns one spelling for each address, because cleanup records are matched by it.
func parseURL(address string, allowPlainHTTP bool) (string, error) {
	// A bare word is not taken for a host: it may be the token, and would go to DNS.
	if !strings.Contains(address, "://") && strings.Contains(address, ".") {
		address = "https://" + address
	}
	parsed, err := url.Parse(address)
	switch {
	case len(address) > maxURL:
		return "", fmt.Errorf("is longer than %d characters", maxURL)
	case err != nil || parsed.Hostname() == "" || (parsed.Scheme != "https" && parsed.Scheme != "http"):
		return "", errors.New("is not a URL like https://coder.example.com")
	case parsed.User != nil || parsed.RawQuery != "":
		return "", errors.New("has a user name or a query; keep only Coder's access URL")
	case parsed.Scheme == "http" && !allowPlainHTTP && !isLocal(strings.ToLower(parsed.Hostname())):
		return "", errors.New("would send the token over plain HTTP; use https, or set spec.allowPlainHTTP")
	}
	defaultPort := map[string]string{"https": ":443", "http": ":80"}[parsed.Scheme]
	host := strings.TrimSuffix(strings.ToLower(parsed.Host), defaultPort)
	path := strings.TrimSuffix(strings.TrimRight(parsed.EscapedPath(), "/"), "/api/v2")
	return parsed.Scheme + "://" + host + path, nil
}

func isLocal(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.IsLoopback()
	}
	host = strings.TrimSuffix(host, ".")
	return host == "localhost" || strings.HasSuffix(host, ".svc") || strings.HasSuffix(host, ".svc.cluster.local")
}
