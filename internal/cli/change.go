package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
)

type selectionFunc func(ctx context.Context, selected listing[keyObject]) error

// changeCommand completes a command that changes the spec of one key object, or of many.
func (s *session) changeCommand(cmd *cobra.Command, run selectionFunc) *cobra.Command {
	s.addSelectionFlags(cmd)
	s.addYesFlag(cmd)
	s.addWaitFlags(cmd)
	return s.clusterCommand(cmd, s.dialed(func(ctx context.Context, name string) error {
		selected, err := s.selectKeys(ctx, name)
		if err != nil {
			return err
		}
		return run(ctx, selected)
	}))
}

// changeSpec completes a change with the one write that takes key to wanted, which differs in the given field at most.
func (s *session) changeSpec(key, wanted *keyObject, field string, c change) (change, error) {
	if key.DeletionTimestamp != nil {
		return c, fmt.Errorf("it is being deleted; %s shows how far that is", s.suggest("status", key.Name))
	}
	if equality.Semantic.DeepEqual(key.Spec, wanted.Spec) {
		return change{goal: c.goal}, nil
	}
	c.warning = gitOpsWarning(key, field, s.subject(key))
	c.consequences = append(c.consequences, stopsEndedByAnyChange(key.Status)...)
	c.write = func(ctx context.Context) error {
		err := s.client.Patch(ctx, wanted, client.MergeFromWithOptions(key, client.MergeFromWithOptimisticLock{}))
		if err == nil {
			*key = *wanted
		}
		return err
	}
	return c, nil
}

// stopsEndedByAnyChange describes the safety stops that end with the object's generation.
func stopsEndedByAnyChange(status v1alpha1.CoderAIGatewayKeyStatus) (stops []string) {
	if status.AnswerMismatchGeneration != 0 {
		stops = append(stops, "This ends CoderAnswerMismatch: Coder answered a create with a key that was not "+
			"asked for, and the operator will be free to try again.")
	}
	if status.DeploymentChangedGeneration != 0 {
		stops = append(stops, "This accepts another Coder deployment: the control plane no longer reaches the one "+
			"that issued the key, and the operator will issue keys in the new one.")
	}
	return stops
}

// undone is the error for a change that was overwritten before it took effect.
func undone(field string) error {
	return fmt.Errorf("someone changed %s back before it took effect; "+
		"if that was a GitOps tool, make the change in Git", field)
}
