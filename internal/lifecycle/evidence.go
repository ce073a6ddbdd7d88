package lifecycle

import (
	"slices"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/keylist"
)

// What a key list proves, and when a newer one is needed.

// coderWorks reports whether the latest list succeeded, and came from the object's deployment.
func (d *decision) coderWorks() bool { return d.list != nil && !d.ControlPlane.Problem.Exists() }

func (d *decision) find(id string) (keylist.Key, bool) {
	if i := slices.IndexFunc(d.listed, func(key keylist.Key) bool { return key.ID == id }); i >= 0 {
		return d.listed[i], true
	}
	return keylist.Key{}, false
}

// isHere reports whether a key was created in the object's present deployment.
func (d *decision) isHere(key v1alpha1.CoderAIGatewayKeyIdentity) bool {
	return key.DeploymentID == d.status.DeploymentID && !d.isInFormerDeployment(key)
}

// listSpeaksOf reports whether the list is from the key's deployment, and began after this process knew the key.
// An older list may simply predate the key.
func (d *decision) listSpeaksOf(key v1alpha1.CoderAIGatewayKeyIdentity, revoked bool) bool {
	since, known := d.Memory.knownSince(key, revoked)
	return d.list != nil && d.isHere(key) && known && d.list.Tick > since
}

// isGone reports whether Coder is known not to have a key. If no list has spoken of the key yet, the object waits
// for one: a key that is deleted before any list shows it changes nothing that would wake the object.
func (d *decision) isGone(key v1alpha1.CoderAIGatewayKeyIdentity) bool {
	// The answer to a create may have given this key the ID of the one that was deleted.
	if last := d.Memory.Deletes[key.ID]; last.Gone && last.serial == key.Serial {
		return true
	}
	if _, listed := d.find(key.ID); listed {
		return false
	}
	if d.listSpeaksOf(key, false) {
		return true
	}
	if d.isHere(key) {
		d.awaitList(NextList)
	}
	return false
}

// hasListSince reports whether a recent list began at or after the given time, and otherwise asks for one.
func (d *decision) hasListSince(t time.Time) bool {
	d.needsCoder = true
	if !d.coderWorks() {
		return false
	}
	if d.list.Begun.Before(t) || d.Now.Sub(d.list.Begun) > keylist.MaxAge {
		d.awaitList(FreshList)
		return false
	}
	return true
}

// hasListSinceNeed reports whether a recent list began after the present need arose, and otherwise asks for one.
func (d *decision) hasListSinceNeed() bool {
	switch need := d.Memory.need; {
	case need == nil || need.generation != d.Object.Generation || need.nextSerial != d.status.NextSerial:
		d.do(Step{Action: NoteNeed})
	case d.list.Tick <= need.since:
		d.awaitList(FreshList)
	default:
		return d.hasListSince(time.Time{})
	}
	return false
}

func (d *decision) awaitList(wait ListWait) {
	d.plan.List = max(d.plan.List, wait)
	d.plan.Brief = d.plan.Brief || (wait == FreshList && d.coderWorks())
}
