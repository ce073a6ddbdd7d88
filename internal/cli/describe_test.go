package cli

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/consumers"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/internal/presence"
)

var noon = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)

const gwUID = "0f0e0d0c-0b0a-4908-8706-050403020100"

func at(fromNoon time.Duration) *metav1.Time { return new(metav1.NewTime(noon.Add(fromNoon))) }

func gwKey(serial int64) keyIdentity {
	return keyIdentity{Serial: serial, ID: fmt.Sprint("id-", serial), Name: keyname.OwnerOf(gwUID).Name(serial)}
}

// rotatedKey is a Ready object whose key 3 replaced key 2 ten minutes before noon.
func rotatedKey(reason v1alpha1.Reason) *keyObject {
	key := &keyObject{ObjectMeta: metav1.ObjectMeta{Namespace: "coder", Name: "gw", UID: gwUID, Generation: 2}}
	key.Spec.SecretName, key.Spec.ControlPlaneRef.Name = "gw-key", "coder"
	rotated := *at(-10 * time.Minute)
	key.Status = v1alpha1.CoderAIGatewayKeyStatus{
		ObservedGeneration: 2,
		NextSerial:         4,
		CurrentKey:         &v1alpha1.CoderAIGatewayKeyCurrent{CoderAIGatewayKeyIdentity: gwKey(3), IssuedAt: rotated},
		RetiringKeys: []v1alpha1.CoderAIGatewayKeyRetiring{
			{CoderAIGatewayKeyIdentity: gwKey(2), ReplacedAt: rotated},
		},
		NextRotationTime: at(30*24*time.Hour - 10*time.Minute),
	}
	setReason(key, true, reason, -time.Minute)
	return key
}

func setReason(key *keyObject, ready bool, reason v1alpha1.Reason, fromNoon time.Duration) {
	key.Status.Conditions = nil
	condition.Set(&key.Status.Conditions, ready, condition.New(reason, "The message."), 2, noon.Add(fromNoon))
}

// calmSurroundings has a Ready control plane in the shared form, and a running operator.
func calmSurroundings() surroundings {
	plane := &controlPlane{ObjectMeta: metav1.ObjectMeta{Namespace: "coder", Name: "coder"}}
	plane.Spec.SharedFrom = &v1alpha1.CoderControlPlaneSource{Namespace: "coder-keys", Name: "coder"}
	plane.Status.URL = "https://coder.example.com"
	condition.Set(&plane.Status.Conditions, true, condition.New(v1alpha1.ReasonReady, "Fine."), 0, noon)
	return surroundings{
		planes: listing[controlPlane]{items: []*controlPlane{plane}},
		byName: map[client.ObjectKey]*controlPlane{client.ObjectKeyFromObject(plane): plane},
		operators: presence.Survey{Operators: []presence.Operator{{
			Namespace: "coder-keys", Description: &presence.Description{}, Running: true,
			LastSeen: noon, Silence: 2 * time.Second,
		}}},
	}
}

var (
	gateway      = consumers.Ref{Kind: consumers.Deployment, Name: "gateway"}
	gatewayReads = scan{Readers: consumers.Readers{Workloads: []consumers.Workload{{Ref: gateway, Pods: 1}}}}
)

// sessionAtNoon prints both streams into one.
func sessionAtNoon() (*session, *strings.Builder) {
	s, out := newSession(false), &strings.Builder{}
	s.out, s.err, s.namespace, s.now = out, out, "coder", func() time.Time { return noon }
	return s, out
}

