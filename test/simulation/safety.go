package simulation

import (
	"net/http"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/loop"
	"coder-key-operator/test/fake/memkube"
)

// P1 to P5 are checked at the step that could break each; this file checks what happens in Coder.
// The numbers are the documented ones, written out so that a change to the operator's constants cannot move the checks with it.

const (
	settleWindow = 5 * time.Minute
	// maxKeys is more than the retiring keys and orphans that one object can have.
	maxKeys = 30
)

// checkRequest judges a request to Coder as it leaves.
func (w *world) checkRequest(c call, id string) {
	switch {
	case createsKey(c):
		if w.actor.marker == "" {
			w.violate("P2", "a key is requested with no marker stored")
		}
		w.actor.marker = ""
	case c.method != http.MethodDelete:
	case c.route == keysRoute:
		if key := w.keysByID[id]; key != nil && key.alive && key.coder == c.coder {
			w.checkKeyDelete(key)
			key.deletedAt = w.step
		}
		w.actor.secretRead = 0
	case w.tokensByID[id] != nil:
		w.checkTokenDelete(w.tokensByID[id])
		w.tokensByID[id].deletedAt = w.step
	}
}

func (w *world) checkKeyDelete(key *keyFacts) {
	o := key.object
	if o == nil || w.abandoned[ownerOf(o.latest)] {
		w.violate("P3", "key %s is not ours, and is deleted", key.Name)
		return
	}
	if w.isRetained(key) && !o.retainedTooLate && o.amnesiaAt < w.markers[key.Name].at && !w.changedSinceRead(o) && w.value(o.secretName, v1alpha1.KeyData) == key.Secret {
		w.violate("P1", "key %s is retained, and is deleted", key.Name)
	}
	if w.isOrdered(key) {
		return
	}

	rotation, current := o.latest.Spec.Rotation, o.latest.Status.CurrentKey
	forgotten := o.amnesiaAt > w.markers[key.Name].at
	switch {
	case w.changedSinceRead(o):
		// No operator can know of a change between its last read and its call.
	case w.value(o.secretName, v1alpha1.KeyData) == key.Secret:
		w.violate("P1", "key %s is deleted while the Secret holds it", key.Name)
	case current != nil && current.ID == key.ID && !forgotten:
		w.violate("P1", "key %s is deleted while it is current", key.Name)
	case w.now.Before(key.replaced.Add(rotation.GracePeriod())) && (key.seenInUse || (key.wasCurrent && !forgotten)):
		// A key that no status names and no gateway has used is an orphan, and has no grace.
		w.violate("P1", "key %s is deleted %s after it was replaced", key.Name, w.now.Sub(key.replaced))
	case key.seenInUse && w.isNeeded(key) && w.now.Before(key.replaced.Add(rotation.GracePeriod()+day)):
		w.violate("P1", "key %s is deleted in use, before its deadline", key.Name)
	case w.now.Before(w.markers[key.Name].time.Add(settleWindow)):
		w.violate("P1", "key %s is deleted inside the settle window", key.Name)
	}
}

// changedSinceRead reports whether a person changed the Secret after the deleting task read it live.
// A cleanup record's task reads none: its object has given up the keys.
func (w *world) changedSinceRead(o *objectFacts) bool {
	if w.actor.slot.Loop == loop.CleanupRecords {
		return w.tamperedAt[o.secretName] > w.recordedAt[w.actor.slot.Name.Name]
	}
	return w.actor.secretRead > 0 && max(w.tamperedAt[o.secretName], o.amnesiaAt) >= w.actor.secretRead
}

// isOrdered reports whether a person has ordered a key's deletion.
func (w *world) isOrdered(key *keyFacts) bool {
	return key.object.latest.DeletionTimestamp != nil || w.gone[key.object.latest.UID] || key.serial < key.object.revokedBelow
}

// isRetained reports whether a key is the one that a deleted object has left to the user.
func (w *world) isRetained(key *keyFacts) bool {
	latest := key.object.latest
	return latest.DeletionTimestamp != nil && latest.Spec.DeletionPolicy == v1alpha1.DeletionPolicyRetain && key.serial >= key.object.revokedBelow &&
		latest.Status.CurrentKey != nil && latest.Status.CurrentKey.Name == key.Name
}

func (w *world) checkTokenDelete(token *tokenFacts) {
	owner, _, minted := token.mintedBy()
	if !minted || w.abandoned[owner] {
		w.violate("P3", "token %s is not ours, and is deleted", token.Name)
	}
	for _, object := range w.api.List(memkube.ControlPlanes, "") {
		works := object.GetDeletionTimestamp() == nil && memkube.As[*plane](object).Spec.SharedFrom == nil
		if works && ownerOf(object) == owner && w.heldToken(nameOf(object)) == token {
			w.violate("P1", "token %s is deleted while the Secret holds it", token.Name)
		}
	}
}

func (w *world) checkTokenStaysHome(coder *deployment, value string) {
	if token := w.tokensByValue[value]; token != nil && token.coder != coder {
		w.violate("P5", "token %s is sent to %s", token.Name, coder.host)
	}
}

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
	retains := o.latest.Spec.DeletionPolicy == v1alpha1.DeletionPolicyRetain && o.latest.DeletionTimestamp != nil
	return w.abandoned[ownerOf(o.latest)] || w.isRetained(key) || (retains && key.wasHeldInDeletion()) ||
		(o.amnesiaAt > w.markers[key.Name].firstAt && !w.isRediscovered(key))
}

// isRediscovered reports whether the operator had the means to know of a key again after a person destroyed status.
func (w *world) isRediscovered(key *keyFacts) bool {
	o := key.object
	named := key.coder.DeploymentID() == o.latest.Status.DeploymentID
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
