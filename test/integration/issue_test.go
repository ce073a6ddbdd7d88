package integration

import (
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/fake/codersim"
)

// onCreate lets choose decide the fate of each create, counted from 0, and returns a function that gives their times.
func (s *scene) onCreate(choose func(n int) codersim.Fault) (times func() []time.Time) {
	var mu sync.Mutex
	var seen []time.Time
	s.Coder.InjectFunc(func(r codersim.Request) codersim.Fault {
		if r.Call != codersim.CreateKey {
			return codersim.NoFault
		}
		mu.Lock()
		defer mu.Unlock()
		seen = append(seen, s.Clock.Now())
		return choose(len(seen) - 1)
	})
	return func() []time.Time {
		mu.Lock()
		defer mu.Unlock()
		return seen
	}
}

// holdCreate makes the next create hang until Coder.Release, and returns a function that waits for it to arrive.
func (s *scene) holdCreate() (await func()) {
	times := s.onCreate(func(n int) codersim.Fault {
		if n == 0 {
			return codersim.Hang
		}
		return codersim.NoFault
	})
	return func() { s.Eventually("a create is in flight", func() bool { return len(times()) > 0 }) }
}

// release lets a held create go on. It repeats, because the create may not have begun to hang yet.
func (s *scene) release() {
	before := s.creates()
	s.Eventually("the create has been served", func() bool { s.Coder.Release(); return s.creates() > before })
}

// setStatus changes status while the operator is stopped, as a crash or a restore would leave it.
func (s *scene) setStatus(status v1alpha1.CoderAIGatewayKeyStatus) {
	s.StopOperator()
	object := s.Key(name)
	object.Status = status
	s.Must(s.Client.Status().Update(s.t.Context(), object))
	s.StartOperator()
}

func TestTheFirstKeyAndItsSecret(t *testing.T) {
	s := connected(t)
	object := &v1alpha1.CoderAIGatewayKey{ObjectMeta: s.Meta(name)}
	object.Labels, object.Annotations = map[string]string{"team": "ai"}, map[string]string{"note": "mine"}
	object.Spec.ControlPlaneRef.Name, object.Spec.SecretName, object.Spec.Rotation.Trigger = "coder", name,
		"at-creation"
	s.Create(object)
	s.prefix = prefixOf(object)
	s.awaitKey(0, atOnce)

	key, secret, status := s.Coder.Keys()[0], s.Secret(name), s.status()
	equal(t, "type", secret.Type, corev1.SecretTypeOpaque)
	equal(t, "data", secret.Data, map[string][]byte{"key": []byte(key.Secret)})
	equal(t, "labels", secret.Labels, map[string]string{"app.kubernetes.io/managed-by": "coder-keys"})
	equal(t, "annotations",
		[]string{
			secret.Annotations["coder.com/ai-gateway-key-id"], secret.Annotations["coder.com/ai-gateway-key-name"],
			secret.Annotations["note"],
		},
		[]string{key.ID, key.Name, ""})
	equal(t, "the object controls the Secret", metav1.IsControlledBy(secret, object), true)
	equal(t, "finalizers", s.Key(name).Finalizers, []string{"coder.com/ai-gateway-key-cleanup"})
	equal(t, "observed and applied generation, nextSerial",
		[]int64{status.ObservedGeneration, status.AppliedGeneration, status.NextSerial}, []int64{1, 1, 1})
	equal(t, "currentKey.id", status.CurrentKey.ID, key.ID)
	equal(t, "pendingKey", status.PendingKey, nil)
	equal(t, "lastHandledTrigger", status.LastHandledTrigger, "at-creation")
	equal(t, "time to the next rotation", status.NextRotationTime.Sub(status.CurrentKey.IssuedAt.Time), 30*day)

	version := s.Key(name).ResourceVersion
	s.restartOperator()
	s.staysQuiet(time.Minute)
	equal(t, "resourceVersion after a restart", s.Key(name).ResourceVersion, version)
}

func TestTheMarkerPrecedesTheCreateAndALabelCostsNoKey(t *testing.T) {
	s := issued(t)
	inFlight := s.holdCreate()
	s.trigger("a")
	inFlight()
	status := s.status()
	equal(t, "the marker", []string{status.PendingKey.Name, status.PendingKey.Trigger}, []string{s.keyName(1), "a"})
	equal(t, "nextSerial", status.NextSerial, 2)

	s.editSecret(name, func(secret *corev1.Secret) {
		secret.Labels["team"], secret.Data["extra"] = "ai", []byte("kept")
	})
	s.release()
	s.awaitKey(1, atOnce)
	equal(t, "what others added", []string{s.Secret(name).Labels["team"], string(s.Secret(name).Data["extra"])},
		[]string{"ai", "kept"})
}

