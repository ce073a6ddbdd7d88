package cli

import (
	"testing"

	"coder-key-operator/api/v1alpha1"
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
