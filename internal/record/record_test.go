package record

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"coder-key-operator/internal/keyname"
	"coder-key-operator/test/harness/fixture"
)

const (
	owner      = keyname.Owner("0123456789abcdef0123456789abcdef")
	url        = "https://coder.example.com"
	deployment = "dddddddd-0000-4000-8000-000000000001"
)

var sample = Record{
	Object: "coder/gateway", Owner: owner, URL: url, DeploymentID: deployment,
	KeyNames: []string{owner.Name(1)}, BelowSerial: new(int64(4)), RetainedKeyNames: []string{owner.Name(2)},
	KeepUntil: time.Date(2030, time.January, 2, 3, 4, 5, 0, time.UTC),
}

func TestAStoredRecordOpensWhole(t *testing.T) {
	got, err := Parse(fixture.Read[corev1.ConfigMap](t, "record-v1.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	fixture.Same(t, got, sample)
}

func TestRecordsSurviveStorageUnderNamesOfTheirOwn(t *testing.T) {
	names := map[string]bool{}
	records := []Record{
		sample, {Owner: owner, DeploymentID: deployment},
		{Owner: owner, DeploymentID: deployment, BelowSerial: new(int64(0))},
		{Owner: owner, DeploymentID: deployment, ControlPlane: "coder-keys/coder"},
	}
	for _, want := range append(records, sample) {
		configMap, err := want.ConfigMap("coder-keys")
		if err != nil {
			t.Fatal(err)
		}
		got, err := Parse(configMap)
		if err != nil {
			t.Fatal(err)
		}
		fixture.Same(t, got, want)
		fixture.Same(t, configMap.Labels, fixture.Read[corev1.ConfigMap](t, "record-v1.yaml").Labels)
		names[configMap.Name] = true
	}
	fixture.Same(t, len(names), len(records))
}

func TestADamagedOrNewerRecordIsRefused(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{`"version": 1`, `"version": 2`, "format 2"},
		{`"owner": "0123`, `"owner": "`, "valid owner"},
		{deployment, "", "deploymentID"},
		{"}", "", "reading record.json"},
	} {
		configMap := fixture.Read[corev1.ConfigMap](t, "record-v1.yaml")
		configMap.Data[dataKey] = strings.Replace(configMap.Data[dataKey], c.from, c.to, 1)
		if _, err := Parse(configMap); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %q for %q: got %v, want %q", c.to, c.from, err, c.want)
		}
	}
}

func TestARecordCoversOnlyItsOwnKeysInItsOwnCoder(t *testing.T) {
	for name, want := range map[string]bool{
		owner.Name(0): true, owner.Name(1): true, owner.Name(2): false, owner.Name(3): true, owner.Name(4): false,
		owner.Name(1) + "-copy": false, "ck8s-ffffffffffffffffffffffffffffffff-1": false,
	} {
		if got := sample.Covers(name); got != want {
			t.Errorf("%s: got %v", name, got)
		}
	}
	fixture.Same(t,
		[]bool{sample.IsFor(url, deployment), sample.IsFor(url, "another"),
			sample.IsFor("https://copy.example.com", deployment)},
		[]bool{true, false, false})
}
