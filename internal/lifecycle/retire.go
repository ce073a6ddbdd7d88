package lifecycle

import (
	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/connection"
	"coder-key-operator/internal/keylist"
)

// retire deletes each replaced key after its grace period, as soon as it is unused, and at the latest at its deadline.
func (d *decision) retire() {
	for i, key := range d.status.RetiringKeys {
		graceEnd := d.spec.Rotation.GraceEnd(key)
		switch {
		case d.spec.Suspend || d.holds(key.ID):
		case !d.reached(graceEnd):
			d.report(v1alpha1.ReasonWaitingForGracePeriod, "Replaced key %s stays valid until %s at least. No action is needed.", key.Name, condition.Time(graceEnd))
		case d.isHere(key.CoderAIGatewayKeyIdentity):
			d.retireAfterGrace(&d.status.RetiringKeys[i])
		}
	}
}

func (d *decision) retireAfterGrace(key *v1alpha1.CoderAIGatewayKeyRetiring) {
	graceEnd, deadline := d.spec.Rotation.GraceEnd(*key), d.spec.Rotation.Deadline(*key)
	if d.hasListSince(graceEnd) {
		switch listed, ok := d.find(key.ID); {
		case !ok:
		case listed.IsUnused() || d.reached(deadline):
			d.delete(listed)
		case listed.IsUsedSince(graceEnd) && !key.Warned:
			key.Warned = true
			d.warn(EventOldKeyInUse, "Replaced key %s is still in use after its grace period. It is deleted at %s, and gateways that still use it then exit.",
				key.Name, condition.Time(deadline))
		}
		d.awaitList(NextList)
	}
	d.report(v1alpha1.ReasonWaitingForConsumers,
		"Replaced key %s may still be in use. It is deleted once it is not, and at %s at the latest. Restart any gateway that still has it.",
		key.Name, condition.Time(deadline))
}

// revokeReplaced deletes, with no grace, every key below revokeBelowSerial but the current one.
func (d *decision) revokeReplaced() {
	current := d.status.CurrentKey
	for _, key := range d.listed {
		if d.isRevoked(key.Serial) && (current == nil || key.ID != current.ID) {
			d.revoke(key)
		}
	}
	for _, key := range d.status.RetiringKeys {
		if _, listed := d.find(key.ID); !listed && d.isRevoked(key.Serial) && d.isHere(key.CoderAIGatewayKeyIdentity) {
			d.revokeOnceListed()
		}
	}
}

// revokeCurrent deletes a stolen current key unless its replacement is on its way this very moment.
func (d *decision) revokeCurrent() {
	current := d.status.CurrentKey
	if !d.currentIsStolen() || current.Revoked || d.replacing || !d.isHere(current.CoderAIGatewayKeyIdentity) {
		return
	}
	if key, listed := d.find(current.ID); listed {
		d.revoke(key)
	} else {
		d.revokeOnceListed()
	}
}

// revoke tries even while lists fail: deletes have a rate limit of their own.
func (d *decision) revoke(key keylist.Key) {
	d.delete(key)
	d.report(v1alpha1.ReasonDeletingKeys, "Deleting the keys below serial %d. No action is needed.", d.status.RevokedBelowSerial)
}

// revokeOnceListed waits for a list, because only Coder's list proves that an ID is that of a key with our name.
func (d *decision) revokeOnceListed() {
	d.needsCoder = true
	if d.coderWorks() {
		d.awaitList(FreshList)
	}
}

func (d *decision) delete(key keylist.Key) {
	if d.mayDelete(key) && d.hasTurn(connection.Urgent) {
		d.doLive(Step{Action: Delete, Key: key, Orphan: !d.isNamed(key.ID)})
	}
}

// mayDelete is false while a failed delete waits for its next try. Each key waits alone, so none holds up another.
func (d *decision) mayDelete(key keylist.Key) bool {
	d.needsCoder = true
	last := d.Memory.Deletes[key.ID]
	if !last.Problem.Exists() {
		return true
	}
	d.report(last.Problem.Reason, "Key %s could not be deleted yet. %s", key.Name, last.Problem.Message)
	return d.reached(last.RetryAt)
}
