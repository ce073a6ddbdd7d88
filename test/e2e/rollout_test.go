//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/harness"
)

// consumerOf returns a consumer in status by its Kind/name. It is zero if there is none.
func consumerOf(env *harness.Env, name string) v1alpha1.CoderConsumer {
	all := env.Key(keyName).Status.Consumers
	if i := slices.IndexFunc(all, func(c v1alpha1.CoderConsumer) bool { return c.String() == name }); i >= 0 {
		return all[i]
	}
	return v1alpha1.CoderConsumer{}
}

func TestARolloutThatAQuotaBlocksIsCaughtAndMended(t *testing.T) {
	env := start(t, harness.Options{})
	node, gateway := deployGateway(env, 3)
	node.TakeStats()
	mend := env.ExhaustQuota()
	rotate(env)
	env.Until("the rollout is stuck", 2*time.Minute, func() bool {
		return harness.Reason(env.Key(keyName).Status.Conditions) == v1alpha1.ReasonRolloutStuck
	})
	key, stuck := env.Key(keyName), consumerOf(env, "Deployment/"+gateway)
	message := harness.Ready(key.Status.Conditions).Message
	t.Logf("after %s: %s", env.Clock.Now().Sub(key.Status.CurrentKey.IssuedAt.Time).Round(time.Second), message)
	expect(t, "the message has the cause", strings.Contains(message, "exceeded quota"), true)
	expect(t, "the state", stuck.State, v1alpha1.ConsumerStuck)
	expect(t, "pods: all, updated, old", []int32{stuck.Pods, stuck.UpdatedPods, stuck.OldPodCount}, []int32{3, 0, 3})

	mend()
	env.Until("the gateway is done", 3*time.Minute, func() bool {
		return consumerOf(env, stuck.String()).State == v1alpha1.ConsumerDone
	})
	current := string(env.Secret(keyName).Data[v1alpha1.KeyData])
	expect(t, "every gateway has the new key", slices.Equal(node.Keys(), []string{current, current, current}), true)
	awaitReason(env, v1alpha1.ReasonWaitingForGracePeriod)
	env.PassGrace(keyName)
	awaitReason(env, v1alpha1.ReasonReady)
	stats := node.TakeStats()
	expect(t, "failed requests and exits", stats.FailedRequests+stats.DeletedKeyExits, 0)
	expect(t, "rollouts", countRollouts(env, gateway), 1)
}
