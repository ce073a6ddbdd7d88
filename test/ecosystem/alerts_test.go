package ecosystem

import (
	"strings"
	"testing"
	"time"

	"coder-key-operator/api/v1alpha1"
)

// inTime is what is left of two minutes if the fault just misses a scrape, and the scrape an evaluation.
const inTime = 2*minute - 2*interval

// troubles raise one alert and no other, between from and by. Where a harm has a time, the story ends at it.
var troubles = []struct {
	name, alert, says string
	from, by, length  time.Duration
	story             func(*world)
}{
	{"no replica runs", "CoderKeysOperatorDown", "pods", minute, inTime, hour,
		func(w *world) { w.replicas = nil }},
	{"no replica leads", "CoderKeysOperatorDown", "leader", minute, inTime, hour,
		func(w *world) { w.leader = "" }},
	{"Coder fails the delete of a revoked key", "CoderKeysRevocationPending", "gateways/key", minute, inTime, hour,
		func(w *world) {
			w.key.Spec.Rotation.RevokeBelowSerial = 1
			w.key.Status.Conditions = conditions(v1alpha1.ReasonCoderUnavailable, false)
		}},
	{"Coder fails the delete of a deleted object's key", "CoderKeysRevocationPending", "gateways/key",
		minute, inTime, 9 * minute,
		func(w *world) { w.key.DeletionTimestamp = at(0) }},
	{"a rollout has failed for a minute", "CoderKeysRolloutStuck", "gateways/key", minute, inTime, hour,
		func(w *world) {
			if w.retire(25 * hour); w.elapsed >= minute {
				w.key.Status.Consumers = []v1alpha1.CoderConsumer{{State: v1alpha1.ConsumerStuck}}
				w.key.Status.Conditions = conditions(v1alpha1.ReasonRolloutStuck, true)
			}
		}},
	{"the kill switch, under changing reasons", "CoderKeysKillSwitchPulled", "gateways/key", minute, inTime, hour,
		func(w *world) {
			reasons := []v1alpha1.Reason{
				v1alpha1.ReasonSuspended, v1alpha1.ReasonKeyDeletedExternally, v1alpha1.ReasonCoderUnavailable,
			}
			w.key.Status.KillSwitchGeneration, w.key.Status.CurrentKey.Gone = 1, true
			w.key.Status.Conditions = conditions(reasons[min(w.elapsed/(20*minute), 2)], false)
		}},
	{"an object cannot be decoded", "CoderKeysUndecodableObject", "gateways/key", minute, inTime, hour,
		func(w *world) { w.key.Undecodable = "spec.rotation.consumerWaitSeconds" }},
	{"a key that is never rotated", "CoderKeysKeyTooOld", "gateways/key is 90d 1h", 2 * hour, 121 * minute, 3 * hour,
		func(w *world) {
			w.key.Status.CurrentKey.IssuedAt, w.key.Status.NextRotationTime = *at(hour - 90*day), nil
		}},
	{"a forgotten suspend", "CoderKeysSuspendedTooLong", "gateways/key", hour, 61 * minute, 2 * hour,
		func(w *world) { w.key.Spec.Suspend, w.key.Status.SuspendedAt = true, at(hour-day) }},
	{"a Ready control plane rejects a new token", "CoderKeysStalled", "CoderControlPlane coder-keys/coder",
		5 * minute, 6 * minute, hour,
		func(w *world) { w.plane.Status.Conditions = conditions(v1alpha1.ReasonTokenRejected, true) }},
	{"a first key never comes, for changing reasons", "CoderKeysNotReady", "gateways/key",
		15 * minute, 16 * minute, hour,
		func(w *world) {
			reasons := []v1alpha1.Reason{v1alpha1.ReasonIssuingKey, v1alpha1.ReasonCoderUnavailable}
			w.key.Status.Conditions = conditions(reasons[w.elapsed/minute%2], false)
		}},
	{"a scheduled rotation does not happen", "CoderKeysRotationOverdue", "gateways/key",
		90 * minute, 91 * minute, 2 * hour,
		func(w *world) { w.key.Status.NextRotationTime = at(hour) }},
	{"a five-minute window closes unused", "CoderKeysRotationOverdue", "gateways/key",
		90 * minute, 91 * minute, 2 * hour,
		func(w *world) {
			if w.elapsed < hour+5*minute {
				w.key.Status.NextRotationTime = at(hour)
			}
		}},
	{"a triggered rotation is blocked", "CoderKeysRotationOverdue", "gateways/key", 30 * minute, 31 * minute, hour,
		func(w *world) { w.key.Status.Conditions = conditions(v1alpha1.ReasonRotationBlocked, true) }},
	{"a gateway keeps the old key", "CoderKeysOldKeyStillInUse", "in use or not: 23h 43m",
		75 * minute, 77 * minute, 3 * hour,
		func(w *world) { w.retire(25 * hour) }},
	{"a gateway keeps the old key, with five minutes to wait", "CoderKeysOldKeyStillInUse", "3m 45s",
		hour, 62 * minute, 65 * minute,
		func(w *world) {
			w.key.Spec.Rotation.ConsumerWaitSeconds = new(int64(300))
			w.retire(65 * minute)
		}},
	{"a 7-day token is not renewed", "CoderKeysTokenNearExpiry", "coder-keys/coder: 1d 23h",
		5 * day, 5*day + 15*minute, 7 * day,
		func(w *world) { w.plane.Status.TokenExpiryTime = at(7 * day) }},
	{"a 6-hour token is not renewed", "CoderKeysTokenNearExpiry", "coder-keys/coder: 2h",
		3 * hour, 3*hour + 15*minute, 6 * hour,
		func(w *world) { w.plane.Status.TokenExpiryTime = at(6 * hour) }},
	{"a token expired before Prometheus started", "CoderKeysTokenNearExpiry", "coder-keys/coder",
		5 * minute, 10 * minute, hour,
		func(w *world) { w.plane.Status.TokenExpiryTime = at(-day) }},
	{"a deletion waits for Coder", "CoderKeysDeletionStuck", "gateways/key", 10 * minute, 11 * minute, hour,
		func(w *world) {
			w.key.DeletionTimestamp, w.key.Spec.DeletionPolicy = at(0), v1alpha1.DeletionPolicyRetain
			w.key.Status.Conditions = conditions(v1alpha1.ReasonDeletingKeys, false)
		}},
	{"no control plane reaches a record's Coder", "CoderKeysCleanupRecordWaiting", "cleanup-0123",
		30 * minute, 31 * minute, hour,
		func(w *world) { w.addRecord("another", at(day).Time) }},
	{"a record outstays its time", "CoderKeysCleanupRecordWaiting", "cleanup-0123", 90 * minute, 91 * minute, 2 * hour,
		func(w *world) { w.addRecord(deploymentID, at(hour).Time) }},
}

