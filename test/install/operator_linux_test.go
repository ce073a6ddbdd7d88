//go:build e2e

package install

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/internal/record"
	"coder-key-operator/test/fake/codersim"
)

const (
	key        = " -n gateways gatewaykey/ai-gateway-key "
	keyReady   = "kubectl wait" + key + "--for=condition=Ready --timeout=5s"
	rotate     = "kubectl patch" + key + `--type merge -p '{"spec":{"rotation":{"trigger":"now"}}}'`
	rotated    = "kubectl wait" + key + "--for=jsonpath={.status.lastHandledTrigger}=now --timeout=5s"
	generation = "kubectl get -n gateways deployment/gateway -o jsonpath={.metadata.generation}"
	rolled     = "test $(" + generation + ") = 2"
	asOperator = " --as system:serviceaccount:coder-keys:coder-keys"

	gateway = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: gateway, namespace: gateways}
spec:
  replicas: 0
  selector: {matchLabels: {app: gateway}}
  template:
    metadata: {labels: {app: gateway}}
    spec:
      containers: [{name: gateway, image: gateway, envFrom: [{secretRef: {name: ai-gateway-key}}]}]
`
)

func TestClusterWide(t *testing.T) {
	s := newSite(t)
	s.addPrometheusOperatorCRDs()
	s.install("--set metrics.serviceMonitor.enabled=true")
	pods := s.startPods(ownNamespace)
	coder := s.issueKey()
	s.run(rotate)
	s.await(rolled)

	s.giveEveryMetricASeries()
	eventually(t, func() error {
		scrapes, err := s.scrape(pods)
		for _, name := range monitoringNames(t, `\w+{job=`) {
			if name = strings.TrimSuffix(name, "job="); err == nil && !strings.Contains(strings.Join(scrapes, ""), "\n"+name) {
				err = fmt.Errorf("no pod serves %s", name)
			}
		}
		return err
	})
	s.awaitSeries(pods, `leader_election_master_status{name="coder-keys"} 1`, 1)
	s.awaitSeries(pods, `name="deleted"`, 2)
	s.run(`kubectl patch -n gateways gatewaykey/deleted --type json -p '[{"op":"remove","path":"/metadata/finalizers"}]'`)
	s.awaitSeries(pods, `name="deleted"`, 0)
	for token, refusal := range map[string]string{"": "401", s.token(served, "default"): "403"} {
		metrics := s.metricsEndpoint()
		if _, err := pods[0].get(metrics.Scheme, metrics.port, metrics.Path, token); err == nil || !strings.Contains(err.Error(), refusal) {
			t.Errorf("a scrape without the right: got %v, want %s", err, refusal)
		}
	}

	// Uninstalling changes nothing for the gateways, and neither does installing again.
	const state = "kubectl get -n gateways secret/ai-gateway-key deployment/gateway -o jsonpath='{.items[*].data.key} {.items[*].metadata.generation}'"
	before := s.run(state)
	s.run(documented(t, "helm uninstall"))
	stop(pods)
	s.await("test -z \"$(kubectl get pods -n coder-keys -o name)\"")
	s.install("")
	s.startPods(ownNamespace)
	s.run("kubectl patch" + key + `--type merge -p '{"spec":{"rotation":{"gracePeriodSeconds":7200}}}'`)
	s.await("kubectl wait" + key + "--for=jsonpath={.status.observedGeneration}=3 --timeout=5s")
	s.want(state, before)
	s.wantLiveKey(coder, 2)

	// The documented order for removing everything.
	s.run("kubectl delete coderaigatewaykeys --all -A --timeout=2m; kubectl delete codercontrolplanes --all -A --timeout=2m")
	wantNothingLeft(t, coder)
}

func TestNamespaceScoped(t *testing.T) {
	s := newSite(t)
	s.addPrometheusOperatorCRDs()
	s.run(documented(t, "templates/crds.yaml"))
	s.run(`kubectl create namespace coder-keys; kubectl create namespace unserved
		for namespace in coder-keys gateways; do
			kubectl create rolebinding tenant -n $namespace --clusterrole cluster-admin --user tenant
		done`)
	tenant := s.as("tenant")
	tenant.await("kubectl auth can-i create roles -n gateways")
	tenant.run(documented(t, "watchNamespaces") + " --set metrics.serviceMonitor.enabled=true")
	s.await("kubectl apply -n unserved -f coder-keys/config/samples")

	pods := s.startPods(ownNamespace)
	coder := s.issueKey()
	s.run(rotate)
	s.await(rolled)
	s.awaitSeries(pods, `object_namespace="gateways"`, 2)
	s.want("kubectl get coder -n unserved -o jsonpath='{.items[*].status.observedGeneration}'", "-1 -1")
	s.wantRefusal("kubectl get secrets -n unserved"+asOperator, "forbidden")
	s.wantRefusal("kubectl get secrets -n coder-keys"+asOperator, "forbidden")
	s.run("kubectl create rolebinding viewer -n gateways --role coder-keys-viewer --user viewer")
	s.as("viewer").awaitRights("yes yes no no no no no")

	// The namespace takes the operator's Role with it. Coder is down meanwhile, or the operator might win the race.
	coder.SetDown(true)
	s.run("kubectl delete namespace gateways --wait=false")
	s.await("! kubectl auth can-i get secrets -n gateways" + asOperator)
	coder.SetDown(false)
	s.run(documented(t, "templates/rbac.yaml"))
	s.await("! kubectl get namespace gateways")
	wantNothingLeft(t, coder)
}

func TestWithoutTheRightToRoll(t *testing.T) {
	s := newSite(t)
	s.addPrometheusOperatorCRDs()
	s.install("--set rollWorkloads=false,metrics.secure=false,metrics.serviceMonitor.enabled=true")
	pods := s.startPods(ownNamespace)
	coder := s.issueKey()
	s.run(rotate)
	s.await(rotated)
	s.await("kubectl events -n gateways --types=Warning --for gatewaykey/ai-gateway-key | grep -i restart")
	s.wantLiveKey(coder, 2)
	s.want(generation, "1")
	s.wantRefusal("kubectl get deployments -n gateways"+asOperator, "forbidden")
	s.want("kubectl auth can-i create tokenreviews"+asOperator+" || true", "no")
	s.awaitSeries(pods, `object_namespace="gateways"`, 2)
}

func TestANewInstallFinishesANamespaceThatTookTheOperatorWithIt(t *testing.T) {
	s := newSite(t)
	s.install("-n gateways")
	pods := s.startPods(served)
	coder := s.issueKey()
	stop(pods)
	s.run("kubectl delete namespace gateways --wait=false")
	s.await("! kubectl get -n gateways secret/coder-connection && ! kubectl get -n gateways serviceaccount/coder-keys")

	s.run(documented(t, "--take-ownership"))
	s.startPods(ownNamespace)
	s.await("! kubectl get namespace gateways")
	wantNothingLeft(t, coder)
}

// issueKey applies the samples against a new simulated Coder, and waits for the key. A workload uses its Secret.
func (s site) issueKey() *codersim.Server {
	s.t.Helper()
	coder := codersim.New(codersim.Options{})
	coder.AddUser("operator", codersim.Owner)
	server := httptest.NewServer(coder)
	s.t.Cleanup(server.Close)
	s.write("token", coder.AddToken("operator", "supplied", codersim.DefaultTokenLifetime).Value)
	s.write("gateway.yaml", gateway)
	s.run("kubectl apply -f gateway.yaml")
	s.run("kubectl create secret generic coder-connection -n gateways --from-file=token --from-literal=url=" + server.URL)
	s.await(applySamples)
	s.await(keyReady)
	s.wantLiveKey(coder, 1)
	return coder
}

func (s site) wantLiveKey(coder *codersim.Server, keys int) {
	s.t.Helper()
	var secret corev1.Secret
	check(s.t, s.Client.Get(s.t.Context(), client.ObjectKey{Namespace: served, Name: "ai-gateway-key"}, &secret))
	if _, live := coder.KeyBySecret(string(secret.Data["key"])); !live || len(coder.Keys()) != keys {
		s.t.Errorf("the Secret's key is live: %t; Coder has %d keys, want %d", live, len(coder.Keys()), keys)
	}
}

func wantNothingLeft(t *testing.T, coder *codersim.Server) {
	t.Helper()
	if keys, tokens := len(coder.Keys()), len(coder.Tokens()); keys != 0 || tokens != 1 {
		t.Errorf("Coder has %d keys and %d tokens, want only the supplied token", keys, tokens)
	}
}

// giveEveryMetricASeries adds, to a rotated key, an object whose deletion is held up and a record for another Coder.
func (s site) giveEveryMetricASeries() {
	s.write("deleted.yaml", `
apiVersion: coder.com/v1alpha1
kind: CoderAIGatewayKey
metadata: {name: deleted, namespace: gateways, finalizers: [example.com/hold]}
spec: {controlPlaneRef: {name: coder}, secretName: deleted, suspend: true}
`)
	s.run("kubectl create -f deleted.yaml; kubectl delete -f deleted.yaml --wait=false")
	configMap, err := record.Record{Owner: "0123456789abcdef0123456789abcdef", DeploymentID: "another"}.ConfigMap(ownNamespace)
	check(s.t, err)
	check(s.t, s.Client.Create(s.t.Context(), configMap))
}

func stop(pods []pod) {
	for _, p := range pods {
		p.stop()
	}
}
