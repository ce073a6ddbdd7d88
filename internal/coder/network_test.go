package coder_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"coder-key-operator/internal/coder"
)

// proxyHandler is what the proxy in HTTP_PROXY and HTTPS_PROXY does. Requests to loopback do not use it.
var proxyHandler atomic.Pointer[http.HandlerFunc]

// TestMain sets the proxy variables, which net/http reads only once, and cuts the tests off from DNS.
func TestMain(m *testing.M) {
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("tests have no DNS")
	}}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		(*proxyHandler.Load())(w, r)
	}))
	defer proxy.Close()
	if err := errors.Join(os.Setenv("HTTP_PROXY", proxy.URL), os.Setenv("HTTPS_PROXY", proxy.URL),
		os.Setenv("NO_PROXY", "direct.test")); err != nil {
		panic(err)
	}
	m.Run()
}

func setProxy(handler http.HandlerFunc) { proxyHandler.Store(&handler) }

func create(w http.ResponseWriter, _ *http.Request) {
	w.WriteHeader(http.StatusCreated)
	_, _ = io.WriteString(w, createdKey)
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// serveTLS serves HTTP/2 for coder.test and 127.0.0.1, under a new private CA that it returns in PEM.
func serveTLS(t *testing.T, expiry time.Time, handler http.HandlerFunc) (url, ca string) {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	root := &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, NotAfter: tomorrow(), IsCA: true, BasicConstraintsValid: true,
	}
	leaf := &x509.Certificate{DNSNames: []string{"coder.test"}, IPAddresses: []net.IP{{127, 0, 0, 1}}, NotAfter: expiry}
	sign := func(template *x509.Certificate) []byte {
		der, err := x509.CreateCertificate(rand.Reader, template, root, public, private)
		must(t, err)
		return der
	}
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2, server.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{sign(leaf)}, PrivateKey: private}}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: sign(root)}))
}

func tomorrow() time.Time { return time.Now().Add(24 * time.Hour) }

func trusting(url, ca string) *coder.Client {
	return coder.New(coder.Endpoint{URL: url, Token: token, CA: ca}, coder.Options{Now: time.Now})
}

func TestARedirectIsNotFollowed(t *testing.T) {
	elsewhere := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("%s went on to the redirect's target", r.Method)
	})
	for _, status := range []int{301, 302, 303, 307, 308} {
		url := serve(t, func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, elsewhere+r.URL.Path, status)
		})
		for _, o := range operations {
			_, failure := o.try(t, clientOver(url, nil))
			equal(t, o.name, *failure, coder.Error{Kind: coder.Redirected, Text: "it redirects to " + elsewhere})
		}
	}
}

func TestAPrivateCA(t *testing.T) {
	url, ca := serveTLS(t, tomorrow(), create)
	expiredURL, otherCA := serveTLS(t, time.Now().Add(-time.Hour), create)
	createKey.expect(t, trusting(url, ca), 0, "")
	createKey.expect(t, trusting(url, otherCA+ca), 0, "")
	for _, c := range []*coder.Client{
		trusting(url, ""), trusting(url, otherCA), trusting(url, "not PEM"), trusting(expiredURL, otherCA),
	} {
		createKey.expect(t, c, coder.Untrusted, "certificate")
	}
}

func TestProxyVariablesAreHonoured(t *testing.T) {
	url, ca := serveTLS(t, tomorrow(), create)
	seen := make(chan string, 10)
	setProxy(func(w http.ResponseWriter, r *http.Request) {
		seen <- r.Method + " " + r.RequestURI + " " + r.Header.Get("Coder-Session-Token")
		if r.Method == http.MethodConnect {
			tunnel(t, w, strings.TrimPrefix(url, "https://"))
		} else {
			create(w, r)
		}
	})
	createKey.expect(t, trusting("http://coder.test", ""), 0, "")
	createKey.expect(t, trusting("https://coder.test", ca), 0, "")
	createKey.expect(t, trusting("https://another.test", ca), coder.Untrusted, "another host")
	createKey.expect(t, trusting("https://direct.test", ca), coder.Unreachable, "does not resolve")

	var requests []string
	for len(seen) > 0 {
		requests = append(requests, <-seen)
	}
	equal(t, "what the proxy saw", requests, []string{
		"POST http://coder.test/api/v2/ai-gateway/keys " + token, "CONNECT coder.test:443 ",
		"CONNECT another.test:443 ",
	})
}

func tunnel(t *testing.T, w http.ResponseWriter, address string) {
	server, dialErr := net.Dial("tcp", address)
	client, _, hijackErr := http.NewResponseController(w).Hijack()
	if err := errors.Join(dialErr, hijackErr); err != nil {
		t.Error(err)
		return
	}
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	var copying sync.WaitGroup
	for _, ends := range [][2]net.Conn{{server, client}, {client, server}} {
		copying.Go(func() {
			_, _ = io.Copy(ends[0], ends[1])
			_ = ends[0].Close()
		})
	}
	copying.Wait()
}

func TestAFailureBeforeTheRequestLeavesIsCertain(t *testing.T) {
	closed := httptest.NewServer(nil)
	closed.Close()
	createKey.expect(t, trusting(closed.URL, ""), coder.Unreachable, "no connection")

	createKey.expect(t, trusting(strings.Replace(serve(t, create), "http", "https", 1), ""), coder.Unreachable,
		"does not speak HTTPS")

	// A load balancer with no backend accepts, and hangs up in the TLS handshake.
	balancer := httptest.NewUnstartedServer(nil)
	balancer.Config.ConnState = func(conn net.Conn, _ http.ConnState) { _ = conn.Close() }
	balancer.Start()
	defer balancer.Close()
	createKey.expect(t, trusting("https://"+balancer.Listener.Addr().String(), ""), coder.Unreachable, "no connection")

	setProxy(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusProxyAuthRequired) })
	createKey.expect(t, trusting(coderURL, ""), coder.Unreachable, "no connection")
}

func TestALostAnswerIsUncertainAndTheCreateIsNotRepeated(t *testing.T) {
	var requests atomic.Int32
	// The first request of three fails on a new connection, and the last on one that is used again.
	flaky := func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) != 2 {
			panic(http.ErrAbortHandler)
		}
		create(w, r)
	}
	for _, c := range []*coder.Client{trusting(serve(t, flaky), ""), trusting(serveTLS(t, tomorrow(), flaky))} {
		for _, kind := range []coder.Kind{coder.NoAnswer, 0, coder.NoAnswer} {
			createKey.expect(t, c, kind, "")
		}
		equal(t, "requests", requests.Swap(0), 3)
	}
}