var healthyStories = []struct {
	name   string
	length time.Duration
	story  func(*world)
}{
	{"a week of token renewals", 8 * day, func(*world) {}},
	{"Coder caps tokens at a day", 4 * day, func(w *world) { w.renewTokens(day) }},
	{"Coder caps tokens at an hour", 4 * hour, func(w *world) { w.renewTokens(hour) }},
	{"a failover", hour, func(w *world) {
		if w.elapsed > 10*minute {
			w.replicas, w.leader = []string{"second"}, ""
		}
		if w.elapsed > 10*minute+45*time.Second {
			w.replicas, w.leader = []string{"second", "third"}, "second"
		}
	}},
	{"a first GitOps sync in the wrong order", hour, func(w *world) {
		if w.elapsed < 10*minute {
			w.plane.Status.Conditions = conditions(v1alpha1.ReasonConnectionSecretMissing, false)
			w.key.Status = v1alpha1.CoderAIGatewayKeyStatus{
				Conditions: conditions(v1alpha1.ReasonControlPlaneNotReady, false),
			}
		}
	}},
	{"a rotation whose old key goes after its grace", 2 * hour, func(w *world) { w.retire(hour + minute) }},
	{"a rotation whose second restart frees the old key", 2 * hour, func(w *world) { w.retire(hour + 10*minute) }},
	{"a rotation without a consumer wait", 2 * hour, func(w *world) {
		w.key.Spec.Rotation.ConsumerWaitSeconds = new(int64(0))
		w.retire(hour + minute)
	}},
	{"a rotation held up for ten minutes", hour, func(w *world) {
		if w.elapsed < 10*minute {
			w.key.Status.CurrentKey.IssuedAt, w.key.Status.NextRotationTime = *at(-30 * day), at(0)
			w.key.Status.Conditions = conditions(v1alpha1.ReasonRotationBlocked, true)
		} else {
			w.key.Status.CurrentKey.IssuedAt = *at(10 * minute)
		}
	}},
	{"a rotation on the second", hour, func(w *world) {
		if w.elapsed == 0 {
			w.key.Status.CurrentKey.IssuedAt, w.key.Status.NextRotationTime = *at(-30 * day), at(0)
		}
	}},
	{"rotation turned off", hour, func(w *world) { w.key.Status.NextRotationTime = nil }},
	{"a suspended key, past both of its deadlines", 3 * hour, func(w *world) {
		w.key.Spec.Suspend, w.key.Status.SuspendedAt, w.key.Status.NextRotationTime = true, at(0), at(minute)
		w.retire(day)
	}},
	{"an object created suspended", hour, func(w *world) {
		w.key.Spec.Suspend = true
		w.key.Status = v1alpha1.CoderAIGatewayKeyStatus{Conditions: conditions(v1alpha1.ReasonSuspended, false)}
	}},
	{"a deletion that leaves a record for a day", day + hour, func(w *world) {
		w.key.DeletionTimestamp = at(0)
		if w.elapsed > minute/2 {
			w.key = nil
		}
		if w.elapsed < day+minute {
			w.addRecord(deploymentID, at(day).Time)
		}
	}},
}

