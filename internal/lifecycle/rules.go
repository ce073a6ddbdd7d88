package lifecycle

import (
	"slices"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/keylist"
	"coder-key-operator/internal/keyname"
)

// The rules that others ask for. They go by the object alone, so they also hold while no operator runs.

// maxSerialJump is how far a revocation may move nextSerial, so that no value of it uses the serials up.
const maxSerialJump = 1_000_000

// RevokedBelow is the serial below which every key of the object is revoked.
func RevokedBelow(object *v1alpha1.CoderAIGatewayKey) int64 {
	return revokedBelow(&object.Spec, &object.Status)
}

func revokedBelow(spec *spec, s *status) int64 {
	switch asked := spec.Rotation.RevokeBelowSerial; {
	case asked > s.NextSerial && asked == s.LastHandledRevocation:
		return s.RevokedBelowSerial
	case asked-maxSerialJump > s.NextSerial:
		return max(s.RevokedBelowSerial, s.NextSerial, 1)
	default:
		return max(s.RevokedBelowSerial, asked)
	}
}

// LiveKeys are the keys that status takes to be valid: the current one, and then the retiring ones.
func LiveKeys(s *v1alpha1.CoderAIGatewayKeyStatus) (keys []v1alpha1.CoderAIGatewayKeyIdentity) {
	if current := s.CurrentKey; current != nil && !current.Gone {
		keys = append(keys, current.Identity())
	}
	for _, key := range s.RetiringKeys {
		keys = append(keys, key.Identity())
	}
	return keys
}

// IsRetained reports whether deleting the object leaves one of its live keys to the user: under Retain, the current
// one, and a replaced one that is back in the Secret. HeldID is the ID of the key that the Secret holds, or "".
func IsRetained(object *v1alpha1.CoderAIGatewayKey, key v1alpha1.CoderAIGatewayKeyIdentity, heldID string) bool {
	return isRetained(&object.Spec, &object.Status, key, heldID)
}

func isRetained(spec *spec, s *status, key identity, heldID string) bool {
	return spec.DeletionPolicy == v1alpha1.DeletionPolicyRetain && key.Serial >= revokedBelow(spec, s) &&
		(key.ID == heldID || (s.CurrentKey != nil && key.ID == s.CurrentKey.ID))
}

// CondemnedKeys are the live keys that a person has ordered deleted, by a revocation or with their object.
func CondemnedKeys(object *v1alpha1.CoderAIGatewayKey) []v1alpha1.CoderAIGatewayKeyIdentity {
	return slices.DeleteFunc(LiveKeys(&object.Status), func(key identity) bool {
		_, ours := keyname.OwnerOf(object.UID).Serial(key.Name)
		return !ours || (key.Serial >= RevokedBelow(object) &&
			(object.DeletionTimestamp == nil || IsRetained(object, key, "")))
	})
}

// IsSurelyCondemned reports whether a key that Coder lists for the object is condemned whatever the Secret holds.
func IsSurelyCondemned(object *v1alpha1.CoderAIGatewayKey, key keylist.Key) bool {
	return key.Serial < RevokedBelow(object) ||
		(object.DeletionTimestamp != nil && object.Spec.DeletionPolicy != v1alpha1.DeletionPolicyRetain)
}

// IsRevoking reports whether a key is still valid that a person has ordered deleted.
func IsRevoking(object *v1alpha1.CoderAIGatewayKey) bool {
	return len(CondemnedKeys(object)) > 0 ||
		condition.Of(object.Status.Conditions).Reason == v1alpha1.ReasonRevocationPending
}

// IsTriggered reports whether the spec has a trigger that no key has served.
func IsTriggered(object *v1alpha1.CoderAIGatewayKey) bool {
	return Facts{Object: object, status: &object.Status}.isTriggered()
}

// StopsCreates reports whether a triggered key waits for a person under this reason.
func StopsCreates(r v1alpha1.Reason) bool {
	return condition.Verdict{Reason: r}.Stalls() && r != v1alpha1.ReasonInvalidWindow &&
		r != v1alpha1.ReasonRolloutStuck
}

// IsInFormerDeployment reports whether a key lies in a Coder that the object has left, and so is out of its reach.
func IsInFormerDeployment(s *v1alpha1.CoderAIGatewayKeyStatus, key v1alpha1.CoderAIGatewayKeyIdentity) bool {
	return slices.ContainsFunc(s.FormerDeployments, func(former formerDeployment) bool { return isIn(s, former, key) })
}

// isIn reports whether a key was created in a former deployment. After a move to a copy of it, only the serial tells.
func isIn(s *status, former formerDeployment, key identity) bool {
	return key.DeploymentID == former.DeploymentID &&
		(former.DeploymentID != s.DeploymentID || key.Serial < former.BelowSerial)
}
