package cli_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
)

func TestStatusNamesTheKeyThatAdoptDidNotWaitFor(t *testing.T) {
	w := newWorld(t)
	w.Connect()
	w.Create(w.secretWith("gw", w.Coder.AddKey("by-hand").Secret))
	w.run("adopt gw --wait=false").wants(0, "leave it in Coder", "coder-keys status gw").lacks("keys delete")
	w.AwaitReason("gw", v1alpha1.ReasonReady)
	w.Until("the old key is known to be idle", 10*time.Minute, func() bool {
		return w.Key("gw").Status.HandedOverKey.Use == v1alpha1.UseNever
	})
	w.run("status gw").wants(3, "`coder ai-gateway keys delete by-hand`")
}

func TestStatusSuggestsAdoptOnlyWhereItWouldWork(t *testing.T) {
	w := newWorld(t)
	w.Connect()
	taken := w.secretWith("taken", "x")
	taken.OwnerReferences = []metav1.OwnerReference{externalSecret}
	w.Create(taken)
	w.Create(w.secretWith("free", "x"))
	w.run("create taken").wants(3, "SecretNotOwned")
	w.run("create free").wants(3, "SecretNotOwned")
	w.run("status taken").wants(3, "Next step: Secret taken belongs to ExternalSecret/vault").lacks("adopt")
	w.run("status free").wants(3, "adopt free -n "+w.Namespace)
}

func TestAManifestCanTakeOverFromConnect(t *testing.T) {
	w := newWorld(t)
	w.run("connect --local").wants(0)
	_, err := w.Cluster.KubectlWithInput(t.Context(), `# From Git.
{apiVersion: coder.com/v1alpha1, kind: CoderControlPlane, metadata: {name: coder},
 spec: {connectionSecretName: coder-connection, aiGateway: {allowKeys: true}, renewToken: false}}`,
		"apply", "-n", w.Namespace, "--server-side", "-f", "-")
	w.Must(err)
	w.run("connect").wants(0)
	equal(w, "allowKeys", w.ControlPlane().Spec.AIGateway.AllowKeys, true)
}

func TestConnectDoesNotTakeItselfForAGitOpsTool(t *testing.T) {
	w := newWorld(t)
	w.run("connect --allow-keys").wants(0)
	w.run("connect --allow-keys=false").wants(0).lacks("warning")
}
