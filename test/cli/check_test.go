package cli_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/config/rbac"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/harness"
)

// grantAccount gives the chart's service account the roles that the test's operator has under another name.
func (w *world) grantAccount() {
	w.Helper()
	account := w.OperatorNamespace + ":coder-keys"
	w.Kubectl("create", "clusterrolebinding", w.Namespace, "--clusterrole", "coder-keys", "--serviceaccount", account)
	w.Kubectl("create", "rolebinding", "account", "--role", "coder-keys", "--serviceaccount", account,
		"-n", w.OperatorNamespace)
	served, own, err := rbac.Rules()
	w.Must(err)
	for _, rule := range []rbacv1.PolicyRule{served[0], own[0]} {
		w.Must(w.Cluster.AwaitPermission(w.Context(), "system:serviceaccount:"+account, w.OperatorNamespace, rule))
	}
}

// outcomes runs check, and returns the outcomes of one topic.
func (w *world) outcomes(topic, flags string, more ...string) (outcomes string, r result) {
	w.Helper()
	var report struct {
		Results []struct{ Check, Outcome string }
	}
	r = w.run("check -o json "+flags, more...)
	w.Must(json.Unmarshal([]byte(r.stdout), &report))
	var found []string
	for _, result := range report.Results {
		if result.Check == topic {
			found = append(found, result.Outcome)
		}
	}
	return strings.Join(slices.Compact(found), ", "), r
}

func (w *world) wantsOutcomes(topic, want string, phrases ...string) {
	w.Helper()
	got, r := w.outcomes(topic, "")
	equal(w, topic, got, want)
	r.wants(r.code, phrases...)
}

func (w *world) keyObjects() int {
	var keys v1alpha1.CoderAIGatewayKeyList
	w.Must(w.Client.List(w.Context(), &keys, client.InNamespace(w.Namespace)))
	return len(keys.Items)
}

func TestCheckFindsWhatIsWrongWithAnInstallation(t *testing.T) {
	w := newWorld(t)
	w.run("connect --allow-keys").wants(0)
	w.run("create gw").wants(0)
	w.wantsOutcomes("rights", "problem", "may not")
	w.grantAccount()
	w.run("check").wants(0, "0 problems", "0 not checked", "No admission policy")

	name := "coder-keys." + w.OperatorNamespace
	apply := func(kind, spec string) {
		manifest := "apiVersion: admissionregistration.k8s.io/v1\nkind: " + kind +
			"\nmetadata: {name: " + name + "}\nspec: " + spec
		_, err := w.Cluster.KubectlWithInput(t.Context(), manifest, "apply", "-f", "-")
		w.Must(err)
	}
	apply("ValidatingAdmissionPolicy", `{validations: [{expression: "true"}], matchConstraints: {resourceRules:
  [{apiGroups: [example.com], apiVersions: [v1], resources: [none], operations: [CREATE]}]}}`)
	w.wantsOutcomes("policy", "problem", "no binding that denies")
	apply("ValidatingAdmissionPolicyBinding", "{policyName: "+name+", validationActions: [Deny]}")
	w.wantsOutcomes("policy", "ok")

	gateway := w.Gateway("gw", 1)
	gateway.Spec.Strategy = appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
	w.Create(gateway)
	w.wantsOutcomes("consumers", "problem", "Deployment/coder-ai-gateway", "Recreate")

	w.Coder.SetLicensed(false)
	w.Until("the licence is missed", time.Minute, func() bool {
		return harness.Reason(w.Source().Status.Conditions) == v1alpha1.ReasonLicenseRequired
	})
	w.wantsOutcomes("connection", "problem", "LicenseRequired")
}

