package condition

import (
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
)

// The reasons are spelled out, because users' scripts and alerts depend on them.
func TestEachReasonOfAKeyMakesItsConditionTrue(t *testing.T) {
	for want, reasons := range map[string]string{
		"Ready": "Ready WaitingForGracePeriod WaitingForConsumers DeletingOrphans Suspended",
		"Ready Reconciling": "Queued RevocationPending IssuingKey RotationBlocked DeletingKeys ControlPlaneNotReady " +
			"OperatorAccessNotReady " +
			"CoderUnavailable",
		"Ready Stalled": `NotAllowed LicenseRequired CoderRejected NotSupported SecretNotOwned
			SecretNameReserved SecretWriteRejected RolloutStuck
			SecretConflict IssueFailing InvalidWindow KeyDeletedExternally CoderAnswerMismatch CoderDeploymentChanged`,
	} {
		for reason := range strings.FieldsSeq(reasons) {
			var conditions []metav1.Condition
			verdict := New(v1alpha1.Reason(reason), "Do %s.", "this")
			Set(&conditions, true, verdict, 1, time.Unix(1, 0))
			var holding []string
			for _, c := range conditions {
				if c.Status == metav1.ConditionTrue {
					holding = append(holding, c.Type)
				}
			}
			if len(conditions) != 3 || !slices.Equal(holding, strings.Fields(want)) || Of(conditions) != verdict {
				t.Errorf("%s: got %v, want %s to be True", reason, conditions, want)
			}
		}
	}
}

func TestTheGraverVerdictWinsAndOtherwiseTheFirst(t *testing.T) {
	byGravity := []Verdict{
		{}, {Reason: v1alpha1.ReasonSuspended}, {Reason: v1alpha1.ReasonIssuingKey},
		{Reason: v1alpha1.ReasonNotAllowed},
	}
	for i, first := range byGravity {
		for j, second := range byGravity {
			second.Message = "second"
			want := first
			if j > i {
				want = second
			}
			if got := first.Or(second); got != want {
				t.Errorf("%v or %v: got %v", first, second, got)
			}
		}
	}
}
