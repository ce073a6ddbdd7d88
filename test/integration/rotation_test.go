package integration

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/fake/codersim"
)

func daily(spec *keySpec) { spec.Rotation.IntervalSeconds = new(int64(day.Seconds())) }

// graceEnd is when the grace period of the latest replaced key ends.
func (s *scene) graceEnd() time.Time {
	retiring := s.status().RetiringKeys
	return retiring[len(retiring)-1].ReplacedAt.Add(grace)
}

func TestAScheduledRotationRetiresTheOldKeyAfterItsGrace(t *testing.T) {
	s := issued(t, daily)
	secretUID := s.Secret(name).UID
	s.jumpTo(s.status().NextRotationTime.Add(-time.Minute))
	s.wantInCoder(0)
	s.awaitKey(1, time.Minute+atOnce)
	equal(t, "the Secret's UID", s.Secret(name).UID, secretUID)
	wantReady(t, s.await(v1alpha1.ReasonWaitingForGracePeriod, atOnce), true, s.keyName(0))

	s.jumpTo(s.graceEnd().Add(-time.Minute))
	s.restartOperator()
	s.wantInCoder(0, 1)
	s.awaitInCoder(time.Minute+atOnce, 1)
	s.await(v1alpha1.ReasonReady, atOnce)
	s.awaitEvent(corev1.EventTypeNormal, "KeyIssued", s.keyName(1))
	s.awaitEvent(corev1.EventTypeNormal, "KeyRetired", s.keyName(0))
}

func TestMissedPeriodsGiveOneRotation(t *testing.T) {
	s := issued(t, daily)
	s.StopOperator()
	s.Jump(2*day + time.Hour)
	s.StartOperator()
	s.awaitKey(1, atOnce)
	s.staysQuiet(time.Minute)
	between(t, "time to the next rotation", s.status().NextRotationTime.Sub(s.Clock.Now()), day-5*time.Minute, day)
}

func TestATriggerRotatesOncePerNewValue(t *testing.T) {
	s := issued(t)
	for _, step := range []struct {
		trigger string
		serial  int
	}{{"A", 1}, {"", 1}, {"A", 1}, {"B", 2}, {"A", 3}} {
		s.trigger(step.trigger)
		s.Until("the spec is applied", atOnce, func() bool {
			return s.status().AppliedGeneration == s.Key(name).Generation
		})
		equal(t, "the key after trigger "+step.trigger, s.KeyInSecret(name), s.keyName(step.serial))
	}
}

func TestARotationWaitsWhileTenKeysRetire(t *testing.T) {
	s := issued(t)
	for serial := 1; serial <= 10; serial++ {
		s.rotate(serial)
	}
	s.trigger("one more")
	wantReady(t, s.await(v1alpha1.ReasonRotationBlocked, atOnce), true)
	equal(t, "creates", s.creates(), 11)

	s.Jump(grace + atOnce)
	s.awaitKey(11, atOnce)
	s.awaitInCoder(atOnce, 10, 11)
	for serial := range 10 {
		s.awaitEvent(corev1.EventTypeNormal, "KeyRetired", s.keyName(serial))
	}
}

func TestAKeyInUseGoesThreeMinutesAfterItsLastHeartbeat(t *testing.T) {
	s := issued(t)
	gateway := s.Coder.StartGateway(s.value())
	s.rotate(1)
	s.PassGrace(name)
	wantReady(t, s.await(v1alpha1.ReasonWaitingForConsumers, atOnce), true, s.keyName(0))

	gateway.Stop(0)
	s.runTo(s.Coder.Keys()[0].LastHeartbeatAt.Add(3*time.Minute - nextList))
	s.wantInCoder(0, 1)
	s.awaitInCoder(3*nextList, 1)
}

func TestAnOutageDoesNotMakeAKeyLookUnused(t *testing.T) {
	s := issued(t)
	gateway := s.Coder.StartGateway(s.value())
	s.rotate(1)
	end := s.graceEnd()
	s.jumpTo(end.Add(-4 * time.Minute))
	s.Coder.SetDown(true)
	s.runTo(end.Add(time.Minute))
	s.Coder.SetDown(false)
	s.RunFor(4 * time.Minute)
	equal(t, "the gateway runs", gateway.Ready(), true)
	s.wantInCoder(0, 1)
}

func TestAKeyInUseGoesWhenTheConsumerWaitEnds(t *testing.T) {
	for _, wait := range []time.Duration{0, day} {
		t.Run(wait.String(), func(t *testing.T) {
			s := issued(t, func(spec *keySpec) { spec.Rotation.ConsumerWaitSeconds = new(int64(wait.Seconds())) })
			s.Coder.StartGateway(s.value())
			s.rotate(1)
			s.jumpTo(s.graceEnd().Add(wait - time.Minute))
			s.wantInCoder(0, 1)
			s.awaitInCoder(time.Minute+atOnce, 1)
		})
	}
}

func TestOnlyCodersOwn404MeansGone(t *testing.T) {
	s := issued(t)
	s.rotate(1)
	s.Coder.Inject(codersim.DeleteKey, codersim.ProxyNotFound, codersim.Forever)
	s.Jump(grace + atOnce)
	s.RunFor(time.Minute)
	equal(t, "retiring keys", len(s.status().RetiringKeys), 1)
	s.Coder.ClearFaults()
	s.awaitInCoder(time.Minute+atOnce, 1)
}

func TestSuspendStopsCreatesAndRetiring(t *testing.T) {
	s := issued(t, daily)
	s.rotate(1)
	s.edit(func(spec *keySpec) { spec.Suspend, spec.Rotation.Trigger = true, "later" })
	wantReady(t, s.await(v1alpha1.ReasonSuspended, atOnce), true, "resume")
	s.Pass(3 * day)
	s.wantInCoder(0, 1)

	s.edit(func(spec *keySpec) { spec.Suspend = false })
	s.awaitKey(2, atOnce)
	s.awaitInCoder(atOnce, 1, 2)
}

func TestAWindowDefersOnlyScheduledRotations(t *testing.T) {
	s := issued(t, daily)
	opens := s.Clock.Now().UTC().Add(3 * day).Truncate(time.Hour)
	s.edit(func(spec *keySpec) {
		spec.Rotation.Window = &v1alpha1.CoderAIGatewayKeyRotationWindow{
			Schedule: fmt.Sprintf("0 %d * * %d", opens.Hour(), opens.Weekday()),
		}
	})
	s.rotate(1)
	equal(t, "nextRotationTime", s.status().NextRotationTime.UTC().String(), opens.String())
	s.jumpTo(opens.Add(-time.Minute))
	equal(t, "creates", s.creates(), 2)
	s.awaitKey(2, time.Minute+atOnce)
}

func TestABadWindowIsReportedByName(t *testing.T) {
	s := issued(t, daily)
	for want, window := range map[string]v1alpha1.CoderAIGatewayKeyRotationWindow{
		`schedule "0 9 * *"`: {Schedule: "0 9 * *"},
		`timeZone "Berlin"`:  {Schedule: "0 9 * * *", TimeZone: "Berlin"},
	} {
		s.edit(func(spec *keySpec) { spec.Rotation.Window = &window })
		wantReady(t, s.await(v1alpha1.ReasonInvalidWindow, atOnce), true, want)
	}
	s.awaitEvent(corev1.EventTypeWarning, "InvalidWindow", "rotation.window")
	s.Jump(day + time.Minute)
	s.edit(func(spec *keySpec) { spec.Rotation.Window = nil })
	s.awaitKey(1, atOnce)
}
