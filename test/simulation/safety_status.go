package simulation

import (
	"slices"

	"coder-key-operator/api/v1alpha1"
)

// The checks on what a key object's status claims.

func (w *world) checkKeyStatus(o *objectFacts, before, after *key) {
	was, is := before.Status.NextSerial, after.Status.NextSerial
	if is < was && !o.absurd {
		w.violate("P2", "nextSerial falls from %d to %d", was, is)
	}
	if is < 0 || is > maxRevokeBelowSerial {
		w.violate("P4", "nextSerial is %d, which revokeBelowSerial cannot take", is)
	}
	noted, asked := before.Status.RevokedBelowSerial, after.Spec.Rotation.RevokeBelowSerial
	if asked <= was+farAhead {
		noted = max(noted, asked)
	}
	if after.Status.RevokedBelowSerial < noted && !o.absurd {
		w.violate("P4", "the revocation of %s's keys below %d is not noted in status", after.Name, noted)
	}
	if after.Status.AnswerMismatchGeneration != 0 && w.mismatchedAt == 0 {
		w.violate("P6", "%s stalls on a wrong answer that Coder never gave", after.Name)
	}
	w.checkKillSwitch(o, before, after)
	w.checkHistory(o, after)
}

func (w *world) checkKillSwitch(o *objectFacts, before, after *key) {
	was, is := before.Status.KillSwitchGeneration != 0, after.Status.KillSwitchGeneration != 0
	switch {
	case is && !was && !w.mayLookKilled(o, after.Status.CurrentKey.Name):
		w.violate("P6", "the kill switch is on although nobody deleted %s", after.Status.CurrentKey.Name)
	case was && !is && after.DeletionTimestamp == nil && w.staysPulled(o, before) && !w.mayLookBack(o, after):
		w.violate("P4", "the kill switch of %s is lifted, and nobody asked for a key", nameOf(after))
	case is && after.Status.KillSwitch != nil && after.Status.KillSwitch.RolledBack && o.amnesiaAt == 0:
		w.violate("P6", "%s speaks of a restore, and there was none", nameOf(after))
	}
}

// staysPulled reports whether the current key is gone, and the spec has nothing that lifts the kill switch.
func (w *world) staysPulled(o *objectFacts, object *key) bool {
	return o.pulled != nil && !w.isAlive(object.Status.CurrentKey.Name) && !o.asksForKey(object)
}

// asksForKey reports whether the spec has changed, since the kill switch was pulled, in a way that lifts it.
func (o *objectFacts) asksForKey(object *key) bool {
	then, now := *o.pulled, object.Spec.Rotation
	return then.Interval() != now.Interval() || then.GracePeriod() != now.GracePeriod() ||
		then.ConsumerWait() != now.ConsumerWait() ||
		!slices.Contains([]string{"", then.Trigger, object.Status.LastHandledTrigger}, now.Trigger)
}

// mayLookBack reports whether status takes its key for valid again, and a list since the pull may have shown it.
func (w *world) mayLookBack(o *objectFacts, object *key) bool {
	current := object.Status.CurrentKey
	return current != nil && !current.Gone && slices.ContainsFunc(w.keys, func(key *keyFacts) bool {
		return key.Name == current.Name && max(key.killedAt, key.deletedAt) > o.pulledAt
	})
}

func (w *world) isAlive(name string) bool {
	return slices.ContainsFunc(w.keys, func(key *keyFacts) bool { return key.Name == name && key.alive })
}

// mayLookKilled reports whether a person deleted a key, or destroyed the status that said why it is gone or where it
// is, or a lagging list has hidden it for too long.
func (w *world) mayLookKilled(o *objectFacts, name string) bool {
	return slices.ContainsFunc(w.keys, func(key *keyFacts) bool {
		isAbsent := !key.alive || !key.coder.isNamedBy(&o.latest.Status)
		return key.Name == name &&
			(key.lookedGone || (!key.alive && key.killedAt > 0) || (isAbsent && o.amnesiaAt > key.storedAt))
	})
}

// checkHistory holds status to its word that a key has ended: an auditor acts on it.
func (w *world) checkHistory(o *objectFacts, after *key) {
	for _, entry := range after.Status.History {
		claimed := entry.End != "" && entry.End != v1alpha1.EndLeftToRecord
		if claimed && o.amnesiaAt == 0 && w.isAlive(entry.Name) && !w.mayLookKilled(o, entry.Name) {
			w.violate("P6", "the history says that %s has ended (%s), and it works", entry.Name, entry.End)
		}
	}
}
