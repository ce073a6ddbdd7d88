package integration

import (
	"strings"
	"testing"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/harness"
)

func TestKubectlGetShowsTheStateAtAGlance(t *testing.T) {
	s := issued(t)
	table := s.Kubectl("get", "coder")
	says(t, strings.Join(strings.Fields(table), " "),
		"NAME SECRET READY REASON KEY AGE NEXT ROTATION AGE",
		"/gateway gateway True Ready ", s.status().NextRotationTime.UTC().Format(time.RFC3339),
		"NAME URL READY REASON USER TOKEN EXPIRY AGE",
		"/coder "+s.Coder.URL+" True Ready admin "+s.ControlPlane().Status.TokenExpiryTime.UTC().Format(time.RFC3339))
}

func TestKubectlExplainDescribesTheFields(t *testing.T) {
	s := newScene(t, harness.Options{Stopped: true})
	for path, parts := range map[string][]string{
		"coderaigatewaykeys.spec.rotation": {
			"intervalSeconds", "30 days", "gracePeriodSeconds", "consumerWaitSeconds", "revokeBelowSerial", "stolen",
		},
		"codercontrolplanes.spec": {"connectionSecretName", "ca.crt", "renewToken", "allowPlainHTTP"},
	} {
		says(t, strings.Join(strings.Fields(s.Kubectl("explain", path)), " "), parts...)
	}
}

func TestKubectlWaitWaitsForATriggeredKey(t *testing.T) {
	s := issued(t)
	wait := func() error {
		_, err := s.Cluster.Kubectl(t.Context(), "wait", "--namespace", s.Namespace,
			"--for=condition=Ready", "--timeout=0", "gatewaykey/"+name)
		return err
	}
	s.Must(wait())

	s.Coder.SetDown(true)
	s.trigger("now")
	wantReady(t, s.await(v1alpha1.ReasonCoderUnavailable, atOnce), true)
	equal(t, "appliedGeneration", s.status().AppliedGeneration, 1)
	wantRefusal(t, "kubectl wait, before the new key", wait(), "condition not met")

	s.Coder.SetDown(false)
	s.awaitKey(1, nextList)
	s.Must(wait())
	equal(t, "appliedGeneration", s.status().AppliedGeneration, 2)
}
