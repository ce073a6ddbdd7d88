package cli_test

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"coder-key-operator/api/v1alpha1"
)

func TestCreateWaitsForTheFirstKey(t *testing.T) {
	w := newWorld(t)
	w.run("create gw").wants(1, "no control plane coder", "connect --allow-keys")
	w.run("connect").wants(0)
	w.run("create early").wants(3, "NotAllowed")
	w.run("connect --allow-keys").wants(0)

	var printed v1alpha1.CoderAIGatewayKey
	out := w.run("create gw -o json").wants(0, "aigateway.keySecret.name=gw").stdout
	w.Must(yaml.UnmarshalStrict([]byte(out), &printed))
	equal(w, "kind", printed.Kind, v1alpha1.KindKey)
	equal(w, "key", printed.Status.CurrentKey.Name, w.liveKeyIn("gw").Name)

	equal(w, "who set the finalizer", finalizerOwner(w.Key("gw")), "coder-keys-cli")

	w.run("create gw").wants(1, "exists already")
	w.run("create other --secret-name gw").wants(3, "SecretNotOwned")
	w.run("create late --window", "every Tuesday").wants(2, `schedule "every Tuesday" is not a cron line`)
}

func finalizerOwner(key *v1alpha1.CoderAIGatewayKey) string {
	for _, write := range key.ManagedFields {
		if strings.Contains(string(write.FieldsV1.GetRawBytes()), v1alpha1.KeyFinalizer) {
			return write.Manager
		}
	}
	return ""
}

func TestWithNoOperatorCreateSaysSoAndLeavesNoFinalizer(t *testing.T) {
	w := newWorldWithKey(t)
	w.StopOperator()
	w.run("create late --timeout 200ms").wants(4, "is not running")
	late := w.Key("late")
	w.Delete(late)
	equal(w, "gone", w.Gone(late), true)
}

func TestDryRunPrintsAManifestWithoutACluster(t *testing.T) {
	w := newWorld(t)
	manifest := w.run("create gw --dry-run --kubeconfig /dev/null --secret-name key --interval 7d --consumer-wait 0 "+
		"--restart-consumers=false --deletion-policy retain --window-duration 2h --window",
		"0 9 * * TUE").wants(0).stdout
	equal(w, "manifest", manifest, `apiVersion: coder.com/v1alpha1
kind: CoderAIGatewayKey
metadata:
  name: gw
  namespace: `+w.Namespace+`
spec:
  controlPlaneRef:
    name: coder
  deletionPolicy: Retain
  restartConsumers: false
  rotation:
    consumerWaitSeconds: 0
    intervalSeconds: 604800
    window:
      durationSeconds: 7200
      schedule: 0 9 * * TUE
  secretName: key
`)
	w.run("create gw --dry-run=server --interval 1h").wants(2, "intervalSeconds", "1 day")
	w.run("create gw --dry-run=server").wants(0, "secretName: gw")
	w.run("status gw").wants(1, "there is no")

	_, err := w.Cluster.KubectlWithInput(t.Context(), manifest, "apply", "-f", "-")
	w.Must(err)
	equal(w, "secretName", w.Key("gw").Spec.SecretName, "key")
}
