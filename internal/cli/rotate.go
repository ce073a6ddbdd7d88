package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/lifecycle"
)

const triggerField = "spec.rotation.trigger"

func (s *session) rotateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rotate NAME",
		Short: "Replace a key now, with no outage",
		Long: `Replace a key now, and wait until the new one is in the Secret and its consumers
are told to restart. The old key stays valid for its grace period.
For a stolen key, use revoke.`,
		Example: s.examples("rotate ai-gateway-key -n coder --wait-for-consumers", "rotate -A -l team=a"),
	}
	s.addRolloutFlag(cmd)
	return s.changeCommand(cmd, func(ctx context.Context, selected listing[keyObject]) error {
		_, err := s.act(ctx, action{"rotate", "rotated", (*session).planRotation}, selected)
		return err
	})
}

func (s *session) planRotation(key *keyObject) (change, error) {
	if err := s.checkNotSuspended(key); err != nil {
		return change{}, err
	}
	wanted := key.DeepCopy()
	wanted.Spec.Rotation.Trigger = s.now().UTC().Format(time.RFC3339Nano)
	c := change{goal: s.throughRollout(s.rotationGoal(wanted.Spec.Rotation.Trigger, key.Status.NextSerial))}
	if isKillSwitchOn(key) {
		cause := "someone deleted the key in Coder"
		if pulled := key.Status.KillSwitch; pulled != nil && pulled.RolledBack {
			cause = "the key is gone from Coder, probably since a restore of the cluster"
		}
		c.consequences = []string{"This lifts the kill switch: " + cause + ", " +
			"and the operator will be free to issue another to the same Secret."}
	}
	return s.changeSpec(key, wanted, triggerField, c)
}

func (s *session) rotationGoal(trigger string, newSerial int64) keyGoal {
	return newKeyGoal("a new key", func(key *keyObject) (bool, error) {
		switch state := keyState(key); {
		case holdsKeyFrom(key, newSerial):
			// The serial decides, so that a later trigger, which replaces ours, serves as well.
			return s.rollHasBegun(key)
		case key.Spec.Rotation.Trigger != trigger && key.Status.PendingKey == nil && !lifecycle.IsTriggered(key):
			return false, undone(triggerField)
		case state.observed && state.Reason == v1alpha1.ReasonRotationBlocked:
			return false, failf(exitTimeout, "the rotation is stored, but may not start for hours (%s)", state)
		}
		return false, s.issueIsStopped(key)
	}, s.reportNewKey)
}

func (s *session) checkNotSuspended(key *keyObject) error {
	if key.Spec.Suspend {
		return failf(exitAttention, "it is suspended, so no key would be issued; run %s first",
			s.suggest("resume", key.Name))
	}
	return nil
}

// issueIsStopped returns an error if the object gets no new key until a person acts.
func (s *session) issueIsStopped(key *keyObject) error {
	if key.DeletionTimestamp != nil {
		return errDeleted
	}
	if state := keyState(key); state.observed && lifecycle.StopsCreates(state.Reason) {
		return state.stall()
	}
	return s.checkNotSuspended(key)
}

// reportNewKey says what a replacement did, and what is still to come.
func (s *session) reportNewKey(ctx context.Context, key *keyObject) {
	s.printf("Secret %s holds the new key %s.", key.Spec.SecretName, key.Status.CurrentKey.Name)
	s.reportConsumers(key, s.scanReaders(ctx, key))
	if retiring := key.Status.RetiringKeys; len(retiring) > 0 {
		s.reportRetiring(key, retiring[len(retiring)-1])
	}
}

func (s *session) reportRetiring(key *keyObject, old v1alpha1.CoderAIGatewayKeyRetiring) {
	if condemnedKeys(key).has(old.CoderAIGatewayKeyIdentity) {
		return
	}
	if rotation := key.Spec.Rotation; rotation.GraceEnd(old).After(s.now()) {
		s.paragraph(plain, "", "The old key %s stays valid until %s, and while it is in use until %s.",
			old.Name, s.when(rotation.GraceEnd(old)), s.when(rotation.Deadline(old)))
	} else {
		s.paragraph(plain, "", "The old key %s stays valid while it is in use, until %s.",
			old.Name, s.when(rotation.Deadline(old)))
	}
}
