package integration

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/harness"
)

// revokeInCoder deletes the current key, after a list has shown it. Before that, its absence might be a list that lags.
func (s *scene) revokeInCoder() {
	current := s.status().CurrentKey
	s.RunFor(nextList)
	s.Coder.DeleteKey(current.ID)
}

func TestTheKillSwitchHoldsUntilTheSpecChanges(t *testing.T) {
	s := issued(t, daily)
	s.revokeInCoder()
	wantReady(t, s.await(v1alpha1.ReasonKeyDeletedExternally, nextList), false, "coder-keys rotate")
	equal(t, "killSwitchGeneration", s.status().KillSwitchGeneration, 1)
	equal(t, "nextRotationTime", s.status().NextRotationTime, nil)

	// Neither drift, the schedule, an annotation nor a restart lifts it.
	object := s.Key(name)
	s.Edit(object, func() { object.Annotations = map[string]string{"reconcile": "now"} })
	s.Delete(s.Secret(name))
	s.Pass(2 * day)
	s.restartOperator()
	s.staysQuiet(time.Minute)
	s.wantInCoder()

	s.rotate(1)
	equal(t, "killSwitchGeneration", s.status().KillSwitchGeneration, 0)
	s.awaitEvent(corev1.EventTypeWarning, "KeyDeletedExternally", "")
	s.awaitEvent(corev1.EventTypeWarning, "KillSwitchLifted", "")
}

func TestNoCreateSlipsPastTheKillSwitch(t *testing.T) {
	for title, need := range map[string]func(*scene){
		"trigger": func(s *scene) { s.trigger("a") },
		"drift":   func(s *scene) { s.setValue("edited") },
	} {
		t.Run(title, func(t *testing.T) {
			s := issued(t)
			defer s.Clock.Pause()() // No routine list comes to the rescue.
			s.revokeInCoder()
			need(s)
			s.await(v1alpha1.ReasonKeyDeletedExternally, atOnce)
			equal(t, "creates", s.creates(), 1)
		})
	}
}

func TestAKeyRevokedWhileTheOperatorIsDownStaysRevoked(t *testing.T) {
	s := issued(t, daily)
	s.StopOperator()
	s.revokeInCoder()
	s.Jump(2 * day)
	s.StartOperator()
	s.await(v1alpha1.ReasonKeyDeletedExternally, nextList)
	s.setStatus(v1alpha1.CoderAIGatewayKeyStatus{})
	s.await(v1alpha1.ReasonKeyDeletedExternally, nextList)
	equal(t, "creates", s.creates(), 1)
}

func TestAFailedListIsNotTheKillSwitch(t *testing.T) {
	s := issued(t)
	for _, fault := range []codersim.Fault{
		codersim.ProxyEmptyList, codersim.ProxyHTML, codersim.ProxyNotFound, codersim.CutOff, codersim.InternalError,
	} {
		s.Coder.Inject(codersim.ListKeys, fault, 2)
		s.RunFor(recheck)
		equal(t, "killSwitchGeneration after "+string(fault), s.status().KillSwitchGeneration, 0)
	}
	wantReady(t, s.await(v1alpha1.ReasonReady, time.Minute), true)
}

func TestAStolenKeyGoesEvenIfItCannotBeReplaced(t *testing.T) {
	s := issued(t)
	s.rotate(1)
	s.editPlane(func(spec *planeSpec) { spec.AIGateway.AllowKeys = false })
	s.await(v1alpha1.ReasonNotAllowed, atOnce) // The two edits travel by different watches.
	s.edit(func(spec *keySpec) { spec.Suspend, spec.Rotation.RevokeBelowSerial = true, 5 })
	s.awaitInCoder(atOnce)
	wantReady(t, s.await(v1alpha1.ReasonNotAllowed, atOnce), false)

	// Lowering the value undoes nothing, and the replacement needs no spec change.
	s.edit(func(spec *keySpec) { spec.Rotation.RevokeBelowSerial = 0 })
	s.editPlane(func(spec *planeSpec) { spec.AIGateway.AllowKeys = true })
	s.awaitKey(5, atOnce)
	s.awaitEvent(corev1.EventTypeNormal, "KeyRevoked", s.keyName(0))
	s.awaitEvent(corev1.EventTypeNormal, "KeyRevoked", s.keyName(1))
}

// moveToAnotherCoder points the control plane at a new deployment.
func (s *scene) moveToAnotherCoder() (former, present *harness.Coder) {
	s.t.Helper()
	former, present = s.Coder, s.NewCoder(codersim.Options{})
	s.supply(present.URL, present.Token)
	wantReady(s.t, s.await(v1alpha1.ReasonCoderDeploymentChanged, recheck), true, former.DeploymentID())
	equal(s.t, "killSwitchGeneration", s.status().KillSwitchGeneration, 0)
	return former, present
}

func TestAnotherDeploymentStallsUntilTheOldOneReturns(t *testing.T) {
	s := issued(t, daily)
	former, present := s.moveToAnotherCoder()
	s.Jump(day + time.Minute)
	equal(t, "the keys in the other Coder", present.KeyNames(), nil)
	s.wantInCoder(0)

	s.supply(former.URL, former.Token)
	s.awaitKey(1, recheck)
	equal(t, "cleanup records", len(s.Records()), 0)
}

func TestAnAcceptedDeploymentLeavesTheOldKeysToARecord(t *testing.T) {
	for title, move := range map[string]func(*scene) (former, present *harness.Coder){
		"another Coder": (*scene).moveToAnotherCoder,
		"a copy":        (*scene).moveToACopy,
	} {
		t.Run(title, func(t *testing.T) {
			s := issued(t)
			former, present := move(s)
			s.Coder = present
			s.rotate(1)
			s.jumpTo(s.graceEnd().Add(-time.Minute))
			equal(t, "cleanup records inside the grace period", len(s.Records()), 0)

			s.Until("a record is written", time.Minute+atOnce, func() bool { return len(s.Records()) == 1 })
			record := s.Records()[0]
			equal(t, "the record", append([]string{record.URL, record.DeploymentID}, record.KeyNames...), []string{
				former.URL, former.DeploymentID(), s.keyName(0),
			})
			s.await(v1alpha1.ReasonReady, atOnce)
			equal(t, "the serials in the former Coder", s.serialsIn(former), []int{0})

			s.finishRecordAt(former)
			equal(t, "cleanup records left", len(s.Records()), 0)
			s.wantInCoder(1)
		})
	}
}

func TestAnotherKeyOfTheSameNameDoesNotHideTheKillSwitch(t *testing.T) {
	s := issued(t)
	s.Coder.DeleteKey(s.status().CurrentKey.ID)
	s.Coder.AddKey(s.keyName(0))
	s.await(v1alpha1.ReasonKeyDeletedExternally, recheck)
	equal(t, "creates", s.creates(), 1)
}
