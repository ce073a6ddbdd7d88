package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
)

const triggerField = "spec.rotation.trigger"

func (s *session) rotateCommand() *cobra.Command {
	return s.changeCommand(&cobra.Command{
		Use:   "rotate NAME",
		Short: "Replace a key now, with no outage",
		Long: `Replace a key now, and wait until the new one is in the Secret and its consumers are told to restart.
The old key stays valid for its grace period. For a stolen key, use revoke.`,
		Example: s.examples("rotate ai-gateway-key -n coder"),
	}, s.rotate)
}

func (s *session) rotate(ctx context.Context, name string) error {
	trigger := s.now().UTC().Format(time.RFC3339Nano)
	key, err := s.change(ctx, name, triggerField, func(key *v1alpha1.CoderAIGatewayKey) ([]string, error) {
		key.Spec.Rotation.Trigger = trigger
		return nil, s.checkNotSuspended(key)
	})
	if err != nil {
		return err
	}
	newSerial := key.Status.NextSerial
	return newKeyGoal("a new key", func(key *v1alpha1.CoderAIGatewayKey) (bool, error) {
		// The serial decides, so that a later trigger, which replaces ours, serves as well.
		if holdsKeyFrom(key, newSerial) {
			return consumersAreHandled(key), nil
		}
		wanted := key.Spec.Rotation.Trigger
		if wanted != trigger && key.Status.PendingKey == nil && (wanted == "" || wanted == key.Status.LastHandledTrigger) {
			return false, undone(triggerField)
		}
		if state := keyState(key); state.observed && state.Reason == v1alpha1.ReasonRotationBlocked {
			return false, failf(exitTimeout, "the rotation is stored, but may not start for hours (%s)", state)
		}
		return false, s.issueIsStopped(key)
	}, s.reportNewKey).await(ctx, s, key)
}

func (s *session) checkNotSuspended(key *v1alpha1.CoderAIGatewayKey) error {
	if key.Spec.Suspend {
		return failf(exitAttention, "%s is suspended, so no key would be issued; run %s first", key.Name, s.suggest("resume", key.Name))
	}
	return nil
}

// issueIsStopped returns an error if the object gets no new key until a person acts.
func (s *session) issueIsStopped(key *v1alpha1.CoderAIGatewayKey) error {
	if key.DeletionTimestamp != nil {
		return errDeleted
	}
	// A bad window stops only the scheduled rotations.
	if state := keyState(key); state.Reason != v1alpha1.ReasonInvalidWindow && state.stall() != nil {
		return state.stall()
	}
	return s.checkNotSuspended(key)
}

// holdsKeyFrom reports whether the Secret holds a live key with at least the given serial.
func holdsKeyFrom(key *v1alpha1.CoderAIGatewayKey, serial int64) bool {
	current := key.Status.CurrentKey
	return current != nil && !current.Revoked && current.Serial >= serial
}

// reportNewKey says what a replacement did, and what is still to come.
func (s *session) reportNewKey(ctx context.Context, key *v1alpha1.CoderAIGatewayKey) {
	s.printf("Secret %s holds the new key %s.", key.Spec.SecretName, key.Status.CurrentKey.Name)
	s.reportConsumers(ctx, key)
	if retiring := key.Status.RetiringKeys; len(retiring) > 0 {
		old, rotation := retiring[len(retiring)-1], key.Spec.Rotation
		s.printf("The old key %s stays valid until %s, and while it is in use until %s.",
			old.Name, s.when(rotation.GraceEnd(old)), s.when(rotation.Deadline(old)))
	}
}

// when returns a time both ways, such as "2027-01-02T08:00:00Z (in 59m)".
func (s *session) when(t time.Time) string {
	return fmt.Sprintf("%s (%s)", condition.Time(t), relative(t, s.now()))
}
