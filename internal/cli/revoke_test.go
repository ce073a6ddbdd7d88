package cli

import (
	"strings"
	"testing"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/keyname"
)

func TestRevocationSerialCoversEveryKeyAndNeverFalls(t *testing.T) {
	for _, c := range []struct {
		inSpec, inStatus int64
		keepCurrent      bool
		want             int64
	}{
		{want: 4},
		{keepCurrent: true, want: 3},
		{inSpec: 9, want: 9},
		{inStatus: 7, keepCurrent: true, want: 7},
	} {
		key := rotatedKey(v1alpha1.ReasonReady)
		key.Spec.Rotation.RevokeBelowSerial, key.Status.RevokedBelowSerial = c.inSpec, c.inStatus
		if got := revocationSerial(key, c.keepCurrent); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestARevocationIsDoneOnlyWhenEveryKeyBelowIsGone(t *testing.T) {
	type status = v1alpha1.CoderAIGatewayKeyStatus
	replaced := func(s *status) { s.RetiringKeys, s.CurrentKey.Serial = nil, 4 }
	deleted := func(s *status) { s.RetiringKeys, s.CurrentKey.Revoked = nil, true }
	for name, c := range map[string]struct {
		reason v1alpha1.Reason
		change func(*status)
		want   bool
	}{
		"replaced and deleted":         {v1alpha1.ReasonReady, replaced, true},
		"deleted, with no replacement": {v1alpha1.ReasonNotAllowed, deleted, true},
		"a replacement is on its way":  {v1alpha1.ReasonIssuingKey, deleted, false},
		"a stall does not stop it":     {v1alpha1.ReasonNotAllowed, func(*status) {}, false},
		"an old key is left":           {v1alpha1.ReasonReady, func(s *status) { s.CurrentKey.Serial = 4 }, false},
		"the current key is left":      {v1alpha1.ReasonReady, func(s *status) { s.RetiringKeys = nil }, false},
		"the operator has not seen it": {v1alpha1.ReasonReady, func(s *status) { replaced(s); s.RevokedBelowSerial = 0 }, false},
		"a create is in flight": {v1alpha1.ReasonCoderUnavailable, func(s *status) {
			deleted(s)
			s.PendingKey = &v1alpha1.CoderAIGatewayKeyPending{Serial: 3}
		}, false},
	} {
		key := rotatedKey(c.reason)
		key.Spec.Rotation.RevokeBelowSerial, key.Status.RevokedBelowSerial = 4, 4
		c.change(&key.Status)
		if got, err := isRevoked(key, 4); got != c.want || err != nil {
			t.Errorf("%s: got %t, %v", name, got, err)
		}
	}
}

func TestTheQuestionSaysWhetherANewKeyFollows(t *testing.T) {
	for _, deleted := range []bool{false, true} {
		for below, want := range map[int64]bool{3: false, 4: true} {
			key := rotatedKey(v1alpha1.ReasonSuspended)
			key.Spec.Suspend, key.Spec.Rotation.RevokeBelowSerial, key.Status.CurrentKey.Revoked = true, below, deleted
			if question := strings.Join(revocationConsequences(key), " "); strings.Contains(question, "a new key") != want {
				t.Errorf("below %d, deleted in Coder %t: %s", below, deleted, question)
			}
		}
	}
}

func TestTheKeysInARestoredStatusAreNotTheObjects(t *testing.T) {
	key := rotatedKey(v1alpha1.ReasonReady)
	key.UID, key.Status.RetiringKeys = "11111111-0b0a-4908-8706-050403020100", nil
	key.Status.CurrentKey.Name = keyname.OwnerOf("22222222-0b0a-4908-8706-050403020100").Name(3)
	if keys := liveKeysBelow(key, 4); len(keys) > 0 {
		t.Errorf("got %s", keys)
	}
}

func TestAKeyIsStrandedOnlyInACoderThatTheObjectHasLeft(t *testing.T) {
	type status = v1alpha1.CoderAIGatewayKeyStatus
	leftAt := func(serial int64) []v1alpha1.CoderFormerDeployment {
		return []v1alpha1.CoderFormerDeployment{{DeploymentID: "a", URL: "old", BelowSerial: serial}}
	}
	home, sameID, other := status{DeploymentID: "a", URL: "old"}, status{DeploymentID: "a", URL: "new"}, status{DeploymentID: "b", URL: "new"}
	for name, c := range map[string]struct {
		before, after status
		want          bool
	}{
		"no move":                  {home, home, false},
		"a new address":            {home, sameID, false},
		"another deployment":       {home, other, true},
		"back from that":           {status{DeploymentID: "b", URL: "new", FormerDeployments: leftAt(4)}, home, false},
		"a copy is accepted now":   {status{DeploymentID: "a", URL: "old", DeploymentChangedGeneration: 1}, sameID, true},
		"a copy was accepted":      {status{DeploymentID: "a", URL: "new", FormerDeployments: leftAt(4)}, sameID, true},
		"back from the copy":       {status{DeploymentID: "a", URL: "new", FormerDeployments: leftAt(4)}, home, false},
		"the key is from the copy": {status{DeploymentID: "a", URL: "new", FormerDeployments: leftAt(3)}, sameID, false},
	} {
		if got := isStranded(v1alpha1.CoderAIGatewayKeyIdentity{Serial: 3, DeploymentID: "a"}, c.before, c.after); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
