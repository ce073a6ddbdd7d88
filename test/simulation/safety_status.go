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
	case was && !is && after.DeletionTimestamp == nil && w.staysPulled(o, before):
		w.violate("P4", "the kill switch of %s is lifted, and nobody asked for a key", nameOf(after))
	case is && after.Status.KillSwitch != nil && after.Status.KillSwitch.RolledBack && o.amnesiaAt == 0:
		w.violate("P6", "%s speaks of a restore, and there was none", nameOf(after))
	}
}

// staysPulled reports whether the current key is gone, and the spec has nothing that lifts the kill switch.
func (w *world) staysPulled(o *objectFacts, object *key) bool {
	if o.pulled == nil || w.isAlive(object.Status.CurrentKey.Name) {
		return false
	}
	then, now := *o.pulled, object.Spec.Rotation
	return then.Interval() == now.Interval() && then.GracePeriod() == now.GracePeriod() &&
		then.ConsumerWait() == now.ConsumerWait() &&
		slices.Contains([]string{"", then.Trigger, object.Status.LastHandledTrigger}, now.Trigger)
}

func (w *world) isAlive(name string) bool {
	return slices.ContainsFunc(w.keys, func(key *keyFacts) bool { return key.Name == name && key.alive })
}

// mayLookKilled reports whether a person deleted a key, or destroyed the status that said why it is gone, or a lagging
// list has hidden it for too long.
func (w *world) mayLookKilled(o *objectFacts, name string) bool {
	return slices.ContainsFunc(w.keys, func(key *keyFacts) bool {
		return key.Name == name && (key.lookedGone || (!key.alive && (key.killedAt > 0 || o.amnesiaAt > key.storedAt)))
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
