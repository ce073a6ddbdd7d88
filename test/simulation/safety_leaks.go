package simulation

// maxKeys is more than the retiring keys and orphans that one object can have.
const maxKeys = 30

// checkNoLeak holds if every key of a vanished object is gone, retained or in a cleanup record.
func (w *world) checkNoLeak() {
	counts := map[*objectFacts]int{}
	for _, key := range w.keys {
		o := key.object
		if !key.alive || o == nil || w.isExcused(key) {
			continue
		}
		if counts[o]++; counts[o] > maxKeys {
			w.violate("P2", "%s has more than %d keys", o.latest.Name, maxKeys)
		}
		if w.gone[o.latest.UID] && !w.isRecorded(key) {
			w.violate("P2", "key %s has outlived its object, and no record names it", key.Name)
		}
	}
}

// isExcused reports whether a key may outlive its object with no record: it is another cluster's, the user keeps it,
// or a person destroyed the only knowledge of it while Coder could not show it.
func (w *world) isExcused(key *keyFacts) bool {
	o := key.object
	return w.abandoned[ownerOf(o.latest)] || w.isRetained(key) || (o.retains() && key.wasHeldInDeletion()) ||
		(o.amnesiaAt > w.markers[key.Name].firstAt && !w.isRediscovered(key))
}

// isRediscovered reports whether the operator had the means to know of a key again after a person destroyed status.
func (w *world) isRediscovered(key *keyFacts) bool {
	o := key.object
	named := key.coder.isNamedBy(&o.latest.Status)
	if !w.gone[o.latest.UID] {
		return named
	}
	shown := key.shownAt > o.amnesiaAt && key.shownAt < o.lastPassAt
	return shown && (named || (o.latest.Status.DeploymentID == "" && o.lastCoder == key.coder))
}

// wasHeldInDeletion covers a replaced key that a person put back, and one that was adopted in the pass that let its
// object go, and so never stored as current.
func (k *keyFacts) wasHeldInDeletion() bool {
	return (k.heldInDeletion || (k.reachedSecret && k.replaced.IsZero())) && k.serial >= k.object.revokedBelow
}
