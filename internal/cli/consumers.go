package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/consumers"
	"coder-key-operator/internal/kube"
)

// Status has only the consumers that the operator follows, and it may lack the right to see one, or have stopped.
// So a command on one object also looks for itself.

// scan is what reads an object's key now.
type scan struct {
	consumers.Readers
	// err says why there may be more.
	err error
}

// scanReaders makes one list for each kind.
func (s *session) scanReaders(ctx context.Context, key *keyObject) scan {
	secret := client.ObjectKey{Namespace: key.Namespace, Name: key.Spec.SecretName}
	survey := consumers.Scan(ctx, &kube.Client{Live: s.client}, key.Namespace, secret)
	if survey.Err == nil && len(survey.Refusals) > 0 {
		return scan{survey.Of(secret), errors.New(survey.Refusals[0])}
	}
	return scan{survey.Of(secret), survey.Err}
}

// names returns each reader as Kind/name.
func (r scan) names() []string {
	names := namesOf(r.Workloads)
	for _, pod := range r.Others() {
		names = append(names, pod.Owner.String())
	}
	return distinct(names)
}

// leftBehind returns the readers with pods from before the current key, which status does not mention.
func (s *session) leftBehind(key *keyObject, r scan) []v1alpha1.CoderConsumer {
	current, followed := key.Status.CurrentKey, namesOf(key.Status.Consumers)
	// With no older key left, an old pod has exited, or does not need the key.
	if current == nil || !isRollSent(key) || len(key.Status.RetiringKeys)+len(formerKeys(key)) == 0 {
		return nil
	}
	order := consumers.Order{
		SecretName: key.Spec.SecretName, KeyName: current.Name, IssuedAt: current.IssuedAt.Time,
		Round: 1, Scope: consumers.RollNone,
	}
	if restart := key.Status.ConsumerRestart; restart != nil {
		order.Round = restart.Round
	}
	return slices.DeleteFunc(order.Assess(r.Readers, nil, s.now()), func(c v1alpha1.CoderConsumer) bool {
		return c.OldPodCount == 0 || slices.Contains(followed, c.String())
	})
}

// reportConsumers follows a new key. It promises a restart only of what is being restarted.
func (s *session) reportConsumers(key *keyObject, r scan) {
	restartByHand := func(name string) {
		s.warnf("the operator did not restart %s, and a gateway reads its key only at start. "+
			"If nothing else does, run %s.",
			name, s.commandLine("kubectl", "rollout", "restart", strings.ToLower(name)))
	}
	for _, c := range key.Status.Consumers {
		switch {
		case c.State == v1alpha1.ConsumerDone:
		case c.State == v1alpha1.ConsumerPending:
			restartByHand(c.String())
		case c.State != v1alpha1.ConsumerRolling:
			s.warnf("%s", consumerLine(c))
		case c.Message != "":
			s.warnf("%s is restarting. %s", c, c.Message)
		default:
			s.printf("%s is restarting.", c)
		}
	}
	followed := namesOf(key.Status.Consumers)
	for _, name := range namesOf(r.Workloads) {
		if !slices.Contains(followed, name) {
			restartByHand(name)
		}
	}
	switch {
	case !isRolloutOver(key):
		if !s.waitForConsumers {
			s.printf("%s shows how far the consumers have come.", s.suggest("status", key.Name))
		}
	case len(followed)+len(r.names()) > 0:
	case r.err != nil:
		s.warnf("check that the gateways restart, because their workloads could not be listed: %v", r.err)
	default:
		s.printf("No workload uses the Secret. Restart any gateway that gets the key in another way.")
	}
}
