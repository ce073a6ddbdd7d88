//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/harness"
	"coder-key-operator/test/harness/cluster"
	"coder-key-operator/tools/toolchain"
)

// installArgo adds Argo Rollouts' own CRDs to the cluster, and runs its controller for the namespace.
func installArgo(t *testing.T, env *harness.Env) {
	program, err := toolchain.Path(t.Context(), "rollouts-controller")
	env.Must(err)
	pinned := filepath.Join(env.Cluster.Root, "tools", "pinned", "rollouts-controller")
	module, err := exec.CommandContext(t.Context(), "go", "-C", pinned,
		"mod", "download", "-json", "github.com/argoproj/argo-rollouts").Output()
	env.Must(err)
	var source struct{ Dir string }
	env.Must(json.Unmarshal(module, &source))
	crds := filepath.Join(source.Dir, "manifests", "crds")
	env.Kubectl("apply", "--server-side", "-k", crds)
	env.Kubectl("wait", "--for=condition=Established", "--timeout=2m", "crd", "--all")

	// It would serve metrics and health on every interface. With no valid port it serves neither.
	controller := env.Cluster.Command(t.Context(), program, "--kubeconfig="+env.Cluster.Kubeconfig, "--namespaced",
		"--namespace="+env.Namespace, "--leader-elect=false", "--metricsPort=-1", "--healthzPort=-1", "--loglevel=warn")
	var log bytes.Buffer
	controller.Env, controller.Stderr = append(os.Environ(), "POD_NAMESPACE="+env.Namespace), &log
	env.Must(controller.Start())
	t.Cleanup(func() {
		if _ = controller.Wait(); t.Failed() {
			t.Logf("Argo's log:\n%s", &log)
		}
	})
}

// deployRollout makes a Rollout of one gateway. With borrow its template stays in a Deployment of no replicas.
func deployRollout(env *harness.Env, name, strategy string, borrow bool) {
	gateway := env.Gateway(keyName, 0)
	labels := map[string]string{"app": name}
	gateway.Name, gateway.Spec.Selector.MatchLabels, gateway.Spec.Template.Labels = name, labels, labels
	var parsed any
	env.Must(yaml.Unmarshal([]byte(strategy), &parsed))
	spec := map[string]any{"replicas": 1, "selector": gateway.Spec.Selector, "strategy": parsed}
	if borrow {
		env.Create(gateway)
		spec["workloadRef"] = map[string]string{"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
	} else {
		spec["template"] = gateway.Spec.Template
	}
	env.Create(&unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout",
		"metadata": map[string]any{"namespace": env.Namespace, "name": name}, "spec": spec,
	}})
}

func TestGatewaysUnderArgoRolloutsAreRolled(t *testing.T) {
	t.Parallel()
	// The cluster is its own, since Argo comes only once the operator has rotated a key without it.
	own, err := cluster.Start(t.Context(), cluster.Options{ControllerManager: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(own.Stop)
	env := harness.New(t, harness.Options{Cluster: own})
	env.Connect()
	env.CreateKey(keyName)
	env.AwaitReason(keyName, v1alpha1.ReasonReady)
	rotate(env)

	installArgo(t, env)
	node := env.StartKubelet()
	deployRollout(env, "plain", "canary: {}", false)
	deployRollout(env, "borrowed", "canary: {}", true)
	deployRollout(env, "gated", "canary: {steps: [{setWeight: 50}, {pause: {}}]}", false)
	awaitPhases := func(want string) {
		env.Eventually("the Rollouts are "+want, func() bool {
			return env.Kubectl("get", "rollouts", "-o", "jsonpath={.items[*].status.phase}") == want
		})
	}
	awaitState := func(name string, want v1alpha1.ConsumerState) {
		env.Eventually(name+" is "+string(want), func() bool { return consumerOf(env, name).State == want })
	}
	awaitPhases("Healthy Healthy Healthy")
	node.TakeStats()

	rotate(env)
	awaitState("Rollout/gated", v1alpha1.ConsumerManual)
	awaitState("Rollout/plain", v1alpha1.ConsumerDone)
	awaitState("Rollout/borrowed", v1alpha1.ConsumerDone)
	awaitPhases("Healthy Paused Healthy")

	// These are the writes of kubectl argo rollouts abort, and of retry with promote --full.
	setStatus := func(status string) {
		env.Kubectl("patch", "rollout", "gated", "--subresource=status", "--type=merge", "-p", `{"status":`+status+`}`)
	}
	setStatus(`{"abort":true}`)
	awaitPhases("Healthy Degraded Healthy")
	env.Until("the abort is reported", 3*time.Minute, func() bool {
		return strings.Contains(consumerOf(env, "Rollout/gated").Message, "aborted")
	})
	awaitReason(env, v1alpha1.ReasonRolloutStuck)
	setStatus(`{"abort":false,"promoteFull":true}`)
	awaitState("Rollout/gated", v1alpha1.ConsumerDone)

	current := string(env.Secret(keyName).Data[v1alpha1.KeyData])
	expect(t, "every gateway has the new key", slices.Equal(node.Keys(), []string{current, current, current}), true)
	expect(t, "moments with no ready gateway", node.TakeStats().MomentsWithoutGateway, 0)
}
