package coder_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/redact"
)

func inPEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func clientCertificate(t *testing.T, name string) (cert string, key redact.Secret) {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: tomorrow()}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	return inPEM("CERTIFICATE", certDER), redact.Secret(inPEM("PRIVATE KEY", keyDER))
}

func TestAProxyThatWantsAClientCertificate(t *testing.T) {
	cert, key := clientCertificate(t, "operator")
	otherCert, otherKey := clientCertificate(t, "stranger")
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		for _, http2 := range []bool{false, true} {
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				_, _ = io.WriteString(w, buildInfo.body)
			}))
			server.EnableHTTP2, server.Config.ErrorLog = http2, log.New(io.Discard, "", 0)
			server.TLS = &tls.Config{
				ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool(), MaxVersion: version,
			}
			server.TLS.ClientCAs.AppendCertsFromPEM([]byte(cert))
			server.StartTLS()
			t.Cleanup(server.Close)
			with := func(cert string, key redact.Secret) *coder.Client {
				ca := inPEM("CERTIFICATE", server.Certificate().Raw)
				endpoint := coder.Endpoint{URL: server.URL, Token: token, CA: ca, Cert: cert, CertKey: key}
				return coder.New(endpoint, coder.Options{Now: time.Now})
			}
			buildInfo.expect(t, with(cert, key), 0, "")
			// In TLS 1.3 the alert races with the request, and the diagnosis must not depend on who wins.
			for range 20 {
				buildInfo.expect(t, with("", ""), coder.Gated, "client certificate")
				buildInfo.expect(t, with(otherCert, otherKey), coder.Gated, "client certificate")
			}
		}
	}
}

func TestARedirectToALoginPageIsToldFromAMove(t *testing.T) {
	for location, kind := range map[string]coder.Kind{
		"https://coder.example.com":                     coder.Redirected,
		"https://coder.example.com/":                    coder.Redirected,
		"https://coder.example.com/api/v2/buildinfo":    coder.Redirected,
		"https://sso.example.com/login":                 coder.Gated,
		"https://sso.example.com/?rd=/api/v2/buildinfo": coder.Gated,
		"/oauth2/start?rd=%2Fapi%2Fv2%2Fbuildinfo":      coder.Gated,
	} {
		buildInfo.expect(t, answering(302, "", "Location: "+location), kind, "it redirects to")
	}
}

func TestNoEchoOfAHeaderIsShown(t *testing.T) {
	for _, value := range []string{
		"open", "pa55-w0rd", "550e8400-e29b-41d4-a716-446655440000", "Bearer a.b.c_d", "pässwörd",
	} {
		endpoint := coder.Endpoint{URL: coderURL, Token: token, Headers: redact.Secret("A=1\nX-Gate=" + value)}
		for _, echo := range []string{value, strings.ToUpper(value), base64.StdEncoding.EncodeToString([]byte(value))} {
			c := coder.New(endpoint,
				coder.Options{Now: time.Now, Transport: transport(func(*http.Request) (*http.Response, error) {
					body := `{"username":"v1 ` + echo + `"}`
					return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}, nil
				})})
			user, err := c.Me(t.Context())
			must(t, err)
			left := strings.Trim(strings.ReplaceAll(user.Name, "[redacted]", ""), " -._")
			equal(t, "what is left of "+echo, left, "v1")
		}
	}
}
