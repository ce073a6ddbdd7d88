package cli

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/yaml"

	"coder-key-operator/internal/presence"
)

const (
	coderA    = "https://a.example.com"
	coderB    = "https://b.example.com"
	someToken = "EXAMPLEid0-ExampleExampleExample0"
)

// fromYAML lets a table give an object in one line.
func fromYAML[T any](t *testing.T, text string) *T {
	t.Helper()
	object := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), object); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return object
}

// wantError checks that an error has the phrase, or for "" that there is none.
func wantError(t *testing.T, what string, err error, phrase string) {
	t.Helper()
	if (err == nil) != (phrase == "") || !strings.Contains(fmt.Sprint(err), phrase) {
		t.Errorf("%s: got %v, want %q", what, err, phrase)
	}
}

func environment(variables map[string]string) func(string) (string, bool) {
	return func(name string) (string, bool) {
		value, set := variables[name]
		return value, set
	}
}

func TestReadSupply(t *testing.T) {
	empty := filepath.Join(t.TempDir(), "empty")
	if err := os.WriteFile(empty, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	with := func(name, value string) map[string]string {
		return map[string]string{urlVariable: coderA, tokenVariable: someToken, name: value}
	}
	for name, c := range map[string]struct {
		variables             map[string]string
		url, headers, refusal string
	}{
		"nothing":           {},
		"a URL alone":       {variables: map[string]string{urlVariable: "A.example.com/"}, url: coderA},
		"a token alone":     {variables: map[string]string{tokenVariable: someToken}, refusal: "CODER_URL is not set"},
		"a failed $(...)":   {variables: with(tokenVariable, ""), refusal: "it is empty"},
		"no URL":            {variables: with(urlVariable, "ftp://a"), refusal: `"url" comes from CODER_URL`},
		"headers":           {variables: with(headerVariable, `A=1, "B=2,3"`), url: coderA, headers: "A=1\nB=2,3"},
		"headers, in lines": {variables: with(headerVariable, "A=1\r\nB=2\n"), url: coderA, headers: "A=1\nB=2"},
		"an open quote":     {variables: with(headerVariable, `"A=hush`), refusal: "CODER_HEADER must be"},
		"a key for a path":  {variables: with(certKeyVariable, "-----BEGIN hush"), refusal: "KEY_FILE: it must"},
		"an empty file":     {variables: with(caVariable, empty), refusal: "CA_FILE: it must"},
	} {
		got, err := readSupply(environment(c.variables), nil)
		wantError(t, name, err, c.refusal)
		if got.url != c.url || string(got.data["headers"]) != c.headers || strings.Contains(fmt.Sprint(err), "hush") {
			t.Errorf("%s: got %q and %q, and %v", name, got.url, got.data["headers"], err)
		}
	}
}

func TestHeadersGoOnlyToTheURLThatTheyCameWith(t *testing.T) {
	stored := secretData{"url": []byte(coderA + "/"), "token": []byte("old"), "headers": []byte("A=1"), "note": {1}}
	for name, c := range map[string]struct {
		variables map[string]string
		want      string
	}{
		"the same URL keeps them": {map[string]string{urlVariable: coderA}, "headers note token url"},
		"another URL drops them":  {map[string]string{urlVariable: coderB}, "note token url"},
		"another URL gets new": {
			map[string]string{urlVariable: coderB, headerVariable: "B=2"}, "headers note token url",
		},
		"an empty variable": {map[string]string{urlVariable: coderA, headerVariable: ""}, "note token url"},
	} {
		c.variables[tokenVariable] = someToken
		supplied, err := readSupply(environment(c.variables), nil)
		wantError(t, name, err, "")
		data, err := supplied.over(stored, false)
		if got := strings.Join(slices.Sorted(maps.Keys(data)), " "); got != c.want || err != nil {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}

func TestAClientCertificateIsStoredWholeAndOnlyForItsURL(t *testing.T) {
	certificate, key, err := cert.GenerateSelfSignedCertKey("client", nil, nil)
	wantError(t, "making a certificate", err, "")
	certFile, keyFile := filepath.Join(t.TempDir(), "crt"), filepath.Join(t.TempDir(), "key")
	err = errors.Join(os.WriteFile(certFile, certificate, 0o600), os.WriteFile(keyFile, key, 0o600))
	wantError(t, "saving it", err, "")
	store := func(stored secretData, variables map[string]string) (secretData, error) {
		variables[tokenVariable] = someToken
		supplied, err := readSupply(environment(variables), nil)
		wantError(t, "reading", err, "")
		return supplied.over(stored, false)
	}

	_, err = store(nil, map[string]string{urlVariable: coderA, certVariable: certFile})
	wantError(t, "with no key", err, certKeyVariable)
	stored, err := store(nil, map[string]string{urlVariable: coderA, certVariable: certFile, certKeyVariable: keyFile})
	wantError(t, "with both", err, "")
	for url, want := range map[string]bool{coderA: true, coderB: false} {
		data, err := store(stored, map[string]string{urlVariable: url})
		if err != nil || (data["tls.crt"] != nil) != want || (data["tls.key"] != nil) != want {
			t.Errorf("%s: got %v, %v", url, slices.Sorted(maps.Keys(data)), err)
		}
	}
}

func TestChooseSource(t *testing.T) {
	const fresh = "{metadata: {namespace: team, name: coder}}"
	both := map[string]string{"coder": coderA, "other": coderB}
	for name, c := range map[string]struct {
		plane, url string
		sources    map[string]string
		want       string
	}{
		"the first team":             {fresh, coderA, nil, "coder"},
		"a second team":              {fresh, "", both, "coder"},
		"the same Coder":             {fresh, coderA, both, "coder"},
		"a Coder with a source":      {fresh, coderB, both, "other"},
		"a Coder with none":          {fresh, coderB, map[string]string{"coder": coderA}, "coder-team"},
		"a namesake with no address": {fresh, coderB, map[string]string{"coder": ""}, "coder-team"},
		"a conversion":               {"{metadata: {name: coder}, status: {url: '" + coderB + "'}}", "", both, "other"},
		"a shared one stays":         {"{spec: {sharedFrom: {namespace: x, name: coder}}}", coderB, both, "coder"},
	} {
		if got := chooseSource(fromYAML[controlPlane](t, c.plane), c.url, c.sources); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestChooseOperatorNeverGuesses(t *testing.T) {
	serving := func(own string, namespaces ...string) presence.Operator {
		return presence.Operator{Namespace: own, Description: &presence.Description{Namespaces: namespaces}}
	}
	for name, c := range map[string]struct {
		operators     []presence.Operator
		want, refusal string
	}{
		"none":             {},
		"one":              {operators: []presence.Operator{serving("a")}, want: "a"},
		"an older release": {operators: []presence.Operator{{Namespace: "a"}}, want: "a"},
		"one of two":       {operators: []presence.Operator{serving("a", "x"), serving("b", "team")}, want: "b"},
		"two":              {operators: []presence.Operator{serving("a"), serving("b")}, refusal: "a, b each"},
		"another's":        {operators: []presence.Operator{serving("a", "x")}},
	} {
		got, err := chooseOperator(c.operators, "team")
		if wantError(t, name, err, c.refusal); got != c.want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestOnlyASecretThatConnectAloneWroteIsRemoved(t *testing.T) {
	entry := func(manager, fields string) metav1.ManagedFieldsEntry {
		return metav1.ManagedFieldsEntry{Manager: manager, FieldsV1: metav1.NewFieldsV1(fields)}
	}
	twin := fromYAML[controlPlane](t, "{metadata: {name: twin}, spec: {connectionSecretName: s}}")
	for name, c := range map[string]struct {
		change func(*corev1.Secret)
		planes []*controlPlane
		kept   bool
	}{
		"as connect wrote it": {change: func(*corev1.Secret) {}},
		"labelled since": {change: func(s *corev1.Secret) {
			s.ManagedFields = append(s.ManagedFields, entry("kubectl-label", `{"f:metadata":{}}`))
		}},
		"made by another": {kept: true, change: func(s *corev1.Secret) {
			s.ManagedFields = append(s.ManagedFields, entry("kubectl-create", `{"f:type":{}}`))
		}},
		"with data of another": {kept: true, change: func(s *corev1.Secret) {
			s.ManagedFields = append(s.ManagedFields, entry("kubectl-edit", `{"f:data":{"f:note":{}}}`))
		}},
		"never stamped": {kept: true, change: func(s *corev1.Secret) { s.Annotations = nil }},
		"owned": {kept: true, change: func(s *corev1.Secret) {
			s.OwnerReferences = []metav1.OwnerReference{{}}
		}},
		"still used": {kept: true, change: func(*corev1.Secret) {}, planes: []*controlPlane{twin}},
	} {
		secret := fromYAML[corev1.Secret](t, "{metadata: {name: s, annotations: {coder.com/connected-at: x}}}")
		secret.ManagedFields = []metav1.ManagedFieldsEntry{entry(fieldManager, `{"f:type":{},"f:data":{}}`)}
		c.change(secret)
		if why := whyKept(secret, c.planes, "coder"); (why != "") != c.kept {
			t.Errorf("%s: got %q", name, why)
		}
	}
}
