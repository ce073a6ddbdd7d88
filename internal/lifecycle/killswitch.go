package lifecycle

import (
	"slices"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/history"
	"coder-key-operator/internal/keylist"
)

// killSwitch is pulled when the current key is gone from Coder and nobody told us to delete it.
// Invariant (P4): while it is pulled, issue creates no key.
func killSwitch(f Facts) (r result) {
	current, pulled := f.status.CurrentKey, f.status.KillSwitchGeneration != 0
	switch {
	case f.currentIsBack():
		s := r.edit(f)
		s.CurrentKey.Gone, s.CurrentKey.Use, s.KillSwitchGeneration, s.KillSwitch = false, "", 0, nil
		if history.Reopen(s, current.Name); pulled {
			r.announce(f.says().KeyIsBack(current.Name))
		}
	case f.isDeleting():
	case f.mayBeKilled() && f.isGone(current.Identity()):
		r.edit(f).KillSwitchGeneration, r.edit(f).KillSwitch = f.Object.Generation, f.killSwitchNow()
	case pulled && f.status.KillSwitch == nil: // Format 1 stored only the generation.
		r.edit(f).KillSwitch = f.killSwitchNow()
	case pulled && f.liftsKillSwitch():
		r.edit(f).KillSwitchGeneration, r.edit(f).KillSwitch = 0, nil
		r.announce(f.says().KillSwitchLifted())
	case pulled && !f.status.KillSwitch.RolledBack && f.looksRolledBack():
		r.edit(f).KillSwitch.RolledBack = true
	}
	return r
}

// mayBeKilled reports whether it would be the kill switch if the current key were gone from Coder.
func (f Facts) mayBeKilled() bool {
	current := f.status.CurrentKey
	return current != nil && !f.currentIsGone() && !f.currentIsRevoked() && f.isHere(current.Identity())
}

// currentIsBack is true after a list that lagged, a restore of Coder's database, or one of an older status.
func (f Facts) currentIsBack() bool {
	current := f.status.CurrentKey
	return current != nil && (current.Gone || f.status.KillSwitchGeneration != 0) && f.isListed(current.ID) &&
		f.sighting(current.Identity()).ListIsNewer
}

func (f Facts) killSwitchNow() *v1alpha1.CoderAIGatewayKeyKillSwitch {
	rotation := f.spec().Rotation
	return &v1alpha1.CoderAIGatewayKeyKillSwitch{
		IntervalSeconds:     int64(rotation.Interval().Seconds()),
		GracePeriodSeconds:  int64(rotation.GracePeriod().Seconds()),
		ConsumerWaitSeconds: int64(rotation.ConsumerWait().Seconds()),
		Trigger:             rotation.Trigger, RolledBack: f.looksRolledBack(),
	}
}

// liftsKillSwitch is false for what a sync of an unchanged manifest does: clear the trigger, or put an old one back.
func (f Facts) liftsKillSwitch() bool {
	then, now := *f.status.KillSwitch, *f.killSwitchNow()
	isNewTrigger := f.isTriggered() && now.Trigger != then.Trigger && !history.HasTrigger(f.status, now.Trigger)
	now.Trigger, now.RolledBack = then.Trigger, then.RolledBack
	return isNewTrigger || now != then
}

// looksRolledBack reports whether Coder lists a key of ours that is newer than the current one, and that no failed
// attempt explains.
func (f Facts) looksRolledBack() bool {
	return f.status.CurrentKey != nil && slices.ContainsFunc(f.listed(), func(key keylist.Key) bool {
		return key.Serial > f.status.CurrentKey.Serial && (key.EverUsed || f.status.ConsecutiveIssueFailures == 0)
	})
}

// isAheadOfStatus reports whether a retiring key is newer than the current one, as after a restore of the cluster.
func (f Facts) isAheadOfStatus(key retiring) bool {
	return f.status.CurrentKey == nil || key.Serial > f.status.CurrentKey.Serial
}

func (f Facts) killSwitchVerdict() condition.Verdict {
	switch {
	case f.status.KillSwitchGeneration == 0:
		return condition.Verdict{}
	case f.status.KillSwitch != nil && f.status.KillSwitch.RolledBack:
		return f.says().RolledBack()
	}
	return f.says().KillSwitch()
}
