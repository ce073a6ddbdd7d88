package cli

import (
	"slices"
	"time"

	"coder-key-operator/api/v1alpha1"
)

// formerKey is a key from before an adoption that Coder may still have.
type formerKey struct {
	name string
	use  v1alpha1.KeyUse
	// inheritedAt is zero for a key that is a person's to delete.
	inheritedAt time.Time
}

func formerKeys(key *keyObject) (keys []formerKey) {
	// Status has no name for a value that Coder did not know, and so was no key.
	if old := key.Status.HandedOverKey; old != nil && old.Name != "" && !old.Inherited && old.Use != v1alpha1.UseGone {
		keys = append(keys, formerKey{name: old.Name, use: old.Use})
	}
	for _, old := range inheritedKeys(key) {
		keys = append(keys, formerKey{old.Name, old.Use, old.InheritedAt.Time})
	}
	return keys
}

// inheritedKeys leaves out those that Coder does not list, which status keeps until their grace period ends.
func inheritedKeys(key *keyObject) []v1alpha1.CoderAIGatewayKeyInherited {
	return slices.DeleteFunc(slices.Clone(key.Status.InheritedKeys),
		func(old v1alpha1.CoderAIGatewayKeyInherited) bool { return old.Use == v1alpha1.UseGone })
}

// formerKeyFindings advises to delete a key only once nothing reads it.
func (s *session) formerKeyFindings(key *keyObject) (findings []finding) {
	moved := keyState(key).ready && isRolloutOver(key)
	for _, old := range formerKeys(key) {
		f := finding{Kind: "OldKeyLeft", Text: "The key " + old.name + ", from before the adoption, "}
		inherited := !old.inheritedAt.IsZero()
		pastGrace := s.now().Sub(old.inheritedAt) > key.Spec.Rotation.GracePeriod()
		switch {
		case inherited && old.use == v1alpha1.UseInUse && pastGrace:
			f.Urgent, f.Text = true, f.Text+"is still in use. Restart what uses it; the operator then deletes it."
		case inherited:
			continue
		case moved && isIdle(old.use):
			f.Urgent, f.Text = true, f.Text+"is unused, and valid until you delete it: "+deleteInCoder(old.name)+"."
		case moved && old.use == v1alpha1.UseInUse:
			f.Text += "is still in use. Keep it until whatever uses it has stopped, and then look again."
		default:
			f.Text += "may still be needed. Keep it for now, and look again when the rollout is over."
		}
		findings = append(findings, f)
	}
	return findings
}

// oldKeyAdvice says what is left to do about the keys from before an adoption.
func (s *session) oldKeyAdvice(key *keyObject) (advice []string) {
	for _, f := range s.formerKeyFindings(key) {
		advice = append(advice, f.Text)
	}
	return advice
}
