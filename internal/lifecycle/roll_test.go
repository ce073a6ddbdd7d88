package lifecycle

import (
	"strings"
	"testing"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/consumers"
	"coder-key-operator/test/harness/fixture"
)

func stillInUse(w *world) {
	key := w.replacedKey()
	key.EverUsed, key.MovedAt = true, w.Now
}

func consumerIs(state v1alpha1.ConsumerState) func(*world) {
	return func(w *world) { w.status.Consumers = []consumer{{Kind: "Deployment", Name: "gateway", State: state}} }
}

func TestNoSecondRoundStartsWhileTheFirstIsUnderWay(t *testing.T) {
	play(t, stillInUse, map[string]scene{
		"pending": {"WaitingForConsumers", consumerIs(v1alpha1.ConsumerPending)},
		"rolling": {"WaitingForConsumers", consumerIs(v1alpha1.ConsumerRolling)},
		"stuck":   {"RolloutStuck", consumerIs(v1alpha1.ConsumerStuck)},
		"manual":  {"restart", consumerIs(v1alpha1.ConsumerManual)},
		"done":    {"restart", consumerIs(v1alpha1.ConsumerDone)},
	})
}

func TestASecondRoundMovesTheDeadlineOnlyIfTheFirstRolledNothing(t *testing.T) {
	lateSecondRound := func(w *world) {
		w.pass(23*time.Hour - time.Minute)
		stillInUse(w)
		w.status.ConsumerRestart = &round{Round: 2}
		w.Rollout = Rollout{KeyName: keyOf(20).Name, Round: 2, Report: &consumers.Report{Sent: true, RolledAt: w.Now}}
	}
	atTheDeadline := func(w *world) {
		w.store(t)
		w.pass(time.Minute)
	}
	play(t, lateSecondRound, map[string]scene{
		"the first was refused": {"WaitingForConsumers", atTheDeadline},
		"the first rolled": {"delete 19", func(w *world) {
			w.status.RetiringKeys[0].RolledAt = new(start)
			atTheDeadline(w)
		}},
	})
}

func TestAStuckRolloutNamesNoDeadlineUnderSuspend(t *testing.T) {
	for _, suspend := range []bool{false, true} {
		w := steady(2 * time.Hour)
		stillInUse(w)
		consumerIs(v1alpha1.ConsumerStuck)(w)
		w.spec.Suspend = suspend
		said := condition.Of(w.decide(t).Status.Conditions)
		fixture.Same(t, said.Reason, v1alpha1.ReasonRolloutStuck)
		fixture.Same(t, strings.Contains(said.Message, condition.Time(start.Add(25*time.Hour))), !suspend)
	}
}
