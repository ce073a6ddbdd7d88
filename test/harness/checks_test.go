package harness

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
)

func TestAPartOfASecretIsFound(t *testing.T) {
	var known secrets
	known.add("Abcdefghij-Klmnopqrstuvwxyz012345", "")
	for text, want := range map[string]int{
		"GET /keys/Abcdefghij": 10,
		"ends in yz012345":     8,
		"Abcdefg is too short": -1,
		"":                     -1,
	} {
		if got := known.find(text); got != want {
			t.Errorf("%q: got %d, want %d", text, got, want)
		}
	}
}

func TestCheckConditions(t *testing.T) {
	stalled := func() []metav1.Condition {
		return []metav1.Condition{
			{Type: v1alpha1.ConditionReady, Status: "True", Reason: "NotAllowed", Message: "m"},
			{Type: v1alpha1.ConditionReconciling, Status: "False", Reason: "NotAllowed", Message: "m"},
			{Type: v1alpha1.ConditionStalled, Status: "True", Reason: "NotAllowed", Message: "m"},
		}
	}
	if err := CheckConditions(stalled()); err != nil {
		t.Error(err)
	}
	for name, spoil := range map[string]func([]metav1.Condition){
		"no Ready":        func(c []metav1.Condition) { c[0].Type = "Other" },
		"no Stalled":      func(c []metav1.Condition) { c[2].Type = "Other" },
		"both True":       func(c []metav1.Condition) { c[1].Status = "True" },
		"neither True":    func(c []metav1.Condition) { c[2].Status = "False" },
		"another reason":  func(c []metav1.Condition) { c[1].Reason = "Ready" },
		"another message": func(c []metav1.Condition) { c[2].Message = "n" },
	} {
		conditions := stalled()
		if spoil(conditions); CheckConditions(conditions) == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}
