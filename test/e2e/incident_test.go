//go:build e2e

package e2e

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/harness"
)

func TestRevokeBelowSerialReplacesAStolenKeyWithinTwoSeconds(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(*harness.Env){
		"when Ready": func(*harness.Env) {},
		"when suspended": func(env *harness.Env) {
			env.EditKey(keyName, func(spec *keySpec) { spec.Suspend = true })
			env.AwaitReason(keyName, v1alpha1.ReasonSuspended)
		},
		"when rotation is blocked": func(env *harness.Env) {
			for range 10 {
				rotate(env)
			}
			env.EditKey(keyName, func(spec *keySpec) { spec.Rotation.Trigger = "one too many" })
			env.AwaitReason(keyName, v1alpha1.ReasonRotationBlocked)
		},
	} {
		t.Run(name, func(t *testing.T) {
			env := start(t, harness.Options{})
			prepare(env)
			stolen, keys := env.Key(keyName).Status.CurrentKey, len(env.Coder.Keys())
			replaced := func() bool {
				key := env.KeyInSecret(keyName)
				return key != stolen.Name && slices.Equal(env.Coder.KeyNames(), []string{key})
			}
			env.Settle()

			defer env.Clock.Pause()()
			begin, realBegin := env.Clock.Now(), time.Now()
			env.EditKey(keyName, func(spec *keySpec) { spec.Rotation.RevokeBelowSerial = stolen.Serial + 1 })
			env.Until("the Secret has a new key, and Coder no other", 2*time.Second, replaced)
			t.Logf("%d keys revoked after %s on the operator's clock; seen after %s of real time",
				keys, env.Clock.Now().Sub(begin).Round(time.Millisecond), time.Since(realBegin).Round(time.Millisecond))

			env.RunFor(time.Minute)
			expect(t, "Ready", harness.Ready(env.Key(keyName).Status.Conditions).Status, metav1.ConditionTrue)
			expect(t, "one new key is still all that Coder has", replaced(), true)
		})
	}
}

func TestDeletingOnlyTheControlPlaneCostsNoKey(t *testing.T) {
	env := start(t, harness.Options{})
	keys, plane := env.Coder.KeyNames(), env.ControlPlane()

	env.Delete(plane)
	awaitGone(env, time.Minute, plane)
	env.Pass(2 * day)
	awaitReason(env, v1alpha1.ReasonControlPlaneNotReady)
	expect(t, "Ready", harness.Ready(env.Key(keyName).Status.Conditions).Status, metav1.ConditionTrue)
	expect(t, "tokens that are kept to revoke", len(env.Coder.MintedTokenNames()), 1)

	env.CreateControlPlane()
	expectFullRecovery(t, env, keys)
}

func TestAMinuteAtTheWrongCoderCostsNoKey(t *testing.T) {
	t.Parallel()
	pointAt := func(env *harness.Env, coder *harness.Coder) {
		secret := env.Secret(harness.ConnectionSecretName)
		env.Edit(secret, func() { secret.Data = env.ConnectionSecret(coder).Data })
	}
	for name, tokenWorks := range map[string]bool{"with that Coder's token": true, "with only the URL changed": false} {
		t.Run(name, func(t *testing.T) {
			env := start(t, harness.Options{})
			keys, wrong := env.Coder.KeyNames(), env.NewCoder(codersim.Options{})
			if !tokenWorks {
				wrong.Token = env.Coder.Token
			}

			pointAt(env, wrong)
			if tokenWorks {
				awaitReason(env, v1alpha1.ReasonCoderDeploymentChanged)
			}
			env.RunFor(time.Minute)
			if !tokenWorks {
				expect(t, "the control plane's reason", harness.Reason(env.ControlPlane().Status.Conditions),
					v1alpha1.ReasonTokenRejected)
			}

			pointAt(env, env.Coder)
			expectFullRecovery(t, env, keys)
			expect(t, "creates and deletes at the wrong Coder",
				wrong.Count(codersim.CreateKey)+wrong.Count(codersim.DeleteKey), 0)
			t.Logf("minted tokens left to expire at the wrong Coder: %d", len(wrong.MintedTokenNames()))
		})
	}
}

// expectFullRecovery checks that the key is the one from before, and that rotation and deletion work again.
func expectFullRecovery(t *testing.T, env *harness.Env, keys []string) {
	t.Helper()
	awaitReason(env, v1alpha1.ReasonReady)
	env.RunFor(10 * time.Minute)
	expect(t, "keys in Coder", env.Coder.KeyNames(), keys)
	expect(t, "the key in the Secret", env.KeyInSecret(keyName), keys[0])

	rotate(env)
	key, plane := env.Key(keyName), env.ControlPlane()
	env.Delete(key)
	env.Delete(plane)
	awaitGone(env, time.Minute, key, plane, tokenSecret(env))
	expectEmptyCoder(t, env)
}
