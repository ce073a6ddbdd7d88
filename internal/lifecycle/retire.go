package lifecycle

import (
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
)

// retire deletes each replaced key after its grace period: as soon as it is unused, and at its deadline even in use.
// Invariant (P1): it never deletes the key that the Secret holds, and nothing under suspend.
func retire(f Facts) (r result) {
	for i, key := range f.status.RetiringKeys {
		graceEnd, deadline := f.spec().Rotation.GraceEnd(key), f.spec().Rotation.Deadline(key)
		listed, isListed := find(f.listed(), key.ID)
		switch {
		case f.spec().Suspend || f.holds(key.ID):
			continue
		case !f.hasReached(graceEnd):
			r = r.then(waiting(graceEnd, v1alpha1.ReasonWaitingForGracePeriod,
				"Replaced key %s stays valid until %s at least. No action is needed.", key.Name, condition.Time(graceEnd)))
			continue
		case !f.isHere(key.Identity()):
			continue // leaveFormerDeployments has it.
		case !f.coderWorks() || !isListed:
			r = r.then(result{verdict: f.coderProblem()})
		case listed.IsUnused():
			r = r.then(f.deleteKey(listed, graceEnd))
		case f.isAheadOfStatus(key) && !f.holdsWorkingKey():
			// Invariant (P1): after a restore of the cluster it may be the only key that works.
			r.say(v1alpha1.ReasonWaitingForConsumers, "Key %s is in use, and stays until the Secret has a new key.", key.Name)
		case !f.hasReached(deadline):
			if r = r.then(result{wake: deadline}); listed.IsUsedSince(graceEnd) && !key.Warned {
				r.edit(f).RetiringKeys[i].Warned = true
				r.warn(EventOldKeyInUse, key.Name, "Replaced key %s is still in use after its grace period. It is deleted "+
					"at %s, and gateways that still use it then exit.", key.Name, condition.Time(deadline))
			}
		case !f.hasReached(f.rollPatienceEnd()):
			r = r.then(result{wake: f.rollPatienceEnd()})
		default:
			r = r.then(f.deleteKey(listed, deadline))
		}
		r.say(v1alpha1.ReasonWaitingForConsumers, "Replaced key %s may still be in use. It is deleted once it is not, and "+
			"at %s at the latest. Restart any gateway that still has it.", key.Name, condition.Time(deadline))
	}
	return r
}

// replaced gives a key a full grace period from now.
func (f Facts) replaced(key identity, use v1alpha1.KeyUse) retiring {
	return retiring{CoderAIGatewayKeyIdentity: key, ReplacedAt: *stampUp(f.Now), Use: use}
}

// noteSuspension gives each retiring key a grace period from the end of a suspension.
// It also ends the stall after a mismatched answer, which any spec change does.
func noteSuspension(f Facts) (r result) {
	if mismatch := f.status.AnswerMismatchGeneration; mismatch != 0 && mismatch != f.Object.Generation {
		r.edit(f).AnswerMismatchGeneration = 0
	}
	// Format 1 showed a suspension only in its reason.
	wasSuspended := f.status.SuspendedAt != nil || condition.Of(f.status.Conditions).Reason == v1alpha1.ReasonSuspended
	switch {
	case f.spec().Suspend && f.status.SuspendedAt == nil:
		r.edit(f).SuspendedAt = stamp(f.Now)
	case !f.spec().Suspend && wasSuspended:
		r.edit(f).SuspendedAt = nil
		for i, before := range f.status.RetiringKeys {
			r.status.RetiringKeys[i].ResumedAt = stampUp(f.Now)
			r = r.then(f.deadlineMoved(before, r.status.RetiringKeys[i], "the object has only now been resumed"))
		}
	}
	return r
}

// deadlineMoved warns of a later deadline, unless it is later only by the moment that a roll takes.
func (f Facts) deadlineMoved(before, after retiring, why string) (r result) {
	deadline := f.spec().Rotation.Deadline(after)
	if deadline.Sub(f.spec().Rotation.Deadline(before)) > time.Minute {
		r.warn(EventDeadlineMoved, after.Name, "Replaced key %s stays valid until %s if it is in use, because %s.",
			after.Name, condition.Time(deadline), why)
	}
	return r
}
