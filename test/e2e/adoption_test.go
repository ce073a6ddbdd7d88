//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/operator"
	"coder-key-operator/test/fake/kubelet"
	"coder-key-operator/test/harness"
	"coder-key-operator/test/harness/cluster"
)

const gatewayDeployment = "coder-ai-gateway"

func TestAHandMadeKeyIsMigratedFromManifestsAlone(t *testing.T) {
	t.Parallel()
	env := harness.New(t, harness.Options{Cluster: harness.SharedCluster(t, cluster.Options{ControllerManager: true})})
	old, unrelated := env.Coder.AddKey("by-hand"), env.Coder.AddKey("someone-elses")
	env.Create(&corev1.Secret{ObjectMeta: env.Meta(keyName), StringData: map[string]string{"key": old.Secret}})
	pods := runGateway(env)

	source := env.ConnectionSecret(env.Coder)
	source.Namespace = env.OperatorNamespace
	env.Create(source)
	applyManifests(t, env, sourceManifest(env, env.Namespace), teamManifest(env, env.Namespace), fmt.Sprintf(`
apiVersion: v1
kind: Secret
metadata:
  name: %[1]s
  namespace: %[2]s
  annotations: {coder.com/adopt-by: %[1]s, coder.com/retire-old-key: "true"}`, keyName, env.Namespace))
	// The Secret comes after the object, and the operator has to notice that by itself.
	env.Until("the Secret has a new key", 10*time.Minute, func() bool { return env.KeyInSecret(keyName) != old.Name })
	env.AwaitRollout(pods, gatewayDeployment)
	expect(t, "keys in the grace period", env.Coder.KeyNames(),
		[]string{old.Name, unrelated.Name, env.KeyInSecret(keyName)})

	passInheritance(env, func() bool { return !slices.Contains(env.Coder.KeyNames(), old.Name) })
	expect(t, "keys at the end", env.Coder.KeyNames(), []string{unrelated.Name, env.KeyInSecret(keyName)})
	expectNoFailedRequest(t, "the gateway", pods)
}

func TestThreeNamespacesAreRestoredWithOneCommandBesideAnotherCluster(t *testing.T) {
	// The other cluster has a gateway on its current key, and a retiring key that nothing uses.
	other := start(t, harness.Options{}, func(spec *keySpec) { spec.Rotation.GracePeriodSeconds = new(int64(86400)) })
	rotate(other)
	othersPods, othersKeys := runGateway(other), other.Coder.KeyNames()

	teams := []string{other.Namespace + "-a", other.Namespace + "-b", other.Namespace + "-c"}
	lost := newPlatform(t, other, other.Cluster, teams)
	source := lost.ConnectionSecret(lost.Coder)
	source.Namespace = lost.OperatorNamespace
	lost.Create(source)
	applyManifests(t, lost, sourceManifest(lost, teams...))
	for _, lost.Namespace = range teams {
		applyManifests(t, lost, teamManifest(lost, lost.Namespace))
		lost.AwaitReason(keyName, v1alpha1.ReasonReady)
	}
	rotate(lost) // So the last team's backup has a retiring key too.
	lost.StopOperator()
	formerKeys := other.Coder.KeyNames()[len(othersKeys):]
	expect(t, "keys of the lost cluster", len(formerKeys), 4)

	second, err := cluster.Start(t.Context(), cluster.Options{ControllerManager: true})
	other.Must(err)
	t.Cleanup(second.Stop)
	restored, pods := newPlatform(t, other, second, teams), map[string]*kubelet.Kubelet{}
	restore(lost, restored, teams...)
	for _, restored.Namespace = range teams {
		pods[restored.Namespace] = runGateway(restored)
		awaitReason(restored, v1alpha1.ReasonSecretNotOwned)
	}
	restored.RunFor(5 * time.Minute)
	before := runCLI(t, restored, 3, "audit", "-A")
	expect(t, "former selves that audit marks", strings.Count(before, "former self of"), 3)
	expect(t, "audit suggests a deletion", strings.Contains(before, "keys delete"), false)

	runCLI(t, restored, 0, "adopt", "-A", "--retire-old", "--yes")

	want := slices.Clone(othersKeys)
	for _, restored.Namespace = range teams {
		restored.AwaitRollout(pods[restored.Namespace], gatewayDeployment)
		want = append(want, restored.KeyInSecret(keyName))
	}
	passInheritance(restored, func() bool { return len(other.Coder.Keys()) <= len(want) })
	expect(t, "keys in Coder", slices.Sorted(slices.Values(other.Coder.KeyNames())), slices.Sorted(slices.Values(want)))
	expectNoFailedRequest(t, "the other cluster", othersPods)
	for _, team := range teams {
		expectNoFailedRequest(t, team, pods[team])
	}
	restored.RunFor(time.Minute)
	runCLI(t, restored, 0, "audit", "-A")
}

