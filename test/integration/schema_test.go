package integration

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"coder-key-operator/test/harness"
)

const (
	keyKind   = "CoderAIGatewayKey"
	planeKind = "CoderControlPlane"
	// required is the least that a key's spec needs.
	required = "controlPlaneRef: {name: coder}, secretName: gateway"
)

// submit sends a manifest as kubectl does, and returns what the API server made of it. Spec is in YAML's flow style.
func (s *scene) submit(
	kind, objectName, spec string, options ...client.CreateOption,
) (*unstructured.Unstructured, error) {
	s.t.Helper()
	object := &unstructured.Unstructured{}
	manifest := "{apiVersion: coder.com/v1alpha1, kind: %s, metadata: {namespace: %s, name: %s}, spec: {%s}}"
	s.Must(yaml.Unmarshal(fmt.Appendf(nil, manifest, kind, s.Namespace, objectName, spec), object))
	return object, s.Client.Create(s.t.Context(), object, append(options, client.FieldValidation("Strict"))...)
}

func wantFields(t *testing.T, got any, wantYAML string) {
	t.Helper()
	var want any
	if err := yaml.Unmarshal([]byte(wantYAML), &want); err != nil {
		t.Fatal(err)
	}
	text := func(fields any) string {
		encoded, err := yaml.Marshal(fields)
		if err != nil {
			t.Fatal(err)
		}
		return string(encoded)
	}
	equal(t, "fields", text(got), text(want))
}

// wantRefusal checks that err has the given text, or is nil if that is empty.
func wantRefusal(t *testing.T, input string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
		t.Errorf("%.120s: got %v, want %q", input, err, want)
	}
}

func TestDefaults(t *testing.T) {
	s := newScene(t, harness.Options{Stopped: true})
	const others = required + ", restartConsumers: true, deletionPolicy: Revoke"
	const times = "intervalSeconds: 2592000, gracePeriodSeconds: 3600, consumerWaitSeconds: 86400"
	for _, c := range []struct{ kind, spec, want string }{
		{keyKind, required, others + ", rotation: {" + times + "}"},
		{keyKind, required + ", rotation: {}", others + ", rotation: {" + times + "}"},
		{keyKind, required + ", rotation: null", others + ", rotation: {" + times + "}"},
		{keyKind, required + ", rotation: {window: {schedule: '@daily'}}",
			others + ", rotation: {" + times + ", window: {schedule: '@daily', timeZone: UTC, durationSeconds: 3600}}"},
		{planeKind, "connectionSecretName: c",
			"connectionSecretName: c, aiGateway: {allowKeys: false}, renewToken: true, allowPlainHTTP: false"},
	} {
		object, err := s.submit(c.kind, name, c.spec, client.DryRunAll)
		s.Must(err)
		wantFields(t, object.Object["spec"], "{"+c.want+"}")
	}
}

func TestANewObjectIsBehindItsGeneration(t *testing.T) {
	s := newScene(t, harness.Options{Stopped: true})
	s.create()
	s.CreateControlPlane()
	equal(t, "the key's observedGeneration", s.status().ObservedGeneration, -1)
	equal(t, "the control plane's observedGeneration", s.ControlPlane().Status.ObservedGeneration, -1)
}

