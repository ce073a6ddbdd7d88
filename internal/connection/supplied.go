package connection

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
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
	address, token, addressErr := parseAddress(data, allowPlainHTTP)
	ca, caErr := parseCertificates(data, v1alpha1.CAData)
	cert, certKey, certErr := parseClientCertificate(data)
	headers, headersErr := parseHeaders(data[v1alpha1.HeadersData])
	if err := cmp.Or(addressErr, caErr, certErr, headersErr); err != nil {
		return coder.Endpoint{}, err
	}
	return coder.Endpoint{
		URL: address, Token: token, CA: ca, Cert: cert, CertKey: redact.Secret(certKey), Headers: headers,
	}, nil
}

// ParseStored reads the data of a token Secret, and returns the zero Endpoint if it holds none. A CA bundle with a
// damaged block is kept as it is: an earlier release stored such bundles, and the token beside one may be the last.
func ParseStored(data map[string][]byte, allowPlainHTTP bool) coder.Endpoint {
	endpoint, err := ParseSupplied(data, allowPlainHTTP)
	if err == nil {
		return endpoint
	}
	rest := maps.Clone(data)
	delete(rest, v1alpha1.CAData)
	if endpoint, err = ParseSupplied(rest, allowPlainHTTP); err == nil {
		endpoint.CA = clean(data[v1alpha1.CAData])
	}
	return endpoint
}

// SecretData returns the data from which ParseSupplied reads the same endpoint again.
func SecretData(endpoint coder.Endpoint) map[string][]byte {
	data := map[string][]byte{
		v1alpha1.URLData:     []byte(endpoint.URL),
		v1alpha1.TokenData:   []byte(endpoint.Token),
		v1alpha1.CAData:      []byte(endpoint.CA),
		v1alpha1.CertData:    []byte(endpoint.Cert),
		v1alpha1.CertKeyData: []byte(endpoint.CertKey),
		v1alpha1.HeadersData: []byte(endpoint.Headers),
	}
	maps.DeleteFunc(data, func(_ string, value []byte) bool { return len(value) == 0 })
	return data
}

// parseAddress returns the URL and the token, which are checked against each other.
func parseAddress(data map[string][]byte, allowPlainHTTP bool) (string, redact.Secret, error) {
	const urlData, tokenData = v1alpha1.URLData, v1alpha1.TokenData
	address, text := clean(data[urlData]), strings.TrimSpace(strings.TrimPrefix(clean(data[tokenData]), "Bearer "))
	switch {
	case address == "":
		return "", "", fmt.Errorf("%q %w; set it to Coder's access URL", urlData, ErrMissing)
	case text == "":
		return "", "", fmt.Errorf("%q %w; set it to the token of a Coder Owner", tokenData, ErrMissing)
	case len(text) > maxToken || strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }):
		return "", "", fmt.Errorf("%q holds more than a token; keep only what `coder tokens create` prints", tokenData)
	}
	token := redact.Secret(text)
	address, err := parseURL(address, allowPlainHTTP)
	switch {
	case err != nil:
		return "", "", fmt.Errorf("%q %w", urlData, err)
	case coder.LooksLikeToken(token) && strings.Contains(address, string(coder.TokenID(token))):
		return "", "", fmt.Errorf("%q contains the token; keep only Coder's access URL", urlData)
	}
	return address, token, nil
}

// clean undoes what editors and shells add: a byte-order mark, UTF-16, white space and quotes.
func clean(value []byte) string {
	return strings.TrimFunc(decode(value), func(r rune) bool {
		return isBlank(r) || unicode.Is(unicode.Quotation_Mark, r)
	})
}

func decode(value []byte) string {
	// The decoder replaces what it cannot read, and so does not fail.
	text, _, _ := transform.String(textunicode.BOMOverride(textunicode.UTF8.NewDecoder()), string(value))
	return text
}

func isBlank(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }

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
