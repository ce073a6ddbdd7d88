package lifecycle

import (
	"cmp"
	"slices"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/schedule"
)

// maxAttemptsPastOrphan is how many attempts may postpone an orphan's sweep.
const maxAttemptsPastOrphan = 10

// issue creates a key if there is a cause, nothing forbids it, and no wait applies.
// It reports what forbids one even if none is due: people should hear of that before it matters.
func issue(f Facts) result {
	r := result{verdict: f.prohibition()}.then(f.secretTrouble())
	if err := schedule.CheckWindow(f.spec().Rotation.Window); err != nil {
		r.say(v1alpha1.ReasonInvalidWindow,
			"No scheduled rotation can start, because rotation.window.%s. Correct or remove the window.", err)
	}
	if f.spec().Suspend {
		r.say(v1alpha1.ReasonSuspended, "No key is created or retired. To go on, run %s.", f.command("resume"))
	}
	cause := f.cause()
	if cause == "" {
		return r
	}
	if !f.mayCreate() {
		return r.then(result{verdict: f.coderProblem()})
	}
	if wait := f.waitToCreate(cause); wait.verdict.Exists() {
		return r.then(wait)
	}

	retry := f.status.Retry
	if retry != nil && retry.Generation == f.Object.Generation && retry.Reason == v1alpha1.ReasonIssueFailing {
		r.say(retry.Reason, "%s", retry.Message) // The hourly try does not end the stall; its success does.
	}
	r.say(v1alpha1.ReasonIssuingKey, "Issuing a key (%s). No action is needed.", cause)
	r.step = f.createStep(cause)
	return r
}

// cause says why a key is needed, or "" if none is.
func (f Facts) cause() v1alpha1.IssueCause {
	switch current := f.status.CurrentKey; {
	case current == nil && f.Secret.HasValue:
		return v1alpha1.CauseHandover
	case current == nil:
		return v1alpha1.CauseFirstKey
	case current.Revoked || f.currentIsStolen():
		return v1alpha1.CauseRevocation
	case !f.isHere(current.Identity()):
		return v1alpha1.CauseDeploymentChange
	case f.hasDrifted() && (!f.isTriggered() || f.hasReached(f.conflictEnd())): // A trigger overrules a conflict.
		return v1alpha1.CauseDrift
	case f.isTriggered():
		return v1alpha1.CauseTrigger
	case f.status.NextRotationTime != nil && f.hasReached(f.status.NextRotationTime.Time):
		return v1alpha1.CauseSchedule
	}
	return ""
}

// mayCreate is false while anything forbids a create. Only the replacement of a stolen key overrides a suspension.
func (f Facts) mayCreate() bool {
	return f.coderWorks() && !f.prohibition().Exists() && f.mayWriteKey() && (!f.spec().Suspend || f.currentIsStolen())
}

// prohibition is what forbids every create, whatever its cause.
func (f Facts) prohibition() condition.Verdict {
	var mismatch condition.Verdict
	if f.status.AnswerMismatchGeneration != 0 {
		mismatch = condition.New(v1alpha1.ReasonCoderAnswerMismatch, "Coder answered a create with a key other than the "+
			"one requested. Check what sits in front of Coder, then change the spec or run %s.", f.command("rotate"))
	}
	return f.killSwitchVerdict().Or(mismatch).Or(f.deploymentVerdict()).Or(f.secretObstacle()).Or(f.Coder.Refusal)
}

// waitToCreate has a verdict if a create that is needed and allowed has to wait.
func (f Facts) waitToCreate(cause v1alpha1.IssueCause) result {
	isRotation := cause == v1alpha1.CauseTrigger || cause == v1alpha1.CauseSchedule
	switch retry, current := f.waitToRetry(), f.status.CurrentKey; {
	case cause == v1alpha1.CauseDrift && !f.hasReached(f.conflictEnd()):
		return waiting(f.conflictEnd(), v1alpha1.ReasonSecretConflict, "Secret %s lost its key again within one grace "+
			"period, so something else writes it. Stop that writer, then run %s, or wait until %s.",
			f.spec().SecretName, f.command("rotate"), condition.Time(f.conflictEnd()))
	case isRotation && len(f.status.RetiringKeys) >= MaxRetiring:
		return waiting(time.Time{}, v1alpha1.ReasonRotationBlocked, "The rotation waits while %d keys retire. It "+
			"starts when one has gone; %s ends them all now.", MaxRetiring, f.command("revoke --keep-current"))
	case retry.verdict.Exists():
		return retry
	case !f.currentIsStolen() && f.sweepIsOverdue():
		return waiting(time.Time{}, v1alpha1.ReasonRotationBlocked,
			"The next key waits until orphaned keys are deleted, at %s. No action is needed.", condition.Time(f.settleEnd()))
	case f.Coder.Queued:
		return waiting(time.Time{}, v1alpha1.ReasonQueued,
			"The key (%s) is queued behind others, to stay within Coder's rate limit. No action is needed.", cause)
	case f.mayBeKilled() && !f.isListed(current.ID) && !f.listIsTooOldFor(current.Identity()):
		// Invariant (P4): a key is replaced only after a new list has shown that nobody deleted it.
		return waiting(time.Time{}, v1alpha1.ReasonIssuingKey,
			"Waiting for Coder to list key %s, before it is replaced. No action is needed.", current.Name)
	}
	return result{}
}

// listIsTooOldFor reports whether the list simply predates a key, which the new list before a create mends.
func (f Facts) listIsTooOldFor(key identity) bool { return f.sighting(key) == Sighting{ID: key.ID} }