func TestRotationBounds(t *testing.T) {
	s := newScene(t, harness.Options{Stopped: true})
	const shorter = "gracePeriodSeconds must be shorter than intervalSeconds"
	for rotation, want := range map[string]string{
		"intervalSeconds: -1":                                   "greater than or equal to 0",
		"intervalSeconds: 0":                                    "",
		"intervalSeconds: 86399":                                "must be 0 (no scheduled rotation) or between 86400",
		"intervalSeconds: 86400":                                "",
		"intervalSeconds: 31536000":                             "",
		"intervalSeconds: 31536001":                             "less than or equal to 31536000",
		"intervalSeconds: 30d":                                  "must be of type integer",
		"interval: 86400":                                       `unknown field "spec.rotation.interval"`,
		"gracePeriodSeconds: 599":                               "greater than or equal to 600",
		"gracePeriodSeconds: 600":                               "",
		"gracePeriodSeconds: 604800":                            "",
		"gracePeriodSeconds: 604801":                            "less than or equal to 604800",
		"consumerWaitSeconds: -1":                               "greater than or equal to 0",
		"consumerWaitSeconds: 0":                                "",
		"consumerWaitSeconds: 604800":                           "",
		"consumerWaitSeconds: 604801":                           "less than or equal to 604800",
		"intervalSeconds: 86400, gracePeriodSeconds: 86399":     "",
		"intervalSeconds: 86400, gracePeriodSeconds: 86400":     shorter,
		"intervalSeconds: 0, gracePeriodSeconds: 604800":        "",
		"revokeBelowSerial: -1":                                 "greater than or equal to 0",
		"revokeBelowSerial: 9007199254740992":                   "less than or equal to",
		"trigger: 1":                                            "must be of type string",
		"trigger: " + strings.Repeat("a", 1025):                 "1024",
		"window: {timeZone: UTC}":                               "schedule: Required value",
		"window: {schedule: ''}":                                "at least 1 chars",
		"window: {schedule: '@daily', durationSeconds: 59}":     "greater than or equal to 60",
		"window: {schedule: '@daily', durationSeconds: 60}":     "",
		"window: {schedule: '@daily', durationSeconds: 604801}": "less than or equal to 604800",
	} {
		_, err := s.submit(keyKind, name, required+", rotation: {"+rotation+"}", client.DryRunAll)
		wantRefusal(t, rotation, err, want)
	}
}

func TestNamesAndRequiredFields(t *testing.T) {
	s := newScene(t, harness.Options{Stopped: true})
	const shared = "sharedFrom: {namespace: coder-keys, name: coder}"
	long := func(n int) string { return strings.Repeat("a", n) }
	for _, c := range []struct{ kind, name, spec, want string }{
		{keyKind, name, "secretName: a", "controlPlaneRef: Required value"},
		{keyKind, name, "controlPlaneRef: {name: a}", "secretName: Required value"},
		{keyKind, name, "controlPlaneRef: {}, secretName: a", "controlPlaneRef.name: Required value"},
		{keyKind, name, "controlPlaneRef: {name: other/coder}, secretName: a", "CoderControlPlane in this namespace"},
		{keyKind, name, "controlPlaneRef: {name: a}, secretName: Gateway_Key", "must be a Secret name"},
		{keyKind, name, "controlPlaneRef: {name: a}, secretName: ''", "at least 1 chars"},
		{keyKind, long(253), "controlPlaneRef: {name: a}, secretName: " + long(253), ""},
		{keyKind, name, "controlPlaneRef: {name: a}, secretName: " + long(254), "253"},
		{keyKind, name, required + ", deletionPolicy: Delete", `supported values: "Revoke", "Retain"`},
		{planeKind, "coder", "", "exactly one of connectionSecretName and sharedFrom"},
		{planeKind, "coder", "connectionSecretName: c, " + shared, "exactly one of"},
		{planeKind, "coder", shared, ""},
		{planeKind, "coder", shared + ", shareWith: []", ""},
		{planeKind, "coder", shared + ", shareWith: [a]", "set shareWith on the source"},
		{planeKind, "coder", "sharedFrom: {name: a}", "sharedFrom.namespace: Required value"},
		{planeKind, "coder", "sharedFrom: {namespace: a}", "sharedFrom.name: Required value"},
		{planeKind, "coder", "sharedFrom: {namespace: a.b, name: a}", "sharedFrom.namespace"},
		{planeKind, "coder", "sharedFrom: {namespace: a, name: a/b}", "must be the name of a CoderControlPlane"},
		{planeKind, "coder", "connectionSecretName: c, shareWith: [team-a, team-b]", ""},
		{planeKind, "coder", "connectionSecretName: c, shareWith: ['*']", "shareWith[0]"},
		{planeKind, "coder", "connectionSecretName: c, shareWith: [a, '']", "shareWith[1]"},
		{planeKind, "coder", "connectionSecretName: a.b-c", ""},
		{planeKind, "coder", "connectionSecretName: a..b", "must be a Secret name"},
		{planeKind, "coder", `connectionSecretName: "a\n"`, "must be a Secret name"},
		{planeKind, "coder", "connectionSecretName: 'my secret'", "must be a Secret name"},
		{planeKind, "coder", "connectionSecretName: coder-operator-token", "give connectionSecretName another name"},
		{planeKind, "coder", "connectionSecretName: c, url: anywhere", `unknown field "spec.url"`},
		{planeKind, long(238), "connectionSecretName: c", ""},
		{planeKind, long(239), "connectionSecretName: c", "at most 238 characters"},
	} {
		_, err := s.submit(c.kind, c.name, c.spec, client.DryRunAll)
		wantRefusal(t, c.spec, err, c.want)
	}
}

