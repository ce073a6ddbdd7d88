package lifecycle

import (
	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
)

// The rules that the CLI and the metrics ask for. They go by the object alone, so they also hold while no operator runs.

// maxSerialJump is how far a revocation may move nextSerial, so that no value of it uses the serials up.
const maxSerialJump = 1_000_000

// RevokedBelow is the serial below which every key of the object is revoked.
func RevokedBelow(object *v1alpha1.CoderAIGatewayKey) int64 {
	asked, status := object.Spec.Rotation.RevokeBelowSerial, &object.Status
	switch {
	case asked == status.LastHandledRevocation:
		return status.RevokedBelowSerial
	case asked-maxSerialJump > status.NextSerial:
		return max(status.RevokedBelowSerial, status.NextSerial)
	}
	return max(status.RevokedBelowSerial, asked)
}

// LiveKeys are the keys that status takes to be valid: the current one, and then the retiring ones.
func LiveKeys(status *v1alpha1.CoderAIGatewayKeyStatus) (keys []v1alpha1.CoderAIGatewayKeyIdentity) {
	if current := status.CurrentKey; current != nil && !current.Revoked {
		keys = append(keys, current.CoderAIGatewayKeyIdentity)
	}
	for _, key := range status.RetiringKeys {
		keys = append(keys, key.CoderAIGatewayKeyIdentity)
	}
	return keys
}

// IsRetained reports whether deleting the object leaves one of its live keys to the user.
// HeldID is the ID of the key that the Secret holds, or "".
func IsRetained(object *v1alpha1.CoderAIGatewayKey, key v1alpha1.CoderAIGatewayKeyIdentity, heldID string) bool {
	current := object.Status.CurrentKey
	return object.Spec.DeletionPolicy == v1alpha1.DeletionPolicyRetain && key.Serial >= RevokedBelow(object) &&
		(key.ID == heldID || (current != nil && key.ID == current.ID))
}

// IsRevoking reports whether a key is still valid that a person has ordered deleted, by a revocation or with its object.
func IsRevoking(object *v1alpha1.CoderAIGatewayKey) bool {
	for _, key := range LiveKeys(&object.Status) {
		if key.Serial < RevokedBelow(object) || (object.DeletionTimestamp != nil && !IsRetained(object, key, "")) {
			return true
		}
	}
	return condition.Of(object.Status.Conditions).Reason == v1alpha1.ReasonRevocationPending
}

// IsTriggered reports whether the spec has a trigger that no key has served.
func IsTriggered(object *v1alpha1.CoderAIGatewayKey) bool {
	trigger := object.Spec.Rotation.Trigger
	return trigger != "" && trigger != object.Status.LastHandledTrigger
}

// IsInFormerDeployment reports whether a key lies in a Coder that the object has left, and so is out of its reach.
func IsInFormerDeployment(status *v1alpha1.CoderAIGatewayKeyStatus, key v1alpha1.CoderAIGatewayKeyIdentity) bool {
	for _, former := range status.FormerDeployments {
		if key.DeploymentID == former.DeploymentID && (former.DeploymentID != status.DeploymentID || key.Serial < former.BelowSerial) {
			return true
		}
	}
	return false
}