// mayBeKilled reports whether it would be the kill switch if the current key were gone from Coder.
func (f Facts) mayBeKilled() bool {
	current := f.status.CurrentKey
	return current != nil && !current.Revoked && !f.currentIsStolen() && f.isHere(current.Identity())
}

// waitToRetry has a verdict until the wait after a failed attempt is over. A spec change sets that wait aside.
func (f Facts) waitToRetry() result {
	switch retry := f.status.Retry; {
	case retry == nil || retry.Generation != f.Object.Generation:
	case !f.hasReached(retry.Time.Time):
		return waiting(retry.Time.Time, retry.Reason, "%s", retry.Message)
	case f.retriesAfterSweep() && !f.hasReached(f.settleEnd()):
		return waiting(f.settleEnd(), retry.Reason, "%s", retry.Message)
	case f.retriesAfterSweep() && len(f.orphans()) > 0:
		return result{verdict: f.deleteKey(f.orphans()[0], time.Time{}).verdict}.
			then(waiting(time.Time{}, retry.Reason, "%s", retry.Message))
	}
	return result{}
}

func (f Facts) retriesAfterSweep() bool {
	retry := f.status.Retry
	return retry != nil && retry.Generation == f.Object.Generation && retry.Refusals == 0 &&
		f.status.ConsecutiveIssueFailures >= sweepAfterFailures
}

// createStep stores the finalizer first. Invariant (P2): no key is requested for an object that could vanish.
func (f Facts) createStep(cause v1alpha1.IssueCause) Step {
	if !f.hasFinalizer() {
		return Step{Action: AddFinalizer}
	}
	step := Step{Action: Create, Urgent: f.replacesAtOnce()}
	if step.NewList = cause != v1alpha1.CauseFirstKey && !step.Urgent; f.retriesAfterSweep() && !step.Urgent {
		step.ListSince = f.settleEnd()
	}
	// A refused write wastes a key. A vanished Secret is often the first sign that its namespace is being deleted.
	retry := f.status.Retry
	step.DryRun = (f.status.CurrentKey != nil && !f.Secret.Exists) ||
		(retry != nil && (retry.Reason == v1alpha1.ReasonSecretWriteRejected || retry.Reason == v1alpha1.ReasonIssueFailing))
	return step
}

// marked returns the status with the marker. Invariant (P2): it is stored before the create is sent.
func (f Facts) marked() *status {
	s, cause := f.status.DeepCopy(), f.cause()
	s.PendingKey = &marker{
		Serial: s.NextSerial, Name: f.owner().Name(s.NextSerial), CreateAttemptTime: *stampUp(f.Now),
		Trigger: cmp.Or(f.spec().Rotation.Trigger, s.LastHandledTrigger), Cause: cause,
	}
	s.NextSerial++
	s.LastCreateAttemptTime, s.DeploymentID, s.URL = stampUp(f.Now), f.list().DeploymentID, f.list().URL
	if foreign := f.Secret.Foreign; foreign.ID != "" || cause == v1alpha1.CauseHandover {
		if s.HandedOverKey == nil || s.HandedOverKey.ID != foreign.ID {
			s.HandedOverKey = &foreign
		}
	}
	// Invariant (P1): an older key of ours that someone put in the Secret gets a full grace period. It is replaced
	// within IssueTimeout, and by then we may have crashed and forgotten it.
	if held := f.Secret.Key; held != nil && (s.CurrentKey == nil || s.CurrentKey.ID != held.ID) &&
		(f.isListed(held.ID) || f.isNamed(held.ID)) {
		key := retiring{CoderAIGatewayKeyIdentity: held.Identity(), ReplacedAt: *stampUp(f.Now.Add(IssueTimeout))}
		if i := slices.IndexFunc(s.RetiringKeys, func(other retiring) bool { return other.ID == held.ID }); i >= 0 {
			key.DeploymentID, key.Use = s.RetiringKeys[i].DeploymentID, s.RetiringKeys[i].Use
			s.RetiringKeys[i] = key
		} else {
			key.DeploymentID = s.DeploymentID
			s.RetiringKeys = append(s.RetiringKeys, key)
		}
	}
	return s
}

// showSchedule keeps nextRotationTime.
func showSchedule(f Facts) (r result) {
	next, _ := schedule.Next(f.spec().Rotation, f.status, f.Now) // A bad window has no rotation, and issue reports it.
	if !next.Start.Equal(timeOf(f.status.NextRotationTime)) {
		if r.edit(f).NextRotationTime = nil; !next.Start.IsZero() {
			r.status.NextRotationTime = stamp(next.Start)
		}
	}
	if !f.hasReached(next.Until) {
		r.wake = next.Until
	}
	return r
}

func (f Facts) isTriggered() bool { return isTriggered(f.spec(), f.status) }

func (f Facts) hasDrifted() bool { return !f.holdsCurrent() && !f.valueIsUndecided() }

// valueIsUndecided is true if the Secret has lost its digest and no list has shown the current key yet.
func (f Facts) valueIsUndecided() bool {
	return f.Secret.Unverifiable && !f.isListed(f.status.CurrentKey.ID)
}

// conflictEnd is when drift may be repaired again. Sooner, we would only be fighting another writer.
func (f Facts) conflictEnd() time.Time {
	return timeOf(f.status.LastDriftReissueTime).Add(f.spec().Rotation.GracePeriod())
}
