package lifecycle

import (
	"cmp"
	"slices"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/keylist"
)

// maxSerial is the highest serial that moves nextSerial. It leaves room to count on, also in JSON.
const maxSerial = 1 << 52

// account brings status into line with what the Secret and Coder show. It takes no step that changes either.
func (d *decision) account() {
	d.disownRestoredStatus()
	d.status.RevokedBelowSerial = max(d.status.RevokedBelowSerial, d.spec.Rotation.RevokeBelowSerial)
	if held := d.Secret.Key; held != nil {
		d.raiseNextSerial(held.Serial)
		d.status.DeploymentID = cmp.Or(d.status.DeploymentID, held.DeploymentID)
	}
	d.followDeployment()
	for _, key := range d.listed {
		d.raiseNextSerial(key.Serial)
	}
	d.status.NextSerial = max(d.status.NextSerial, d.status.RevokedBelowSerial)

	d.adopt(d.settleMarker())
	d.rememberFormerDeployments()
	d.liftStalls()
	d.correctIDs()
	d.checkCurrent()
	d.status.RetiringKeys = slices.DeleteFunc(d.status.RetiringKeys, d.hasRetired)
}

// disownRestoredStatus drops a status that a restore brought along from an object with another UID.
// Its keys belong to that object, which may well be alive in another cluster.
func (d *decision) disownRestoredStatus() {
	var names []string
	if key := d.status.CurrentKey; key != nil {
		names = append(names, key.Name)
	}
	if key := d.status.PendingKey; key != nil {
		names = append(names, key.Name)
	}
	for _, name := range names {
		if _, ours := d.owner.Serial(name); !ours {
			*d.status = v1alpha1.CoderAIGatewayKeyStatus{}
		}
	}
}

// raiseNextSerial mends a status that was lost or rolled back. When its last create was sent is then unknown,
// so the waits that count from it start now.
func (d *decision) raiseNextSerial(used int64) {
	if used >= d.status.NextSerial && used <= maxSerial {
		d.status.NextSerial = used + 1
		d.status.LastCreateAttemptTime = new(stampUp(d.Now))
		d.status.LastUncertainCreateTime = new(stampUp(d.Now))
	}
}

// settleMarker clears the marker, and records the failure unless its key reached the Secret.
// It returns the marker of the key in the Secret, if that is the latest attempt's.
func (d *decision) settleMarker() *v1alpha1.CoderAIGatewayKeyPending {
	marker := d.status.PendingKey
	d.status.PendingKey = nil
	if d.isInSecret(marker) {
		return marker
	}
	if marker != nil {
		attempt := Attempt{Outcome: Uncertain, Message: "the operator was interrupted"}
		if known := d.Memory.Attempt; known != nil && known.Serial == marker.Serial {
			attempt = *known
		}
		d.recordFailure(marker, attempt)
	}
	// A key whose annotations are stripped is recognised only by a later list. It has served its trigger all the same.
	if retry := d.status.Retry; retry != nil && d.isInSecret(retry.Attempt) {
		return retry.Attempt
	}
	return nil
}

func (d *decision) isInSecret(marker *v1alpha1.CoderAIGatewayKeyPending) bool {
	held := d.Secret.Key
	return marker != nil && held != nil && held.Intact && held.Serial == marker.Serial
}

// adopt makes a newer key in the Secret the current one. This is how every issue ends, so recovery from a crash
// after the Secret write is not a path of its own.
func (d *decision) adopt(marker *v1alpha1.CoderAIGatewayKeyPending) {
	held, previous := d.Secret.Key, d.status.CurrentKey
	if held == nil || !held.Intact || (previous != nil && held.Serial <= previous.Serial) {
		return
	}
	listed, isListed := d.find(held.ID)
	if held.Serial < d.status.SweptBelowSerial && !isListed {
		return // We may have deleted it as an orphan. That is drift, not the kill switch.
	}

	current := &v1alpha1.CoderAIGatewayKeyCurrent{CoderAIGatewayKeyIdentity: held.CoderAIGatewayKeyIdentity, IssuedAt: stamp(d.Now)}
	current.DeploymentID = cmp.Or(current.DeploymentID, d.status.DeploymentID)
	d.status.LastHandledTrigger = cmp.Or(held.Trigger, d.status.LastHandledTrigger)
	cause := "found in the Secret"
	if marker != nil {
		cause = string(marker.Cause)
		d.status.LastHandledTrigger = marker.Trigger
		if marker.Cause == v1alpha1.CauseDrift {
			d.status.LastDriftReissueTime = new(stampUp(d.Now))
		}
	} else if isListed && listed.CreatedAt.Unix() > 0 && listed.CreatedAt.Before(d.Now) {
		current.IssuedAt = stamp(listed.CreatedAt) // A lost status does not make the key young again.
	}

	d.status.RetiringKeys = slices.DeleteFunc(d.status.RetiringKeys, func(key v1alpha1.CoderAIGatewayKeyRetiring) bool { return key.ID == held.ID })
	if previous != nil && !previous.Revoked {
		d.startRetiring(previous.CoderAIGatewayKeyIdentity)
	}
	d.status.CurrentKey, d.status.ConsecutiveIssueFailures, d.status.Retry, d.status.ConsumerRestart = current, 0, nil, nil
	if previous != nil || d.status.HandedOverKey != nil || len(d.status.RetiringKeys) > 0 {
		d.status.ConsumerRestart = &v1alpha1.CoderAIGatewayKeyRestart{Round: 1}
	}
	d.inform(EventKeyIssued, "Secret %s now holds key %s (%s).", d.spec.SecretName, current.Name, cause)
}

