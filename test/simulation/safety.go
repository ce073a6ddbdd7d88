package simulation

import (
	"net/http"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/loop"
	"coder-key-operator/test/fake/memkube"
)

// Every promise but P6 is checked at the step that could break it; this file checks what is deleted in Coder.
// The numbers are the documented ones, written out so that a change to the operator's cannot move the checks with it.

const (
	settleWindow = 5 * time.Minute
	gracePeriod  = time.Hour
	// rollPatience is how long a process tries to roll before a deadline may pass without a roll.
	rollPatience = 15 * time.Minute
	// listPatience is how old a key that no list has shown must be before it is taken for gone.
	listPatience = 10 * time.Second
	// maxRevokeBelowSerial is the schema's limit. A value more than farAhead of nextSerial revokes what there is, once.
	maxRevokeBelowSerial = 1<<53 - 1
	farAhead             = 1_000_000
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
		token := w.tokensByID[id]
		w.checkTokenIsOurs(token)
		if token.coder == c.coder { // Otherwise it is the token's twin in a copy of Coder.
			w.checkTokenIsSpare(token)
			token.deletedAt = w.step
		}
	}
}

func (w *world) checkKeyDelete(key *keyFacts) {
	o := key.object
	switch {
	case o == nil || w.abandoned[ownerOf(o.latest)] || (key.heir != "" && w.isExcused(key)):
		w.checkInheritedDelete(key)
	case !w.isOrdered(key):
		w.checkRetirement(key)
	case w.isRetained(key) && !o.retainedTooLate && !w.isForgotten(key) && !w.changedSinceRead(o) &&
		w.heldBy(o.secretName) == key:
		w.violate("P1", "key %s is retained, and is deleted", key.Name)
	}
}

// checkRetirement judges a delete that nobody has ordered.
func (w *world) checkRetirement(key *keyFacts) {
	o, forgotten := key.object, w.isForgotten(key)
	held, current := w.heldBy(o.secretName), o.latest.Status.CurrentKey
	switch {
	case w.changedSinceRead(o):
		// No operator can know of a change between its last read and its call.
	case held == key:
		w.violate("P1", "key %s is deleted while the Secret holds it", key.Name)
	case current != nil && current.ID == key.ID && !forgotten:
		w.violate("P1", "key %s is deleted while it is current", key.Name)
	case w.now.Before(key.replaced.Add(gracePeriod)) && (key.seenInUse || (key.wasCurrent && !forgotten)):
		// A key that no status names and no gateway has used is an orphan, and has no grace.
		w.violate("P1", "key %s is deleted %s after it was replaced", key.Name, w.now.Sub(key.replaced))
	case w.now.Before(w.markers[key.Name].time.Add(settleWindow)):
		w.violate("P1", "key %s is deleted inside the settle window", key.Name)
	case key.seenInUse && w.isNeeded(key):
		w.checkDeleteInUse(key)
	}
}

// checkDeleteInUse judges a delete that stops a gateway.
func (w *world) checkDeleteInUse(key *keyFacts) {
	o := key.object
	switch {
	case w.now.Before(key.replaced.Add(gracePeriod + o.consumerWait)):
		w.violate("P1", "key %s is deleted in use, before its deadline", key.Name)
	case w.isLifeline(key):
		w.violate("P1", "key %s is deleted in use after a restore, and the Secret holds no working key", key.Name)
	case w.now.Before(o.resumed.Add(gracePeriod)) && key.replaced.Before(o.resumed):
		w.violate("P1", "key %s is deleted in use, %s after a resume", key.Name, w.now.Sub(o.resumed))
	case !key.awaitsRoll:
	case w.now.Before(key.rolled.Add(gracePeriod)):
		w.violate("P1", "key %s is deleted in use, %s after its consumers' roll", key.Name, w.now.Sub(key.rolled))
	case key.rolled.IsZero() && w.rollRefused.Before(key.replaced) &&
		w.now.Before(w.actor.process.started.Truncate(time.Second).Add(rollPatience)):
		w.violate("P1", "key %s is deleted in use, by a process that has hardly tried to roll", key.Name)
	}
}

// isLifeline reports whether a key is newer than a restored etcd, and all that its gateways have.
func (w *world) isLifeline(key *keyFacts) bool {
	o, held := key.object, w.heldBy(key.object.secretName)
	current := o.latest.Status.CurrentKey
	if current == nil || w.keysByID[current.ID] == nil || w.keysByID[current.ID].alive {
		return false
	}
	return key.createdAt < o.rolledBackAt && key.serial > current.Serial && w.isNeeded(key) &&
		(held == nil || !held.alive)
}

// checkInheritedDelete judges the delete of a key that was not issued for any object that there is now.
func (w *world) checkInheritedDelete(key *keyFacts) {
	heir := w.key(key.heir)
	switch {
	case key.heir == "":
		w.violate("P3", "key %s is not ours, and is deleted", key.Name)
	case heir == nil || w.changedSinceRead(w.objects[heir.UID]):
	case w.heldBy(key.heir) == key:
		w.violate("P1", "inherited key %s is deleted while the Secret holds it", key.Name)
	case w.now.Before(key.handedOver.Add(gracePeriod)):
		w.violate("P1", "inherited key %s is deleted %s after it was handed over", key.Name, w.now.Sub(key.handedOver))
	case key.seenInUse && w.isNeeded(key):
		w.violate("P1", "inherited key %s is deleted in use", key.Name)
	}
}

// changedSinceRead reports whether a person changed the Secret after the deleting task read it live. A read counts
// only until the task's next slow call. A cleanup record's task reads none: its object has given up the keys.
func (w *world) changedSinceRead(o *objectFacts) bool {
	if w.actor.slot.Loop == loop.CleanupRecords {
		return w.tamperedAt[o.secretName] > w.recordedAt[w.actor.slot.Name.Name]
	}
	return w.actor.secretRead > 0 && max(w.tamperedAt[o.secretName], o.amnesiaAt) >= w.actor.secretRead
}

// isForgotten reports whether a person has destroyed status since a key was requested.
func (w *world) isForgotten(key *keyFacts) bool { return key.object.amnesiaAt > w.markers[key.Name].at }

// isOrdered reports whether a person has ordered a key's deletion.
func (w *world) isOrdered(key *keyFacts) bool {
	o := key.object
	return o != nil && (o.latest.DeletionTimestamp != nil || w.gone[o.latest.UID] || key.serial < o.revokedBelow)
}

// isRetained reports whether a key is the one that a deleted object has left to the user.
func (w *world) isRetained(key *keyFacts) bool {
	current := key.object.latest.Status.CurrentKey
	return key.object.retains() && key.serial >= key.object.revokedBelow && current != nil && current.Name == key.Name
}

func (o *objectFacts) retains() bool {
	return o.latest.DeletionTimestamp != nil && o.latest.Spec.DeletionPolicy == v1alpha1.DeletionPolicyRetain
}

func (w *world) checkTokenIsOurs(token *tokenFacts) {
	if owner, _, minted := token.mintedBy(); !minted || (w.abandoned[owner] && !w.bequeathed[owner]) {
		w.violate("P3", "token %s is not ours, and is deleted", token.Name)
	}
}

func (w *world) checkTokenIsSpare(token *tokenFacts) {
	owner, _, _ := token.mintedBy()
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
