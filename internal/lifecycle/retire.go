package lifecycle

import (
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/keylist"
	"coder-key-operator/internal/timing"
)

// retire deletes each replaced key after its grace period: as soon as it is unused, and at its deadline even in use.
// Invariant (P1): it never deletes the key that the Secret holds, and nothing under suspend.
func retire(f Facts) (r result) {
	for i, key := range f.status.RetiringKeys {
		if f.spec().Suspend || f.holds(key.ID) {
			continue
		}
		graceEnd, deadline := f.spec().Rotation.GraceEnd(key), f.spec().Rotation.Deadline(key)
		listed, _ := keylist.Find(f.listed(), key.ID)
		r = r.then(f.retireKey(key, graceEnd, deadline))
		if listed.IsUsedSince(graceEnd) && !key.Warned && !f.hasReached(deadline) && !f.isLastResort(key) {
			r.edit(f).RetiringKeys[i].Warned = true
			r.announce(f.says().OldKeyInUse(key.Name, deadline))
		}
	}
	return r
}

func (f Facts) retireKey(key retiring, graceEnd, deadline time.Time) result {
	pastGrace, rollEnd := result{verdict: f.says().PastGrace(key.Name, deadline)}, f.rollPatienceEnd()
	switch listed, isListed := keylist.Find(f.listed(), key.ID); {
	case !f.hasReached(graceEnd):
		return waiting(graceEnd, f.says().InGrace(key.Name, graceEnd))
	case !f.isHere(key.Identity()) && f.hasReached(rollEnd):
		return result{} // leaveFormerDeployments has it.
	case !f.isHere(key.Identity()):
		return result{wake: rollEnd}
	case !f.coderWorks() || !isListed:
		return pastGrace.then(result{verdict: f.coderProblem()})
	case listed.IsUnused():
		return pastGrace.then(f.deleteKey(listed, graceEnd))
	case f.isLastResort(key):
		return result{verdict: f.says().WithoutDeadline(key.Name)}
	case !f.hasReached(deadline) || !f.hasReached(rollEnd):
		return pastGrace.then(result{wake: timing.Latest(deadline, rollEnd)})
	default:
		return pastGrace.then(f.deleteKey(listed, deadline))
	}
}

// isLastResort is true if a key may be the only one that works, as after a restore of the cluster.
// Invariant (P1): it has no deadline.
func (f Facts) isLastResort(key retiring) bool { return f.isAheadOfStatus(key) && !f.holdsWorkingKey() }

// replaced gives a key a full grace period from now.
func (f Facts) replaced(key identity, use v1alpha1.KeyUse) retiring {
	return retiring{CoderAIGatewayKeyIdentity: key, ReplacedAt: *stampUp(f.Now), Use: use}
}

// noteSuspension gives each retiring key a grace period from the end of a suspension.
func noteSuspension(f Facts) (r result) {
	// Format 1 showed a suspension only in its reason.
	wasSuspended := f.status.SuspendedAt != nil || condition.Of(f.status.Conditions).Reason == v1alpha1.ReasonSuspended
	switch {
	case f.spec().Suspend && f.status.SuspendedAt == nil:
		r.edit(f).SuspendedAt = stamp(f.Now)
	case !f.spec().Suspend && wasSuspended:
		r.edit(f).SuspendedAt = nil
		for i, before := range f.status.RetiringKeys {
			r.status.RetiringKeys[i].ResumedAt = stampUp(f.Now)
			r = r.then(f.deadlineMoved(before, r.status.RetiringKeys[i]))
		}
	}
	return r
}

// deadlineMoved warns of a later deadline, unless it is later only by the moment that a roll takes.
func (f Facts) deadlineMoved(before, after retiring) (r result) {
	deadline := f.spec().Rotation.Deadline(after)
	if deadline.Sub(f.spec().Rotation.Deadline(before)) > time.Minute {
		r.announce(f.says().DeadlineMoved(after.Name, deadline))
	}
	return r
}
