package integration

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/harness"
)

func TestACoderBehindAProxyIsDiagnosedAndThenServed(t *testing.T) {
	const gateValue = "open-sesame-1234"
	s := newScene(t, harness.Options{})
	s.Coder.AddKey("named-" + gateValue)
	proxy := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Gate") != gateValue {
			http.Redirect(w, r, "/login?next="+r.URL.Path, http.StatusFound)
			return
		}
		s.Coder.ServeHTTP(w, r)
	}))
	proxy.Config.ErrorLog, proxy.TLS = log.New(io.Discard, "", 0), &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	proxy.StartTLS()
	t.Cleanup(proxy.Close)
	// The proxy takes any certificate, so its own will do.
	keyDER, err := x509.MarshalPKCS8PrivateKey(proxy.TLS.Certificates[0].PrivateKey)
	s.Must(err)
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw})
	key := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})

	supplied := s.ConnectionSecret(&harness.Coder{URL: proxy.URL, Token: s.Coder.Token})
	supplied.Data["ca.crt"] = cert
	s.Create(supplied)
	s.CreateControlPlane()
	says(t, s.awaitPlane(v1alpha1.ReasonProxyRefused, recheck).Message, "asked for a client certificate", "tls.crt")

	s.editSecret(supplied.Name, func(c *corev1.Secret) { c.Data["tls.crt"], c.Data["tls.key"] = cert, key })
	s.Until("the login page is named", recheck, func() bool {
		return strings.Contains(harness.Ready(s.ControlPlane().Status.Conditions).Message, "login page")
	})
	s.editSecret(supplied.Name, func(c *corev1.Secret) { c.Data["headers"] = []byte("X-Gate=" + gateValue + "\r\n") })
	s.awaitPlane(v1alpha1.ReasonReady, recheck)

	// The operator's own copy is enough, across a restart and a renewal.
	s.Delete(s.Secret(supplied.Name))
	s.restartOperator()
	s.Pass(8 * day)
	s.create()
	s.awaitKey(0, nextList)
	equal(t, "an echo of the header", s.ControlPlane().Status.UntrackedKeys[0].Name,
		"named-[redacted]-[redacted]-[redacted]")
	equal(t, "the log has the header's value", strings.Contains(s.Logs(), "sesame"), false)
}

func TestATokenWithAnAllowListIsDiagnosedAndNeverWidened(t *testing.T) {
	s := newScene(t, harness.Options{})
	s.Create(s.ConnectionSecret(&harness.Coder{URL: s.Coder.URL}))
	s.CreateControlPlane()
	var supplied codersim.Token
	for _, step := range []struct{ allowed, message string }{
		{"ai_gateway_key:*", "hide its own user"},
		{"ai_gateway_key:* user:*", "renew itself"},
		{"api_key:* user:*", "may not list gateway keys"},
		{"ai_gateway_key:* api_key:* user:*", "Connected"},
	} {
		grant := codersim.Grant{AllowList: strings.Fields(step.allowed)}
		supplied = s.Coder.AddNarrowToken(harness.Owner, step.allowed, day, grant)
		s.supply(s.Coder.URL, supplied.Value)
		s.Until("the control plane says: "+step.message, recheck, func() bool {
			return strings.Contains(harness.Ready(s.ControlPlane().Status.Conditions).Message, step.message)
		})
	}
	s.Pass(8 * day)
	s.create()
	s.awaitKey(0, nextList)
	for _, token := range s.Coder.Tokens() {
		if token.Minted {
			equal(t, "the grant of "+token.Name, token.Grant, supplied.Grant)
		}
	}
}
