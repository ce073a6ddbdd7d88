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
	patchKey   = "kubectl patch" + key + "--type merge -p "
	rotate     = patchKey + `'{"spec":{"rotation":{"trigger":"now"}}}'`
	rotated    = "kubectl wait" + key + "--for=jsonpath={.status.lastHandledTrigger}=now --timeout=5s"
	generation = "kubectl get -n gateways deployment/gateway -o jsonpath={.metadata.generation}"
	rolled     = "test $(" + generation + ") = 2"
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
			name = strings.TrimSuffix(name, "job=")
			// The schema lets no undecodable object in.
			if err == nil && name != "coder_keys_undecodable{" &&
				!strings.Contains(strings.Join(scrapes, ""), "\n"+name) {
				err = fmt.Errorf("no pod serves %s", name)
			}
		}
		return err
	})
	s.awaitSeries(pods, `leader_election_master_status{name="coder-keys"} 1`, 1)
	s.awaitSeries(pods, `name="deleted"`, 2)
	s.run(`kubectl patch -n gateways gatewaykey/deleted --type merge -p '{"metadata":{"finalizers":null}}'
		kubectl delete -n gateways gatewaykey/suspended`)
	s.awaitSeries(pods, `name="deleted"`, 0)
	for token, refusal := range map[string]string{"": "401", s.token(served, "default"): "403"} {
		metrics := s.metricsEndpoint()
		_, err := pods[0].get(metrics.Scheme, metrics.port, metrics.Path, token)
		if err == nil || !strings.Contains(err.Error(), refusal) {
			t.Errorf("a scrape without the right: got %v, want %s", err, refusal)
		}
	}

	// Uninstalling changes nothing for the gateways, and neither does installing again.
	const state = "kubectl get -n gateways secret/ai-gateway-key deployment/gateway" +
		" -o jsonpath='{.items[*].data.key} {.items[*].metadata.generation}'"
	before := s.run(state)
	s.run(documented(t, "helm uninstall"))
	stop(pods)
	s.await("test -z \"$(kubectl get pods -n coder-keys -o name)\"")
	s.install("")
	s.startPods(ownNamespace)
	s.run(patchKey + `'{"spec":{"rotation":{"gracePeriodSeconds":7200}}}'`)
	s.await("kubectl wait" + key + "--for=jsonpath={.status.observedGeneration}=3 --timeout=5s")
	s.want(state, before)
	s.wantLiveKey(coder, 2)
}

func TestNamespaceScoped(t *testing.T) {
	s := newSite(t)
	s.addPrometheusOperatorCRDs()
	s.run(documented(t, "templates/crds.yaml"))
	s.run("kubectl create namespace unserved")
	s.installer().run(documented(t, "watchNamespaces") + " --set metrics.serviceMonitor.enabled=true")
	s.awaitPolicy(asOperator)
	s.await("kubectl apply -n unserved -f coder-keys/config/samples")

	pods := s.startPods(ownNamespace)
	coder := s.issueKey()
	s.run(rotate)
	s.await(rolled)
	s.awaitSeries(pods, `object_namespace="gateways"`, 2)
	s.want("kubectl get coder -n unserved -o jsonpath='{.items[*].status.observedGeneration}'", "-1 -1")
	s.wantRefusal("kubectl get secrets -n unserved"+asOperator, "forbidden")
	s.run("kubectl create rolebinding viewer -n gateways --role coder-keys-viewer --user viewer")
	s.as("viewer").awaitRights("yes yes no no no no no")

	// The namespace takes the operator's Role with it. Coder is down meanwhile, or the operator might win the race.
	coder.SetDown(true)
	s.run("kubectl delete namespace gateways --wait=false")
	s.await("! kubectl auth can-i get secrets -n gateways" + asOperator)
	coder.SetDown(false)
	s.run(documented(t, "templates/rbac.yaml"))
	s.await("! kubectl get namespace gateways")
	eventually(t, func() error { return wantKeys(coder, 0) })
}

// installer returns the site as the person sees it who may install in namespace-scoped mode, and nothing more.
func (s site) installer() site {
	s.t.Helper()
	s.run("kubectl create namespace coder-keys")
	s.run(documented(s.t, "$INSTALLER"))
	installer := s.as("installer")
	installer.await("kubectl auth can-i create roles -n gateways")
	return installer
}

