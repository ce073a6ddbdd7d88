package lifecycle

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/history"
)

// blip is how long Coder may be unavailable before an idle object says so. One lost answer should not
// rewrite every object twice.
const blip = 30 * time.Second

// plan turns the sum of the results into a plan, with the conditions.
func (f Facts) plan(sum result) Plan {
	said, generation := condition.Of(f.Object.Status.Conditions), f.Object.Generation
	if problem := f.coderProblem(); problem.Exists() {
		if due := f.Coder.ProblemSince.Add(blip); problem.Stalls() || !said.Settled() || f.hasReached(due) {
			sum.say(problem)
		} else {
			sum = sum.then(result{wake: due})
		}
	}
	if said.Reason == v1alpha1.ReasonSecretWriteRejected && (sum.step.Action == Tidy || sum.step.Action == Fence) {
		sum.say(said) // Trying the write again does not end the stall; its success does.
	}
	s, cause := f.status.DeepCopy(), f.cause()
	switch {
	case sum.verdict.Exists():
	case cause != "":
		sum.say(f.says().Issuing(cause))
	default:
		sum.say(f.says().Ready(s.CurrentKey.Name))
	}
	if sum.verdict.Stalls() && sum.verdict.Reason != said.Reason {
		sum.announce(f.says().Stalled(sum.verdict))
	}

	if s.ObservedGeneration = generation; s.CurrentKey != nil {
		history.Open(s, s.CurrentKey.Name) // The key may be older than the history.
	}
	if sum.verdict.Settled() && cause == "" {
		s.AppliedGeneration = generation
	}
	condition.Set(&s.Conditions, f.isReady(), sum.verdict, generation, f.Now)
	if s.CurrentKey != nil && !f.isDeleting() && (f.isTriggered() || f.currentIsRevoked()) {
		// `kubectl wait` ignores a condition of an older generation, and so waits for the new key.
		meta.FindStatusCondition(s.Conditions, v1alpha1.ConditionReady).ObservedGeneration = generation - 1
	}
	if f.status = s; sum.step.Action == Create {
		sum.step.Marked = f.marked()
	}
	return Plan{Status: *s, Events: sum.events, Step: sum.step, Order: sum.order, Wake: sum.wake}
}

// isReady is true while the Secret holds the current key and nothing shows it gone from Coder.
func (f Facts) isReady() bool {
	if f.status.CurrentKey == nil || f.currentIsGone() {
		return false
	}
	if f.valueIsUndecided() {
		return meta.IsStatusConditionTrue(f.Object.Status.Conditions, v1alpha1.ConditionReady)
	}
	return f.holdsCurrent()
}

// coderProblem passes on why the latest list failed. A rule that needs Coder says it at once.
func (f Facts) coderProblem() condition.Verdict { return f.says().ControlPlaneProblem(f.Coder.Problem) }
