package lifecycle

import (
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
)

// blip is how long Coder may be unavailable before an idle object says so. One lost answer should not
// rewrite every object twice.
const blip = 30 * time.Second

// plan turns the sum of the results into a plan, with the conditions.
func (f Facts) plan(sum result) Plan {
	said, generation := condition.Of(f.Object.Status.Conditions), f.Object.Generation
	if problem := f.coderProblem(); problem.Exists() {
		if due := f.Coder.ProblemSince.Add(blip); problem.Stalls() || !said.Settled() || f.hasReached(due) {
			sum.verdict = sum.verdict.Or(problem)
		} else {
			sum = sum.then(result{wake: due})
		}
	}
	if action := sum.step.Action; said.Reason == v1alpha1.ReasonSecretWriteRejected && (action == Tidy || action == Fence) {
		sum.verdict = sum.verdict.Or(said) // Trying the write again does not end the stall; its success does.
	}
	s, wanted := f.status.DeepCopy(), f.cause() != ""
	switch {
	case sum.verdict.Exists():
	case wanted:
		sum.say(v1alpha1.ReasonIssuingKey, "Waiting to issue a key. No action is needed.")
	default:
		sum.say(v1alpha1.ReasonReady, "Secret %s holds key %s.", f.spec().SecretName, s.CurrentKey.Name)
	}
	if sum.verdict.Stalls() && sum.verdict.Reason != said.Reason {
		sum.warn(string(sum.verdict.Reason), "", "%s", sum.verdict.Message)
	}

	s.ObservedGeneration = generation
	if sum.verdict.Settled() && !wanted {
		s.AppliedGeneration = generation
	}
	condition.Set(&s.Conditions, f.isReady(), sum.verdict, generation, f.Now)
	if s.CurrentKey != nil && !f.isDeleting() && (f.isTriggered() || f.currentIsStolen()) {
		// `kubectl wait` ignores a condition of an older generation, and so waits for the new key.
		meta.FindStatusCondition(s.Conditions, v1alpha1.ConditionReady).ObservedGeneration = generation - 1
	}
	if f.status = s; sum.step.Action == Create {
		sum.step.Marked = f.marked()
	}
	return Plan{Status: *s, Events: sum.events, Step: sum.step, Order: sum.order, Wake: sum.wake}
}

// Changes reports whether the plan's status differs from a stored one.
func (p Plan) Changes(stored *v1alpha1.CoderAIGatewayKeyStatus) bool {
	return !equality.Semantic.DeepEqual(&p.Status, stored)
}

// ChangesSubstance is like Changes, but ignores what only describes progress, which is not worth a write at each step.
func (p Plan) ChangesSubstance(stored *v1alpha1.CoderAIGatewayKeyStatus) bool {
	for _, kind := range []string{v1alpha1.ConditionReady, v1alpha1.ConditionStalled} {
		if meta.IsStatusConditionTrue(stored.Conditions, kind) != meta.IsStatusConditionTrue(p.Status.Conditions, kind) {
			return true
		}
	}
	p.Status.Conditions, p.Status.NextRotationTime = stored.Conditions, stored.NextRotationTime
	p.Status.ObservedGeneration, p.Status.AppliedGeneration = stored.ObservedGeneration, stored.AppliedGeneration
	return p.Changes(stored)
}

// isReady is true while the Secret holds the current key and nothing shows it gone from Coder.
func (f Facts) isReady() bool {
	if current := f.status.CurrentKey; current == nil || current.Revoked {
		return false
	}
	if f.valueIsUndecided() {
		return meta.IsStatusConditionTrue(f.Object.Status.Conditions, v1alpha1.ConditionReady)
	}
	return f.holdsCurrent()
}

// coderProblem passes on why the latest list failed. A rule that needs Coder says it at once.
func (f Facts) coderProblem() condition.Verdict {
	problem := f.Coder.Problem
	if problem.Exists() {
		problem.Message = "CoderControlPlane " + f.spec().ControlPlaneRef.Name + ": " + problem.Message
	}
	return problem
}
