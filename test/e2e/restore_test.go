//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/harness"
	"coder-key-operator/test/harness/cluster"
)

func TestARestoredBackupRevokesNothing(t *testing.T) {
	original := start(t, harness.Options{}, func(spec *keySpec) {
		spec.Rotation.GracePeriodSeconds = new(int64(7 * day / time.Second))
	})
	// The backup has a retiring key, and a supplied token that has expired.
	original.Pass(8 * day)
	rotate(original)
	keys, token := original.Coder.KeyNames(), workingToken(t, original)

	second, err := cluster.Start(t.Context(), cluster.Options{ControllerManager: true})
	original.Must(err)
	t.Cleanup(second.Stop)
	restored := harness.New(t, harness.Options{Cluster: second, Namespace: original.Namespace, Beside: original})
	restore(original, restored, original.Namespace)
	expectNothingRevoked := func(when string) {
		t.Helper()
		restored.RunFor(10 * time.Minute)
		restored.Jump(2 * time.Hour)
		restored.RunFor(5 * time.Minute)
		expect(t, "keys in Coder "+when, original.Coder.KeyNames(), keys)
		expect(t, "key deletions "+when, original.Coder.Count(codersim.DeleteKey), 0)
		expect(t, "the original's key "+when, original.KeyInSecret(keyName), keys[1])
		expect(t, "the restored key "+when, restored.KeyInSecret(keyName), keys[1])
		expect(t, "the original's token is alive "+when, slices.Contains(original.Coder.MintedTokenNames(), token.Name),
			true)
		expect(t, "the original's Ready "+when, harness.Ready(original.Key(keyName).Status.Conditions).Status,
			metav1.ConditionTrue)
	}

	awaitReason(restored, v1alpha1.ReasonSecretNotOwned)
	expectNothingRevoked("after the restore")
	key, plane := restored.Key(keyName), restored.ControlPlane()
	expect(t, "the restored control plane's reason", harness.Reason(plane.Status.Conditions), v1alpha1.ReasonReady)
	message := harness.Ready(key.Status.Conditions).Message
	t.Logf("the restored object says: %s", message)
	if !strings.Contains(message, "coder-keys adopt") {
		t.Error("that does not name the next step, coder-keys adopt")
	}

	restored.Delete(key)
	restored.Delete(plane)
	awaitGone(restored, time.Minute, key, plane)
	expectNothingRevoked("after deleting the restored objects")
}

// restore copies objects as a backup tool does: with new UIDs, and without status or owner references.
func restore(from, to *harness.Env, namespaces ...string) {
	const kinds = "secrets,codercontrolplanes,coderaigatewaykeys"
	for _, namespace := range append([]string{from.OperatorNamespace}, namespaces...) {
		var backup unstructured.UnstructuredList
		from.Must(backup.UnmarshalJSON([]byte(from.Kubectl("get", kinds, "-n", namespace, "-o", "json"))))
		for _, object := range backup.Items {
			object.SetUID("")
			object.SetResourceVersion("")
			object.SetOwnerReferences(nil)
			delete(object.Object, "status")
			to.Create(&object)
		}
	}
}
