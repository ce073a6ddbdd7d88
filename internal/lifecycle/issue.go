package lifecycle

import (
	"cmp"
	"slices"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/keylist"
	"coder-key-operator/internal/schedule"
)

// maxAttemptsPastOrphan is how many attempts may postpone an orphan's sweep.
const maxAttemptsPastOrphan = 10

// issue creates a key if there is a cause, nothing forbids it, and no wait applies.
// It reports what forbids one even if none is due: people should hear of that before it matters.
func issue(f Facts) result {
	r := result{verdict: f.prohibition()}.then(f.secretTrouble())
	if err := schedule.CheckWindow(f.spec().Rotation.Window); err != nil {
		r.say(f.says().InvalidWindow(err))
	}
	if f.spec().Suspend {
		r.say(f.says().Suspended())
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
	if failure := f.lastFailure(); failure.Reason == v1alpha1.ReasonIssueFailing {
		r.say(failure) // The hourly try does not end the stall; its success does.
	}
	return r.then(result{step: f.createStep(cause), verdict: f.says().Issuing(cause)})
}

// cause says why a key is needed, or "" if none is.
func (f Facts) cause() v1alpha1.IssueCause {
	switch current := f.status.CurrentKey; {
	case current == nil && f.Secret.HasValue:
		return v1alpha1.CauseHandover
	case current == nil:
		return v1alpha1.CauseFirstKey
	case f.currentIsGone() || f.currentIsRevoked():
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
	return f.coderWorks() && !f.prohibition().Exists() && f.mayWriteKey() && (!f.spec().Suspend || f.currentIsRevoked())
}

// prohibition forbids a create whatever its cause, and is reported even while none is due.
func (f Facts) prohibition() condition.Verdict {
	var mismatch condition.Verdict
	if f.status.AnswerMismatchGeneration != 0 {
		mismatch = f.says().AnswerMismatch()
	}
	return f.killSwitchVerdict().Or(mismatch).Or(f.deploymentVerdict()).Or(f.secretObstacle()).Or(f.Coder.Refusal)
}

// waitToCreate has a verdict if a create that is needed and allowed has to wait.
func (f Facts) waitToCreate(cause v1alpha1.IssueCause) result {
	isRotation := cause == v1alpha1.CauseTrigger || cause == v1alpha1.CauseSchedule
	switch retry, current := f.waitToRetry(), f.status.CurrentKey; {
	case cause == v1alpha1.CauseDrift && !f.hasReached(f.conflictEnd()):
		return waiting(f.conflictEnd(), f.says().SecretConflict(f.conflictEnd()))
	case isRotation && len(f.status.RetiringKeys) >= MaxRetiring:
		return result{verdict: f.says().TooManyRetiring(MaxRetiring)}
	case retry.verdict.Exists():
		return retry
	case !f.currentIsRevoked() && f.sweepIsOverdue():
		return result{verdict: f.says().SweepComesFirst(f.settleEnd())}
	case f.Coder.Queued:
		return result{verdict: f.says().Queued(cause)}
	case f.mayBeKilled() && !f.isListed(current.ID) && !f.listIsTooOldFor(current.Identity()):
		// Invariant (P4): a key is replaced only after a new list has shown that nobody deleted it.
		return result{verdict: f.says().AwaitingList(current.Name)}
	}
	return result{}
}

// listIsTooOldFor reports whether the list simply predates a key, which the new list before a create mends.
func (f Facts) listIsTooOldFor(key identity) bool { return f.sighting(key) == Sighting{ID: key.ID} }

// lastFailure is that of the latest attempt. A change of the spec sets it aside.
func (f Facts) lastFailure() condition.Verdict {
	if retry := f.status.Retry; retry != nil && retry.Generation == f.Object.Generation {
		return condition.Verdict{Reason: retry.Reason, Message: retry.Message}
	}
	return condition.Verdict{}
}

// waitToRetry has a verdict until the wait after a failed attempt is over.
func (f Facts) waitToRetry() result {
	switch failure := f.lastFailure(); {
	case !failure.Exists():
	case !f.hasReached(f.status.Retry.Time.Time):
		return waiting(f.status.Retry.Time.Time, failure)
	case f.retriesAfterSweep() && !f.hasReached(f.settleEnd()):
		return waiting(f.settleEnd(), failure)
	case f.retriesAfterSweep() && len(f.orphans()) > 0:
		return result{verdict: f.deleteKey(f.orphans()[0], time.Time{}).verdict.Or(failure)}
	}
	return result{}
}

func (f Facts) retriesAfterSweep() bool {
	return f.lastFailure().Exists() && f.status.Retry.Refusals == 0 &&
		f.status.ConsecutiveIssueFailures >= sweepAfterFailures
}

// createStep stores the finalizer first. Invariant (P2): no key is requested for an object that could vanish.
func (f Facts) createStep(cause v1alpha1.IssueCause) Step {
	if !f.hasFinalizer() {
		return Step{Action: AddFinalizer}
	}
	step := Step{Action: Create, Urgent: f.replacesAtOnce()}
	step.NewList = cause != v1alpha1.CauseFirstKey && !step.Urgent
	if f.retriesAfterSweep() && !step.Urgent {
		step.ListSince = f.settleEnd()
	}
	// A refused write wastes a key. A vanished Secret is often the first sign that its namespace is being deleted.
	retry := f.status.Retry
	wasRefused := retry != nil &&
		(retry.Reason == v1alpha1.ReasonSecretWriteRejected || retry.Reason == v1alpha1.ReasonIssueFailing)
	step.DryRun = wasRefused || (f.status.CurrentKey != nil && !f.Secret.Exists)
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
	foreign := f.Secret.Foreign
	if (foreign.ID != "" || cause == v1alpha1.CauseHandover) &&
		(s.HandedOverKey == nil || s.HandedOverKey.ID != foreign.ID) {
		s.HandedOverKey = &foreign
	}
	// Invariant (P1): an older key of ours that someone put in the Secret gets a full grace period. It is replaced
	// within IssueTimeout, and by then we may have crashed and forgotten it.
	if held := f.Secret.Key; held != nil && f.isListed(held.ID) && !f.isNamed(held.ID) {
		listed, _ := keylist.Find(f.listed(), held.ID)
		s.RetiringKeys = append(s.RetiringKeys, f.replaced(identityOf(listed, s), ""))
	}
	if i := slices.IndexFunc(s.RetiringKeys, func(key retiring) bool { return f.holds(key.ID) }); i >= 0 {
		s.RetiringKeys[i] = f.replaced(s.RetiringKeys[i].Identity(), s.RetiringKeys[i].Use)
		s.RetiringKeys[i].ReplacedAt = *stampUp(f.Now.Add(IssueTimeout))
	}
	return s
}

// showSchedule keeps nextRotationTime. A bad window has no rotation, and issue reports it.
func showSchedule(f Facts) (r result) {
	next, _ := schedule.Next(f.spec().Rotation, f.status, f.Now)
	r.edit(f).NextRotationTime, r.wake = next.Start, next.Alarm
	return r
}

func (f Facts) isTriggered() bool {
	return f.spec().Rotation.Trigger != "" && f.spec().Rotation.Trigger != f.status.LastHandledTrigger
}

func (f Facts) hasDrifted() bool { return !f.holdsCurrent() && !f.valueIsUndecided() }

// valueIsUndecided is true if the Secret has lost its digest, and a list may yet show the current key.
func (f Facts) valueIsUndecided() bool {
	return f.Secret.Unverifiable && !f.isListed(f.status.CurrentKey.ID) && f.isHere(f.status.CurrentKey.Identity())
}

// conflictEnd is when drift may be repaired again. Sooner, we would only be fighting another writer.
func (f Facts) conflictEnd() time.Time {
	return timeOf(f.status.LastDriftReissueTime).Add(f.spec().Rotation.GracePeriod())
}
