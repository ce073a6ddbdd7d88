package cli

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
)

var noon = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)

// rotatedKey is an object whose key 3 replaced key 2 ten minutes before noon.
func rotatedKey(reason v1alpha1.Reason) *v1alpha1.CoderAIGatewayKey {
	identity := func(serial int64) v1alpha1.CoderAIGatewayKeyIdentity {
		return v1alpha1.CoderAIGatewayKeyIdentity{Serial: serial, Name: fmt.Sprint("key-", serial)}
	}
	rotated := metav1.NewTime(noon.Add(-10 * time.Minute))
	return &v1alpha1.CoderAIGatewayKey{
		ObjectMeta: metav1.ObjectMeta{Namespace: "coder", Name: "gw", Generation: 2},
		Spec:       v1alpha1.CoderAIGatewayKeySpec{SecretName: "gw-key", ControlPlaneRef: v1alpha1.CoderControlPlaneReference{Name: "coder"}},
		Status: v1alpha1.CoderAIGatewayKeyStatus{
			ObservedGeneration: 2,
			NextSerial:         4,
			CurrentKey:         &v1alpha1.CoderAIGatewayKeyCurrent{CoderAIGatewayKeyIdentity: identity(3), IssuedAt: rotated},
			RetiringKeys:       []v1alpha1.CoderAIGatewayKeyRetiring{{CoderAIGatewayKeyIdentity: identity(2), ReplacedAt: rotated}},
			NextRotationTime:   new(metav1.NewTime(rotated.Add(30 * 24 * time.Hour))),
			Conditions: []metav1.Condition{
				{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, Reason: string(reason), Message: "The message."},
			},
		},
	}
}

func sessionAtNoon() (*session, *strings.Builder) {
	s, out := newSession(false), &strings.Builder{}
	s.out, s.namespace, s.now = out, "coder", func() time.Time { return noon }
	return s, out
}

func TestADescriptionPutsKeysAndDeadlinesInOrder(t *testing.T) {
	s, out := sessionAtNoon()
	key, consumers := rotatedKey(v1alpha1.ReasonWaitingForGracePeriod), []string{"Deployment/gateway"}
	s.printDescription(description{key, consumers, timeline(key), s.nextStep(key, consumers)}, "coder")
	const want = `Name:            coder/gw
Ready:           True
State:           WaitingForGracePeriod: The message.
Secret:          gw-key
Consumers:       Deployment/gateway
Rotation:        every 30d
Control plane:   coder

TIME                   WHEN      KEY     EVENT
2027-03-01T11:50:00Z   10m ago   key-2   replaced, and still valid
2027-03-01T11:50:00Z   10m ago   key-3   issued; in the Secret
2027-03-01T12:50:00Z   in 50m    key-2   grace period ends; deleted as soon as it is unused
2027-03-02T12:50:00Z   in 24h    key-2   deadline; deleted even if it is in use
2027-03-31T11:50:00Z   in 29d    key-3   scheduled rotation

Next step: None.
`
	if out.String() != want {
		t.Errorf("got\n%s\nwant\n%s", out, want)
	}
}

func TestTheTableShowsAnUnseenObjectAsUnknown(t *testing.T) {
	s, out := sessionAtNoon()
	s.allNamespaces = true
	unseen := rotatedKey("")
	unseen.Name, unseen.Status = "new", v1alpha1.CoderAIGatewayKeyStatus{ObservedGeneration: -1}
	s.table(s.keyRows([]v1alpha1.CoderAIGatewayKey{*rotatedKey(v1alpha1.ReasonReady), *unseen}))
	const want = `NAMESPACE   NAME   SECRET   READY     REASON   KEY AGE   NEXT ROTATION   RETIRING
coder       gw     gw-key   True      Ready    10m       in 29d          1
coder       new    gw-key   Unknown   -        -         -               0
`
	if out.String() != want {
		t.Errorf("got\n%s\nwant\n%s", out, want)
	}
}

func TestTheNextStepIsACommandForTheSameCluster(t *testing.T) {
	s, _ := sessionAtNoon()
	*s.kubectl.Context = "prod eu"
	for reason, want := range map[v1alpha1.Reason]string{
		v1alpha1.ReasonKeyDeletedExternally: "`coder-keys rotate gw -n coder --context 'prod eu'`",
		v1alpha1.ReasonNotAllowed:           "`coder-keys connect --allow-keys -n coder --context 'prod eu'`",
		v1alpha1.ReasonSuspended:            "`coder-keys resume gw -n coder --context 'prod eu'`",
		v1alpha1.ReasonLicenseRequired:      "The message.",
		v1alpha1.ReasonCoderUnavailable:     "keeps trying",
	} {
		if got := s.nextStep(rotatedKey(reason), nil); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q in it", reason, got, want)
		}
	}
}

func TestAdoptIsSuggestedOnlyWhereTheOperatorSuggestsIt(t *testing.T) {
	s, _ := sessionAtNoon()
	*s.kubectl.Context = "prod eu"
	for message, want := range map[string]string{
		"Hand it over with `coder-keys adopt gw -n coder`.": "Hand it over with `coder-keys adopt gw -n coder --context 'prod eu'`.",
		"It belongs to ExternalSecret/vault.":               "It belongs to ExternalSecret/vault.",
	} {
		key := rotatedKey(v1alpha1.ReasonSecretNotOwned)
		key.Status.Conditions[0].Message = message
		if got := s.nextStep(key, nil); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestKeysThatGoAtOnceHaveNoDeadlinesAndCanBeDeletedByHand(t *testing.T) {
	type object = v1alpha1.CoderAIGatewayKey
	deleted := func(key *object) { key.DeletionTimestamp = new(metav1.NewTime(noon)) }
	for name, c := range map[string]struct {
		change  func(*object)
		doomed  string
		rotates bool
	}{
		"deleted":         {deleted, "key-2, key-3", false},
		"retained":        {func(key *object) { deleted(key); key.Spec.DeletionPolicy = v1alpha1.DeletionPolicyRetain }, "key-2", false},
		"revoked":         {func(key *object) { key.Spec.Rotation.RevokeBelowSerial = 4 }, "key-2, key-3", false},
		"old key revoked": {func(key *object) { key.Status.RevokedBelowSerial = 3 }, "key-2", true},
	} {
		s, _ := sessionAtNoon()
		key := rotatedKey(v1alpha1.ReasonCoderUnavailable)
		c.change(key)
		if got := s.nextStep(key, nil); !strings.Contains(got, "in Coder: "+c.doomed+". If that cannot wait, delete them by hand") {
			t.Errorf("%s: the next step is %q", name, got)
		}
		events := fmt.Sprint(timeline(key))
		if strings.Contains(events, "grace") || strings.Contains(events, "deadline") || strings.Contains(events, "scheduled rotation") != c.rotates {
			t.Errorf("%s: the timeline is %s", name, events)
		}
	}
}
