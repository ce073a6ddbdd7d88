//go:build e2e

// Package e2e tests that the operator can run unattended, on a real API server and kube-controller-manager with a
// simulated Coder and kubelet. Run it with -v to see each test's figures.
package e2e

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/harness"
	"coder-key-operator/test/harness/cluster"
)

const (
	keyName = "ai-gateway-key"
	day     = 24 * time.Hour
)

type keySpec = v1alpha1.CoderAIGatewayKeySpec

// start returns a connected operator and a Ready key object.
func start(t *testing.T, options harness.Options, changes ...func(*keySpec)) *harness.Env {
	t.Helper()
	t.Parallel()
	options.Cluster = harness.SharedCluster(t, cluster.Options{ControllerManager: true})
	env := harness.New(t, options)
	env.Connect()
	env.CreateKey(keyName, changes...)
	env.AwaitReason(keyName, v1alpha1.ReasonReady)
	return env
}

// rotate triggers a rotation, and waits for the new key.
func rotate(env *harness.Env) {
	old := env.Key(keyName).Status.CurrentKey.Serial
	env.EditKey(keyName, func(spec *keySpec) { spec.Rotation.Trigger = fmt.Sprint("after-", old) })
	awaitSuccessor(env, old)
}

// awaitSuccessor takes any higher serial: a create that meets a token renewal is refused, and uses one up.
func awaitSuccessor(env *harness.Env, serial int64) {
	env.Until(fmt.Sprintf("key %d has been replaced", serial), time.Minute, func() bool {
		return env.Key(keyName).Status.CurrentKey.Serial > serial
	})
}

func awaitReason(env *harness.Env, reason v1alpha1.Reason) {
	env.Until("the reason is "+string(reason), time.Minute, func() bool {
		return harness.Reason(env.Key(keyName).Status.Conditions) == reason
	})
}

func expect[V any](t *testing.T, what string, got, want V) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func expectEmptyCoder(t *testing.T, env *harness.Env) {
	t.Helper()
	expect(t, "keys in Coder", env.Coder.KeyNames(), nil)
	expect(t, "minted tokens in Coder", env.Coder.MintedTokenNames(), nil)
}
