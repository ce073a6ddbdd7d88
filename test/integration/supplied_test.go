package integration

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/harness"
)

func (s *scene) supplyNarrow(allowList ...string) {
	s.Coder.Token = s.Coder.AddNarrowToken(harness.Owner, "narrow", day, codersim.Grant{AllowList: allowList}).Value
	s.Create(s.ConnectionSecret(s.Coder))
	s.CreateControlPlane()
}

func TestEverySuccessorHasTheSuppliedAllowList(t *testing.T) {
	s := newScene(t, harness.Options{})
	allowList := []string{"ai_gateway_key:*", "api_key:*", "user:*"}
	s.supplyNarrow(allowList...)
	first := s.awaitSuccessor(codersim.Token{}, atOnce)
	s.restartOperator()
	s.Pass(3 * day)
	equal(t, "the second successor's allow list", s.awaitSuccessor(first, atOnce).Grant.AllowList, allowList)
}

func TestATokenThatMayNotMintWorksWithoutRenewal(t *testing.T) {
	s := newScene(t, harness.Options{})
	s.supplyNarrow("ai_gateway_key:*", "user:*")
	wantReady(t, s.awaitPlane(v1alpha1.ReasonTokenTooNarrow, atOnce), true, "allow list", "spec.renewToken")
	s.editPlane(func(spec *planeSpec) { spec.RenewToken = new(false) })
	s.awaitPlane(v1alpha1.ReasonReady, atOnce)
	s.create()
	s.awaitKey(0, atOnce)
	s.deletePlane()
	s.deleteObject()
	s.awaitNothingLeft(atOnce)
}

func TestATokenThatMayNotReadItsUserIsNotBlamedOnTheURL(t *testing.T) {
	s := newScene(t, harness.Options{})
	s.supplyNarrow("ai_gateway_key:*")
	wantReady(t, s.awaitPlane(v1alpha1.ReasonTokenTooNarrow, atOnce), false, "user:*")
}

func TestHeadersStayWithTheTokenAndItsURL(t *testing.T) {
	s := newScene(t, harness.Options{})
	var wanted atomic.Value
	wanted.Store("first-pass")
	proxy := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Pass") != wanted.Load() {
			http.Error(w, "who are you?", http.StatusForbidden)
			return
		}
		s.Coder.ServeHTTP(w, r)
	})
	secret := s.ConnectionSecret(s.Coder)
	secret.Data["url"], secret.Data["headers"] = []byte(proxy), []byte("X-Pass=first-pass")
	s.Create(secret)
	s.CreateControlPlane()
	s.create()
	s.awaitKey(0, atOnce)

	first := s.workingToken()
	s.Coder.ExpireToken(s.Coder.Tokens()[0].ID)
	wanted.Store("second-pass")
	s.awaitPlane(v1alpha1.ReasonProxyRefused, nextList)
	s.Edit(secret, func() { secret.Data["headers"] = []byte("X-Pass=second-pass") })
	s.awaitPlane(v1alpha1.ReasonReady, 2*recheck)
	equal(t, "the working token", s.workingToken().Name, first.Name)

	var leaked atomic.Bool
	elsewhere := serve(t, func(w http.ResponseWriter, r *http.Request) {
		leaked.CompareAndSwap(false, r.Header.Get("X-Pass") != "")
		http.NotFound(w, r)
	})
	s.Edit(secret, func() { secret.Data["url"], secret.Data["headers"] = []byte(elsewhere), nil })
	s.awaitPlane(v1alpha1.ReasonNotCoder, recheck)
	s.deletePlane()
	s.restartOperator()
	s.deleteObject()
	s.awaitNothingLeft(atOnce)
	equal(t, "the header reached another URL", leaked.Load(), false)
}

func TestATeamCannotSendOurTokenWithANewHeader(t *testing.T) {
	s := newScene(t, harness.Options{})
	supplied := s.Coder.Tokens()[0]
	var steered atomic.Bool
	s.Coder.URL = serve(t, func(w http.ResponseWriter, r *http.Request) {
		token := r.Header.Get("Coder-Session-Token")
		steered.CompareAndSwap(false, r.Header.Get("X-Route") != "" && token != "" && token != supplied.Value)
		s.Coder.ServeHTTP(w, r)
	})
	s.Connect()
	s.awaitSuccessor(codersim.Token{}, atOnce)
	s.Coder.ExpireToken(supplied.ID)
	s.editSecret(harness.ConnectionSecretName, func(secret *corev1.Secret) {
		secret.Data["headers"] = []byte("X-Route=b")
	})
	wantReady(t, s.awaitPlane(v1alpha1.ReasonTokenRejected, recheck), true, "fresh token")
	s.Pass(3 * day)
	equal(t, "a minted token went with the header", steered.Load(), false)
}

func TestStatusSaysOnceThatTheSuppliedTokenHasExpired(t *testing.T) {
	s := connected(t)
	warns := func() bool {
		return strings.Contains(harness.Ready(s.ControlPlane().Status.Conditions).Message, "rebuilt")
	}
	s.Pass(6 * day)
	equal(t, "it warns early", warns(), false)
	s.Pass(day + time.Hour)
	s.Until("it warns", atOnce, warns)
	version := s.ControlPlane().ResourceVersion
	s.restartOperator()
	s.RunFor(recheck)
	equal(t, "the control plane's resourceVersion", s.ControlPlane().ResourceVersion, version)

	s.editSecret(harness.ConnectionSecretName, func(secret *corev1.Secret) {
		secret.Data["token"] = []byte(s.Coder.AddToken(harness.Owner, "fresh", day).Value)
	})
	s.Until("the warning has ended", recheck, func() bool { return !warns() })
}

func TestAnUntrackedKeyInUseCostsNoWrite(t *testing.T) {
	s := connected(t)
	gateway := s.Coder.StartGateway(s.Coder.AddKey("by-hand").Secret)
	is := func(use v1alpha1.KeyUse) func() bool {
		return func() bool {
			keys := s.ControlPlane().Status.UntrackedKeys
			return len(keys) == 1 && keys[0].Use == use
		}
	}
	s.Until("the key is in use", 2*time.Minute, is(v1alpha1.UseInUse))
	version := s.ControlPlane().ResourceVersion
	s.RunFor(5 * time.Minute)
	equal(t, "the control plane's resourceVersion", s.ControlPlane().ResourceVersion, version)

	gateway.Stop(0)
	s.Until("the key is unused", 5*time.Minute, is(v1alpha1.UseUnused))
	equal(t, "lastUsedAt", s.ControlPlane().Status.UntrackedKeys[0].LastUsedAt.Unix(),
		s.Coder.Keys()[0].LastHeartbeatAt.Unix())
}
