package lifecycle

import (
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
)

// maintain puts back what someone has stripped from the object or its Secret.
func (d *decision) maintain() {
	if !d.hasFinalizer() && (d.status.DeploymentID != "" || len(d.listed) > 0) {
		d.do(Step{Action: AddFinalizer})
	}
	if d.needsTidying() {
		d.doLive(Step{Action: Tidy})
	}
	if d.status.CurrentKey != nil && !d.Secret.Exists {
		d.recheckSecret()
	}
	d.reportConnection()
}

// conclude derives the conditions, and decides whether status is worth storing.
func (d *decision) conclude() Plan {
	s, before, generation := d.status, &d.Object.Status, d.Object.Generation
	said := condition.Of(before.Conditions)
	if action := d.plan.Step.Action; said.Reason == v1alpha1.ReasonSecretWriteRejected && (action == Tidy || action == Fence) {
		d.verdict = d.verdict.Or(said) // Trying the write again does not end the stall; its success does.
	}
	if !d.verdict.Exists() {
		d.reportReady()
	}
	if d.verdict.Stalls() && d.verdict.Reason != said.Reason {
		d.warn(string(d.verdict.Reason), "%s", d.verdict.Message)
	}
	s.ObservedGeneration = generation
	if d.verdict.Settled() && !d.wanted {
		s.AppliedGeneration = generation
	}

	condition.Set(&s.Conditions, d.isReady(), d.verdict, generation, d.Now)
	if s.CurrentKey != nil && !d.deleting && (d.triggered() || d.currentIsStolen()) {
		// `kubectl wait` ignores a condition of an older generation, and so waits for the new key.
		ready := meta.FindStatusCondition(s.Conditions, v1alpha1.ConditionReady)
		ready.ObservedGeneration = generation - 1
	}

	switch action := d.plan.Step.Action; {
	case action == None && !d.plan.Brief:
		d.plan.Store = !sameStatus(before, s)
	case action == None || action.followsStatus():
		d.plan.Store = differsInSubstance(*before, *s)
	}
	return d.plan
}

// isReady is true while the Secret holds the current key and nothing shows it revoked.
func (d *decision) isReady() bool {
	if current := d.status.CurrentKey; current == nil || current.Revoked {
		return false
	}
	if d.valueIsUndecided() {
		return meta.IsStatusConditionTrue(d.Object.Status.Conditions, v1alpha1.ConditionReady)
	}
	return d.holdsCurrent()
}

func (d *decision) reportReady() {
	if d.status.CurrentKey == nil || d.wanted {
		d.report(v1alpha1.ReasonIssuingKey, "Waiting to issue a key. No action is needed.")
		return
	}
	d.report(v1alpha1.ReasonReady, "Secret %s holds key %s.", d.spec.SecretName, d.status.CurrentKey.Name)
}

// differsInSubstance ignores what only describes progress. That is stored when the work is done, not at each step.
func differsInSubstance(before, after v1alpha1.CoderAIGatewayKeyStatus) bool {
	for _, conditionType := range []string{v1alpha1.ConditionReady, v1alpha1.ConditionStalled} {
		if meta.IsStatusConditionTrue(before.Conditions, conditionType) != meta.IsStatusConditionTrue(after.Conditions, conditionType) {
			return true
		}
	}
	after.Conditions, after.NextRotationTime = before.Conditions, before.NextRotationTime
	after.ObservedGeneration, after.AppliedGeneration = before.ObservedGeneration, before.AppliedGeneration
	return !sameStatus(&before, &after)
}

func sameStatus(a, b *v1alpha1.CoderAIGatewayKeyStatus) bool {
	return equality.Semantic.DeepEqual(a, b)
}
