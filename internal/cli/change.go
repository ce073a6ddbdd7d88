package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
)

// edit changes a key object's spec, and returns what a person has to agree to first, if anything.
// It runs again whenever the object changed before the write.
type edit func(key *v1alpha1.CoderAIGatewayKey) (consequences []string, err error)

// changeCommand completes a command that changes one key object's spec.
func (s *session) changeCommand(cmd *cobra.Command, run runFunc) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = oneName, s.completeKey
	s.addYesFlag(cmd)
	s.addWaitFlags(cmd)
	return s.clusterCommand(cmd, s.dialed(run))
}

// change stores an edit of the given field, and returns the object as stored.
//
// The write is conditional on the version that the person was asked about. If the object has moved on and the
// consequences with it, as when the kill switch is thrown while the question is open, they are asked again.
func (s *session) change(ctx context.Context, name, field string, edit edit) (*v1alpha1.CoderAIGatewayKey, error) {
	var first, key *v1alpha1.CoderAIGatewayKey
	var agreed []string
	err := retry.RetryOnConflict(conflictBackoff, func() error {
		before, err := s.getKey(ctx, name)
		if err != nil {
			return err
		}
		if first != nil && first.UID != before.UID {
			return errDeleted
		}
		if before.DeletionTimestamp != nil {
			return fmt.Errorf("%s is being deleted; %s shows how far that is", name, s.suggest("status", name))
		}
		key = before.DeepCopy()
		consequences, err := edit(key)
		if err != nil || equality.Semantic.DeepEqual(before.Spec, key.Spec) {
			return err
		}
		if first == nil {
			first = before
			s.warnOfGitOps(before, field)
		}
		if consequences = append(consequences, liftedStalls(before.Status)...); !slices.Equal(consequences, agreed) {
			if err := s.agree(ctx, consequences); err != nil {
				return err
			}
			agreed = consequences
		}
		return s.client.Patch(ctx, key, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	})
	return key, err
}

// liftedStalls describes the safety stops that any change of the spec ends.
func liftedStalls(status v1alpha1.CoderAIGatewayKeyStatus) []string {
	var stalls []string
	if status.KillSwitchGeneration != 0 {
		stalls = append(stalls, "This lifts the kill switch: someone deleted the key in Coder, "+
			"and the operator will be free to issue another to the same Secret.")
	}
	if status.AnswerMismatchGeneration != 0 {
		stalls = append(stalls, "This ends CoderAnswerMismatch: Coder answered a create with a key that was not "+
			"asked for, and the operator will be free to try again.")
	}
	if status.DeploymentChangedGeneration != 0 {
		stalls = append(stalls, "This accepts another Coder deployment: the control plane no longer reaches the one "+
			"that issued the key, and the operator will issue keys in the new one.")
	}
	return stalls
}

// undone is the error for a change that was overwritten before it took effect.
func undone(field string) error {
	return fmt.Errorf("someone changed %s back before it took effect; if that was a GitOps tool, make the change in Git", field)
}
