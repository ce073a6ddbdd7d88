package lifecycle

import (
	"cmp"
	"slices"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/connection"
)

// issue starts a create if one is needed and every check allows it.
func (d *decision) issue() {
	cause := d.cause()
	d.wanted = cause != ""
	if d.spec.Suspend {
		d.report(v1alpha1.ReasonSuspended, "No key is created or retired. To go on, run %s.", d.command("resume"))
	}
	if !d.wanted || d.blocked || (d.spec.Suspend && !d.currentIsStolen()) || d.mustWait(cause) {
		return
	}
	d.reportIssuing(cause)

	// A stolen key that still works does not queue behind routine creates, nor wait for the rate limit.
	lane := connection.Paced
	if d.currentIsStolen() && !d.status.CurrentKey.Revoked && !d.ControlPlane.Exhausted {
		lane, d.replacing = connection.Urgent, true
	}
	switch {
	case d.needsDryRun():
		if d.secretIsLive() {
			d.do(Step{Action: DryRun})
		}
	case cause != v1alpha1.CauseFirstKey && !d.killSwitchRuledOut():
	case !d.hasTurn(lane):
	case !d.secretIsLive():
	case !d.hasFinalizer():
		d.do(Step{Action: AddFinalizer})
	case d.plan.Step.Action == None:
		d.mark(cause)
		d.do(Step{Action: Create, Lane: lane})
	}
}

// cause says why a key is needed, or "" if none is.
func (d *decision) cause() v1alpha1.IssueCause {
	current := d.status.CurrentKey
	scheduled := d.rotationIsDue()
	overridesConflict := d.triggered() && d.Now.Before(d.conflictEnds())
	switch {
	case current == nil && d.Secret.HasValue:
		return v1alpha1.CauseHandover
	case current == nil:
		return v1alpha1.CauseFirstKey
	case current.Revoked || d.currentIsStolen():
		return v1alpha1.CauseRevocation
	case !d.isHere(current.CoderAIGatewayKeyIdentity):
		return v1alpha1.CauseDeploymentChange
	case d.drifted() && !overridesConflict:
		return v1alpha1.CauseDrift
	case d.triggered():
		return v1alpha1.CauseTrigger
	case scheduled:
		return v1alpha1.CauseSchedule
	}
	return ""
}

func (d *decision) currentIsStolen() bool {
	return d.status.CurrentKey != nil && d.isRevoked(d.status.CurrentKey.Serial)
}

func (d *decision) triggered() bool {
	return d.spec.Rotation.Trigger != "" && d.spec.Rotation.Trigger != d.status.LastHandledTrigger
}

func (d *decision) drifted() bool { return !d.holdsCurrent() && !d.valueIsUndecided() }

// valueIsUndecided is true if the Secret has lost its digest and no list has shown the current key yet.
func (d *decision) valueIsUndecided() bool {
	_, listed := d.find(d.status.CurrentKey.ID)
	return d.Secret.Unverifiable && !listed
}

// conflictEnds is when drift may be repaired again. Sooner, we would only be fighting another writer.
func (d *decision) conflictEnds() time.Time {
	if d.status.LastDriftReissueTime == nil {
		return time.Time{}
	}
	return d.status.LastDriftReissueTime.Add(d.spec.Rotation.GracePeriod())
}

// mustWait reports a wait that applies to this cause.
func (d *decision) mustWait(cause v1alpha1.IssueCause) bool {
	switch {
	case cause == v1alpha1.CauseDrift && !d.reached(d.conflictEnds()):
		d.report(v1alpha1.ReasonSecretConflict,
			"Secret %s lost its key again within one grace period, so something else writes it. Stop that writer, then run %s, or wait until %s.",
			d.spec.SecretName, d.command("rotate"), condition.Time(d.conflictEnds()))
	case (cause == v1alpha1.CauseTrigger || cause == v1alpha1.CauseSchedule) && len(d.status.RetiringKeys) >= MaxRetiring:
		d.report(v1alpha1.ReasonRotationBlocked,
			"The rotation waits while %d keys retire. It starts when one has gone; %s ends them all now.", MaxRetiring, d.command("revoke --keep-current"))
	default:
		return d.waitsToRetry() || d.yieldsToSweep()
	}
	return true
}

