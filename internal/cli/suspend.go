package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"
)

const suspendField = "spec.suspend"

func (s *session) suspendCommand() *cobra.Command {
	return s.changeCommand(&cobra.Command{
		Use:   "suspend NAME",
		Short: "Stop creating and retiring an object's keys",
		Long: `Stop creating and retiring an object's keys. They stay valid, also past their
deadlines. Revoking and deleting still work.`,
		Example: s.examples("suspend ai-gateway-key -n coder", "suspend --all -n coder"),
	}, func(ctx context.Context, selected listing[keyObject]) error {
		_, err := s.act(ctx, action{"suspend", "suspended", (*session).planSuspension}, selected)
		return err
	})
}

func (s *session) resumeCommand() *cobra.Command {
	return s.changeCommand(&cobra.Command{
		Use:   "resume NAME",
		Short: "Undo suspend",
		Long: `Undo suspend, and wait until the object is Ready. A rotation that fell due
meanwhile starts now. A replaced key that is in use gets a new grace period.`,
		Example: s.examples("resume ai-gateway-key -n coder", "resume --all -n coder"),
	}, func(ctx context.Context, selected listing[keyObject]) error {
		_, err := s.act(ctx, action{"resume", "resumed", (*session).planResumption}, selected)
		return err
	})
}

func (s *session) planSuspension(key *keyObject) (change, error) {
	wanted := key.DeepCopy()
	wanted.Spec.Suspend = true
	goal := newKeyGoal("the operator to stop", func(key *keyObject) (bool, error) {
		if !key.Spec.Suspend {
			return false, undone(suspendField)
		}
		return keyState(key).observed, nil
	}, func(_ context.Context, key *keyObject) {
		s.printf("%s is suspended: no key is created or retired until %s.", key.Name, s.suggest("resume", key.Name))
	})
	return s.changeSpec(key, wanted, suspendField, change{goal: goal})
}

func (s *session) planResumption(key *keyObject) (change, error) {
	wanted := key.DeepCopy()
	wanted.Spec.Suspend = false
	c := change{goal: newKeyGoal("the object to be Ready", func(key *keyObject) (bool, error) {
		if key.Spec.Suspend {
			return false, undone(suspendField)
		}
		return s.isHealthy(key)
	}, func(ctx context.Context, key *keyObject) {
		s.reportReady(ctx, key)
		for _, old := range key.Status.RetiringKeys {
			s.reportRetiring(key, old)
		}
	})}
	// The kill switch was lifted while the object was suspended, but this is the step that brings a key back.
	if current := key.Status.CurrentKey; current != nil && current.Gone && !isKillSwitchOn(key) {
		c.consequences = []string{"The key in the Secret was deleted in Coder. This has the operator issue another."}
	}
	return s.changeSpec(key, wanted, suspendField, c)
}

func (s *session) isHealthy(key *keyObject) (bool, error) {
	state := keyState(key)
	if state.healthy() && key.Status.CurrentKey != nil {
		return true, nil
	}
	return false, cmp.Or(state.stall(), s.issueIsStopped(key))
}

func (s *session) reportReady(_ context.Context, key *keyObject) {
	s.printf("%s is Ready: Secret %s holds the key %s.", key.Name, key.Spec.SecretName, key.Status.CurrentKey.Name)
	if next := key.Status.NextRotationTime; next != nil {
		s.printf("The next rotation is at %s.", s.when(next.Time))
	}
}
