package cli

import (
	"slices"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/keyname"
)

// Which of an object's keys go with no grace period, and which of those the operator cannot reach.

// keyList is some of an object's keys, oldest first.
type keyList []v1alpha1.CoderAIGatewayKeyIdentity

func (l keyList) String() string {
	names := make([]string, len(l))
	for i, key := range l {
		names[i] = key.Name
	}
	return listOrNone(names)
}

func (l keyList) has(key v1alpha1.CoderAIGatewayKeyIdentity) bool { return slices.Contains(l, key) }

func (l keyList) split(matches func(v1alpha1.CoderAIGatewayKeyIdentity) bool) (matching, rest keyList) {
	for _, key := range l {
		if matches(key) {
			matching = append(matching, key)
		} else {
			rest = append(rest, key)
		}
	}
	return matching, rest
}

// revokedBelow is the serial of the highest revocation so far, whether or not the operator has seen it.
func revokedBelow(key *v1alpha1.CoderAIGatewayKey) int64 {
	return max(key.Spec.Rotation.RevokeBelowSerial, key.Status.RevokedBelowSerial)
}

// liveKeysBelow returns the object's keys below the serial that may still be valid.
func liveKeysBelow(key *v1alpha1.CoderAIGatewayKey, below int64) keyList {
	var keys keyList
	status := key.Status
	for _, retiring := range status.RetiringKeys {
		keys = append(keys, retiring.CoderAIGatewayKeyIdentity)
	}
	if current := status.CurrentKey; current != nil && !current.Revoked {
		keys = append(keys, current.CoderAIGatewayKeyIdentity)
	}
	if pending := status.PendingKey; pending != nil {
		keys = append(keys, v1alpha1.CoderAIGatewayKeyIdentity{Serial: pending.Serial, Name: pending.Name, DeploymentID: status.DeploymentID})
	}
	return slices.DeleteFunc(keys, func(k v1alpha1.CoderAIGatewayKeyIdentity) bool {
		// A restore may bring along a status with another object's keys, which the operator never deletes.
		owner, _, parsed := keyname.Parse(k.Name)
		return k.Serial >= below || (parsed && owner != keyname.OwnerOf(key.UID))
	})
}

// doomedKeys returns the keys that a revocation, or the object's deletion, is still to delete.
func doomedKeys(key *v1alpha1.CoderAIGatewayKey) keyList {
	if key.DeletionTimestamp == nil {
		return liveKeysBelow(key, revokedBelow(key))
	}
	current := key.Status.CurrentKey
	retains := key.Spec.DeletionPolicy == v1alpha1.DeletionPolicyRetain && current != nil && current.Serial >= revokedBelow(key)
	return slices.DeleteFunc(liveKeysBelow(key, key.Status.NextSerial), func(k v1alpha1.CoderAIGatewayKeyIdentity) bool {
		return retains && k.Serial == current.Serial
	})
}

// isStranded reports whether a key that one status named is in a Coder that a later status has left.
// The later one alone cannot tell: it forgets a former deployment once that has a cleanup record.
func isStranded(key v1alpha1.CoderAIGatewayKeyIdentity, before, after v1alpha1.CoderAIGatewayKeyStatus) bool {
	if key.DeploymentID != after.DeploymentID || key.DeploymentID != before.DeploymentID {
		return key.DeploymentID != after.DeploymentID
	}
	// A copy of Coder's database has the same ID, at another URL.
	for _, former := range before.FormerDeployments {
		if former.DeploymentID == key.DeploymentID && key.Serial < former.BelowSerial {
			return former.URL != after.URL
		}
	}
	return before.DeploymentChangedGeneration != 0 && before.URL != after.URL
}

// splitByReach predicts what a change of the spec, which accepts any pending move, leaves in a former Coder.
func (l keyList) splitByReach(status v1alpha1.CoderAIGatewayKeyStatus) (stranded, reachable keyList) {
	return l.split(func(key v1alpha1.CoderAIGatewayKeyIdentity) bool {
		return status.DeploymentChangedGeneration != 0 || isStranded(key, status, status)
	})
}

// deleteInCoder returns the command with which a person deletes a key.
func deleteInCoder(name string) string {
	return "`coder ai-gateway keys delete " + shellWord(name) + "`"
}
