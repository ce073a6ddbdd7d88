package lifecycle

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
)

// A deadline is a moment, counted from start, at which the gist of the plan changes.
type deadline struct {
	at            time.Duration
	before, after string
	arrange       func(*world)
}

var deadlines = map[string]deadline{
	"the interval": {30 * day, "Ready", "create 21 (Schedule)", func(*world) {}},
	"the window's next opening": {35*day + 9*time.Hour, "Ready", "create 21 (Schedule)", func(w *world) {
		w.spec.Rotation.Window = &v1alpha1.CoderAIGatewayKeyRotationWindow{Schedule: "0 9 * * TUE"}
	}},
	"the interval, inside an open window": {30 * day, "Ready", "create 21 (Schedule)", func(w *world) {
		w.spec.Rotation.Window = &v1alpha1.CoderAIGatewayKeyRotationWindow{Schedule: "30 23 * * *"}
	}},
	"the grace of a key never used": {time.Hour, "WaitingForGracePeriod", "delete 19", func(w *world) {
		w.replacedKey()
	}},
	"the grace of a key in use": {time.Hour, "WaitingForGracePeriod", "WaitingForConsumers", func(w *world) {
		w.replacedKey().EverUsed = true
	}},
	"the consumer wait": {25 * time.Hour, "WaitingForConsumers", "delete 19", func(w *world) {
		w.replacedKey().EverUsed = true
	}},
	"no consumer wait": {time.Hour, "WaitingForGracePeriod", "delete 19", func(w *world) {
		w.replacedKey().EverUsed, w.spec.Rotation.ConsumerWaitSeconds = true, new(int64(0))
	}},
	"the second restart": {time.Hour, "WaitingForGracePeriod", "restart", func(w *world) {
		key := w.replacedKey()
		key.EverUsed, key.MovedAt = true, w.Now
	}},
	"the settle window": {5 * time.Minute, "DeletingOrphans", "delete 19", (*world).orphan},
	"the settle window, for an orphan that retries keep postponing": {5 * time.Minute, "RotationBlocked", "fence",
		func(w *world) {
			w.listKey(1)
			w.spec.Rotation.Trigger = "a"
		}},
	"a conflict over the Secret": {time.Hour, "SecretConflict", "create 21 (Drift)", func(w *world) {
		w.Secret.Key, w.status.LastDriftReissueTime = nil, new(start)
	}},
	"a blip of Coder": {30 * time.Second, "Ready", "CoderUnavailable", (*world).coderDown},
	"patience with Coder, when the control plane is going too": {2 * time.Minute, "CoderUnavailable", "record",
		func(w *world) {
			w.deleted()
			w.coderDown()
			w.Coder.List, w.Coder.Leaving, w.status.DeletionStartTime = nil, true, new(start)
		}},
}

func TestEachDeadlineHoldsToTheSecondAndHasAnAlarm(t *testing.T) {
	for title, c := range deadlines {
		for offset, want := range map[time.Duration]string{-time.Second: c.before, 0: c.after, time.Second: c.after} {
			w := steady(c.at + offset)
			c.arrange(w)
			plan := w.decide(t)
			if got := gist(plan); got != want {
				t.Errorf("%s, at %s: got %q, want %q", title, offset, got, want)
			}
			if offset < 0 && !plan.Wake.Equal(start.Add(c.at)) {
				t.Errorf("%s: the alarm is set for %s", title, plan.Wake)
			}
		}
	}
}

func TestWaitingWritesStatusOnce(t *testing.T) {
	for title, c := range deadlines {
		w := steady(c.at - 2*time.Second)
		c.arrange(w)
		*w.status, w.Now = w.decide(t).Status, w.Now.Add(time.Second)
		if plan := w.decide(t); !equality.Semantic.DeepEqual(&plan.Status, w.status) {
			t.Errorf("%s: a second later, status is stored again as %+v", title, plan.Status)
		}
	}
}

func TestTheWaitAfterAFailedAttempt(t *testing.T) {
	refused := Attempt{Outcome: Refused, Reason: v1alpha1.ReasonCoderUnavailable}
	limited := Attempt{Outcome: Refused, Reason: v1alpha1.ReasonCoderUnavailable, RetryAfter: time.Minute}
	for _, c := range []struct {
		attempt           Attempt
		earlier, failures int32
		wait              time.Duration
		reason            v1alpha1.Reason
	}{
		{Attempt{Outcome: Uncertain}, 0, 1, time.Second, "IssuingKey"},
		{Attempt{Outcome: Uncertain}, 1, 2, 5 * time.Second, "IssuingKey"},
		{Attempt{Outcome: Uncertain}, 2, 3, 5 * time.Minute, "IssuingKey"},
		{Attempt{Outcome: Uncertain}, 8, 9, 5 * time.Minute, "IssuingKey"},
		{Attempt{Outcome: Uncertain}, 9, 10, time.Hour, "IssueFailing"},
		{Attempt{Outcome: WriteRefused}, 0, 1, time.Second, "SecretWriteRejected"},
		{refused, 2, 2, time.Second, "CoderUnavailable"},
		{limited, 0, 0, time.Minute, "CoderUnavailable"},
	} {
		w := steady(0)
		w.attempted()
		c.attempt.Serial = 21
		w.Attempt, w.status.ConsecutiveIssueFailures = &c.attempt, c.earlier
		plan := w.decide(t)
		if plan.Status.ConsecutiveIssueFailures != c.failures || plan.Wake.Sub(w.Now) != c.wait ||
			condition.Of(plan.Status.Conditions).Reason != c.reason {
			t.Errorf("%+v: got %+v", c, plan)
		}

		// The wait is in status, so it holds with an empty memory. A spec change ends it.
		creates := func(after time.Duration, generation int64) bool {
			*w.status, w.Attempt, w.Object.Generation = plan.Status, nil, generation
			w.Now, w.list.Begun = start.Add(after), start.Add(after)
			return w.decide(t).Step.Action == Create
		}
		early, due, edited := creates(c.wait-time.Second, 1), creates(c.wait, 1), creates(0, 2)
		if early || !due || !edited {
			t.Errorf("%+v: creates a second early: %v, when due: %v, after a spec change: %v", c, early, due, edited)
		}
	}
}

func TestARecordOutlastsAnUncertainCreateByADay(t *testing.T) {
	for after, want := range map[time.Duration]string{day - time.Second: "record", day: "let go"} {
		w := steady(after)
		w.deleted()
		w.keyDeleted()
		w.status.LastUncertainCreateTime = new(start)
		plan := w.decide(t)
		if gist(plan) != want || (plan.Step.Record != nil && !plan.Step.Record.KeepUntil.Equal(start.Add(day))) {
			t.Errorf("after %s: got %q with %+v, want %q", after, gist(plan), plan.Step.Record, want)
		}
	}
}

func TestRoundingNeverShortensAGracePeriod(t *testing.T) {
	w := steady(1500 * time.Millisecond)
	w.attempted()
	w.hold(21)
	if replacedAt := w.decide(t).Status.RetiringKeys[0].ReplacedAt; !replacedAt.Time.Equal(start.Add(2 * time.Second)) {
		t.Errorf("a key replaced at %s is stored as replaced at %s", w.Now, replacedAt)
	}
}
