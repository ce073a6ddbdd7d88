//go:build e2e

package e2e

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/harness"
)

func TestNamespaceDeletion(t *testing.T) {
	t.Parallel()
	t.Run("with the operator running", func(t *testing.T) {
		env := startWithThreeKeys(t, harness.Options{})
		awaitNamespaceGone(t, env, deleteNamespace(env))
		expectEmptyCoder(t, env)
		expect(t, "cleanup records", len(env.Records()), 0)
	})

	t.Run("with the operator started afterwards", func(t *testing.T) {
		env := startWithThreeKeys(t, harness.Options{})
		env.StopOperator()
		namespace := deleteNamespace(env)
		env.Jump(time.Hour)
		expect(t, "keys in Coder before the operator starts", len(env.Coder.Keys()), 3)
		env.StartOperator()
		awaitNamespaceGone(t, env, namespace)
		expectEmptyCoder(t, env)
		expect(t, "cleanup records", len(env.Records()), 0)
	})

	t.Run("with Coder down", func(t *testing.T) {
		env := startWithThreeKeys(t, harness.Options{})
		env.Coder.SetDown(true)
		namespace := deleteNamespace(env)
		awaitGone(env, 5*time.Minute, env.Key(keyName), env.Key("second"))
		env.Eventually("the namespace is gone", func() bool { return env.Gone(namespace) })
		expect(t, "cleanup records", len(env.Records()), 2)

		env.Coder.SetDown(false)
		env.Until("the keys are gone", time.Minute, func() bool { return len(env.Coder.Keys()) == 0 })
		awaitGone(env, 5*time.Minute, tokenSecret(env)) // The records of keys so new wait out the settle window.
		expectEmptyCoder(t, env)
		expect(t, "cleanup records", len(env.Records()), 0)
	})
}

// startWithThreeKeys has two objects, one of them with a retiring key.
func startWithThreeKeys(t *testing.T, options harness.Options) *harness.Env {
	env := start(t, options)
	env.CreateKey("second")
	env.AwaitReason("second", v1alpha1.ReasonReady)
	rotate(env)
	return env
}

// deleteNamespace returns once Kubernetes has removed all that no finalizer holds.
func deleteNamespace(env *harness.Env) *corev1.Namespace {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: env.Namespace}}
	env.Delete(namespace)
	env.Eventually("Kubernetes has been through the namespace", func() bool {
		return env.Gone(namespace) || len(namespace.Status.Conditions) > 0
	})
	return namespace
}

func awaitNamespaceGone(t *testing.T, env *harness.Env, namespace *corev1.Namespace) {
	begin := env.Clock.Now()
	awaitGone(env, 5*time.Minute,
		&v1alpha1.CoderControlPlane{ObjectMeta: env.Meta(harness.ControlPlaneName)}, tokenSecret(env))
	t.Logf("the operator's finalizers were gone after %s", env.Clock.Now().Sub(begin).Round(time.Second))
	env.Eventually("the namespace is gone", func() bool { return env.Gone(namespace) })
}

// Argo CD deletes in the foreground: the garbage collector usually takes the Secret first, which looks like drift.
func TestForegroundDeletion(t *testing.T) {
	t.Parallel()
	foreground := client.PropagationPolicy(metav1.DeletePropagationForeground)
	for name, remove := range map[string]func(env *harness.Env, key, plane client.Object){
		"of the key and then the control plane": func(env *harness.Env, key, plane client.Object) {
			env.Delete(key, foreground)
			awaitGone(env, time.Minute, key)
			env.Delete(plane, foreground)
		},
		"of both at once": func(env *harness.Env, key, plane client.Object) {
			env.Delete(plane, foreground)
			env.Delete(key, foreground)
		},
		"with the garbage collector ahead of the operator": func(env *harness.Env, key, plane client.Object) {
			env.StopOperator()
			env.Delete(key, foreground)
			env.Delete(plane, foreground)
			// The Secret does not block its owner's deletion, so the garbage collector may leave it until then.
			secret := &corev1.Secret{ObjectMeta: env.Meta(keyName)}
			env.Must(client.IgnoreNotFound(env.Client.Delete(t.Context(), secret)))
			env.StartOperator()
		},
	} {
		t.Run(name, func(t *testing.T) {
			env := start(t, harness.Options{})
			rotate(env)
			creates, mints := env.Coder.Count(codersim.CreateKey), env.Coder.Count(codersim.MintToken)
			key, plane := env.Key(keyName), env.ControlPlane()

			remove(env, key, plane)
			awaitGone(env, time.Minute, key, plane, tokenSecret(env), &corev1.Secret{ObjectMeta: env.Meta(keyName)})
			expect(t, "keys created", env.Coder.Count(codersim.CreateKey), creates)
			expect(t, "tokens minted", env.Coder.Count(codersim.MintToken), mints)
			expectEmptyCoder(t, env)
			expect(t, "cleanup records", len(env.Records()), 0)
		})
	}
}

func TestForegroundDeletionWithRetainLeavesAWorkingSecret(t *testing.T) {
	env := start(t, harness.Options{}, func(spec *keySpec) { spec.DeletionPolicy = v1alpha1.DeletionPolicyRetain })
	rotate(env)
	key := env.Key(keyName)
	current := key.Status.CurrentKey.Name

	env.Delete(key, client.PropagationPolicy(metav1.DeletePropagationForeground))
	awaitGone(env, time.Minute, key)
	env.RunFor(10 * time.Minute)
	expect(t, "the key in the Secret", env.KeyInSecret(keyName), current)
	expect(t, "keys in Coder", env.Coder.KeyNames(), []string{current})
}

func tokenSecret(env *harness.Env) *corev1.Secret {
	return env.TokenSecret(env.Namespace)
}

func awaitGone(env *harness.Env, limit time.Duration, objects ...client.Object) {
	env.Until("the deleted objects are gone", limit, func() bool {
		objects = slices.DeleteFunc(objects, env.Gone)
		return len(objects) == 0
	})
}
