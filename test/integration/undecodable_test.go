package integration

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/harness"
	"coder-key-operator/test/harness/cluster"
)

func TestAStoredUndecodableObjectHarmsOnlyItself(t *testing.T) {
	own, err := cluster.Start(t.Context(), cluster.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(own.Stop)
	s := newScene(t, harness.Options{Cluster: own})
	s.Connect()
	s.create()
	s.CreateKey("odd")
	s.awaitKey(0, atOnce)
	oddKey := s.AwaitReason("odd", v1alpha1.ReasonReady).Status.CurrentKey.Name

	// An older schema let these values in.
	const fields = "/spec/versions/0/schema/openAPIV3Schema/properties/"
	s.Kubectl("patch", "crd", "coderaigatewaykeys.coder.com", "--type=json", "-p", `[{"op": "remove", "path": "`+
		fields+`status/properties/nextRotationTime/pattern"}]`)
	s.Kubectl("patch", "crd", "codercontrolplanes.coder.com", "--type=json", "-p", `[{"op": "remove", "path": "`+
		fields+`status/properties/tokenExpiryTime/pattern"}]`)
	patch := func(text string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(text)) }
	s.StopOperator()
	s.Eventually("the values are stored", func() bool {
		return s.Client.Status().Patch(t.Context(), s.Key("odd"),
			patch(`{"status": {"nextRotationTime": "2027-01-02t03:04:05z"}}`)) == nil &&
			s.Client.Status().Patch(t.Context(), s.ControlPlane(),
				patch(`{"status": {"tokenExpiryTime": "2027-01-02t03:04:05z"}}`)) == nil
	})
	says(t, s.ControlPlane().Undecodable, "status.tokenExpiryTime")
	before := s.Key("odd").ResourceVersion
	s.StartOperator()

	event := s.AwaitEvent("odd", "Undecodable")
	equal(t, "the Event's type", event.Type, corev1.EventTypeWarning)
	says(t, event.Message, "status.nextRotationTime", "kubectl edit --subresource=status")
	says(t, s.Logs(), "cannot read status.nextRotationTime")
	s.rotate(1)
	s.RunFor(10 * atOnce)
	equal(t, "what is undecodable in the control plane", s.ControlPlane().Undecodable, "")
	equal(t, "untracked keys", s.ControlPlane().Status.UntrackedKeyCount, 0)
	equal(t, "the odd object's version", s.Key("odd").ResourceVersion, before)
	equal(t, "its key is valid", slices.Contains(s.Coder.KeyNames(), oddKey), true)

	s.Must(s.Client.Patch(t.Context(), s.Key("odd"), patch(`{"spec": {"rotation": {"revokeBelowSerial": 1}}}`)))
	s.Must(s.Client.Status().Patch(t.Context(), s.Key("odd"), patch(`{"status": {"nextRotationTime": null}}`)))
	s.Eventually("it is served again", func() bool { return !slices.Contains(s.Coder.KeyNames(), oddKey) })
}

func TestANumberThatIsNearlyWholeCountsAsWhole(t *testing.T) {
	s := newScene(t, harness.Options{})
	s.Connect()
	s.create()
	s.awaitKey(0, atOnce)
	s.Kubectl("patch", "gatewaykey", name, "--type=merge", "-p",
		`{"spec": {"rotation": {"consumerWaitSeconds": 3600.000000001, "revokeBelowSerial": 1.0000000001}}}`)
	s.awaitKey(1, atOnce)
	equal(t, "the wait", s.Key(name).Spec.Rotation.ConsumerWait(), time.Hour)
}
