package cli

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/consumers"
	"coder-key-operator/internal/kube"
)

// consumersOf lists the workloads that use an object's Secret, all kinds side by side.
func (s *session) consumersOf(ctx context.Context, key *v1alpha1.CoderAIGatewayKey) ([]consumers.Workload, error) {
	cluster, byKind := kube.Client{Live: s.client}, make([][]consumers.Workload, len(consumers.Kinds))
	var lists errgroup.Group
	for i, kind := range consumers.Kinds {
		lists.Go(func() (err error) {
			byKind[i], err = cluster.Workloads(ctx, key.Namespace, kind)
			return err
		})
	}
	err := lists.Wait()
	return slices.DeleteFunc(slices.Concat(byKind...), func(w consumers.Workload) bool { return !w.Uses(key.Spec.SecretName) }), err
}

// consumersAreHandled reports whether the operator has restarted all that it will restart for the current key.
func consumersAreHandled(key *v1alpha1.CoderAIGatewayKey) bool {
	return key.Status.ConsumerRestart == nil || key.Status.ConsumerRestart.Finished
}

// reportConsumers goes by the workloads themselves: the operator may lack the right to roll them.
func (s *session) reportConsumers(ctx context.Context, key *v1alpha1.CoderAIGatewayKey) {
	workloads, err := s.consumersOf(ctx, key)
	if err != nil {
		s.warnf("check that the gateways restart, because their workloads could not be listed: %v", err)
	} else if len(workloads) == 0 {
		s.printf("No workload uses the Secret. Restart any gateway that gets the key in another way.")
	}
	restart := consumers.Restart{SecretName: key.Spec.SecretName, KeyName: key.Status.CurrentKey.Name}
	for _, workload := range workloads {
		name := strings.ToLower(workload.String())
		paused := workload.Manual && workload.Kind == consumers.Deployment
		if paused {
			s.warnf("%s is paused, so its pods keep the old key. Run %s.", workload, s.commandLine("kubectl", "rollout", "resume", name))
		}
		switch {
		case workload.Manual && !paused:
			s.warnf("%s has the update strategy OnDelete, so its pods keep the old key. Delete them, one at a time.", workload)
		case !restart.DoneFor(workload):
			s.warnf("the operator did not restart %s, and a gateway reads its key only at start. If nothing else does, run %s.",
				workload, s.commandLine("kubectl", "rollout", "restart", name))
		case !paused:
			s.printf("%s is restarting; follow it with %s.", workload, s.commandLine("kubectl", "rollout", "status", name))
		}
	}
}