// newPlatform returns an operator for several namespaces, on another's Coder and clock.
func newPlatform(t *testing.T, beside *harness.Env, in *cluster.Cluster, teams []string) *harness.Env {
	for _, team := range teams {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: team}}
		beside.Must(client.IgnoreAlreadyExists(in.Client.Create(t.Context(), namespace)))
	}
	return harness.New(t, harness.Options{
		Cluster: in, Namespace: teams[0], Beside: beside,
		Operator: func(options *operator.Options) { options.WatchNamespaces = teams },
	})
}

func sourceManifest(env *harness.Env, teams ...string) string {
	return fmt.Sprintf(`
apiVersion: coder.com/v1alpha1
kind: CoderControlPlane
metadata: {name: coder, namespace: %s}
spec: {connectionSecretName: coder-connection, shareWith: [%s]}`, env.OperatorNamespace, strings.Join(teams, ", "))
}

func teamManifest(env *harness.Env, team string) string {
	return fmt.Sprintf(`
apiVersion: coder.com/v1alpha1
kind: CoderControlPlane
metadata: {name: coder, namespace: %[1]s}
spec: {sharedFrom: {namespace: %[2]s, name: coder}, aiGateway: {allowKeys: true}}
---
apiVersion: coder.com/v1alpha1
kind: CoderAIGatewayKey
metadata: {name: %[3]s, namespace: %[1]s}
spec: {controlPlaneRef: {name: coder}, secretName: %[3]s}`, team, env.OperatorNamespace, keyName)
}

func applyManifests(t *testing.T, env *harness.Env, manifests ...string) {
	_, err := env.Cluster.KubectlWithInput(t.Context(), strings.Join(manifests, "\n---"),
		"apply", "--server-side", "-f", "-")
	env.ExpectEvents()
	env.Must(err)
}

// runGateway returns the kubelet of a gateway that serves, with its counts at zero.
func runGateway(env *harness.Env) *kubelet.Kubelet {
	pods := env.StartKubelet()
	env.Create(env.Gateway(keyName, 2))
	env.AwaitRollout(pods, gatewayDeployment)
	pods.TakeStats()
	return pods
}

// passInheritance lets the old pods drain, jumps to the end of the default grace period, and runs on until done.
func passInheritance(env *harness.Env, done func() bool) {
	env.RunFor(6 * time.Minute)
	env.Jump(45 * time.Minute)
	env.Until("the old keys are gone", 20*time.Minute, done)
}

func expectNoFailedRequest(t *testing.T, where string, pods *kubelet.Kubelet) {
	t.Helper()
	stats := pods.TakeStats()
	t.Logf("%s: %+v", where, stats)
	expect(t, "any requests to "+where, stats.Requests > 0, true)
	expect(t, "what went wrong at "+where, stats, kubelet.Stats{Requests: stats.Requests})
}

// runCLI runs the built binary as the administrator, and returns its output.
func runCLI(t *testing.T, env *harness.Env, wantCode int, args ...string) string {
	t.Helper()
	cmd := env.Cluster.Command(t.Context(), harness.Binary(t, env.Cluster), args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+env.Cluster.Kubeconfig)
	out, err := cmd.CombinedOutput()
	t.Logf("$ coder-keys %s\n%s", strings.Join(args, " "), out)
	env.CheckNoSecrets("the CLI's output", string(out))
	if cmd.ProcessState == nil || cmd.ProcessState.ExitCode() != wantCode {
		t.Fatalf("got %v, want exit code %d", err, wantCode)
	}
	return string(out)
}
