package lifecycle

import (
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/connection"
)

// sweep deals with the keys of ours that neither status nor the Secret names.
func (d *decision) sweep() {
	for _, key := range d.listed {
		switch {
		case d.isNamed(key.ID) || d.holds(key.ID) || d.isRevoked(key.Serial):
		case !key.EverUsed:
			d.orphans = append(d.orphans, key)
		case d.secretIsLive():
			d.startRetiring(d.identityOf(key)) // A gateway may depend on it.
		}
	}
	if d.status.KillSwitchGeneration != 0 && d.attemptMayBePaused() {
		d.isFenced()
	}
	if len(d.orphans) == 0 {
		return
	}

	d.report(v1alpha1.ReasonDeletingOrphans, "Keys that never reached the Secret are deleted from %s on. No action is needed.", condition.Time(d.settleEnd()))
	if !d.reached(d.settleEnd()) {
		return
	}
	if !d.hasListSince(d.settleEnd()) {
		d.sweeping = d.coderWorks()
		return
	}
	d.status.SweptBelowSerial = d.status.NextSerial
	for _, orphan := range d.orphans {
		if d.mayDelete(orphan) {
			d.sweeping = true
			if d.hasTurn(connection.Urgent) && d.isFenced() {
				d.doLive(Step{Action: Delete, Key: orphan, Orphan: true})
			}
		}
	}
}

func (d *decision) settleEnd() time.Time {
	if d.status.LastCreateAttemptTime == nil {
		return time.Time{}
	}
	return d.status.LastCreateAttemptTime.Add(SettleWindow)
}

// attemptMayBePaused reports whether the latest attempt ended without our knowing how.
func (d *decision) attemptMayBePaused() bool {
	return d.status.ConsecutiveIssueFailures > 0 && d.createMayStillLand()
}

// isFenced reports whether no earlier attempt can still write its key to the Secret, and otherwise has the Secret
// written. A paused leader's write is conditional on the version it saw, or on there being no Secret, so any write
// of ours defeats it. Where we may not write, it may not either.
func (d *decision) isFenced() bool {
	if !d.mayWriteSecret() || d.Secret.Fence >= d.status.NextSerial {
		return true
	}
	if d.worthWriting() {
		d.doLive(Step{Action: Fence})
	}
	return false
}