func TestSecretTemplate(t *testing.T) {
	s := newScene(t, harness.Options{Stopped: true})
	long := func(n int) string { return strings.Repeat("a", n) }
	var many string
	for i := range 64 {
		many += fmt.Sprintf("k%d: v, ", i)
	}
	const badKey, ours = "each key must be a name", "the operator's own"
	cases := map[string]string{
		"labels: {a: '', b: A_b.c-1, c: " + long(63) + "}": "",
		"labels: {a: " + long(64) + "}":                    "63",
		"labels: {a: 'two words'}":                         "labels.a",
		"labels: {app.kubernetes.io/managed-by: me}":       ours,
		"annotations: {a: 'two words, and more'}":          "",
		"annotations: {a: " + long(16384) + "}":            "",
		"annotations: {a: " + long(16384) + ", b: c}":      "16384 characters in all",
	}
	for entries, want := range map[string]string{
		"":                                       "",
		"example.com/A_b: v, not-coder.com/a: v": "",
		long(253) + "/" + long(63) + ": v":       "",
		long(254) + "/a: v":                      badKey,
		long(64) + ": v":                         badKey,
		"'': v":                                  badKey,
		"a/b/c: v":                               badKey,
		"a b: v":                                 badKey,
		"coder.com/adopt-by: v":                  ours,
		many:                                     "",
		many + "more: v":                         "at most 64",
	} {
		cases["labels: {"+entries+"}"], cases["annotations: {"+entries+"}"] = want, want
	}
	for template, want := range cases {
		_, err := s.submit(keyKind, name, required+", secretTemplate: {"+template+"}", client.DryRunAll)
		wantRefusal(t, template, err, want)
	}
}

func TestImmutableFields(t *testing.T) {
	s := newScene(t, harness.Options{Stopped: true})
	object := s.create()
	for spec, want := range map[string]string{
		`{"secretName": "other"}`:                       "secretName is immutable; delete and re-create",
		`{"controlPlaneRef": {"name": "other"}}`:        "controlPlaneRef is immutable; delete and re-create",
		`{"secretName": null}`:                          "Required value",
		`{"suspend": true, "deletionPolicy": "Retain"}`: "",
	} {
		patch := client.RawPatch(types.MergePatchType, []byte(`{"spec": `+spec+`}`))
		wantRefusal(t, spec, s.Client.Patch(t.Context(), object, patch, client.DryRunAll), want)
	}
}

func TestExplicitZeroesSurviveTheOperatorsWrites(t *testing.T) {
	s := connected(t)
	const zeroes = ", restartConsumers: false, rotation: {intervalSeconds: 0, consumerWaitSeconds: 0"
	object, err := s.submit(keyKind, name, required+zeroes+"}")
	s.Must(err)
	s.prefix = prefixOf(object)
	s.awaitKey(0, atOnce)

	s.Must(s.Client.Get(t.Context(), client.ObjectKeyFromObject(object), object))
	equal(t, "generation", object.GetGeneration(), 1)
	wantFields(t, object.Object["spec"], "{"+required+zeroes+", gracePeriodSeconds: 3600}, deletionPolicy: Revoke}")
	equal(t, "nextRotationTime", s.status().NextRotationTime, nil)
}