func (d *decision) reportIssuing(cause v1alpha1.IssueCause) {
	if retry := d.retry(); retry != nil && retry.Reason == v1alpha1.ReasonIssueFailing {
		d.report(retry.Reason, "%s", retry.Message) // The hourly try does not end the stall; its success does.
	}
	d.report(v1alpha1.ReasonIssuingKey, "Issuing a key (%s). No action is needed.", cause)
}

// needsDryRun is true where the Secret write is likely to be refused, which would waste a key.
// A vanished Secret is often the first sign that its namespace is being deleted.
func (d *decision) needsDryRun() bool {
	retry := d.status.Retry
	refusedBefore := retry != nil && (retry.Reason == v1alpha1.ReasonSecretWriteRejected || retry.Reason == v1alpha1.ReasonIssueFailing)
	return !d.Pass.DryRunPassed && (refusedBefore || (d.status.CurrentKey != nil && !d.Secret.Exists))
}

// killSwitchRuledOut reports whether a list, begun after the need arose, has accounted for the current key.
func (d *decision) killSwitchRuledOut() bool {
	if !d.hasListSinceNeed() {
		return false
	}
	current := d.status.CurrentKey
	if current == nil || current.Revoked || !d.isHere(current.CoderAIGatewayKeyIdentity) {
		return true
	}
	_, listed := d.find(current.ID)
	if !listed {
		d.awaitList(FreshList)
	}
	return listed
}

// mark puts the marker in status. Storing it uses up the serial, and fails if anything has changed since we looked.
func (d *decision) mark(cause v1alpha1.IssueCause) {
	s := d.status
	s.PendingKey = &v1alpha1.CoderAIGatewayKeyPending{
		Serial: s.NextSerial, Name: d.owner.Name(s.NextSerial), CreateAttemptTime: stampUp(d.Now),
		Trigger: cmp.Or(d.spec.Rotation.Trigger, s.LastHandledTrigger), Cause: cause,
	}
	s.NextSerial++
	s.LastCreateAttemptTime = new(stampUp(d.Now))
	s.DeploymentID, s.URL = d.list.DeploymentID, d.list.URL
	d.noteHandover(cause)
	d.protectHeldKey()
}

func (d *decision) noteHandover(cause v1alpha1.IssueCause) {
	foreign := d.Secret.Foreign
	if foreign.Name == "" && cause != v1alpha1.CauseHandover {
		return
	}
	if foreign.Name != "" && (d.status.HandedOverKey == nil || *d.status.HandedOverKey != foreign) {
		d.warn(EventKeyHandedOver, "Secret %s held key %q (ID %s), which is not the operator's. Delete it in Coder once nothing uses it.",
			d.spec.SecretName, foreign.Name, foreign.ID)
	}
	d.status.HandedOverKey = &foreign
}

// protectHeldKey gives a full grace period to a key of ours, other than the current one, that someone put in the Secret.
// It is replaced within IssueTimeout, and by then we may have crashed and forgotten it.
func (d *decision) protectHeldKey() {
	held := d.Secret.Key
	if held == nil || (d.status.CurrentKey != nil && d.status.CurrentKey.ID == held.ID) {
		return
	}
	if listed, ok := d.find(held.ID); ok && !d.isNamed(held.ID) {
		d.startRetiring(d.identityOf(listed))
	}
	if i := slices.IndexFunc(d.status.RetiringKeys, func(key v1alpha1.CoderAIGatewayKeyRetiring) bool { return key.ID == held.ID }); i >= 0 {
		d.status.RetiringKeys[i].ReplacedAt, d.status.RetiringKeys[i].Warned = stampUp(d.Now.Add(IssueTimeout)), false
	}
}