// startRetiring gives a key a full grace period from now.
func (d *decision) startRetiring(key v1alpha1.CoderAIGatewayKeyIdentity) {
	d.status.RetiringKeys = append(d.status.RetiringKeys, v1alpha1.CoderAIGatewayKeyRetiring{CoderAIGatewayKeyIdentity: key, ReplacedAt: stampUp(d.Now)})
}

// liftStalls ends the stalls that wait for a spec change.
func (d *decision) liftStalls() {
	if stalledAt := d.status.KillSwitchGeneration; stalledAt != 0 && stalledAt != d.Object.Generation && !d.deleting {
		d.status.KillSwitchGeneration = 0
		d.inform(EventKillSwitchLifted, "The spec changed, so keys may be created again.")
	}
	if d.status.AnswerMismatchGeneration != d.Object.Generation {
		d.status.AnswerMismatchGeneration = 0
	}
}

// checkCurrent notices that the current key is gone from Coder. Unless we were told to delete it, that is the kill switch.
func (d *decision) checkCurrent() {
	current := d.status.CurrentKey
	if current == nil {
		return
	}
	if current.Revoked {
		// A key can come back, with Coder's database. The kill switch stays on even so.
		_, listed := d.find(current.ID)
		current.Revoked = !listed || !d.listSpeaksOf(current.CoderAIGatewayKeyIdentity, true)
		return
	}
	// A live read may show a newer key, and that status is behind.
	if !d.isGone(current.CoderAIGatewayKeyIdentity) || !d.secretIsLive() {
		return
	}
	current.Revoked = true
	if d.deleting || d.isRevoked(current.Serial) {
		d.inform(EventKeyRevoked, "Key %s is deleted in Coder.", current.Name)
	} else {
		d.status.KillSwitchGeneration = d.Object.Generation
	}
}

// correctIDs takes IDs from the list, in case the answer to a create had the wrong one.
func (d *decision) correctIDs() {
	current, held := d.status.CurrentKey, d.Secret.Key
	for _, listed := range d.listed {
		differs := func(key v1alpha1.CoderAIGatewayKeyIdentity) bool {
			return key.Serial == listed.Serial && key.ID != listed.ID && d.isHere(key)
		}
		for i := range d.status.RetiringKeys {
			if key := &d.status.RetiringKeys[i]; differs(key.CoderAIGatewayKeyIdentity) {
				key.ID = listed.ID
			}
		}
		// If the Secret shows that the listed key is another of the same name, the current one is gone.
		if current != nil && !current.Revoked && differs(current.CoderAIGatewayKeyIdentity) && d.secretIsLive() &&
			(held == nil || held.Serial != current.Serial || held.ID == listed.ID) {
			current.ID = listed.ID
		}
	}
}

func (d *decision) hasRetired(key v1alpha1.CoderAIGatewayKeyRetiring) bool {
	if !d.isGone(key.CoderAIGatewayKeyIdentity) {
		return false
	}
	if d.deleting || d.isRevoked(key.Serial) {
		d.inform(EventKeyRevoked, "Key %s is deleted in Coder.", key.Name)
	} else {
		d.inform(EventKeyRetired, "Replaced key %s is deleted in Coder.", key.Name)
	}
	return true
}

// isRevoked reports whether revokeBelowSerial covers a serial.
func (d *decision) isRevoked(serial int64) bool { return serial < d.status.RevokedBelowSerial }

// namedKeys are the current key and the retiring ones.
func (d *decision) namedKeys() []v1alpha1.CoderAIGatewayKeyIdentity {
	keys := make([]v1alpha1.CoderAIGatewayKeyIdentity, 0, 1+len(d.status.RetiringKeys))
	if d.status.CurrentKey != nil {
		keys = append(keys, d.status.CurrentKey.CoderAIGatewayKeyIdentity)
	}
	for _, key := range d.status.RetiringKeys {
		keys = append(keys, key.CoderAIGatewayKeyIdentity)
	}
	return keys
}

func (d *decision) isNamed(id string) bool {
	return slices.ContainsFunc(d.namedKeys(), func(key v1alpha1.CoderAIGatewayKeyIdentity) bool { return key.ID == id })
}

func (d *decision) identityOf(key keylist.Key) v1alpha1.CoderAIGatewayKeyIdentity {
	return v1alpha1.CoderAIGatewayKeyIdentity{Serial: key.Serial, ID: key.ID, Name: key.Name, DeploymentID: d.status.DeploymentID}
}
