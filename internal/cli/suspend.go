package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"coder-key-operator/api/v1alpha1"
)

const suspendField = "spec.suspend"

func (s *session) suspendCommand() *cobra.Command {
	return s.changeCommand(&cobra.Command{
		Use:     "suspend NAME",
		Short:   "Stop creating and retiring an object's keys",
		Long:    "Stop creating and retiring an object's keys. They stay valid. Revoking and deleting still work.",
		Example: s.examples("suspend ai-gateway-key -n coder"),
	}, s.suspend)
}

func (s *session) resumeCommand() *cobra.Command {
	return s.changeCommand(&cobra.Command{
		Use:     "resume NAME",
		Short:   "Undo suspend",
		Long:    "Undo suspend, and wait until the object is Ready. A rotation that fell due meanwhile starts now.",
		Example: s.examples("resume ai-gateway-key -n coder"),
	}, s.resume)
}

func (s *session) suspend(ctx context.Context, name string) error {
	key, err := s.change(ctx, name, suspendField, func(key *v1alpha1.CoderAIGatewayKey) ([]string, error) {
		key.Spec.Suspend = true
		return nil, nil
	})
	if err != nil {
		return err
	}
	return newKeyGoal("the operator to stop", func(key *v1alpha1.CoderAIGatewayKey) (bool, error) {
		if !key.Spec.Suspend {
			return false, undone(suspendField)
		}
		return keyState(key).observed, nil
	}, func(context.Context, *v1alpha1.CoderAIGatewayKey) {
		s.printf("%s is suspended: no key is created or retired until %s.", name, s.suggest("resume", name))
	}).await(ctx, s, key)
}

func (s *session) resume(ctx context.Context, name string) error {
	key, err := s.change(ctx, name, suspendField, func(key *v1alpha1.CoderAIGatewayKey) (consequences []string, err error) {
		// Suspending lifted the kill switch, if it was on, but this is the step that undoes the revocation.
		if current := key.Status.CurrentKey; current != nil && current.Revoked && key.Status.KillSwitchGeneration == 0 {
			consequences = []string{"The key in the Secret was deleted in Coder. This has the operator issue another."}
		}
		key.Spec.Suspend = false
		return consequences, nil
	})
	if err != nil {
		return err
	}
	return newKeyGoal(name+" to be Ready", func(key *v1alpha1.CoderAIGatewayKey) (bool, error) {
		if key.Spec.Suspend {
			return false, undone(suspendField)
		}
		return s.isHealthy(key)
	}, s.reportReady).await(ctx, s, key)
}

func (s *session) isHealthy(key *v1alpha1.CoderAIGatewayKey) (bool, error) {
	state := keyState(key)
	if state.healthy() && key.Status.CurrentKey != nil {
		return true, nil
	}
	return false, cmp.Or(state.stall(), s.issueIsStopped(key))
}

func (s *session) reportReady(_ context.Context, key *v1alpha1.CoderAIGatewayKey) {
	s.printf("%s is Ready: Secret %s holds the key %s.", key.Name, key.Spec.SecretName, key.Status.CurrentKey.Name)
	if next := key.Status.NextRotationTime; next != nil {
		s.printf("The next rotation is at %s.", s.when(next.Time))
	}
}
