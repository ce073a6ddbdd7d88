package lifecycle

import (
	"slices"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/history"
	"coder-key-operator/internal/keylist"
	"coder-key-operator/internal/timing"
)

// What Coder's list proves about the keys that status names.

// list is nil unless it comes from the object's deployment.
// Another deployment lists none of its keys, which must not look like their deletion.
func (f Facts) list() *keylist.List {
	if f.status.DeploymentChangedGeneration != 0 {
		return nil
	}
	return f.Coder.List
}

func (f Facts) coderWorks() bool { return f.list() != nil && !f.Coder.Problem.Exists() }

func (f Facts) listed() []keylist.Key {
	if list := f.list(); list != nil {
		return list.Keys
	}
	return nil
}

func identityOf(key keylist.Key, s *status) identity {
	return identity{Serial: key.Serial, ID: key.ID, Name: key.Name, DeploymentID: s.DeploymentID}
}

func (f Facts) isListed(id string) bool {
	_, listed := keylist.Find(f.listed(), id)
	return listed
}

// isNamed reports whether a key is the current one or a retiring one.
func (f Facts) isNamed(id string) bool {
	return (f.status.CurrentKey != nil && f.status.CurrentKey.ID == id) ||
		slices.ContainsFunc(f.status.RetiringKeys, func(key retiring) bool { return key.ID == id })
}

// sighting is zero unless the list comes from the key's deployment.
func (f Facts) sighting(key identity) Sighting {
	if sighting := f.Coder.Sightings[key.Serial]; sighting.ID == key.ID && f.list() != nil && f.isHere(key) {
		return sighting
	}
	return Sighting{}
}

// condemned are the condemned keys that may be in Coder, and whose IDs a list has shown under our names.
// Invariant (P3): no other ID is deleted as ours, because the answer to a create may have carried someone else's.
func (f Facts) condemned() []keylist.Key {
	keys := slices.Clone(f.listed())
	for _, key := range LiveKeys(f.status) {
		if !f.isListed(key.ID) && f.sighting(key).EverListed {
			keys = append(keys, keylist.Key{Serial: key.Serial, ID: key.ID, Name: key.Name})
		}
	}
	return slices.DeleteFunc(keys, func(key keylist.Key) bool { return !f.isCondemned(identityOf(key, f.status)) })
}

// isGone reports whether Coder is known not to have a key.
// Invariant (P2): a list may lag, so its silence neither ends a new key nor replaces a delete that a person ordered.
func (f Facts) isGone(key identity) bool {
	switch sighting := f.sighting(key); {
	case f.hasDeleted(key):
		return f.isHere(key) // Otherwise we have deleted its twin in a copy of Coder.
	case !sighting.ListIsNewer || f.isListed(key.ID) || f.list().MayHide(key.ID):
		return false
	case sighting.EverListed:
		return !f.isCondemned(key)
	default:
		return !f.list().Begun.Before(history.IssuedAt(f.status, key.Name).Add(ListLag))
	}
}

func (f Facts) hasDeleted(key identity) bool {
	return f.Coder.hasDeleted(key.ID) && f.Coder.Deletes[key.ID].Serial == key.Serial
}

// deleteKey asks for a delete, unless the last one failed a moment ago. Each key waits alone, so none holds up another.
func (f Facts) deleteKey(key keylist.Key, listSince time.Time) result {
	last, tried := f.Coder.Deletes[key.ID]
	failure := f.says().DeleteFailed(key.Name, last.Problem)
	if failure.Exists() && !f.hasReached(last.RetryAt) {
		return waiting(last.RetryAt, failure)
	}
	_, isOurs := f.owner().Serial(key.Name)
	unnamed := isOurs && !f.isNamed(key.ID) && (!tried || !history.Has(f.status, key.Name)) // A list may lag.
	return result{step: Step{Action: Delete, Key: key, ListSince: listSince, Unnamed: unnamed}, verdict: failure}
}

// correctIDs takes IDs from the list, in case the answer to a create had the wrong one.
func correctIDs(f Facts) (r result) {
	current, held := f.status.CurrentKey, f.Secret.Key
	for _, listed := range f.listed() {
		differs := func(k identity) bool { return k.Serial == listed.Serial && k.ID != listed.ID && f.isHere(k) }
		for i, key := range f.status.RetiringKeys {
			if differs(key.Identity()) {
				r.edit(f).RetiringKeys[i].ID = listed.ID
			}
		}
		// If the Secret shows that the listed key is another of the same name, the current one is gone.
		if current != nil && differs(current.Identity()) &&
			(f.holds(listed.ID) || (!current.Gone && (held == nil || held.Serial != current.Serial))) {
			r.edit(f).CurrentKey.ID = listed.ID
		}
	}
	return r
}

// noteUse shows in status whether each key is in use. Only a change of that costs a write.
func noteUse(f Facts) (r result) {
	s := r.edit(f)
	if key := s.CurrentKey; key != nil && !key.Gone {
		key.Use = keylist.UseOf(f.listed(), key.ID, key.Use)
	}
	for i, key := range s.RetiringKeys {
		s.RetiringKeys[i].Use = keylist.UseOf(f.listed(), key.ID, key.Use)
	}
	return r
}

// dropGoneKeys takes out of status's care each key that Coder no longer has.
func dropGoneKeys(f Facts) (r result) {
	for _, key := range LiveKeys(f.status) {
		if !f.isGone(key) {
			continue
		}
		s, end := r.edit(f), history.EndOf(f.status, f.spec().Rotation, key.Name, f.Now)
		if f.isCondemned(key) {
			end = v1alpha1.EndRevoked
		}
		end = history.NoteEnd(s, key.Name, end, stamp(f.Now))
		s.RetiringKeys = slices.DeleteFunc(s.RetiringKeys, func(other retiring) bool { return other.Name == key.Name })
		isCurrent := s.CurrentKey != nil && s.CurrentKey.Name == key.Name
		if isCurrent {
			s.CurrentKey.Gone, s.CurrentKey.Use = true, v1alpha1.UseGone
		}
		if f.isCondemned(key) && !f.hasDeleted(key) {
			r.announce(f.says().KeyNotListed(key.Name))
		} else if !isCurrent || end == v1alpha1.EndRevoked { // The kill switch has a Warning of its own.
			r.announce(f.says().KeyEnded(key.Name, end))
		}
		// Invariant (P2): a list that lags may show a young key again, unless Coder has confirmed its delete.
		issued := history.IssuedAt(f.status, key.Name)
		if !f.hasDeleted(key) && !f.hasReached(issued.Add(LateCreateWindow)) {
			s.LastUncertainCreateTime = stampUp(timing.Latest(issued, timeOf(s.LastUncertainCreateTime)))
		}
	}
	return r
}
