package cli

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
)

// state is what an object's conditions say.
type state struct {
	condition.Verdict
	ready bool
	// observed is false while the conditions speak of an earlier spec, or of none.
	observed bool
}

func stateOf(conditions []metav1.Condition, observed bool) state {
	return state{condition.Of(conditions), meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionReady), observed}
}

func keyState(key *v1alpha1.CoderAIGatewayKey) state {
	return stateOf(key.Status.Conditions, key.Status.ObservedGeneration >= key.Generation)
}

func controlPlaneState(plane *v1alpha1.CoderControlPlane) state {
	return stateOf(plane.Status.Conditions, plane.Status.ObservedGeneration >= plane.Generation)
}

// healthy reports whether the object is Ready for its present spec, and neither Reconciling nor Stalled.
func (s state) healthy() bool { return s.observed && s.ready && s.Settled() }

// isCurrent reports whether the state says why the present spec is not applied. Queued does before that is observed.
func (s state) isCurrent() bool { return s.observed || s.Reason == v1alpha1.ReasonQueued }

func (s state) needsAttention() bool { return !s.ready || s.Stalls() }

func (s state) String() string {
	if !s.Exists() {
		return "not yet seen by the operator"
	}
	return string(s.Reason) + ": " + s.Message
}

// stall returns the error that ends a wait which only a person can bring further, or nil.
func (s state) stall() error {
	if s.observed && s.Stalls() {
		return failf(exitAttention, "%s", s)
	}
	return nil
}