func TestEachAlertFiresBeforeTheHarm(t *testing.T) {
	rules := chartRules(t)
	tested := map[string]bool{}
	for _, trouble := range troubles {
		tested[trouble.alert] = true
		t.Run(trouble.name, func(t *testing.T) {
			t.Parallel()
			fired := play(t, rules, trouble.length, trouble.story)
			got := fired[trouble.alert]
			onTime := trouble.from <= got.after && got.after <= trouble.by
			if len(fired) != 1 || !onTime || !strings.Contains(got.description, trouble.says) {
				t.Errorf("want only %s, after %s to %s, saying %q; got %v",
					trouble.alert, trouble.from, trouble.by, trouble.says, fired)
			}
		})
	}
	for _, rule := range rules {
		if !tested[rule.Alert] {
			t.Errorf("no story raises %s", rule.Alert)
		}
	}
}

func TestNoAlertFiresWhileAllIsWell(t *testing.T) {
	rules := chartRules(t)
	for _, healthy := range healthyStories {
		t.Run(healthy.name, func(t *testing.T) {
			t.Parallel()
			if fired := play(t, rules, healthy.length, healthy.story); len(fired) > 0 {
				t.Errorf("got %v", fired)
			}
		})
	}
}

func TestAReleaseSeesOnlyItselfAndNamesItsNamespace(t *testing.T) {
	stalled := func(w *world) { w.key.Status.Conditions = conditions(v1alpha1.ReasonNotAllowed, false) }
	dies := func(w *world) {
		if w.elapsed > minute {
			w.replicas = nil
		}
	}
	for _, c := range []struct {
		flags            string
		story            func(*world)
		alert, namespace string
	}{
		{"-n coder-keys", stalled, "CoderKeysStalled", ownNamespace},
		{"-n another", stalled, "CoderKeysOperatorDown", "another"},
		{"-n 123 --set=watchNamespaces={gateways}", stalled, "CoderKeysOperatorDown", "123"},
		{"-n moved --set=anyNamespace=true", stalled, "CoderKeysStalled", ownNamespace},
		{"-n moved --set=anyNamespace=true", dies, "CoderKeysOperatorDown", ownNamespace},
	} {
		fired := play(t, chartRules(t, strings.Fields(c.flags)...), 10*minute, c.story)
		if len(fired) != 1 || fired[c.alert].namespace != c.namespace {
			t.Errorf("%s: got %v, want only %s, for %s", c.flags, fired, c.alert, c.namespace)
		}
	}
}
