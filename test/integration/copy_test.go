package integration

import (
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/record"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/harness"
)

// supplyACopy points the control plane at a Coder whose database was copied from another's before that had a key.
func (s *scene) supplyACopy(original *harness.Coder) *harness.Coder {
	s.t.Helper()
	copied := s.NewCoder(codersim.Options{})
	copied.SetDeploymentID(original.DeploymentID())
	s.supply(copied.URL, copied.Token)
	s.Until("the object has heard of it", recheck, func() bool { return s.status().DeploymentChangedGeneration != 0 })
	return copied
}

func (s *scene) moveToACopy() (original, copied *harness.Coder) {
	s.t.Helper()
	original, copied = s.Coder, s.supplyACopy(s.Coder)
	wantReady(s.t, s.await(v1alpha1.ReasonCoderDeploymentChanged, atOnce), true, copied.URL,
		"a copy of the Coder at "+original.URL)
	return original, copied
}

// finishRecordAt fails unless a record names the Coder, and empties it once a control plane reaches it.
func (s *scene) finishRecordAt(coder *harness.Coder) {
	s.t.Helper()
	waits := func() bool {
		return slices.ContainsFunc(s.Records(), func(r record.Record) bool { return r.URL == coder.URL })
	}
	equal(s.t, "a record waits for "+coder.URL, waits(), true)
	s.connectAnother(coder)
	s.Until("the keys at "+coder.URL+" are deleted", time.Minute, func() bool { return len(s.serialsIn(coder)) == 0 })
	s.Pass(day) // For that long, a young key that vanished from the list may come back.
	s.Until("the record is finished", time.Minute, func() bool { return !waits() })
}

func TestAMinuteAtACopyOfCoderIsNotTheKillSwitchAndNeedsNoFreshToken(t *testing.T) {
	s := issued(t)
	s.Coder.ExpireToken(s.Coder.Tokens()[0].ID)
	original, copied := s.moveToACopy()
	s.staysQuiet(time.Minute)
	s.supply(original.URL, original.Token)
	wantReady(t, s.await(v1alpha1.ReasonReady, recheck), true)
	s.wantInCoder(0)
	equal(t, "the keys and minted tokens in the copy", slices.Concat(copied.KeyNames(), copied.MintedTokenNames()), nil)
}

func TestDeletionAtACopyOfCoderLeavesARecordForTheOriginal(t *testing.T) {
	for title, before := range map[string]func(*scene){
		"with a current key": func(*scene) {},
		"with only a retiring key": func(s *scene) {
			s.rotate(1)
			s.revokeInCoder()
			s.await(v1alpha1.ReasonKeyDeletedExternally, nextList)
		},
		"after a move to a third Coder": func(s *scene) {
			_, s.Coder = s.moveToAnotherCoder()
			s.rotate(1)
		},
	} {
		t.Run(title, func(t *testing.T) {
			s := issued(t)
			original := s.Coder
			before(s)
			s.supplyACopy(original)
			s.deleteObject()
			s.finishRecordAt(original)
		})
	}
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
