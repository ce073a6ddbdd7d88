package lifecycle

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/consumers"
	"coder-key-operator/internal/keylist"
	"coder-key-operator/test/harness/fixture"
)

func TestWhatLiftsTheKillSwitch(t *testing.T) {
	const stays, lifted = "KeyDeletedExternally", "create 21 (Revocation)"
	pulled := func(w *world) {
		w.spec.Rotation.Trigger, w.status.LastHandledTrigger, w.list.Keys = "b", "b", nil
		w.status.History = []v1alpha1.CoderAIGatewayKeyHistoryEntry{{Name: keyOf(19).Name, Trigger: "a"}}
		w.store(t)
		w.Object.Generation++
	}
	play(t, pulled, map[string]scene{
		"a new trigger":      {lifted, func(w *world) { w.spec.Rotation.Trigger = "c" }},
		"the interval":       {lifted, func(w *world) { w.spec.Rotation.IntervalSeconds = new(int64(0)) }},
		"the grace period":   {lifted, func(w *world) { w.spec.Rotation.GracePeriodSeconds = new(int64(600)) }},
		"the consumer wait":  {lifted, func(w *world) { w.spec.Rotation.ConsumerWaitSeconds = new(int64(0)) }},
		"a default, spelt":   {stays, func(w *world) { w.spec.Rotation.GracePeriodSeconds = new(int64(3600)) }},
		"no trigger":         {stays, func(w *world) { w.spec.Rotation.Trigger = "" }},
		"an earlier trigger": {stays, func(w *world) { w.spec.Rotation.Trigger = "a" }},
		"suspend":            {stays, suspended},
		"the policy":         {stays, func(w *world) { w.spec.DeletionPolicy = v1alpha1.DeletionPolicyRetain }},
		"a status of format 1": {stays, func(w *world) {
			w.status.KillSwitch = nil
			w.store(t)
		}},
		"the key is listed again":    {"Ready", func(w *world) { w.listKey(20) }},
		"an older list still has it": {stays, func(w *world) { w.listKey(20); staleList(w) }},
	})
}

func TestNoNumberInSpecOrStatusStopsARevocationOrLoopsCreates(t *testing.T) {
	numbers := []int64{
		math.MinInt64, -1, 0, 20, 21, 22, 1e6 + 22, 1e12, maxSerial - 1, maxSerial, 1<<53 - 1, math.MaxInt64,
	}
	random := rand.New(rand.NewPCG(1, 1))
	pick := func() int64 { return numbers[random.IntN(len(numbers))] }
	// settle plays the controller and Coder, and returns the number of creates.
	settle := func(w *world) (creates int) {
		for range 20 {
			w.sight()
			plan := Decide(w.Facts)
			switch *w.status = plan.Status; plan.Step.Action {
			case Create:
				*w.status = *plan.Step.Marked
				w.hold(w.status.PendingKey.Serial)
				w.listKey(w.status.PendingKey.Serial)
				creates++
			case Delete:
				w.remove(plan.Step.Key.ID)
			default:
			}
		}
		return creates
	}
	for range 2000 {
		w := steady(time.Minute)
		w.spec.RestartConsumers = new(false)
		s := w.status
		for _, number := range []*int64{
			&s.NextSerial, &s.RevokedBelowSerial, &s.SweptBelowSerial, &s.LastHandledRevocation, &s.CurrentKey.Serial,
		} {
			if random.IntN(2) == 0 {
				*number = pick()
			}
		}
		w.spec.Rotation.RevokeBelowSerial = min(max(pick(), 0), 1<<53-1)
		given := fmt.Sprintf("revokeBelowSerial %d and %+v", w.spec.Rotation.RevokeBelowSerial, *s)
		if creates := settle(w); creates > 3 { // One each for the status, the spec, and a serial at the limit.
			t.Fatalf("%d creates with %s", creates, given)
		}
		stolen := w.Secret.Key.ID
		w.spec.Rotation.RevokeBelowSerial = s.NextSerial
		settle(w)
		if _, listed := keylist.Find(w.list.Keys, stolen); listed || w.spec.Rotation.RevokeBelowSerial >= 1<<53 {
			t.Fatalf("%s is not revoked after %s", stolen, given)
		}
	}
}

