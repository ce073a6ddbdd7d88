//go:build e2e

package install

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/harness/cluster"
)

const (
	asOperator = " --as system:serviceaccount:coder-keys:coder-keys"

	gateway = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: gateway, namespace: gateways, labels: {team: a}}
spec:
  replicas: 0
  selector: {matchLabels: {app: gateway}}
  template:
    metadata: {labels: {app: gateway}}
    spec:
      securityContext: {runAsNonRoot: true}
      containers: [{name: gateway, image: gateway, envFrom: [{secretRef: {name: ai-gateway-key}}]}]
`

	// rolloutCRD stands in for that of Argo Rollouts.
	rolloutCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: rollouts.argoproj.io}
spec:
  group: argoproj.io
  scope: Namespaced
  names: {plural: rollouts, kind: Rollout}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`
)

// withMutatingPolicies turns on an API that is still off by default in the usual release.
var withMutatingPolicies = cluster.Options{APIServerFlags: map[string]string{
	"feature-gates":  "MutatingAdmissionPolicy=true",
	"runtime-config": "admissionregistration.k8s.io/v1beta1=true",
}}

// awaitPolicy waits until the API server enforces the policy on an account.
func (s site) awaitPolicy(as string) {
	s.t.Helper()
	s.await("kubectl create secret generic unmarked -n gateways --dry-run=server" + as +
		" 2>&1 | grep 'its own Secrets'")
}

func TestThePolicyOnWorkloads(t *testing.T) { onEachRelease(t, policyOnWorkloads) }

func policyOnWorkloads(s site) {
	s.install("")
	s.write("crd.yaml", rolloutCRD)
	s.run("kubectl apply -f crd.yaml")
	kinds := map[string]*strings.Replacer{
		"deployment":  strings.NewReplacer(),
		"statefulset": strings.NewReplacer("Deployment", "StatefulSet"),
		"daemonset":   strings.NewReplacer("Deployment", "DaemonSet", "  replicas: 0\n", ""),
		"rollout":     strings.NewReplacer("Deployment", "Rollout", "apps/v1", "argoproj.io/v1alpha1"),
	}
	for _, edit := range kinds {
		s.write("workload.yaml", edit.Replace(gateway))
		s.await("kubectl apply -f workload.yaml")
	}
	// The operator has no right to get a workload, which kubectl patch begins with.
	s.run(`kubectl create role get -n gateways --verb get --resource deployments,statefulsets,daemonsets,rollouts
		kubectl create rolebinding get -n gateways --role get --serviceaccount coder-keys:coder-keys`)
	s.await("kubectl get deployments -n gateways gateway" + asOperator)
	s.awaitPolicy(asOperator)

	restarts := 0
	// patch restarts a workload, with more in its metadata, its spec, its pods' annotations and their spec.
	patch := func(kind string, more [4]string) string {
		restarts++
		return fmt.Sprintf(`kubectl patch -n gateways %s/gateway --type merge --field-manager coder-keys -p '{
			"metadata":{%s},"spec":{%s"template":{
				"metadata":{"annotations":{%s"restart.coder.com/a":"%d"}},"spec":{%s}}}}'`,
			kind, more[0], more[1], more[2], restarts, more[3]) + asOperator
	}
	wantOnlyRestarts := func(kind string) {
		for _, more := range [][4]string{
			{0: `"annotations":{"restart.coder.com/a":"1"}`},
			{0: `"labels":{"team":null}`},
			{0: `"finalizers":["example.com/hold"]`},
			{1: `"minReadySeconds":5,`},
			{2: `"other":"1",`},
			{3: `"serviceAccountName":"another"`},
			{3: `"containers":[{"name":"gateway","image":"another"}]`},
			{3: `"securityContext":null`},
		} {
			s.wantRefusal(patch(kind, more), "may change only")
		}
		s.run(patch(kind, [4]string{}))
	}
	for kind := range kinds {
		wantOnlyRestarts(kind)
	}

	s.addMutatingWebhook()
	s.await(`kubectl annotate -n gateways deployment/gateway a=b --dry-run=server -o yaml | grep injected`)
	wantOnlyRestarts("deployment")
	s.run("kubectl get -n gateways deployment/gateway -o yaml | grep injected")
	// As after a restore, another manager has written our annotation.
	s.run(strings.NewReplacer("manager coder-keys", "manager restore", asOperator, "").
		Replace(patch("statefulset", [4]string{})))
	s.await(patch("statefulset", [4]string{}))
	s.run("kubectl set image -n gateways deployment/gateway gateway=by-a-person")
}

