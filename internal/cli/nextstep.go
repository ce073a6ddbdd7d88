package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"coder-key-operator/api/v1alpha1"
)

// nextStep says what a person should do.
func (s *session) nextStep(key *v1alpha1.CoderAIGatewayKey, consumers []string) string {
	steps := []string{s.remedy(key, consumers), doomedAdvice(key), handedOverAdvice(key)}
	steps = slices.DeleteFunc(steps, func(step string) bool { return step == "" })
	return cmp.Or(strings.Join(steps, " "), "None.")
}

// doomedAdvice offers the way round an operator that cannot reach Coder, or does not run.
func doomedAdvice(key *v1alpha1.CoderAIGatewayKey) string {
	doomed := doomedKeys(key)
	if len(doomed) == 0 {
		return ""
	}
	return fmt.Sprintf("Still to be deleted in Coder: %s. If that cannot wait, delete them by hand with %s.", doomed, deleteInCoder("NAME"))
}

// remedy answers the object's state, or is empty. Where no command of ours helps, the condition's message has it.
func (s *session) remedy(key *v1alpha1.CoderAIGatewayKey, consumers []string) string {
	state, plane := keyState(key), key.Spec.ControlPlaneRef.Name
	if !state.observed {
		return "The operator has not seen the latest spec. If that lasts, check that it runs, and serves this namespace."
	}
	switch state.Reason {
	case v1alpha1.ReasonSecretNotOwned:
		// Only the operator has seen whether the Secret is free to adopt, but its command line lacks this one's context.
		return strings.Replace(state.Message, fmt.Sprintf("`coder-keys adopt %s -n %s`", key.Name, key.Namespace), s.suggest("adopt", key.Name), 1)
	case v1alpha1.ReasonKeyDeletedExternally, v1alpha1.ReasonCoderAnswerMismatch:
		return fmt.Sprintf("Find out why, in Coder's audit log. When a new key is safe, run %s.", s.suggest("rotate", key.Name))
	case v1alpha1.ReasonCoderDeploymentChanged:
		return fmt.Sprintf("Point the control plane back with %s, or accept the move with %s.", s.suggestConnect(plane), s.suggest("rotate", key.Name))
	case v1alpha1.ReasonNotAllowed:
		return fmt.Sprintf("Allow keys with %s.", s.suggestConnect(plane, "--allow-keys"))
	case v1alpha1.ReasonControlPlaneNotReady, v1alpha1.ReasonOperatorAccessNotReady:
		return fmt.Sprintf("Mend control plane %s. %s creates it, or supplies a fresh token.", plane, s.suggestConnect(plane, "--allow-keys"))
	case v1alpha1.ReasonSuspended:
		return fmt.Sprintf("Run %s when keys may rotate again.", s.suggest("resume", key.Name))
	case v1alpha1.ReasonWaitingForConsumers:
		return "Restart the gateways that still use a replaced key before its deadline, or they exit then."
	default:
	}
	switch {
	case state.Stalls():
		return state.Message
	case !state.healthy():
		return "The operator keeps trying."
	case len(key.Status.RetiringKeys) > 0 && !key.Spec.RestartsConsumers():
		return "Restart the gateways, if nothing else has, so that they load the new key."
	case consumers != nil && len(consumers) == 0:
		return fmt.Sprintf("No workload uses the Secret yet. Give the gateway's Helm chart aigateway.keySecret.name=%s.", key.Spec.SecretName)
	default:
		return ""
	}
}
