//go:build e2e

package install

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"coder-key-operator/tools/toolchain"
)

func TestKustomize(t *testing.T) {
	s := newSite(t)
	s.addPrometheusOperatorCRDs()
	s.run(strings.ReplaceAll(restrict, ownNamespace, "moved"))
	kustomization := codeBlocks(t, "docs/install.md", "yaml")[0]
	edit := strings.NewReplacer("namespace: coder-keys", "namespace: moved", "# - ", "- ")
	s.write("kustomization.yaml", edit.Replace(kustomization))

	s.run(documented(t, "apply -k"))
	s.await(strings.Replace(twoPods, "-n coder-keys", "-n moved", 1))
	s.await(applySamples)
	image := s.run("kubectl get pods -n moved -o jsonpath='{.items[0].spec.containers[0].image}'")
	if !strings.HasPrefix(image, repository+":") {
		t.Errorf("the image is %s", image)
	}
	s.await(`as="--as system:serviceaccount:moved:coder-keys"
		kubectl auth can-i $as create secrets -n gateways
		kubectl auth can-i $as create leases -n moved
		kubectl auth can-i $as create tokenreviews
		kubectl auth can-i $as-metrics-reader get /metrics
		kubectl get -n moved servicemonitor/coder-keys prometheusrule/coder-keys configmap/coder-keys-dashboard`)
	s.awaitPolicy(" --as system:serviceaccount:moved:coder-keys")

	s.run(documented(t, "delete -k"))
	s.want("kubectl get deployments,servicemonitors -n moved -o name", "")
	s.want("kubectl get coder -n gateways -o name | wc -l", "2")
}

// Argo CD and Flux show a difference, for ever, where the API server drops or rewrites what they apply.
func TestTheAPIServerStoresEveryManifestAsItIs(t *testing.T) {
	s := newSiteWith(t, withMutatingPolicies)
	s.addPrometheusOperatorCRDs()
	s.install("--set networkPolicy.enabled=true,commonLabels.team=platform" +
		" --set metrics.serviceMonitor.enabled=true,metrics.prometheusRule.enabled=true,metrics.dashboard.enabled=true")
	for _, document := range strings.Split(s.run("helm get manifest coder-keys -n coder-keys"), "\n---\n") {
		var applied, stored unstructured.Unstructured
		check(t, yaml.Unmarshal([]byte(document), &applied))
		stored.SetGroupVersionKind(applied.GroupVersionKind())
		check(t, s.Client.Get(t.Context(), client.ObjectKeyFromObject(&applied), &stored))
		if !equality.Semantic.DeepDerivative(applied.Object, stored.Object) {
			t.Errorf("applied:\n%v\nstored:\n%v", applied.Object, stored.Object)
		}
	}
}

func TestTheArgoCDComponentAddsTheHealthCheck(t *testing.T) {
	s := newSite(t)
	s.write("argocd.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm}, data: {url: kept}}")
	s.write("kustomization.yaml", "{resources: [argocd.yaml], components: [coder-keys/config/argocd]}")
	s.run("kubectl apply -k .")
	script := strings.TrimSpace(read(t, filepath.Join(root, "config/argocd/health.lua")))
	for key, want := range map[string]string{
		"url": "kept",
		"resource.customizations.health.coder.com_CoderAIGatewayKey": script,
		"resource.customizations.health.coder.com_CoderControlPlane": script,
	} {
		s.want(`kubectl get configmap argocd-cm -o go-template='{{index .data "`+key+`"}}'`, want)
	}
}

func TestEveryManifestInTheDocsApplies(t *testing.T) {
	s := newSite(t)
	s.addPrometheusOperatorCRDs()
	s.run("kubectl create namespace " + ownNamespace)
	s.run("kubectl apply --server-side -f coder-keys/config/crd/bases")
	s.await(awaitCRDs)

	pages, err := fs.Glob(os.DirFS(root), "docs/*.md")
	check(t, err)
	applied := 0
	for _, page := range append(pages, "README.md") {
		for _, block := range codeBlocks(t, page, "yaml") {
			if strings.Contains(block, "\napiVersion:") && strings.Contains(block, "\nkind:") {
				if err := s.applyAndDelete(block); err != nil {
					t.Errorf("%s:%s%v", page, block, err)
				}
				applied++
			}
		}
	}
	if applied == 0 {
		t.Error("found no manifest")
	}

	s.write("values.yaml", codeBlocks(t, "docs/monitoring.md", "yaml")[0])
	s.install("-f values.yaml --take-ownership --force-conflicts")
	s.want("kubectl get servicemonitors,prometheusrules -A -l release=kube-prometheus-stack -o name | wc -l", "2")
}

// applyAndDelete leaves nothing but namespaces behind, so that examples may use the same names.
func (s site) applyAndDelete(manifest string) error {
	file, source := "manifest.yaml", "-f manifest.yaml"
	if strings.Contains(manifest, "apiVersion: kustomize.config.k8s.io/") {
		file, source = "kustomization.yaml", "-k . -l app.kubernetes.io/name=coder-keys"
	}
	s.write(file, manifest)
	for _, match := range regexp.MustCompile(`\bnamespace: ([a-z0-9-]+)`).FindAllStringSubmatch(manifest, -1) {
		s.run(fmt.Sprintf("kubectl get namespace %[1]s || kubectl create namespace %[1]s", match[1]))
	}
	_, err := s.try(fmt.Sprintf("kubectl apply --validate=strict %[1]s && kubectl delete %[1]s", source))
	return err
}

func TestTheDocsCoverEveryAlertAndMetric(t *testing.T) {
	page := read(t, filepath.Join(root, "docs/monitoring.md"))
	for _, name := range monitoringNames(t, `CoderKeys\w+|coder_keys_\w+`) {
		name = regexp.MustCompile(`_(bucket|count)$`).ReplaceAllString(name, "")
		if !strings.Contains(page, "| `"+name+"`") {
			t.Errorf("docs/monitoring.md has no row for %s", name)
		}
	}
}

// monitoringNames returns what matches a pattern in the alerts and the dashboard.
func monitoringNames(t *testing.T, pattern string) []string {
	t.Helper()
	dir := filepath.Join(root, "charts/coder-keys/monitoring")
	names := regexp.MustCompile(pattern).FindAllString(read(t, dir+"/alerts.yaml")+read(t, dir+"/dashboard.json"), -1)
	if len(names) == 0 {
		t.Fatalf("nothing in %s matches %s", dir, pattern)
	}
	return names
}

// addPrometheusOperatorCRDs generates them from the Go types that test/ecosystem pins.
func (s site) addPrometheusOperatorCRDs() {
	s.t.Helper()
	generator, err := toolchain.Tool(s.t.Context(), "generate", "controller-gen")
	check(s.t, err)
	cmd := exec.CommandContext(s.t.Context(), generator, "crd:maxDescLen=0", "output:dir="+s.home,
		"paths=github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1")
	cmd.Dir, cmd.Stderr = filepath.Join(root, "test", "ecosystem"), s.t.Output()
	check(s.t, cmd.Run())
	s.run("kubectl create -f monitoring.coreos.com_servicemonitors.yaml -f monitoring.coreos.com_prometheusrules.yaml")
	s.await("kubectl get servicemonitors,prometheusrules")
}
