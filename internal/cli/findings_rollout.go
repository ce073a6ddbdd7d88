package cli

import (
	"fmt"
	"slices"
	"strings"

	"coder-key-operator/api/v1alpha1"
)

// rolloutFindings names what keeps gateways on an old key, and what happens to them when.
func (s *session) rolloutFindings(key *keyObject) (findings []finding) {
	// RolloutStuck's message has each cause already.
	if stuck := consumersIn(key, v1alpha1.ConsumerStuck); len(stuck) > 0 &&
		keyState(key).Reason != v1alpha1.ReasonRolloutStuck {
		findings = found(string(v1alpha1.ReasonRolloutStuck), true, "Mend the rollout of %s.", some(namesOf(stuck)))
	}
	if manual := consumersIn(key, v1alpha1.ConsumerManual); len(manual) > 0 {
		findings = append(findings, found("ManualRestart", true,
			"The operator cannot move %s to the new key. Restart the pods that are on an old key yourself.",
			some(namesOf(manual)))...)
	}
	mayBeUsed := func(old v1alpha1.CoderAIGatewayKeyRetiring) bool { return !isIdle(old.Use) }
	if refused := refusals(key); len(refused) > 0 && slices.ContainsFunc(key.Status.RetiringKeys, mayBeUsed) {
		findings = append(findings, found("ManualRestart", true, "Make sure that every gateway restarts, "+
			"because the operator could not see to that: %s.", strings.Join(refused, "; "))...)
	}
	blocked := len(findings) > 0 || keyState(key).Reason == v1alpha1.ReasonRolloutStuck
	if moving := consumersIn(key, v1alpha1.ConsumerPending, v1alpha1.ConsumerRolling); len(moving) > 0 {
		advice := "Wait for %s to reach the new key."
		if !key.Spec.RestartsConsumers() {
			advice = "Restart %s, if nothing else has: restartConsumers is off."
		}
		findings = append(findings, found("RollingOut", false, advice, some(namesOf(moving)))...)
	}
	return append(findings, s.deadlineFindings(key, blocked)...)
}

// deadlineFindings covers each old key that a late or blocked rollout may leave in use at its deadline.
func (s *session) deadlineFindings(key *keyObject, blocked bool) (findings []finding) {
	rotation, condemned := key.Spec.Rotation, condemnedKeys(key)
	for _, old := range key.Status.RetiringKeys {
		overdue := old.Use == v1alpha1.UseInUse && s.now().After(rotation.GraceEnd(old))
		if condemned.has(old.CoderAIGatewayKeyIdentity) || !overdue && (!blocked || isIdle(old.Use)) {
			continue
		}
		text := "Gateways may still be on the old key " + old.Name + "."
		if overdue {
			text = "The old key " + old.Name + " is still in use after its grace period: restart what uses it."
		}
		findings = append(findings, finding{"OldKeyInUse", true, text + " " + s.deadlineAdvice(key, old)})
	}
	return findings
}

// deadlineAdvice says when a key in use is deleted, and how to move that.
func (s *session) deadlineAdvice(key *keyObject, old v1alpha1.CoderAIGatewayKeyRetiring) string {
	if key.Spec.Suspend {
		return "It is kept while the object is suspended, and for a grace period after that."
	}
	return fmt.Sprintf("At %s it is deleted, and gateways on it exit. For more time, raise "+
		"spec.rotation.consumerWaitSeconds, or hold the deadline with %s.",
		s.when(key.Spec.Rotation.Deadline(old)), s.suggest("suspend", key.Name))
}

func isIdle(use v1alpha1.KeyUse) bool { return use == v1alpha1.UseUnused || use == v1alpha1.UseNever }