func wantText(t *testing.T, got fmt.Stringer, want string) {
	t.Helper()
	// A raw string cannot hold a backtick.
	if "\n"+strings.ReplaceAll(got.String(), "`", "'") != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestADescriptionOfACalmRotation(t *testing.T) {
	s, out := sessionAtNoon()
	key := rotatedKey(v1alpha1.ReasonWaitingForGracePeriod)
	key.Status.CurrentKey.Use, key.Status.RetiringKeys[0].Use = v1alpha1.UseInUse, v1alpha1.UseUnused
	s.printDescription(s.descriptionOf(key, calmSurroundings(), gatewayReads))
	wantText(t, out, `
Name:      coder/gw
State:     WaitingForGracePeriod: The message.
Secret:    gw-key
Rotation:  every 30d
Coder:     https://coder.example.com, through control plane coder, shared from
           coder-keys/coder
Operator:  running in namespace coder-keys, seen 2s ago

Current key ck8s-0f0e0d0c0b0a49088706050403020100-3: in use
  2027-03-01T11:50:00Z  10m ago    issued; in the Secret
  2027-03-31T11:50:00Z  in 29d     scheduled rotation

Old key ck8s-0f0e0d0c0b0a49088706050403020100-2: unused
  2027-03-01T11:50:00Z  10m ago    replaced, and still valid
  2027-03-01T12:50:00Z  in 50m     grace period ends; deleted once it is unused
  2027-03-02T12:50:00Z  in 24h     deadline; deleted even if it is in use

Consumers:
- Deployment/gateway

Next step: None.
`)
}

func TestADescriptionOfAStuckRollout(t *testing.T) {
	s, out := sessionAtNoon()
	key := rotatedKey(v1alpha1.ReasonRolloutStuck)
	key.Status.CurrentKey.Use, key.Status.RetiringKeys[0].Use = v1alpha1.UseNever, v1alpha1.UseInUse
	key.Status.InheritedKeys = []v1alpha1.CoderAIGatewayKeyInherited{{Name: "by-hand", InheritedAt: *at(-time.Minute)}}
	key.Status.Consumers = []v1alpha1.CoderConsumer{
		{Kind: "DaemonSet", Name: "edge", State: v1alpha1.ConsumerDone, Pods: 1, UpdatedPods: 1},
		{
			Kind: "Deployment", Name: "gateway", State: v1alpha1.ConsumerStuck, Pods: 12, OldPodCount: 12,
			OldPods: []string{"gateway-5d8f7c9b6-abcde", "gateway-5d8f7c9b6-fghij", "gateway-5d8f7c9b6-klmno"},
			Message: "Kubernetes refuses its pods: exceeded quota: pods, requested: pods=1, limited: pods=12.",
		},
	}
	s.printDescription(s.descriptionOf(key, calmSurroundings(), gatewayReads))
	wantText(t, out, `
Name:      coder/gw
State:     A person is needed (RolloutStuck); the Secret holds a working key
Secret:    gw-key
Rotation:  every 30d
Coder:     https://coder.example.com, through control plane coder, shared from
           coder-keys/coder
Operator:  running in namespace coder-keys, seen 2s ago

Current key ck8s-0f0e0d0c0b0a49088706050403020100-3: never used
  2027-03-01T11:50:00Z  10m ago    issued; in the Secret
  2027-03-31T11:50:00Z  in 29d     scheduled rotation

Old key ck8s-0f0e0d0c0b0a49088706050403020100-2: in use
  2027-03-01T11:50:00Z  10m ago    replaced, and still valid
  2027-03-01T12:50:00Z  in 50m     grace period ends; deleted once it is unused
  2027-03-02T12:50:00Z  in 24h     deadline; deleted even if it is in use

Inherited key by-hand: use not known yet
  2027-03-01T12:59:00Z  in 59m     grace period ends; deleted once it is unused

Consumers:
- DaemonSet/edge: Done, 1 of 1 pod on the new key.
- Deployment/gateway: Stuck, 0 of 12 pods on the new key, 12 on an old one.
  Kubernetes refuses its pods: exceeded quota: pods, requested: pods=1, limited:
  pods=12.
  On an old key: gateway-5d8f7c9b6-abcde, gateway-5d8f7c9b6-fghij,
                 gateway-5d8f7c9b6-klmno and 9 more

Next step: The message.
Also:      Gateways may still be on the old key
           ck8s-0f0e0d0c0b0a49088706050403020100-2. At 2027-03-02T12:50:00Z (in
           24h) it is deleted, and gateways on it exit. For more time, raise
           spec.rotation.consumerWaitSeconds, or hold the deadline with
           'coder-keys suspend gw -n coder'.
`)
}

func TestAListNamesADeadOperatorOnceAndSurvivesABadObject(t *testing.T) {
	s, out := sessionAtNoon()
	s.namespace, s.allNamespaces = "", true
	unseen, around := rotatedKey(""), calmSurroundings()
	unseen.Name, unseen.Status = "new", v1alpha1.CoderAIGatewayKeyStatus{ObservedGeneration: -1}
	around.operators.Operators[0].Running, around.operators.Operators[0].Silence = false, 3*time.Hour
	err := s.showKeys(listing[keyObject]{
		items:      []*keyObject{rotatedKey(v1alpha1.ReasonReady), unseen},
		unreadable: []unreadable{{client.ObjectKey{Namespace: "coder", Name: "odd"}, "status.retry"}},
	}, around)
	wantText(t, out, `
NAMESPACE   NAME   STATE          KEY AGE   ROTATION   OLD KEYS
coder       gw     OperatorDown   10m       in 29d     1
coder       new    NotSeen        -         -          0
coder       odd    Unreadable     -         -          -
- The operator in namespace coder-keys is not running; it was last seen 3h0m0s
  ago. No key is rotated or revoked meanwhile, and status may be out of date.
  Whoever runs it can look with 'kubectl get pods -n coder-keys'.
- coder/new: Secret gw-key is not known to hold a working key.
- coder/odd: It has a value that cannot be read, in status.retry; mend that with
  kubectl edit --subresource=status.
A person is needed for 3 key objects. Start with
'coder-keys status gw -n coder'.
`)
	if exitCodeOf(err) != exitAttention {
		t.Errorf("got %v", err)
	}
}

func TestAListOfLongNamesDropsColumnsAndNoLetterOfAName(t *testing.T) {
	s, out := sessionAtNoon()
	key := rotatedKey(v1alpha1.ReasonWaitingForGracePeriod)
	key.Name = strings.Repeat("long.", 8) + "name"
	if err := s.showKeys(listing[keyObject]{items: []*keyObject{key}}, calmSurroundings()); err != nil {
		t.Error(err)
	}
	wantText(t, out, `
NAME                                           STATE                   KEY AGE
long.long.long.long.long.long.long.long.name   WaitingForGracePeriod   10m
Operator: running in namespace coder-keys, seen 2s ago
`)
}

func TestKeysThatGoAtOnceHaveNoDeadlinesAndCanBeDeletedByHand(t *testing.T) {
	deleted := func(key *keyObject) { key.DeletionTimestamp = at(0) }
	retained := func(key *keyObject) { deleted(key); key.Spec.DeletionPolicy = v1alpha1.DeletionPolicyRetain }
	old, both := keyList{gwKey(2)}, keyList{gwKey(2), gwKey(3)}
	for name, c := range map[string]struct {
		change  func(*keyObject)
		byHand  keyList
		rotates bool
	}{
		"deleted":         {deleted, both, false},
		"revoked":         {func(key *keyObject) { key.Spec.Rotation.RevokeBelowSerial = 4 }, both, false},
		"old key revoked": {func(key *keyObject) { key.Status.RevokedBelowSerial = 3 }, old, true},
		// A person may have put the old key back in the Secret, which retains it.
		"retained": {retained, nil, false},
		"retained, old key revoked": {
			func(key *keyObject) { retained(key); key.Status.RevokedBelowSerial = 3 }, old, false,
		},
	} {
		s, _ := sessionAtNoon()
		key := rotatedKey(v1alpha1.ReasonCoderUnavailable)
		c.change(key)
		d := s.descriptionOf(key, calmSurroundings(), gatewayReads)
		advised := strings.Contains(d.NextStep, "in Coder: "+c.byHand.String()+". If that cannot wait, delete them")
		if advised != (c.byHand != nil) || c.byHand == nil && strings.Contains(d.NextStep, "delete ") {
			t.Errorf("%s: the next step is %q", name, d.NextStep)
		}
		events := fmt.Sprint(d.Timeline)
		if strings.Contains(events, "grace") || strings.Contains(events, "deadline") ||
			strings.Contains(events, "scheduled rotation") != c.rotates {
			t.Errorf("%s: the timeline is %s", name, events)
		}
	}
}
