package v1alpha1

import (
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"coder-key-operator/test/harness/fixture"
)

// survives checks that reading and writing an object loses and changes nothing.
func survives[T any](t *testing.T, file string) {
	t.Helper()
	written, err := yaml.Marshal(fixture.Read[T](t, file))
	if err != nil {
		t.Fatal(err)
	}
	var fields map[string]any
	if err := yaml.Unmarshal(written, &fields); err != nil {
		t.Fatal(err)
	}
	fixture.Same(t, fields, *fixture.Read[map[string]any](t, file))
}

func TestStoredObjectsOpenWhole(t *testing.T) {
	survives[CoderAIGatewayKey](t, "key-v1.yaml")
	survives[CoderControlPlane](t, "controlplane-v1.yaml")
}

func TestAccessorsTellAZeroFromAnOmission(t *testing.T) {
	var key CoderAIGatewayKeyRetiring
	waits := func(r CoderAIGatewayKeyRotationSpec) []time.Duration {
		return []time.Duration{
			r.Interval(), r.GraceEnd(key).Sub(key.ReplacedAt.Time), r.Deadline(key).Sub(r.GraceEnd(key)),
		}
	}
	fixture.Same(t, waits(CoderAIGatewayKeyRotationSpec{}), []time.Duration{
		30 * 24 * time.Hour, time.Hour, 24 * time.Hour,
	})
	fixture.Same(t, waits(fixture.Read[CoderAIGatewayKey](t, "key-v1.yaml").Spec.Rotation),
		[]time.Duration{0, 10 * time.Minute, 0})
}