func TestCheckPassesNothingThatItCannotSee(t *testing.T) {
	w := newWorld(t)
	w.run("connect --allow-keys").wants(0)
	w.run("create gw").wants(0)
	member := w.userWith("get,list", "coderaigatewaykeys,codercontrolplanes").Kubeconfig
	for _, topic := range []string{"rights", "policy", "consumers", "tokens"} {
		got, r := w.outcomes(topic, "--kubeconfig", member)
		equal(w, topic, got, "not checked")
		r.wants(1)
	}
	w.StopOperator()
	w.wantsOutcomes("operator", "problem", "is not running")
	w.wantsOutcomes("connection", "not checked")
	w.run("check --self-test").wants(3, "It was not started")
	equal(w, "key objects", w.keyObjects(), 1)
}

func TestCheckFindsOwnersTokensAndSendsEachOnlyToItsOwnCoder(t *testing.T) {
	w := newWorld(t)
	w.token = w.Coder.AddToken("admin", "short", time.Hour).Value
	w.run("connect --local").wants(0)
	w.wantsOutcomes("tokens", "problem", "Secret coder-connection", "Owner admin")
	w.Jump(2 * time.Hour)
	w.wantsOutcomes("tokens", "warning, ok", "a rebuilt cluster could not start")

	stranger := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("a server that is no control plane's was called")
	}))
	t.Cleanup(stranger.Close)
	w.Create(&corev1.Secret{ObjectMeta: w.Meta("stray"), StringData: map[string]string{
		"url": stranger.URL, "token": w.Coder.Token,
	}})
	w.wantsOutcomes("tokens", "warning, not checked", "Secret stray", "sent nowhere")
}

func TestTheSelfTestAsksCoderAboutEachStepAndLeavesNothing(t *testing.T) {
	w := newWorld(t)
	w.grantAccount()
	w.run("connect --allow-keys").wants(0)
	got, r := w.outcomes("self-test", "--self-test")
	equal(w, "self-test", got, "ok")
	r.wants(0, "accepts 1 key and refuses 0", "accepts 2 keys and refuses 0", "accepts 1 key and refuses 2",
		"accepts 0 keys and refuses 3")
	equal(w, "key objects and keys", w.keyObjects()+len(w.Coder.Keys()), 0)
}

// proxied puts a server of the test's between everyone and Coder. It passes on what intercept does not answer.
func (w *world) proxied(intercept func(http.ResponseWriter, *http.Request) bool) {
	coder := w.Coder
	proxy := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		if !intercept(response, request) {
			coder.ServeHTTP(response, request)
		}
	}))
	w.Cleanup(proxy.Close)
	w.url = proxy.URL
}

func TestTheSelfTestCatchesACoderThatAcceptsARevokedKey(t *testing.T) {
	w := newWorld(t)
	const keyHeader = "X-Coder-Ai-Governance-Gateway-Key"
	everValid := w.Coder.AddKey("ever-valid").Secret
	w.proxied(func(_ http.ResponseWriter, request *http.Request) bool {
		if request.Header.Get(keyHeader) != "" {
			request.Header.Set(keyHeader, everValid)
		}
		return false
	})
	w.run("connect --allow-keys").wants(0)
	got, r := w.outcomes("self-test", "--self-test")
	equal(w, "self-test", got, "ok, problem")
	r.wants(3, "still accepts key 1")
	equal(w, "key objects", w.keyObjects(), 0)
}

func TestAnInterruptedSelfTestCleansUp(t *testing.T) {
	w := newWorld(t)
	asked := make(chan struct{})
	w.proxied(func(_ http.ResponseWriter, request *http.Request) bool {
		if strings.HasSuffix(request.URL.Path, "/serve") && w.Coder.Count(codersim.DeleteKey) == 0 {
			close(asked)
			<-request.Context().Done()
			return true
		}
		return false
	})
	w.run("connect --allow-keys").wants(0)
	terminal := w.runAtTerminal("check --self-test")
	<-asked
	w.Must(terminal.cmd.Process.Signal(os.Interrupt))
	terminal.ends().wants(130, "clean up took")
	equal(w, "key objects and keys", w.keyObjects()+len(w.Coder.Keys()), 0)
}