func TestASecretThatAppearsDuringTheCreateIsNotOverwritten(t *testing.T) {
	s := connected(t)
	inFlight := s.holdCreate()
	s.create()
	inFlight()
	s.Create(&corev1.Secret{ObjectMeta: s.Meta(name), StringData: map[string]string{"key": "theirs"}})
	s.release()
	s.await(v1alpha1.ReasonSecretNotOwned, atOnce)
	s.awaitInCoder(settleWindow + nextList)
	equal(t, "the value", s.value(), "theirs")
}

func TestARefusedCreateCountsNoFailure(t *testing.T) {
	s := connected(t)
	s.Coder.Inject(codersim.CreateKey, codersim.BadRequest, 1)
	s.Coder.Inject(codersim.CreateKey, codersim.Unauthorized, 1)
	s.Coder.Inject(codersim.CreateKey, codersim.Forbidden, 1)
	s.Coder.Inject(codersim.CreateKey, codersim.RouteNotFound, 1)
	s.Coder.Inject(codersim.CreateKey, codersim.RateLimited, 1)
	s.create()
	s.Until("the sixth attempt succeeds", settleWindow, func() bool {
		status := s.status()
		equal(t, "consecutiveIssueFailures", status.ConsecutiveIssueFailures, 0)
		equal(t, "lastUncertainCreateTime", status.LastUncertainCreateTime, nil)
		return status.CurrentKey != nil
	})
	s.wantInCoder(5)
}

func TestRetryAfterIsObeyedAcrossARestart(t *testing.T) {
	s := connected(t)
	s.Coder.Inject(codersim.CreateKey, codersim.RateLimited, 1)
	s.create()
	s.await(v1alpha1.ReasonCoderUnavailable, atOnce)
	s.restartOperator()
	s.awaitKey(1, time.Minute+atOnce)
	between(t, "the wait", s.status().CurrentKey.IssuedAt.Sub(s.Key(name).CreationTimestamp.Time), time.Minute-atOnce,
		2*time.Minute)
}

func TestAnUncertainCreateIsRetriedAndItsKeySwept(t *testing.T) {
	for fault, leftOver := range map[codersim.Fault][]int{
		codersim.AnswerLost: {0, 1}, codersim.AppliedThen500: {0, 1}, codersim.CutOff: {0, 1}, codersim.ProxyHTML: {1},
	} {
		t.Run(string(fault), func(t *testing.T) {
			s := connected(t)
			s.Coder.Inject(codersim.CreateKey, fault, 1)
			s.create()
			s.awaitKey(1, atOnce)
			s.awaitEvent(corev1.EventTypeWarning, "IssueFailed", s.keyName(0))
			equal(t, "consecutiveIssueFailures", s.status().ConsecutiveIssueFailures, 0)

			s.jumpTo(s.status().LastCreateAttemptTime.Add(settleWindow - time.Minute))
			s.wantInCoder(leftOver...)
			s.awaitInCoder(time.Minute+atOnce, 1)
			s.await(v1alpha1.ReasonReady, atOnce)
		})
	}
}

func TestFailuresBackOffUntilIssueFailing(t *testing.T) {
	s := connected(t)
	defer s.Clock.Pause()()
	times := s.onCreate(func(int) codersim.Fault { return codersim.AnswerLost })
	s.create()
	s.Until("three attempts have failed", 10*time.Second, func() bool { return s.creates() == 3 })
	for serial := 3; serial < 10; serial++ {
		s.jumpTo(s.status().LastCreateAttemptTime.Add(settleWindow - atOnce))
		s.awaitInCoder(2*atOnce, serial) // The sweep came first.
	}
	wantReady(t, s.await(v1alpha1.ReasonIssueFailing, atOnce), false, "once an hour")
	s.Jump(time.Hour - time.Minute)
	s.Until("the hourly try has failed", time.Minute+atOnce, func() bool { return s.creates() == 11 })
	s.await(v1alpha1.ReasonIssueFailing, atOnce)

	sent := times()
	for i, wait := range map[int]time.Duration{
		0: time.Second, 1: 5 * time.Second, 2: settleWindow, 8: settleWindow, 9: time.Hour,
	} {
		between(t, "the wait after "+s.keyName(i), sent[i+1].Sub(sent[i]), wait-time.Millisecond, wait+atOnce)
	}
	s.Coder.ClearFaults()
	s.rotate(11)
}

