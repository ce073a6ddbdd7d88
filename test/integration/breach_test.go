package integration

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/harness"
)

// Faults in which a promise rests on one rule alone.

func (s *scene) ends() (ends []v1alpha1.KeyEnd) {
	for _, entry := range s.status().History {
		ends = append(ends, entry.End)
	}
	return ends
}

func TestAnObjectThatIsDeletedBehindALaggingListLeaksNoKey(t *testing.T) {
	for _, lag := range []time.Duration{3 * time.Second, 4 * time.Minute} {
		t.Run(lag.String(), func(t *testing.T) {
			s := connected(t)
			s.Coder.SetListLag(lag)
			object := s.create()
			s.awaitKey(0, atOnce)
			s.Delete(object)
			s.awaitInCoder(lag + nextList)
			s.awaitGone(object, lag+time.Minute)
		})
	}
}

func TestAKillSwitchThatALaggingListPulledEndsByItself(t *testing.T) {
	s := connected(t)
	s.Coder.SetListLag(time.Minute)
	s.create()
	s.await(v1alpha1.ReasonKeyDeletedExternally, time.Minute)
	s.await(v1alpha1.ReasonReady, time.Minute+nextList)
	equal(t, "creates", s.creates(), 1)
	equal(t, "how the key has ended", s.ends(), []v1alpha1.KeyEnd{""})
}

func TestASyncOfAnUnchangedManifestLeavesTheKillSwitchPulled(t *testing.T) {
	s := issued(t, func(spec *keySpec) { spec.Rotation.Trigger = "in-git" })
	s.rotate(1)
	s.revokeInCoder()
	s.await(v1alpha1.ReasonKeyDeletedExternally, nextList)
	for _, change := range []func(*keySpec){
		func(spec *keySpec) { spec.Rotation.Trigger = "" },
		func(spec *keySpec) { spec.Rotation.Trigger = "in-git" },
		func(spec *keySpec) { spec.Suspend = true },
		func(spec *keySpec) { spec.Suspend = false },
		func(spec *keySpec) { spec.Rotation.RevokeBelowSerial = 2 },
	} {
		s.edit(change)
		s.await(v1alpha1.ReasonKeyDeletedExternally, atOnce)
	}
	s.awaitInCoder(atOnce)
	equal(t, "creates", s.creates(), 2)
	s.edit(func(spec *keySpec) { spec.Rotation.GracePeriodSeconds = new(int64(700)) })
	s.awaitKey(2, atOnce)
}

func TestAKeyInUseGetsAGracePeriodFromAResume(t *testing.T) {
	s := issued(t)
	gateway := s.Coder.StartGateway(s.value())
	s.rotate(1)
	s.edit(func(spec *keySpec) { spec.Suspend = true })
	s.await(v1alpha1.ReasonSuspended, atOnce)
	s.Pass(2 * day)
	s.edit(func(spec *keySpec) { spec.Suspend = false })
	s.awaitEvent(corev1.EventTypeWarning, "DeadlineMoved", s.keyName(0))

	s.Jump(grace - time.Minute)
	equal(t, "the gateway has exited", gateway.Exited(), false)
	s.awaitInCoder(2*time.Minute, 1)
	s.awaitEvent(corev1.EventTypeWarning, "KeyDeletedInUse", s.keyName(0))
	equal(t, "how the keys have ended", s.ends(), []v1alpha1.KeyEnd{v1alpha1.EndInUseAtDeadline, ""})
}

func TestAKeyInUseGetsAGracePeriodFromALateRoll(t *testing.T) {
	s := issued(t)
	gateway := s.Coder.StartGateway(s.value())
	consumer := s.createDeployment("consumer", usesVolume)
	mend := s.breakWebhookFor("apps", "deployments", consumer)
	s.rotate(1)
	s.StopOperator()
	mend()
	s.Jump(26 * time.Hour)
	s.StartOperator()
	s.awaitEvent(corev1.EventTypeWarning, "DeadlineMoved", s.keyName(0))
	s.wantRollouts(1, consumer)

	s.Jump(grace - time.Minute)
	equal(t, "the gateway has exited", gateway.Exited(), false)
	s.awaitInCoder(2*time.Minute, 1)
}

