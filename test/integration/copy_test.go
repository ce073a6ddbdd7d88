package integration

import (
	"net/http/httptest"
	"testing"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/codersim"
	"coder-key-operator/test/harness"
)

// moveToACopy points the control plane at a Coder whose database was copied from the scene's before it had a key.
func (s *scene) moveToACopy() (original, copied *harness.Coder) {
	s.t.Helper()
	original, copied = s.Coder, s.NewCoder(codersim.Options{})
	copied.SetDeploymentID(original.DeploymentID())
	s.supply(copied.URL, copied.Token)
	wantReady(s.t, s.await(v1alpha1.ReasonCoderDeploymentChanged, recheck), true, copied.URL, "a copy of the Coder at "+original.URL)
	return original, copied
}

func (s *scene) finishRecordAt(coder *harness.Coder) {
	s.t.Helper()
	equal(s.t, "the record's URL", s.Records()[0].URL, coder.URL)
	s.connectAnother(coder)
	s.Until("the record is finished", time.Minute, func() bool { return len(s.Records()) == 0 })
	equal(s.t, "the serials at "+coder.URL, s.serialsIn(coder), nil)
}

func TestAMinuteAtACopyOfCoderIsNotTheKillSwitch(t *testing.T) {
	s := issued(t)
	original, copied := s.moveToACopy()
	s.staysQuiet(time.Minute)
	s.supply(original.URL, original.Token)
	wantReady(t, s.await(v1alpha1.ReasonReady, recheck), true)
	s.wantInCoder(0)
	equal(t, "the keys in the copy", copied.KeyNames(), nil)
}

func TestDeletionAtACopyOfCoderLeavesARecordForTheOriginal(t *testing.T) {
	s := issued(t)
	original, _ := s.moveToACopy()
	key := s.Key(name)
	s.Delete(key)
	s.awaitGone(key, atOnce)
	s.finishRecordAt(original)
}

func TestAnAcceptedCopyOfCoderLeavesTheOldKeyToARecord(t *testing.T) {
	s := issued(t)
	original, copied := s.moveToACopy()
	s.Coder = copied
	s.rotate(1)
	s.jumpTo(s.graceEnd().Add(-time.Minute))
	equal(t, "cleanup records inside the grace period", len(s.Records()), 0)

	s.await(v1alpha1.ReasonReady, time.Minute+atOnce)
	equal(t, "the record's keys", s.Records()[0].KeyNames, []string{s.keyName(0)})
	s.finishRecordAt(original)
	s.wantInCoder(1)
}

func TestANewAddressOfTheSameCoderNeedsNoStep(t *testing.T) {
	s := issued(t)
	address := httptest.NewServer(s.Coder)
	t.Cleanup(address.Close)
	s.supply(address.URL, s.Coder.Token)
	s.Until("the object follows", recheck, func() bool { return s.status().URL == address.URL })
	s.await(v1alpha1.ReasonReady, atOnce)
	equal(t, "former deployments", s.status().FormerDeployments, nil)
	s.wantInCoder(0)
}

func TestPointingBackEndsTheStallAlsoAfterASpecChange(t *testing.T) {
	s := issued(t)
	former, present := s.moveToAnotherCoder()
	s.edit(func(spec *keySpec) { spec.Suspend = true })
	s.await(v1alpha1.ReasonSuspended, atOnce)
	equal(t, "the deployment", s.status().DeploymentID, present.DeploymentID())

	s.supply(former.URL, former.Token)
	s.Until("the object is back", recheck, func() bool { return s.status().DeploymentID == former.DeploymentID() })
	wantReady(t, s.await(v1alpha1.ReasonSuspended, atOnce), true)
	s.wantInCoder(0)
}
