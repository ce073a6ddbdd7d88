package connection

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/condition"
)

func TestATeamHearsOnlyTheReasonOfWhatItsSourceMustMend(t *testing.T) {
	source := types.NamespacedName{Namespace: "coder-keys", Name: "coder"}
	verdicts := []condition.Verdict{condition.New(v1alpha1.ReasonSecretWriteRejected, "The policy objects to team-b.")}
	for _, kind := range []coder.Kind{
		coder.Untrusted, coder.Redirected, coder.NotCoder, coder.Gated,
		coder.Unauthorized, coder.Forbidden, coder.TooNarrow,
	} {
		verdicts = append(verdicts, Explain("https://coder.example.com", &coder.Error{Kind: kind, Text: "team-b"}))
	}
	for _, verdict := range verdicts {
		told := ForTeam(verdict, source)
		if told.Reason != ForKey(verdict).Reason || strings.Contains(told.Message, "team-b") ||
			!strings.Contains(told.Message, string(verdict.Reason)) {
			t.Errorf("%s is told as %v", verdict.Reason, told)
		}
	}

	for _, verdict := range []condition.Verdict{
		{},
		Explain("https://coder.example.com", &coder.Error{Kind: coder.Unreachable}),
		Explain("https://coder.example.com", &coder.Error{Kind: coder.Unlicensed}),
	} {
		if told := ForTeam(verdict, source); told != verdict {
			t.Errorf("%v is told as %v", verdict, told)
		}
	}
}
