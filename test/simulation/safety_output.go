package simulation

import (
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
)

// The checks on what the operator tells people.

func (w *world) checkStatus(status any, conditions []metav1.Condition) {
	encoded, err := json.Marshal(status)
	if err != nil {
		w.violate("P6", "status cannot be encoded: %v", err)
	}
	w.checkOutput("status", string(encoded))
	reconciling, stalled := meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionReconciling), meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionStalled)
	if (len(conditions) != 0 && len(conditions) != 3) || (reconciling && stalled) {
		w.violate("P6", "the conditions disagree: %v", conditions)
	}
}

// checkEvent also holds an Event to its word that a key is gone: in an incident, people act on it.
func (w *world) checkEvent(message string) {
	w.checkOutput("an Event", message)
	subject, claimed := strings.CutSuffix(message, " is deleted in Coder.")
	isGone := func(key *keyFacts) bool { return !key.alive && strings.HasSuffix(subject, " "+key.Name) }
	if claimed && !slices.ContainsFunc(w.keys, isGone) {
		w.violate("P6", "an Event is not true: %s", message)
	}
}

func (w *world) checkOutput(where, text string) {
	for _, part := range w.confidential {
		if strings.Contains(text, part) {
			w.violate("P5", "%s holds part of a key or token: %s", where, text)
		}
	}
}
