package cli_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"coder-key-operator/test/harness"
)

func TestAConsumerThatReplacesNoPodIsNotSaidToRestart(t *testing.T) {
	w := newWorldWithKey(t)
	gateway := harness.Get[appsv1.Deployment](w.Env, "coder-ai-gateway")
	w.Edit(gateway, func() { gateway.Spec.Paused = true })
	w.Create(&appsv1.DaemonSet{ObjectMeta: w.Meta("on-delete"), Spec: appsv1.DaemonSetSpec{
		Selector: gateway.Spec.Selector, Template: gateway.Spec.Template,
		UpdateStrategy: appsv1.DaemonSetUpdateStrategy{Type: appsv1.OnDeleteDaemonSetStrategyType},
	}})
	for _, line := range []string{"rotate gw", "revoke gw --yes"} {
		w.run(line).wants(0, "kubectl rollout resume deployment/coder-ai-gateway", "DaemonSet/on-delete has the update strategy OnDelete").
			lacks("is restarting")
	}
}