func TestADeadlineWaitsForTheFirstRoll(t *testing.T) {
	report := func(w *world, report consumers.Report) {
		w.Rollout = Rollout{KeyName: keyOf(20).Name, Round: 1, Report: &report}
	}
	overdue := func(w *world) {
		w.replacedKey().EverUsed, w.status.ConsumerRestart.Finished = true, false
		w.pass(2 * day)
	}
	play(t, overdue, map[string]scene{
		"no try yet": {"restart", nothingElse},
		"failing for 14 minutes": {"restart", func(w *world) {
			report(w, consumers.Report{Since: w.Now.Add(-14 * time.Minute)})
		}},
		"failing for 15": {"delete 19", func(w *world) {
			report(w, consumers.Report{Since: w.Now.Add(-15 * time.Minute)})
		}},
		"nothing to roll": {"delete 19", func(w *world) { report(w, consumers.Report{Since: w.Now, Sent: true}) }},
		"rolled now": {"WaitingForConsumers", func(w *world) {
			report(w, consumers.Report{Since: w.Now, Sent: true, RolledAt: w.Now})
			fixture.Same(t, warnings(w.store(t)), "DeadlineMoved")
			w.pass(time.Hour - time.Second)
		}},
	})
}

func TestAStuckRolloutStallsAndStopsNothing(t *testing.T) {
	stuck := func(w *world) {
		w.status.Consumers = []consumer{
			{Kind: "Deployment", Name: "gateway", State: v1alpha1.ConsumerStuck, Message: "A quota."},
		}
	}
	play(t, stuck, map[string]scene{
		"by itself":       {"RolloutStuck", nothingElse},
		"a trigger":       {"create 21 (Trigger)", func(w *world) { w.spec.Rotation.Trigger = "a" }},
		"an unused key":   {"delete 19", func(w *world) { w.replacedKey() }},
		"the kill switch": {"KeyDeletedExternally", func(w *world) { w.list.Keys = nil }},
		"mended": {"Ready", func(w *world) {
			w.Rollout = Rollout{KeyName: keyOf(20).Name, Round: 1, Report: &consumers.Report{Sent: true}}
		}},
	})
}

func TestWhenAnInheritedKeyIsDeleted(t *testing.T) {
	const former = "ck8s-ffffffffffffffffffffffffffffffff-"
	handedOver := func(w *world) {
		w.status.HandedOverKey = &v1alpha1.CoderAIGatewayKeyHandedOver{ID: "id-old", Name: former + "7"}
		w.list.Others, w.Secret.RetireOldKey = []keylist.Key{{ID: "id-old", Name: former + "7"}}, true
	}
	afterGrace := func(change func(*world)) func(*world) {
		return func(w *world) {
			w.store(t)
			w.pass(time.Hour)
			change(w)
		}
	}
	play(t, handedOver, map[string]scene{
		"at first": {"WaitingForGracePeriod", nothingElse},
		"unused":   {"delete old", afterGrace(nothingElse)},
		"in use for weeks": {"WaitingForConsumers", afterGrace(func(w *world) {
			w.list.Others[0].EverUsed = true
			w.pass(20 * day)
		})},
		"suspend":         {"Suspended", afterGrace(suspended)},
		"not asked for":   {"Ready", func(w *world) { w.Secret.RetireOldKey = false }},
		"a live object's": {"Ready", func(w *world) { w.Coder.FormerOwnerLives = true }},
		"its object has issued a key since": {"Ready", afterGrace(func(w *world) {
			w.list.Others = append(w.list.Others, keylist.Key{ID: "id-new", Name: former + "8", CreatedAt: w.Now})
		})},
	})
}

func TestTheHistoryKeepsTheLastHundredKeys(t *testing.T) {
	w := steady(0)
	for serial := int64(21); serial <= 140; serial++ {
		w.spec.Rotation.Trigger = fmt.Sprint("to-", serial)
		*w.status = *w.decide(t).Step.Marked
		w.hold(serial)
		w.listKey(serial)
		w.store(t)
		w.pass(time.Hour)
		w.remove(w.store(t).Step.Key.ID)
		w.store(t)
	}
	history, end := w.status.History, stamp(w.Now)
	fixture.Same(t, len(history), 100)
	fixture.Same(t, history[0].Name, keyOf(41).Name)
	fixture.Same(t, history[98], v1alpha1.CoderAIGatewayKeyHistoryEntry{
		Name: keyOf(139).Name, Cause: v1alpha1.CauseTrigger, Trigger: "to-139", End: v1alpha1.EndUnused,
		IssuedAt: stamp(end.Add(-2 * time.Hour)), ReplacedAt: stamp(end.Add(-time.Hour)), EndedAt: end,
	})
}
