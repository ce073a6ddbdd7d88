package lifecycle

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
)

// A scene is a change to the steady world, two hours after start, with the gist of the plan for it.
type scene struct {
	want    string
	arrange func(*world)
}

// play runs scenes that all begin with the same change.
func play(t *testing.T, common func(*world), scenes map[string]scene) {
	t.Helper()
	for title, c := range scenes {
		w := steady(2 * time.Hour)
		common(w)
		c.arrange(w)
		if got := gist(w.decide(t)); got != c.want {
			t.Errorf("%s: got %q, want %q", title, got, c.want)
		}
	}
}

func nothingElse(*world) {}

// staleList began no later than the process learned of the keys.
func staleList(w *world) { w.sighting.ListIsNewer = false }

func suspended(w *world) { w.spec.Suspend = true }

func TestWhatACreateNeeds(t *testing.T) {
	play(t, func(w *world) { w.spec.Rotation.Trigger = "a" }, map[string]scene{
		"all is well":       {"create 21 (Trigger)", nothingElse},
		"a handled trigger": {"Ready", func(w *world) { w.status.LastHandledTrigger = "a" }},
		"no finalizer":      {"add the finalizer", func(w *world) { w.Object.Finalizers = nil }},
		"a list that lags": {"IssuingKey", func(w *world) {
			w.list.Keys, w.sighting.EverListed, w.status.CurrentKey.IssuedAt = nil, false, *stamp(w.Now)
		}},
		"a queue":           {"Queued", func(w *world) { w.Coder.Queued = true }},
		"a revoked key":     {"KeyDeletedExternally", func(w *world) { w.list.Keys = nil }},
		"a foreign Secret":  {"SecretNotOwned", func(w *world) { w.Secret.Owned = false }},
		"a vanished Secret": {"dry run, create 21 (Drift)", func(w *world) { w.Secret = Secret{} }},
		"suspend":           {"Suspended", suspended},
		"a refusal":         {"NotAllowed", func(w *world) { w.Coder.Refusal.Reason = "NotAllowed" }},
		"a higher serial":   {"create 26 (Trigger)", func(w *world) { w.listKey(25) }},
		"an earlier refusal": {"dry run, create 21 (Trigger)", func(w *world) {
			w.status.Retry = &v1alpha1.CoderAIGatewayKeyRetry{Reason: "SecretWriteRejected"}
		}},
		"a conflict, overruled": {"create 21 (Trigger)", func(w *world) {
			w.Secret.Key, w.status.LastDriftReissueTime = nil, stamp(w.Now)
		}},
	})
}

func TestWhatTheDeleteOfAReplacedKeyNeeds(t *testing.T) {
	stillFor := func(d time.Duration) func(*world) {
		return func(w *world) { w.list.Keys[1].EverUsed, w.list.Keys[1].StillFor = true, d }
	}
	play(t, func(w *world) { w.replacedKey() }, map[string]scene{
		"never used":          {"delete 19", nothingElse},
		"still for 3 minutes": {"delete 19", stillFor(3 * time.Minute)},
		"a second less":       {"WaitingForConsumers", stillFor(3*time.Minute - time.Second)},
		"a failed list":       {"CoderUnavailable", (*world).coderDown},
		"suspend":             {"Suspended", suspended},
		"a stall":             {"delete 19", func(w *world) { w.Coder.Refusal.Reason = "NotAllowed" }},
		"the Secret holds it": {"NotAllowed", func(w *world) { w.Coder.Refusal.Reason = "NotAllowed"; w.hold(19) }},
		"another deployment":  {"CoderDeploymentChanged", func(w *world) { w.list.DeploymentID = "elsewhere" }},
	})
}

func TestWhatTheDeleteOfAnOrphanNeeds(t *testing.T) {
	play(t, (*world).orphan, map[string]scene{
		"all is well":     {"delete 19", nothingElse},
		"no fence":        {"fence", func(w *world) { w.Secret.Fence-- }},
		"a heartbeat":     {"WaitingForGracePeriod", func(w *world) { w.list.Keys[1].EverUsed = true }},
		"the kill switch": {"delete 19", func(w *world) { w.status.KillSwitchGeneration = 1 }},
	})
}

func TestWhenAMissingKeyIsTheKillSwitch(t *testing.T) {
	play(t, func(w *world) { w.list.Keys = nil }, map[string]scene{
		"a fresh list":       {"KeyDeletedExternally", nothingElse},
		"a list from before": {"Ready", staleList},
		"another deployment": {"CoderDeploymentChanged", func(w *world) { w.list.DeploymentID = "elsewhere" }},
		"our own revocation": {"create 21 (Revocation)", func(w *world) { w.spec.Rotation.RevokeBelowSerial = 21 }},
		"lifted": {"create 21 (Revocation)", func(w *world) {
			w.store(t)
			w.spec.Rotation.Trigger = "a"
		}},
	})
}

func TestAPendingKeyThatIsRevokedInTheSecretIsTheKillSwitch(t *testing.T) {
	w := steady(time.Minute)
	w.attempted()
	w.hold(21)
	w.spec.RestartConsumers = new(false)
	*w.status = w.decide(t).Status
	if got := gist(w.decide(t)); got != "KeyDeletedExternally" {
		t.Errorf("got %q", got)
	}
}

