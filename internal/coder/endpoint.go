package coder

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"coder-key-operator/internal/redact"
)

const (
	connectTimeout = 5 * time.Second
	// receiveBuffer bounds how far a list may arrive ahead of its reader. The default is 4 MiB, for each list.
	receiveBuffer = 256 << 10
)

// Endpoint is a Coder's address together with all that may be sent there, and nowhere else.
type Endpoint struct {
	// URL has no trailing slash.
	URL   string
	Token redact.Secret
	// CA holds PEM certificates that are trusted beside the system's.
	CA string
	// Cert and CertKey are a client certificate in PEM, for a proxy that asks for one.
	Cert    string
	CertKey redact.Secret
	// Headers go with every request, for a proxy that asks for them. Each line is Name=value.
	Headers redact.Secret
}

// WithToken returns the same way to Coder, with another token.
func (e Endpoint) WithToken(token redact.Secret) Endpoint {
	e.Token = token
	return e
}

// IsReservedHeader reports whether a header would override the client's own, or change what a call means.
// Authorization is free for a proxy, because Coder prefers Coder-Session-Token to it.
func IsReservedHeader(name string) bool {
	return slices.Contains([]string{
		"Accept", "Accept-Encoding", "Cache-Control", "Coder-Session-Token", "Connection", "Content-Encoding",
		"Content-Length", "Content-Type", "Host", "Range", "Te", "Trailer", "Transfer-Encoding", "Upgrade",
		"User-Agent",
	}, http.CanonicalHeaderKey(name))
}

func (e Endpoint) header() http.Header {
	header := http.Header{}
	for line := range strings.Lines(string(e.Headers)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		header.Add(name, value)
	}
	return header
}

// Redact makes text from this Coder fit for a message, even if it echoes what we sent.
func (e Endpoint) Redact(text string) string {
	secrets := []redact.Secret{e.Token}
	for _, values := range e.header() {
		for _, value := range values {
			secrets = append(secrets, redact.Secret(value))
		}
	}
	return redact.Text(text, secrets...)
}

func (e Endpoint) transport() *http.Transport {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if e.CA != "" {
		if config.RootCAs, _ = x509.SystemCertPool(); config.RootCAs == nil {
			config.RootCAs = x509.NewCertPool()
		}
		config.RootCAs.AppendCertsFromPEM([]byte(e.CA))
	}
	// With no certificate the pair is empty, which tells the server so.
	pair, _ := tls.X509KeyPair([]byte(e.Cert), []byte(e.CertKey))
	config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		if seen, ok := request.Context().Value(progressKey{}).(*progress); ok {
			seen.certificateAsked.Store(true)
		}
		return &pair, nil
	}
	return &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		DialContext:            (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:        config,
		TLSHandshakeTimeout:    connectTimeout,
		ForceAttemptHTTP2:      true,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: Timeout, MaxReceiveBufferPerStream: receiveBuffer},
		MaxIdleConnsPerHost:    64,
		IdleConnTimeout:        50 * time.Second,
		MaxResponseHeaderBytes: maxHeaders,
	}
}
