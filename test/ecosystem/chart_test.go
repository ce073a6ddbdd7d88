package ecosystem

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/fluxcd/pkg/envsubst"
	"sigs.k8s.io/yaml"

	"coder-key-operator/tools/toolchain"
)

const (
	chart = "../../charts/coder-keys"
	// withMutatingPolicies is how Argo CD tells Helm of the cluster's APIs.
	withMutatingPolicies = "--api-versions=admissionregistration.k8s.io/v1/MutatingAdmissionPolicy"
)

// everything turns each part of the chart on.
var everything = map[string]any{
	"image.repository":               "registry.example.com/coder-keys",
	"metrics.serviceMonitor.enabled": true,
	"metrics.prometheusRule.enabled": true,
	"metrics.dashboard.enabled":      true,
	"networkPolicy.enabled":          true,
}

var helm = sync.OnceValues(func() (string, error) { return toolchain.Path(context.Background(), "helm") })

// render runs helm template. The error holds its standard error.
func render(t *testing.T, dir string, flags ...string) (string, error) {
	t.Helper()
	program, err := helm()
	check(t, err)
	cmd := exec.CommandContext(t.Context(), program, append([]string{"template", dir}, flags...)...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, &stderr)
	}
	return string(out), err
}

// set turns values into flags. Under a prefix they are a subchart's, except for the global ones.
func set(prefix string, values map[string]any) (flags []string) {
	for name, value := range values {
		if !strings.HasPrefix(name, "global.") {
			name = prefix + name
		}
		text, _ := json.Marshal(value)
		flags = append(flags, fmt.Sprintf("--set-json=%s=%s", name, text))
	}
	return append(flags, withMutatingPolicies)
}

type schema struct {
	Ref                     string `json:"$ref"`
	Type                    any
	Properties, Definitions map[string]schema
}

// leaves returns the type of each value under s, by its path.
func (s schema) leaves(root schema, at string) map[string]string {
	if s.Ref != "" {
		s = root.Definitions[path.Base(s.Ref)]
	}
	if several, ok := s.Type.([]any); ok {
		s.Type = several[0]
	}
	if len(s.Properties) == 0 {
		kind, _ := s.Type.(string)
		return map[string]string{at[1:]: kind}
	}
	found := map[string]string{}
	for name, property := range s.Properties {
		maps.Copy(found, property.leaves(root, at+"."+name))
	}
	return found
}

// samples are tried in turn, by type. An enum has none.
var samples = map[string][]any{
	"":        {"Never"},
	"boolean": {false, true},
	"integer": {7},
	"string":  {"7s", "sha256:" + strings.Repeat("7", 64)},
	"object":  {map[string]string{"sample": "7"}},
	"array":   {[]any{map[string]string{"name": "sample"}}, []string{"sample"}},
}

func TestNoValueIsAcceptedAndIgnored(t *testing.T) {
	text, err := os.ReadFile(chart + "/values.schema.json")
	check(t, err)
	var root schema
	check(t, json.Unmarshal(text, &root))

	for prefix, dir := range map[string]string{"": chart, "coder-keys.": parentChart(t, "")} {
		before, err := render(t, dir, set(prefix, everything)...)
		check(t, err)
		for name, kind := range root.leaves(root, "") {
			t.Run(prefix+name, func(t *testing.T) {
				t.Parallel()
				if !slices.ContainsFunc(samples[kind], func(sample any) bool {
					values := maps.Clone(everything)
					values[name] = sample
					after, err := render(t, dir, set(prefix, values)...)
					if err != nil {
						// The schema only says that the sample does not fit. The chart's own refusal is an effect.
						return kind == "boolean" && strings.Contains(err.Error(), "validate.yaml")
					}
					return after != before
				}) {
					t.Errorf("none of %v has an effect", samples[kind])
				}
			})
		}
	}
}

func TestAsASubchart(t *testing.T) {
	off := set("coder-keys.", map[string]any{"enabled": false})
	if got, err := render(t, parentChart(t, "coder-keys.enabled"), off...); err != nil || strings.TrimSpace(got) != "" {
		t.Errorf("turned off by a condition, it renders %q, %v", got, err)
	}

	got, err := render(t, parentChart(t, ""), set("coder-keys.", map[string]any{
		"image.repository":        "registry.example.com/platform/coder-keys",
		"image.tag":               "1.2.3",
		"global.imageRegistry":    "mirror.example.com:5000",
		"global.imagePullSecrets": []string{"mirror"},
		"global.forAnotherChart":  true,
	})...)
	check(t, err)
	for _, want := range []string{`"mirror.example.com:5000/platform/coder-keys:1.2.3"`, "- name: mirror\n"} {
		if !strings.Contains(got, want) {
			t.Errorf("no %s in:\n%s", want, got)
		}
	}
}

// parentChart returns the folder of a chart that has ours as its only dependency.
func parentChart(t *testing.T, condition string) string {
	dir := t.TempDir()
	check(t, os.CopyFS(filepath.Join(dir, "charts", "coder-keys"), os.DirFS(chart)))
	const text = "{apiVersion: v2, name: parent, version: 1.0.0, " +
		"dependencies: [{name: coder-keys, version: '*', condition: %q}]}"
	check(t, os.WriteFile(filepath.Join(dir, "Chart.yaml"), fmt.Appendf(nil, text, condition), 0o600))
	return dir
}

func TestCommonLabelsAreOnEveryObject(t *testing.T) {
	rendered, err := render(t, chart, append(set("", everything), "--set=commonLabels.team=platform")...)
	check(t, err)
	for _, document := range strings.Split(rendered, "\n---\n") {
		var object struct {
			Metadata struct{ Labels map[string]string }
		}
		check(t, yaml.Unmarshal([]byte(document), &object))
		if object.Metadata.Labels["team"] != "platform" {
			t.Errorf("no label on:\n%.300s", document)
		}
	}
}

func TestTheFinalizerPolicyNeedsItsAPIAndAnOperatorForEveryNamespace(t *testing.T) {
	for flags, want := range map[string]bool{
		"":                   false,
		withMutatingPolicies: true,
		withMutatingPolicies + " --set=watchNamespaces={a}":              false,
		withMutatingPolicies + " --set=extraArgs={--watch-namespaces=a}": false,
		withMutatingPolicies + " --set=replicas=0":                       false,
	} {
		rendered, err := render(t, chart, strings.Fields("--set=image.repository=x "+flags)...)
		check(t, err)
		if got := strings.Contains(rendered, "kind: MutatingAdmissionPolicy"); got != want {
			t.Errorf("with %q, it is rendered: %t", flags, got)
		}
	}
}

func TestFluxsVariableSubstitutionChangesNothing(t *testing.T) {
	rendered, err := render(t, chart, append(set("", everything), "--set=proxy.noProxy={example.com}")...)
	check(t, err)
	shipped := map[string]string{"the chart": rendered}
	check(t, filepath.WalkDir("../../config", func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || filepath.Ext(file) == ".go" {
			return err
		}
		text, err := os.ReadFile(file)
		shipped[file] = string(text)
		return err
	}))
	for name, text := range shipped {
		got, err := envsubst.Eval(text, func(variable string) (string, bool) {
			t.Errorf("%s has the variable %s", name, variable)
			return "", true
		})
		if err != nil || got != text {
			t.Errorf("%s is changed (%v)", name, err)
		}
	}
}
