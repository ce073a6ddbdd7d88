package lifecycle

import (
	"slices"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/keylist"
	"coder-key-operator/internal/keyname"
)

// inherit follows the key that the Secret held when it was handed over. If a person has asked for that, it deletes
// the key, with the others of its former object: each after a grace period, once it is unused, and never at a deadline.
// Invariant (P3): the proof is the Secret's value, from which marked took handedOverKey.
func inherit(f Facts) (r result) {
	handed := f.status.HandedOverKey
	if handed == nil || handed.ID == "" || !f.coderWorks() || !f.Coder.ListsOthers ||
		(handed.DeploymentID != "" && handed.DeploymentID != f.list().DeploymentID) {
		return r
	}
	s, others, now := r.edit(f), f.list().Others, stampUp(f.Now)
	s.HandedOverKey.Use = f.list().UseOfOther(handed.ID, handed.Use)
	if f.Secret.RetireOldKey && !handed.Inherited && f.holdsWorkingKey() {
		s.HandedOverKey.Inherited = true
		for _, key := range others {
			if isKin(key.Name, handed.Name) && !hasKey(s.InheritedKeys, key.ID) {
				s.InheritedKeys = append(s.InheritedKeys, inherited{ID: key.ID, Name: key.Name, InheritedAt: *now})
			}
		}
	}
	if len(s.InheritedKeys) > 0 && (f.Coder.FormerOwnerLives || hasNewerKin(s.InheritedKeys, others)) {
		s.InheritedKeys = nil
		r.announce(f.says().KeyNotInherited(handed.Name))
	}

	keys := s.InheritedKeys
	s.InheritedKeys = nil
	for _, key := range keys {
		graceEnd := key.InheritedAt.Add(f.spec().Rotation.GracePeriod())
		// Invariant (P2): a key stays on the list for its grace period, in case Coder's list only lags.
		if key.Use = f.list().UseOfOther(key.ID, key.Use); key.Use == v1alpha1.UseGone && f.hasReached(graceEnd) {
			r.announce(f.says().InheritedKeyEnded(key.Name, f.Coder.hasDeleted(key.ID)))
			continue
		}
		s.InheritedKeys, r = append(s.InheritedKeys, key), r.then(f.retireInherited(key, graceEnd))
	}
	return r
}

func (f Facts) retireInherited(old inherited, graceEnd time.Time) result {
	switch key, listed := keylist.Find(f.list().Others, old.ID); {
	case !f.hasReached(graceEnd) && !listed:
		return result{wake: graceEnd}
	case !f.hasReached(graceEnd):
		return waiting(graceEnd, f.says().InGrace(key.Name, graceEnd))
	case listed && key.IsUnused() && f.holdsWorkingKey() && !f.spec().Suspend:
		return f.deleteKey(key, graceEnd)
	}
	return result{verdict: f.says().WithoutDeadline(old.Name)}
}

// isKin reports whether two names are the same, or of keys that were issued for the same object.
func isKin(a, b string) bool {
	owner, _, issued := keyname.Parse(a)
	_, same := owner.Serial(b)
	return a == b || (issued && same)
}

// hasNewerKin reports whether the former object has had a new key since, and so lives on in another cluster.
func hasNewerKin(keys []inherited, listed []keylist.Key) bool {
	return slices.ContainsFunc(listed, func(other keylist.Key) bool {
		return !hasKey(keys, other.ID) && slices.ContainsFunc(keys, func(key inherited) bool {
			return isKin(key.Name, other.Name) && other.CreatedAt.After(key.InheritedAt.Time)
		})
	})
}

func hasKey(keys []inherited, id string) bool {
	return slices.ContainsFunc(keys, func(key inherited) bool { return key.ID == id })
}