func TestEachSweptOrphanIsAnEvent(t *testing.T) {
	s := connected(t)
	s.Coder.Inject(codersim.CreateKey, codersim.AnswerLost, 2)
	s.create()
	s.awaitKey(2, nextList)
	wantReady(t, s.await(v1alpha1.ReasonDeletingOrphans, nextList), true)
	s.Jump(settleWindow + atOnce)
	s.wantInCoder(2)
	s.awaitEvent(corev1.EventTypeNormal, "OrphanDeleted", s.keyName(0))
	s.awaitEvent(corev1.EventTypeNormal, "OrphanDeleted", s.keyName(1))
}

func TestALateKeyIsSweptUnlessAGatewayHasUsedIt(t *testing.T) {
	s := connected(t)
	s.Coder.Inject(codersim.CreateKey, codersim.Late, 2)
	s.create()
	s.awaitKey(2, nextList)
	s.Jump(time.Hour)

	s.Coder.Land()
	s.awaitInCoder(nextList, 2)
	s.Coder.Land()
	s.Coder.StartGateway(s.Coder.Keys()[1].Secret).Stop(0)
	s.await(v1alpha1.ReasonWaitingForGracePeriod, nextList)
	s.Jump(grace - time.Minute)
	s.wantInCoder(1, 2)
	s.awaitInCoder(5*time.Minute, 2)
}

func TestAMismatchedAnswerReachesNoSecretAndDeletesNoForeignKey(t *testing.T) {
	s := connected(t)
	handMade := s.Coder.AddKey("by-hand")
	s.Coder.Inject(codersim.CreateKey, codersim.Mismatch, 1)
	s.create()
	wantReady(t, s.await(v1alpha1.ReasonCoderAnswerMismatch, atOnce), false)
	equal(t, "answerMismatchGeneration", s.status().AnswerMismatchGeneration, 1)
	s.Jump(settleWindow + atOnce)
	s.awaitInCoder(nextList)
	s.staysQuiet(time.Minute)
	equal(t, "the key in the Secret", s.KeyInSecret(name), "")

	s.rotate(1)
	equal(t, "answerMismatchGeneration", s.status().AnswerMismatchGeneration, 0)
	equal(t, "the keys in Coder", s.Coder.KeyNames(), []string{handMade.Name, s.keyName(1)})
}

func TestAForeignIDInAnAnswerNeverGetsThatKeyDeleted(t *testing.T) {
	s := connected(t)
	handMade := s.Coder.AddKey("by-hand")
	s.Coder.Inject(codersim.CreateKey, codersim.ForeignID, 1)
	s.create()
	s.RunFor(settleWindow + time.Minute)
	equal(t, "killSwitchGeneration", s.status().KillSwitchGeneration, 0)
	s.deleteObject()
	equal(t, "the keys in Coder", s.Coder.KeyNames(), []string{handMade.Name})
}

func TestACrashBeforeTheLastStepCostsNoSecondKey(t *testing.T) {
	s := issued(t)
	inFlight := s.holdCreate()
	s.trigger("a")
	inFlight()
	withMarker := s.status()
	s.release()
	s.awaitKey(1, atOnce)

	s.setStatus(withMarker)
	s.awaitKey(1, atOnce)
	s.await(v1alpha1.ReasonWaitingForGracePeriod, atOnce)
	s.staysQuiet(time.Minute)
	equal(t, "lastHandledTrigger", s.status().LastHandledTrigger, "a")
	s.wantInCoder(0, 1)
}

func TestALostStatusIsRebuilt(t *testing.T) {
	s := issued(t)
	gateway := s.Coder.StartGateway(s.value())
	s.rotate(1)
	s.Coder.AddKey(s.keyName(7))

	s.setStatus(v1alpha1.CoderAIGatewayKeyStatus{})
	s.awaitKey(1, atOnce)
	equal(t, "nextSerial", s.status().NextSerial, 8)
	s.Jump(settleWindow + atOnce)
	s.awaitInCoder(nextList, 0, 1)
	equal(t, "the gateway on the replaced key runs", gateway.Ready(), true)
	equal(t, "creates", s.creates(), 2)
}

func TestKeysWithOtherNamesAreNeverOurs(t *testing.T) {
	s := issued(t)
	others := []string{
		s.prefix + "01", s.prefix + "1-copy", "old-" + s.keyName(1), "ck8s-0123456789abcdef0123456789abcdef-0",
	}
	for _, other := range others {
		s.Coder.AddKey(other)
	}
	s.Jump(day)
	s.deleteObject()
	equal(t, "the keys in Coder", s.Coder.KeyNames(), others)
}