func TestAStolenKeyIsReplacedFirstAndDeletedRegardless(t *testing.T) {
	play(t, func(w *world) { w.spec.Rotation.RevokeBelowSerial = 30 }, map[string]scene{
		"all is well":          {"create 30 (Revocation)", nothingElse},
		"suspend":              {"create 30 (Revocation)", suspended},
		"no turn for a create": {"delete 20", func(w *world) { w.Coder.Queued = true }},
		"a replaced key":       {"delete 19", func(w *world) { w.replacedKey().EverUsed = true }},
		"a foreign Secret":     {"delete 20", func(w *world) { w.Secret.Owned = false }},
		"failing lists":        {"delete 20", (*world).coderDown},
		"a failed create":      {"delete 20", (*world).attempted},
		"no room for calls":    {"delete 20", func(w *world) { w.Coder.Exhausted = true }},
	})
}

func TestWhenADeletedObjectGoes(t *testing.T) {
	retain := func(w *world) { w.spec.DeletionPolicy = v1alpha1.DeletionPolicyRetain }
	play(t, (*world).deleted, map[string]scene{
		"a key is left":          {"delete 20", suspended},
		"a clean list":           {"let go", (*world).keyDeleted},
		"a list that lags":       {"delete 20", func(w *world) { w.list.Keys = nil }},
		"an old, clean list":     {"DeletingKeys", func(w *world) { w.list.Keys, w.sighting = nil, Sighting{} }},
		"a key never listed":     {"record", func(w *world) { w.list.Keys, w.sighting.EverListed = nil, false }},
		"a marker":               {"record", func(w *world) { w.keyDeleted(); w.attempted() }},
		"no control plane":       {"record", func(w *world) { w.Coder = Coder{} }},
		"another deployment":     {"record", func(w *world) { w.list.Keys, w.list.DeploymentID = nil, "elsewhere" }},
		"Retain":                 {"let go", retain},
		"Retain, a replaced key": {"delete 19", func(w *world) { retain(w); w.replacedKey() }},
		"Retain, a stolen key":   {"delete 20", func(w *world) { retain(w); w.spec.Rotation.RevokeBelowSerial = 21 }},
	})
}

func TestAStatusRestoredUnderANewUIDOrdersNothing(t *testing.T) {
	w := steady(2 * time.Hour)
	w.replacedKey()
	w.Object.UID, w.list.Keys, w.Secret = "ffffffff-ffff-ffff-ffff-ffffffffffff", nil,
		Secret{Exists: true, HasValue: true}
	plan := w.decide(t)
	if gist(plan) != "SecretNotOwned" || plan.Status.CurrentKey != nil || len(plan.Status.RetiringKeys) > 0 {
		t.Errorf("got %q with %+v", gist(plan), plan.Status)
	}
}

func TestAnIdleObjectHasNothingToDo(t *testing.T) {
	w := steady(day)
	*w.status = w.decide(t).Status
	plan := w.decide(t)
	if !equality.Semantic.DeepEqual(&plan.Status, w.status) || plan.Step.Action != "" || plan.Order != nil ||
		!condition.Of(plan.Status.Conditions).Settled() {
		t.Errorf("got %+v", plan)
	}
}

func TestARotationWaitsFromTheTenthRetiringKey(t *testing.T) {
	for count, want := range map[int]string{9: "create 21 (Trigger)", 10: "RotationBlocked"} {
		w := steady(time.Minute)
		w.spec.Rotation.Trigger = "a"
		for range count {
			w.replacedKey()
		}
		if got := gist(w.decide(t)); got != want {
			t.Errorf("with %d: got %q, want %q", count, got, want)
		}
	}
}

func TestFromTheThirdFailureTheSweepComesFirst(t *testing.T) {
	failed := func(w *world) {
		w.spec.Rotation.Trigger, w.status.ConsecutiveIssueFailures = "a", 3
		w.status.Retry = &v1alpha1.CoderAIGatewayKeyRetry{Generation: 1, Reason: v1alpha1.ReasonIssuingKey}
	}
	undeletable := func(w *world) {
		w.orphan()
		down := condition.New(v1alpha1.ReasonCoderUnavailable, "Down.")
		w.Coder.Deletes[keyOf(19).ID] = DeleteResult{Serial: 19, Problem: down, RetryAt: w.Now.Add(time.Second)}
	}
	play(t, failed, map[string]scene{
		"no orphan":             {"create 21 (Trigger)", nothingElse},
		"an orphan":             {"delete 19", (*world).orphan},
		"its delete has failed": {"CoderUnavailable", undeletable},
		"the same, after only two": {"create 21 (Trigger)", func(w *world) {
			undeletable(w)
			w.status.ConsecutiveIssueFailures = 2
		}},
	})
}

func TestReadyStaysBehindTheGenerationUntilATriggerIsServed(t *testing.T) {
	for handled, want := range map[string]int64{"": 1, "a": 2} {
		w := steady(time.Minute)
		w.Object.Generation, w.spec.Rotation.Trigger, w.status.LastHandledTrigger = 2, "a", handled
		status := w.decide(t).Status
		ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
		if ready.ObservedGeneration != want || status.ObservedGeneration != 2 {
			t.Errorf("with %q handled: got %+v", handled, status)
		}
	}
}
