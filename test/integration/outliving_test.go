package integration

import (
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/harness"
)

func (s *scene) deletePlane() {
	s.t.Helper()
	plane := s.ControlPlane()
	s.Delete(plane)
	s.awaitGone(plane, atOnce)
}

func (s *scene) awaitNothingLeft(limit time.Duration) {
	s.t.Helper()
	s.Until("no key, token or record is left", limit, func() bool {
		return len(s.Coder.Keys())+len(s.Coder.MintedTokenNames())+len(s.Records()) == 0 &&
			s.Gone(s.tokenSecret()) && s.Gone(s.TokenSecret(s.OperatorNamespace))
	})
}

// leaveARecord deletes the control plane and the object while Coder is down.
func (s *scene) leaveARecord() {
	s.t.Helper()
	s.RunFor(nextList) // For a key that no list has shown, a record would wait out the settle window.
	object := s.Key(name)
	s.Coder.SetDown(true)
	s.deletePlane()
	s.Delete(object)
	s.awaitGone(object, 3*time.Minute)
	equal(s.t, "the recorded keys", s.Records()[0].KeyNames, []string{s.keyName(0)})
}

func (s *scene) awaitRecordWarning(parts ...string) {
	s.t.Helper()
	var events corev1.EventList
	s.Until("the record has a Warning", time.Minute, func() bool {
		s.Must(s.Client.List(s.t.Context(), &events, client.InNamespace(s.OperatorNamespace),
			client.MatchingFields{"reason": "CleanupUnserved", "type": corev1.EventTypeWarning}))
		return len(events.Items) > 0
	})
	says(s.t, events.Items[0].Message, parts...)
}

// supplySource points the source at another address.
func (s *scene) supplySource(url, token string) {
	s.in(s.OperatorNamespace, func() { s.supply(url, token) })
}

func TestTheTokenOutlivesItsControlPlaneOnlyToRevoke(t *testing.T) {
	s := issued(t)
	first := s.workingToken()
	s.deletePlane()
	s.trigger("refused")
	wantReady(t, s.await(v1alpha1.ReasonControlPlaneNotReady, atOnce), true, "does not exist")
	s.Pass(4 * day)
	s.restartOperator()
	equal(t, "the minted tokens", s.Coder.MintedTokenNames(), []string{first.Name})

	s.deleteObject()
	s.awaitNothingLeft(atOnce)
	equal(t, "creates", s.creates(), 1)
}

func TestAMintUnderWayIsFencedOffOnceBeforeTheTokensAreDeleted(t *testing.T) {
	s := connected(t)
	first := s.workingToken()
	serial := func() string { return s.tokenSecret().Annotations["coder.com/next-token-serial"] }
	equal(t, "the serial", serial(), "1")
	s.Coder.Inject(codersim.DeleteToken, codersim.InternalError, codersim.Forever)
	s.CreateSource()
	s.editPlane(s.SharedForm)
	s.Until("three deletes have failed", recheck, func() bool { return s.Coder.Count(codersim.DeleteToken) >= 3 })
	equal(t, "the serial meanwhile", serial(), "2")
	s.Coder.ClearFaults()
	s.Until("the token is deleted", time.Minute, func() bool { return !s.hasToken(first.Name) })
}

func TestTheTokenOutlivesItsControlPlaneForARecord(t *testing.T) {
	s := issued(t)
	s.leaveARecord()
	s.restartOperator()
	s.RunFor(time.Minute)
	s.Coder.SetDown(false)
	s.awaitNothingLeft(2 * recheck)
}

func TestARecordThatNothingCanServeIsAWarning(t *testing.T) {
	s := issued(t)
	s.deletePlane()
	s.Pass(8 * day)
	s.awaitGone(s.tokenSecret(), 2*recheck)
	s.deleteObject()
	s.awaitRecordWarning(s.keyName(0), s.Coder.URL)
	s.wantInCoder(0)

	s.Coder.Token = s.Coder.AddToken(harness.Owner, "fresh", day).Value
	s.connectAnother(s.Coder)
	s.Until("the record is finished", time.Minute, func() bool { return len(s.Records()) == 0 })
	s.wantInCoder()
}

func TestANewControlPlaneOfTheSameNameCannotReviveTheToken(t *testing.T) {
	s := issued(t)
	first := s.workingToken()
	s.Coder.ExpireToken(s.Coder.Tokens()[0].ID)
	s.deletePlane()
	s.CreateControlPlane()
	s.trigger("waits")
	wantReady(t, s.awaitPlane(v1alpha1.ReasonTokenRejected, atOnce), false, "only revokes")
	s.Pass(3 * day)
	equal(t, "creates and mints", s.creates()+s.Coder.Count(codersim.MintToken), 2)

	s.supply(s.Coder.URL, s.Coder.AddToken(harness.Owner, "fresh", day).Value)
	s.awaitSuccessor(first, recheck)
	s.awaitKey(1, atOnce)
}

func TestARecordFollowsItsOwnControlPlaneToANewAddress(t *testing.T) {
	s := issuedShared(t)
	s.leaveARecord()

	// A copy from before the key has the same deployment ID, and proves nothing.
	copied := s.NewCoder(codersim.Options{})
	copied.SetDeploymentID(s.Coder.DeploymentID())
	s.supplySource(copied.URL, copied.Token)
	s.awaitRecordWarning(s.keyName(0))
	equal(t, "the record's address", s.Records()[0].URL, s.Coder.URL)

	address := httptest.NewServer(s.Coder)
	t.Cleanup(address.Close)
	s.supplySource(address.URL, s.Coder.Token)
	s.Coder.SetDown(false)
	s.Until("the record is finished", 3*recheck, func() bool { return len(s.Records()) == 0 })
	s.wantInCoder()
}

func TestAnOutlivingTokenIsNoUntrackedToken(t *testing.T) {
	const foreign = "ck8s-0123456789abcdef0123456789abcdef-4"
	s := issued(t)
	s.Coder.AddToken(harness.Owner, foreign, day)
	s.Coder.AddToken(harness.Owner, "personal", day)
	s.CreateSource()
	untracked := func(want ...string) func() bool {
		return func() bool {
			return slices.EqualFunc(s.Source().Status.UntrackedTokens, want,
				func(token v1alpha1.CoderUntrackedToken, name string) bool { return token.Name == name })
		}
	}
	s.Until("only the other cluster's token is untracked", atOnce, untracked(foreign))

	s.deletePlane()
	s.Jump(day + time.Hour)
	s.Until("no token is untracked", atOnce, untracked())
	equal(t, "minted tokens", len(s.Coder.MintedTokenNames()), 2)
}