func TestAClusterRestoredToBeforeARotationKeepsTheOnlyKeyThatWorks(t *testing.T) {
	s := issued(t)
	status, secret := s.status(), s.Secret(name)
	s.rotate(1)
	gateway := s.Coder.StartGateway(s.value())
	s.Jump(grace)
	s.awaitInCoder(nextList, 1)

	s.StopOperator()
	s.trigger("")
	s.editSecret(name, func(now *corev1.Secret) { now.Data, now.Annotations = secret.Data, secret.Annotations })
	s.setStatus(status)
	s.Until("the restore is named", time.Minute, func() bool {
		return s.status().KillSwitch != nil && s.status().KillSwitch.RolledBack
	})
	wantReady(t, s.await(v1alpha1.ReasonKeyDeletedExternally, atOnce), false, "restored from a backup")
	s.Pass(3 * day)
	s.RunFor(time.Minute)
	equal(t, "the gateway has exited", gateway.Exited(), false)

	s.rotate(2)
	s.Jump(grace - time.Minute)
	s.wantInCoder(1, 2)
}

func TestRevocationStillWorksAfterTheHighestValueThatTheSchemaTakes(t *testing.T) {
	s := issued(t)
	for serial, below := range []int64{1<<53 - 1, 2, 1_000_000_000_000, 4} {
		s.edit(func(spec *keySpec) { spec.Rotation.RevokeBelowSerial = below })
		s.awaitKey(serial+1, atOnce)
		s.awaitInCoder(atOnce, serial+1)
	}
	s.RunFor(time.Minute)
	equal(t, "creates", s.creates(), 5)
}

func TestARevocationDoesNotWaitForTheObjectsOwnCreate(t *testing.T) {
	s := issued(t)
	inFlight := s.holdCreate()
	s.trigger("a")
	inFlight()
	s.edit(func(spec *keySpec) { spec.Rotation.RevokeBelowSerial = 1 })
	s.Eventually("the stolen key is deleted", func() bool { return !s.hasKeyInCoder(s.keyName(0)) })
	equal(t, "the create is still in flight", s.status().PendingKey != nil && s.status().PendingKey.Serial == 1, true)
	s.release()
	s.awaitKey(1, atOnce)
	s.await(v1alpha1.ReasonReady, nextList)
}

func TestARevocationThatFailsIsPendingAndNeverReady(t *testing.T) {
	s := issued(t)
	s.Coder.Inject(codersim.DeleteKey, codersim.InternalError, 1000)
	s.edit(func(spec *keySpec) { spec.Rotation.RevokeBelowSerial = 1 })
	s.Until("the failure is shown", nextList, func() bool { return s.Coder.Count(codersim.DeleteKey) > 1 })
	says(t, s.await(v1alpha1.ReasonRevocationPending, atOnce).Message, s.keyName(0), "still valid", "HTTP 500")
	s.Coder.ClearFaults()
	s.await(v1alpha1.ReasonReady, time.Minute)
	equal(t, "how the keys have ended", s.ends(), []v1alpha1.KeyEnd{v1alpha1.EndRevoked, ""})
}

func TestAnObjectBehindTheRateLimitSaysThatItIsQueued(t *testing.T) {
	s := newScene(t, harness.Options{Coder: codersim.Options{RateLimit: 30}})
	s.Connect()
	defer s.Clock.Pause()()
	const count = 30
	for i := range count {
		s.CreateKey(fmt.Sprint("key-", i))
	}
	reasons := func() map[v1alpha1.Reason]int {
		counts := map[v1alpha1.Reason]int{}
		for i := range count {
			counts[harness.Reason(s.Key(fmt.Sprint("key-", i)).Status.Conditions)]++
		}
		return counts
	}
	s.Until("each object has a key or says why not", 15*time.Second, func() bool {
		counts := reasons()
		return counts[v1alpha1.ReasonQueued] > 0 && counts[v1alpha1.ReasonQueued]+counts[v1alpha1.ReasonReady] == count
	})
	s.Until("all have keys", 10*time.Minute, func() bool { return len(s.Coder.Keys()) == count })
}

func TestARevokedKeyThatStaysAfterItsDeleteIsPendingUntilAListLacksIt(t *testing.T) {
	s := issued(t)
	s.RunFor(nextList)
	s.Coder.Inject(codersim.DeleteKey, codersim.NotFound, codersim.Forever)
	s.edit(func(spec *keySpec) { spec.Rotation.RevokeBelowSerial = 1 })
	s.awaitKey(1, atOnce)
	s.RunFor(2 * nextList)
	for range 10 {
		s.RunFor(13 * time.Second)
		says(t, harness.Ready(s.status().Conditions).Message, s.keyName(0), "still valid", "still lists")
	}
	s.Coder.ClearFaults()
	s.await(v1alpha1.ReasonReady, time.Minute+nextList)
	s.wantInCoder(1)
}
