package integration

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/harness"
)

// tokenSecret is the name that a control plane reserves in its own namespace.
const tokenSecret = "coder-operator-token"

// serve starts a server for the length of the test, and returns its URL.
func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// serveTLS puts the scene's Coder behind a private certificate authority.
func (s *scene) serveTLS() (url string, ca []byte) {
	server := httptest.NewUnstartedServer(s.Coder)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	s.t.Cleanup(server.Close)
	return server.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}

func TestAReadyControlPlaneDescribesItsCoder(t *testing.T) {
	s := connected(t)
	status := s.ControlPlane().Status
	equal(t, "status", []string{status.URL, status.Version, status.DeploymentID, status.Username},
		[]string{s.Coder.URL, codersim.DefaultVersion, s.Coder.DeploymentID(), harness.Owner})
	equal(t, "operatorAccessReady", status.OperatorAccessReady, true)
	equal(t, "operatorTokenSecretRef", status.OperatorTokenSecretRef, &v1alpha1.SecretKeyReference{
		Namespace: s.OperatorNamespace, Name: s.Namespace + ".coder.operator-token", Key: "token",
	})
	equal(t, "operatorNamespace", status.OperatorNamespace, s.OperatorNamespace)
	between(t, "the token's life", status.TokenExpiryTime.Sub(s.Clock.Now()), 7*day-5*time.Minute, 7*day)

	handMade := s.Coder.AddKey("by-hand")
	s.Until("the key shows as untracked", 2*recheck, func() bool {
		untracked := s.ControlPlane().Status.UntrackedKeys
		return len(untracked) == 1 && untracked[0].ID == handMade.ID
	})
}

func TestEachWrongConnectionHasItsOwnMessage(t *testing.T) {
	type data = map[string][]byte
	address := func(url func(*scene) string) func(*scene, data) {
		return func(s *scene, d data) { d["url"] = []byte(url(s)) }
	}
	for title, c := range map[string]struct {
		spoil  func(*scene, data)
		reason v1alpha1.Reason
		says   string
	}{
		"no token": {func(_ *scene, d data) { delete(d, "token") },
			v1alpha1.ReasonConnectionSecretMissing, `"token" is missing`},
		"swapped": {func(_ *scene, d data) { d["url"], d["token"] = d["token"], d["url"] },
			v1alpha1.ReasonInvalidConnection, "is not a URL"},
		"plain HTTP": {address(func(s *scene) string {
			return strings.Replace(s.Coder.URL, "127.0.0.1", "0.0.0.0", 1)
		}),
			v1alpha1.ReasonInvalidConnection, "allowPlainHTTP"},
		"unreachable": {address(func(s *scene) string { return "http://" + s.freeAddress() }),
			v1alpha1.ReasonCoderUnavailable, "unreachable"},
		"untrusted": {address(func(s *scene) string { url, _ := s.serveTLS(); return url }),
			v1alpha1.ReasonUntrustedCertificate, "ca.crt"},
		"redirect": {address(func(s *scene) string {
			return serve(s.t, http.RedirectHandler(s.Coder.URL, http.StatusTemporaryRedirect).ServeHTTP)
		}), v1alpha1.ReasonRedirected, "access URL"},
		"not Coder": {address(func(s *scene) string {
			return serve(s.t, func(w http.ResponseWriter, _ *http.Request) {
				_, _ = io.WriteString(w, "<html>Welcome</html>")
			})
		}), v1alpha1.ReasonNotCoder, "is not Coder"},
		"rejected": {func(s *scene, _ data) { s.Coder.ExpireToken(s.Coder.Tokens()[0].ID) },
			v1alpha1.ReasonTokenRejected, "fresh token"},
		"member": {func(s *scene, _ data) { s.Coder.SetRole(harness.Owner, codersim.Member) },
			v1alpha1.ReasonNotOwner, "not an Owner"},
		"no licence": {func(s *scene, _ data) { s.Coder.SetLicensed(false) },
			v1alpha1.ReasonLicenseRequired, "licence"},
		"turned off": {func(s *scene, _ data) { s.Coder.SetGatewayEnabled(false) },
			v1alpha1.ReasonGatewayDisabled, "CODER_AI_GATEWAY_ENABLED"},
		"too old": {func(s *scene, _ data) { s.Coder.SetVersion("v2.30.1") },
			v1alpha1.ReasonNotSupported, "too old"},
	} {
		t.Run(title, func(t *testing.T) {
			s := newScene(t, harness.Options{})
			secret := s.ConnectionSecret(s.Coder)
			c.spoil(s, secret.Data)
			s.Create(secret)
			s.CreateControlPlane()
			s.create()
			wantReady(t, s.awaitPlane(c.reason, atOnce), false, c.says)
			wantReady(t, harness.Ready(s.status().Conditions), false, c.says)

			version := s.ControlPlane().ResourceVersion
			s.staysQuiet(time.Minute)
			equal(t, "the control plane's resourceVersion", s.ControlPlane().ResourceVersion, version)
			s.wantInCoder()
		})
	}
}

func TestAFirstSyncInTheWorstOrderNeverStalls(t *testing.T) {
	s := newScene(t, harness.Options{})
	s.create()
	wantReady(t, s.await(v1alpha1.ReasonControlPlaneNotReady, atOnce), false, "does not exist")
	s.CreateControlPlane()
	wantReady(t, s.awaitPlane(v1alpha1.ReasonConnectionSecretMissing, atOnce), false, "coder-connection does not exist")
	s.await(v1alpha1.ReasonControlPlaneNotReady, atOnce)
	s.Create(s.ConnectionSecret(s.Coder))
	s.awaitKey(0, recheck)

	s.awaitEvent(corev1.EventTypeNormal, "KeyIssued", s.keyName(0))
	for _, event := range append(s.Events(name), s.Events(harness.ControlPlaneName)...) {
		equal(t, "the type of the Event "+event.Message, event.Type, corev1.EventTypeNormal)
	}
}

