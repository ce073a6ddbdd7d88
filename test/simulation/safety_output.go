package simulation

import (
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
)

// The checks on what the operator tells people.

func (w *world) checkStatus(subject client.Object, status any, conditions []metav1.Condition) {
	encoded, err := json.Marshal(status)
	if err != nil {
		w.violate("P6", "status cannot be encoded: %v", err)
	}
	w.checkOutput("status", string(encoded))
	w.checkNoNews(subject, string(encoded))
	reconciling := meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionReconciling)
	stalled := meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionStalled)
	if len(conditions) != 3 || (reconciling && stalled) {
		w.violate("P6", "the conditions of %s are missing or disagree: %v", nameOf(subject), conditions)
	}
}

// checkEvent also holds an Event to its word that a key is gone: in an incident, people act on it.
func (w *world) checkEvent(object client.Object, message string) {
	w.checkNoNews(object, message)
	w.checkOutput("an Event", message)
	subject, claimed := strings.CutSuffix(message, " is deleted in Coder.")
	isGone := func(key *keyFacts) bool {
		isRecordedOrphan := key.twinDeleted && !key.reachedSecret && w.isRecorded(key) // Nobody has its value.
		return strings.HasSuffix(subject, " "+key.Name) && (!key.alive || isRecordedOrphan)
	}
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
