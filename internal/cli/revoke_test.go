package cli

import (
	"strings"
	"testing"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/internal/lifecycle"
)

func TestARevocationWorksWhateverTheSpecHolds(t *testing.T) {
	const schemaMaximum = 1<<53 - 1
	for _, c := range []struct {
		inSpec, inStatus, handled int64
		keepCurrent               bool
		want                      int64
	}{
		{want: 4},
		{keepCurrent: true, want: 3},
		{inSpec: 9, want: 4},
		{inSpec: schemaMaximum, inStatus: 1, handled: schemaMaximum, want: 4},
		{inSpec: schemaMaximum, inStatus: 1, handled: schemaMaximum, keepCurrent: true, want: 3},
		{inSpec: 4, keepCurrent: true, want: 4},
	} {
		key := rotatedKey(v1alpha1.ReasonReady)
		key.Spec.Rotation.RevokeBelowSerial = c.inSpec
		key.Status.RevokedBelowSerial, key.Status.LastHandledRevocation = c.inStatus, c.handled
		key.Spec.Rotation.RevokeBelowSerial = revocationSerial(key, c.keepCurrent)
		if got := lifecycle.RevokedBelow(key); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestARevocationIsDoneOnlyWhenEveryKeyBelowIsGone(t *testing.T) {
	type status = v1alpha1.CoderAIGatewayKeyStatus
	replaced := func(s *status) { s.RetiringKeys, s.CurrentKey.Serial = nil, 4 }
	deleted := func(s *status) { s.RetiringKeys, s.CurrentKey.Gone = nil, true }
	for name, c := range map[string]struct {
		reason v1alpha1.Reason
		change func(*status)
		want   bool
	}{
		"replaced and deleted":         {v1alpha1.ReasonReady, replaced, true},
		"deleted, with no replacement": {v1alpha1.ReasonNotAllowed, deleted, true},
		"an orphan is left":            {v1alpha1.ReasonRevocationPending, replaced, false},
		"a stall does not stop it":     {v1alpha1.ReasonNotAllowed, func(*status) {}, false},
		"an old key is left":           {v1alpha1.ReasonReady, func(s *status) { s.CurrentKey.Serial = 4 }, false},
		"the current key is left":      {v1alpha1.ReasonReady, func(s *status) { s.RetiringKeys = nil }, false},
		"the operator has not seen it": {
			v1alpha1.ReasonReady, func(s *status) { replaced(s); s.RevokedBelowSerial = 0 }, false,
		},
		"a create is in flight": {v1alpha1.ReasonCoderUnavailable, func(s *status) {
			deleted(s)
			s.PendingKey = &v1alpha1.CoderAIGatewayKeyPending{Serial: 3}
		}, false},
	} {
		key := rotatedKey(c.reason)
		key.Spec.Rotation.RevokeBelowSerial, key.Status.RevokedBelowSerial = 4, 4
		c.change(&key.Status)
		if got, err := (revocation{below: 4}).isCarriedOut(key); got != c.want || err != nil {
			t.Errorf("%s: got %t, %v", name, got, err)
		}
	}
}

func TestTheQuestionSaysWhetherANewKeyFollows(t *testing.T) {
	for _, c := range []struct{ keepCurrent, killSwitch, want bool }{
		{want: true}, {keepCurrent: true}, {killSwitch: true},
	} {
		s, _ := sessionAtNoon()
		key := rotatedKey(v1alpha1.ReasonSuspended)
		if key.Spec.Suspend = true; c.killSwitch {
			key.Status.KillSwitchGeneration, key.Status.CurrentKey.Gone = 1, true
		}
		planned, err := s.planRevocation(key, c.keepCurrent)
		question := strings.Join(planned.consequences, " ")
		if err != nil || strings.Contains(question, "will put a new key") != c.want ||
			strings.Contains(question, "no new key is issued") != c.killSwitch {
			t.Errorf("%+v: %s, %v", c, question, err)
		}
	}
}

func TestTheKeysInARestoredStatusAreNotTheObjects(t *testing.T) {
	s, _ := sessionAtNoon()
	key := rotatedKey(v1alpha1.ReasonReady)
	key.Status.RetiringKeys = nil
	key.Status.CurrentKey.Name = keyname.OwnerOf("22222222-0b0a-4908-8706-050403020100").Name(3)
	if _, err := s.planRevocation(key, false); err == nil || !strings.Contains(err.Error(), "nothing was revoked") {
		t.Errorf("got %v", err)
	}
}

func TestAKeyIsCalledRevokedOnlyOnTheOperatorsWord(t *testing.T) {
	key := rotatedKey(v1alpha1.ReasonReady)
	key.Status.History = []v1alpha1.CoderAIGatewayKeyHistoryEntry{
		{Name: gwKey(1).Name, End: v1alpha1.EndRevoked}, {Name: gwKey(2).Name, End: v1alpha1.EndLeftToRecord},
	}
	r := revocation{keys: keyList{gwKey(0), gwKey(1), gwKey(2)}, stranded: keyList{gwKey(0), gwKey(1)}}
	if stranded, deleted := r.split(key); deleted.String() != gwKey(1).Name {
		t.Errorf("stranded: %s; deleted: %s", stranded, deleted)
	}
}