// addMutatingWebhook changes the metadata and the pods of each workload that is updated, differently every time.
func (s site) addMutatingWebhook() {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{
			UID: review.Request.UID, Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch),
			Patch: fmt.Appendf(nil, `[{"op":"add","path":"/metadata/annotations/stamp","value":%[1]q},
				{"op":"add","path":"/spec/template/spec/initContainers","value":[{"name":"injected","image":%[1]q}]}]`,
				review.Request.UID),
		}
		_ = json.NewEncoder(w).Encode(review)
	}))
	s.t.Cleanup(server.Close)
	roots, err := json.Marshal(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	check(s.t, err)
	s.write("webhook.yaml", fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: inject}
webhooks:
  - name: inject.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {url: %q, caBundle: %s}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: gateways}}
    rules: [{apiGroups: [apps], apiVersions: [v1], resources: [deployments, statefulsets], operations: [UPDATE]}]
`, server.URL, roots))
	s.run("kubectl apply -f webhook.yaml")
}

func TestThePolicyOnSecrets(t *testing.T) { onEachRelease(t, policyOnSecrets) }

func policyOnSecrets(s site) {
	s.install("")
	s.awaitPolicy(asOperator)
	// An owner that does not exist would have the Secret collected.
	s.await(applySamples)
	uid := s.run("kubectl get -n gateways gatewaykey/ai-gateway-key -o jsonpath={.metadata.uid}")
	owner := "ownerReferences: [{apiVersion: coder.com/v1alpha1, kind: CoderAIGatewayKey, name: ai-gateway-key, " +
		"uid: " + uid + ", controller: %t}]"
	label := "labels: {" + v1alpha1.ManagedByLabel + ": " + v1alpha1.Manager + "}"
	send := func(verb, name, metadata, kind string) string {
		return fmt.Sprintf(`echo '{apiVersion: v1, kind: Secret, type: %s, metadata: {name: %s, %s}}' |
			kubectl -n gateways %s -f -`, kind, name, metadata, verb)
	}

	for i, mark := range []string{
		label,
		"labels: {" + v1alpha1.OperatorTokenLabel + `: "true"}`,
		"annotations: {" + v1alpha1.AdoptByAnnotation + ": key}",
		"annotations: {" + v1alpha1.RetainedByAnnotation + ": uid}",
		"finalizers: [" + v1alpha1.ControlPlaneFinalizer + "]",
		fmt.Sprintf(owner, true),
	} {
		name := fmt.Sprint("ours-", i)
		s.run(send("create", name, mark, "Opaque") + asOperator)
		s.run("kubectl delete secret -n gateways --dry-run=server " + name + asOperator)
		// Letting go of a Secret is the last write to it.
		s.run(send("replace", name, "", "Opaque") + asOperator)
		s.wantRefusal(send("replace", name, mark, "Opaque")+asOperator, "its own Secrets")
	}
	for i, mark := range []string{"", "labels: {" + v1alpha1.ManagedByLabel + ": Helm}", fmt.Sprintf(owner, false)} {
		name := fmt.Sprint("theirs-", i)
		s.wantRefusal(send("create", name, mark, "Opaque")+asOperator, "its own Secrets")
		s.run(send("create", name, mark, "Opaque"))
		s.wantRefusal(send("replace", name, label, "Opaque")+asOperator, "its own Secrets")
		s.wantRefusal("kubectl delete secret -n gateways "+name+asOperator, "its own Secrets")
	}
	account := label + ", annotations: {kubernetes.io/service-account.name: default}"
	s.wantRefusal(send("create", "token", account, "kubernetes.io/service-account-token")+asOperator, "type Opaque")
	s.run(send("create", "typed", label, "example.com/other"))
	s.wantRefusal("kubectl delete secret -n gateways typed"+asOperator, "type Opaque")
}

func TestTheFinalizerPolicyLastsAsLongAsTheRelease(t *testing.T) {
	s := newSiteWith(t, withMutatingPolicies)
	s.install("")
	finalizers := func(given, want string) string {
		return fmt.Sprintf(`got=$(echo '{apiVersion: coder.com/v1alpha1, kind: CoderAIGatewayKey,
			metadata: {name: a%s}, spec: {controlPlaneRef: {name: coder}, secretName: a}}' |
			kubectl create -n gateways -f - --dry-run=server -o jsonpath='{.metadata.finalizers[*]}')
			echo $got >&2; test "$(echo $got | xargs -n 1 | sort | xargs)" = %q`, given, want)
	}
	s.await(finalizers("", v1alpha1.KeyFinalizer))
	s.run(finalizers(", finalizers: ["+v1alpha1.KeyFinalizer+"]", v1alpha1.KeyFinalizer))
	s.run(finalizers(", finalizers: [example.com/hold]", v1alpha1.KeyFinalizer+" example.com/hold"))
	s.run(documented(t, "helm uninstall"))
	s.await(finalizers("", ""))
}