// The operator's side of the migration has its own tests. This one is about the rights for it.
func TestAScopedInstallOfTheFormerChartUpgrades(t *testing.T) {
	s := newSite(t)
	former := strings.NewReplacer("dist/coder-keys-0.2.0.tgz", "$FORMER_CHART",
		" -s templates/admission-policy.yaml", "")
	s.run(former.Replace(documented(t, "templates/crds.yaml")))
	installer := s.installer()
	installer.run(former.Replace(documented(t, "watchNamespaces")))
	s.await(twoPods)

	// What 0.1.0 kept beside the gateways.
	coder, login := s.startCoder()
	s.run(login + `for name in coder-connection coder-operator-token; do
		kubectl create secret generic $name -n gateways --from-file=token --from-literal=url=$CODER_URL; done
		kubectl patch secret coder-operator-token -n gateways -p '{"metadata":{
			"labels":{"app.kubernetes.io/managed-by":"coder-keys","coder.com/operator-token":"true"},
			"finalizers":["coder.com/control-plane-cleanup"]}}'`)
	s.write("plane.yaml", `{apiVersion: coder.com/v1alpha1, kind: CoderControlPlane, metadata: {name: coder},
		spec: {connectionSecretName: coder-connection, aiGateway: {allowKeys: true}}}`)
	s.await("kubectl apply -n gateways -f plane.yaml")

	s.run(documented(t, "templates/crds.yaml"))
	s.awaitPolicy(asOperator)
	installer.wantRefusal("helm upgrade coder-keys $CHART -n coder-keys --reuse-values", "--reset-then-reuse-values")
	installer.run(documented(t, "helm upgrade"))
	// With no kubelet the rollout cannot finish, so its old pods are taken away.
	s.run(`kubectl delete replicasets -n coder-keys --all --cascade=foreground`)
	s.startPods(ownNamespace)
	s.createKey("kubectl wait -n gateways codercontrolplane/coder --for=condition=Ready --timeout=2m")
	s.wantLiveKey(coder, 1)
	s.await("! kubectl get secret coder-operator-token -n gateways")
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
	coder, login := s.startCoder()
	s.createKey(login + documented(t, "coder-keys connect") + " --local")
	stop(pods)
	s.run("kubectl delete namespace gateways --wait=false")
	s.await(`test -z "$(kubectl get -n gateways secrets,serviceaccounts -o name)"`)

	s.run(documented(t, "--take-ownership"))
	s.startPods(ownNamespace)
	s.await("! kubectl get namespace gateways")
	s.run(login + "coder-keys connect -n default")
	eventually(t, func() error { return wantKeys(coder, 0) })
}

// startCoder returns a simulated Coder, and the start of a script that gives the CLI its URL and an Owner's token.
func (s site) startCoder() (coder *codersim.Server, login string) {
	coder = codersim.New(codersim.Options{})
	coder.AddUser("operator", codersim.Owner)
	server := httptest.NewServer(coder)
	s.t.Cleanup(server.Close)
	s.write("token", coder.AddToken("operator", "supplied", codersim.DefaultTokenLifetime).Value)
	return coder, "export CODER_URL=" + server.URL + " CODER_SESSION_TOKEN=$(cat token); "
}

// issueKey follows the manual to a first key, in the shared form. A workload uses its Secret.
func (s site) issueKey() *codersim.Server {
	s.t.Helper()
	coder, login := s.startCoder()
	s.createKey(login + documented(s.t, "coder-keys connect"))
	s.wantLiveKey(coder, 1)
	return coder
}

func (s site) createKey(connect string) {
	s.t.Helper()
	s.write("gateway.yaml", gateway)
	s.run("kubectl apply -f gateway.yaml")
	s.await("kubectl get leases -A --field-selector metadata.name=coder-keys -o jsonpath={..holderIdentity} | grep .")
	s.run(connect)
	s.run(documented(s.t, "coder-keys create"))
	s.await(keyReady)
}

func (s site) wantLiveKey(coder *codersim.Server, keys int) {
	s.t.Helper()
	var secret corev1.Secret
	check(s.t, s.Client.Get(s.t.Context(), client.ObjectKey{Namespace: served, Name: "ai-gateway-key"}, &secret))
	if _, live := coder.KeyBySecret(string(secret.Data["key"])); !live || len(coder.Keys()) != keys {
		s.t.Errorf("the Secret's key is live: %t; Coder has %d keys, want %d", live, len(coder.Keys()), keys)
	}
}

func wantKeys(coder *codersim.Server, want int) error {
	if got := len(coder.Keys()); got != want {
		return fmt.Errorf("Coder has %d keys, want %d", got, want)
	}
	return nil
}

// giveEveryMetricASeries adds a suspended object, one whose deletion is held up, and a record for another Coder.
func (s site) giveEveryMetricASeries() {
	s.write("deleted.yaml", `
apiVersion: coder.com/v1alpha1
kind: CoderAIGatewayKey
metadata: {name: deleted, namespace: gateways, finalizers: [example.com/hold]}
spec: {controlPlaneRef: {name: coder}, secretName: deleted, suspend: true}
`)
	s.run("kubectl create -f deleted.yaml; kubectl delete -f deleted.yaml --wait=false")
	s.run("sed 's/deleted/suspended/; s/, finalizers.*]//' deleted.yaml | kubectl create -f -")
	job := record.Record{Owner: "0123456789abcdef0123456789abcdef", DeploymentID: "another"}
	configMap, err := job.ConfigMap(ownNamespace)
	check(s.t, err)
	check(s.t, s.Client.Create(s.t.Context(), configMap))
}

func stop(pods []pod) {
	for _, p := range pods {
		p.stop()
	}
}
