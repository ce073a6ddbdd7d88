package cli_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/consumers"
	"coder-key-operator/test/harness"
	"coder-key-operator/test/harness/cluster"
)

func TestAConsumerThatReplacesNoPodIsNotSaidToRestart(t *testing.T) {
	w := newWorldWithKey(t)
	gateway := harness.Get[appsv1.Deployment](w.Env, "coder-ai-gateway")
	w.Edit(gateway, func() { gateway.Spec.Paused = true })
	for _, line := range []string{"rotate gw", "revoke gw --yes"} {
		w.run(line).wants(0, "warning: Deployment/coder-ai-gateway: Manual", "It is paused").lacks("is restarting")
	}
	w.run("rotate gw --wait-for-consumers").wants(3, "the rollout needs a person", "It is paused")
	w.run("status gw").wants(3, "ManualRestart", "It is paused")
}

func TestAStuckRolloutIsCaughtAndAMendedOneIsFollowedToItsEnd(t *testing.T) {
	w := newWorldIn(t, cluster.Options{ControllerManager: true})
	w.Connect()
	w.run("create gw").wants(0)
	gateway, kubelet := w.Gateway("gw", 2), w.StartKubelet()
	w.Create(gateway)
	w.AwaitRollout(kubelet, gateway.Name)
	var pods corev1.PodList
	w.Must(w.Client.List(t.Context(), &pods, client.InNamespace(w.Namespace)))

	mend := w.ExhaustQuota()
	stuck := w.startAtTerminal(w.cli("rotate gw --wait-for-consumers"), fullScreen).shows("0 of 2 pods")
	w.Eventually("Kubernetes refuses the new pod", func() bool {
		return strings.Contains(fmt.Sprint(harness.Get[appsv1.Deployment](w.Env, gateway.Name).Status), "quota")
	})
	w.Until("the rollout is stuck", 2*time.Minute, func() bool {
		return harness.Reason(w.Key("gw").Status.Conditions) == v1alpha1.ReasonRolloutStuck
	})
	stuck.ends().wants(3, "needs a person", "quota", "\x1b[1F")
	w.run("status gw").
		wants(3, "RolloutStuck", "quota", pods.Items[0].Name, pods.Items[1].Name, "coder-keys suspend gw").
		lacks("None.")

	mend()
	old := w.liveKeyIn("gw")
	mended := w.runAtTerminal("rotate gw --wait-for-consumers").shows("Waiting for the consumers")
	w.AwaitRollout(kubelet, gateway.Name)
	w.Until("the operator has seen that", time.Minute, func() bool {
		return consumers.AllDone(w.Key("gw").Status.Consumers)
	})
	mended.ends().wants(0, "The rollout is over for Deployment/", "old key "+old.Name)
	w.run("status gw").wants(0, "Done, 2 of 2 pods")
}
