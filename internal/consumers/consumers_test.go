package consumers

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"
)

const prefix = "ck8s-0123456789abcdef0123456789abcdef-"

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return value
}

func TestAConsumerReadsTheKeyOrAllOfTheSecret(t *testing.T) {
	for pod, want := range map[string]bool{
		"volumes: [{secret: {secretName: s}}]":                                              true,
		"volumes: [{secret: {secretName: s, items: [{key: ca}, {key: key}]}}]":              true,
		"volumes: [{projected: {sources: [{configMap: {}}, {secret: {name: s}}]}}]":         true,
		"containers: [{}, {env: [{}, {valueFrom: {secretKeyRef: {name: s, key: key}}}]}]":   true,
		"containers: [{envFrom: [{secretRef: {name: s, optional: true}}]}]":                 true,
		"initContainers: [{envFrom: [{secretRef: {name: s}}]}]":                             true,
		"volumes: [{secret: {secretName: s, items: [{key: ca, path: key}]}}]":               false,
		"volumes: [{projected: {sources: [{secret: {name: s, items: [{key: ca}]}}]}}]":      false,
		"containers: [{env: [{name: key, valueFrom: {secretKeyRef: {name: s, key: ca}}}]}]": false,
		"volumes: [{name: s, secret: {secretName: s2}}, {configMap: {name: s}}]":            false,
		"containers: [{env: [{value: s}, {valueFrom: {configMapKeyRef: {name: s}}}]}]":      false,
		"imagePullSecrets: [{name: s}]":                                                     false,
	} {
		if got := slices.Contains(secretsOf(parse[corev1.PodSpec](t, pod)), "s"); got != want {
			t.Errorf("%s: got %v", pod, got)
		}
	}
}

func TestEachSecretHasAValidAnnotationOfItsOwn(t *testing.T) {
	seen := map[string]bool{}
	long := strings.Repeat("a.", 126)
	for _, secretName := range []string{"s", long[:63], long[:63] + "b", long + "b", long + "c"} {
		name, _ := Restart{SecretName: secretName}.Annotation()
		if problems := validation.IsQualifiedName(name); len(problems) > 0 || seen[name] {
			t.Errorf("%s: %q is taken or invalid: %v", secretName, name, problems)
		}
		seen[name] = true
	}
}

// Workloads keep these annotations across upgrades, so they are spelled out.
func TestARestartIsDoneOnceTheWorkloadCarriesItOrALaterOne(t *testing.T) {
	for carried, want := range map[string][2]bool{
		"":                  {false, false},
		prefix + "9/again":  {false, false},
		prefix + "10":       {true, false},
		prefix + "10/again": {true, true},
		prefix + "11":       {true, true},
		"ck8s-ffffffffffffffffffffffffffffffff-11": {false, false},
	} {
		workload := Workload{Annotations: map[string]string{"restart.coder.com/s": carried}}
		for round, again := range []bool{false, true} {
			restart := Restart{SecretName: "s", KeyName: prefix + "10", Again: again}
			if got := restart.DoneFor(workload); got != want[round] {
				t.Errorf("round %d, with %q: got %v", round+1, carried, got)
			}
		}
	}
}