func TestPastedValuesWorkLikeCleanOnes(t *testing.T) {
	s := newScene(t, harness.Options{})
	url, ca := s.serveTLS()
	secret := &corev1.Secret{ObjectMeta: s.Meta(harness.ConnectionSecretName), StringData: map[string]string{
		"url": " " + url + "/\r\n", "token": "\ufeff\"" + s.Coder.Token + "\"\n",
		"ca.crt": strings.ReplaceAll(string(ca), "\n", "\r\n"),
	}}
	s.Create(secret)
	s.CreateControlPlane()
	s.create()
	s.awaitKey(0, atOnce)
	equal(t, "status.url", s.ControlPlane().Status.URL, url)
	equal(t, "the connection Secret's resourceVersion", s.Secret(secret.Name).ResourceVersion, secret.ResourceVersion)
}

func TestTheOperatorCarriesOnWithoutTheConnectionSecret(t *testing.T) {
	s := issued(t)
	s.Delete(s.Secret(harness.ConnectionSecretName))
	s.restartOperator()
	s.Pass(8 * day)
	s.rotate(1)
	wantReady(t, s.awaitPlane(v1alpha1.ReasonReady, recheck), true, "coder-connection is gone")
}

func TestOurTokenIsNeverSentToANewURL(t *testing.T) {
	s := issued(t)
	ours := s.workingToken().Value
	var leaked atomic.Bool
	other := s.NewCoder(codersim.Options{})
	other.InjectFunc(func(r codersim.Request) codersim.Fault {
		leaked.CompareAndSwap(false, r.Token == ours)
		return codersim.NoFault
	})
	s.supply(other.URL, s.Coder.Token)
	wantReady(t, s.awaitPlane(v1alpha1.ReasonTokenRejected, recheck), true, other.URL)
	s.rotate(1)
	equal(t, "the minted token reached the new URL", leaked.Load(), false)
}

func TestAllowKeysGatesCreatesAndNeverDeletes(t *testing.T) {
	s := connected(t, func(spec *planeSpec) { spec.AIGateway.AllowKeys = false })
	object := s.create()
	wantReady(t, s.await(v1alpha1.ReasonNotAllowed, atOnce), false, "allowKeys")
	s.wantInCoder()

	s.editPlane(func(spec *planeSpec) { spec.AIGateway.AllowKeys = true })
	s.awaitKey(0, atOnce)
	s.editPlane(func(spec *planeSpec) { spec.AIGateway.AllowKeys = false })
	wantReady(t, s.await(v1alpha1.ReasonNotAllowed, atOnce), true)

	s.Delete(object)
	s.awaitGone(object, atOnce)
	s.wantInCoder()
}

func TestAFaultInCoderEndsWithItsCause(t *testing.T) {
	s := issued(t)
	for _, c := range []struct {
		set        func(broken bool)
		plane, key v1alpha1.Reason
	}{
		{s.Coder.SetDown, v1alpha1.ReasonCoderUnavailable, v1alpha1.ReasonCoderUnavailable},
		{func(b bool) { s.Coder.SetLicensed(!b) }, v1alpha1.ReasonLicenseRequired, v1alpha1.ReasonLicenseRequired},
		{func(b bool) { s.Coder.SetKeyRoutes(!b) }, v1alpha1.ReasonNotSupported, v1alpha1.ReasonNotSupported},
		{func(b bool) { s.Coder.SetSwitchedOff(harness.Owner, b) },
			v1alpha1.ReasonTokenRejected, v1alpha1.ReasonOperatorAccessNotReady},
		{func(b bool) {
			s.Coder.SetRole(harness.Owner, map[bool]codersim.Role{true: codersim.Member, false: codersim.Owner}[b])
		}, v1alpha1.ReasonNotOwner, v1alpha1.ReasonOperatorAccessNotReady},
	} {
		c.set(true)
		wantReady(t, s.awaitPlane(c.plane, nextList), false)
		wantReady(t, s.await(c.key, time.Minute), true)
		c.set(false)
		s.awaitPlane(v1alpha1.ReasonReady, recheck)
		s.await(v1alpha1.ReasonReady, recheck)
		equal(t, "operatorAccessReady after "+string(c.plane), s.ControlPlane().Status.OperatorAccessReady, true)
	}
	equal(t, "creates", s.creates(), 1)
}

func TestACoderThatHangsDelaysNoOtherCodersObjects(t *testing.T) {
	s := connected(t)
	slow := s.NewCoder(codersim.Options{})
	var hanging atomic.Int32
	slow.InjectFunc(func(r codersim.Request) codersim.Fault {
		if r.Call != codersim.CreateKey {
			return codersim.NoFault
		}
		hanging.Add(1)
		return codersim.Hang
	})
	s.connectAnother(slow)
	for i := range 20 {
		s.CreateKey(fmt.Sprint("slow-", i), func(spec *keySpec) { spec.ControlPlaneRef.Name = "another" })
	}
	s.Eventually("creates hang", func() bool { return hanging.Load() >= 10 })

	s.create()
	s.AwaitReason(name, v1alpha1.ReasonReady)
	equal(t, "creates that the slow Coder has ended", slow.Count(codersim.CreateKey), 0)

	slow.ClearFaults()
	s.Eventually("the slow Coder has served them all", func() bool { slow.Release(); return len(slow.Keys()) == 20 })
}
