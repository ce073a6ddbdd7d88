// Package condition derives Ready, Reconciling and Stalled, for both kinds, from one verdict.
package condition

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
)

// Verdict is a reason with a message that says what to do next. The zero value says nothing.
type Verdict struct {
	Reason  v1alpha1.Reason
	Message string
}

// New returns a verdict with a formatted message.
func New(reason v1alpha1.Reason, format string, args ...any) Verdict {
	return Verdict{reason, fmt.Sprintf(format, args...)}
}

// Of returns the verdict that stored conditions carry.
func Of(conditions []metav1.Condition) Verdict {
	if ready := meta.FindStatusCondition(conditions, v1alpha1.ConditionReady); ready != nil {
		return Verdict{v1alpha1.Reason(ready.Reason), ready.Message}
	}
	return Verdict{}
}

// Exists reports whether v says anything.
func (v Verdict) Exists() bool { return v.Reason != "" }

// Stalls reports whether v needs a person.
func (v Verdict) Stalls() bool {
	return v.Exists() && v.Reason.Condition() == v1alpha1.ConditionStalled
}

// Settled reports whether v is neither Reconciling nor Stalled.
func (v Verdict) Settled() bool { return v.Exists() && v.Reason.Condition() == "" }

// Or returns the graver of two verdicts, and v if they are equally grave.
func (v Verdict) Or(other Verdict) Verdict {
	if other.gravity() > v.gravity() {
		return other
	}
	return v
}

func (v Verdict) gravity() int {
	switch {
	case !v.Exists():
		return 0
	case v.Settled():
		return 1
	case v.Stalls():
		return 3
	default:
		return 2
	}
}

// Set writes all three conditions.
func Set(conditions *[]metav1.Condition, ready bool, verdict Verdict, generation int64, now time.Time) {
	set := func(conditionType string, holds bool) {
		status := metav1.ConditionFalse
		if holds {
			status = metav1.ConditionTrue
		}
		meta.SetStatusCondition(conditions, metav1.Condition{
			Type:               conditionType,
			Status:             status,
			Reason:             string(verdict.Reason),
			Message:            verdict.Message,
			ObservedGeneration: generation,
			LastTransitionTime: metav1.NewTime(now.Truncate(time.Second)),
		})
	}
	set(v1alpha1.ConditionReady, ready)
	set(v1alpha1.ConditionReconciling, verdict.Reason.Condition() == v1alpha1.ConditionReconciling)
	set(v1alpha1.ConditionStalled, verdict.Stalls())
}

// Time formats a time for a message.
func Time(t time.Time) string { return t.UTC().Format(time.RFC3339) }
