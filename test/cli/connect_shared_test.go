package cli_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/operator"
	"coder-key-operator/test/harness"
)

// addTeam has the operator serve one more namespace, and returns its name.
func (w *world) addTeam() string {
	w.Helper()
	first, second := w.Namespace, w.Namespace+"-second"
	w.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: second}})
	w.StopOperator()
	w.Env = harness.New(w.T, harness.Options{
		Cluster: w.Cluster, Namespace: first, Beside: w.Env,
		Operator: func(options *operator.Options) { options.WatchNamespaces = []string{first, second} },
	})
	return second
}

// runWithoutToken runs a command in a shell that still has CODER_URL.
func (w *world) runWithoutToken(line string, more ...string) result {
	w.Helper()
	cmd := w.cli(line, more...)
	cmd.Env = slices.DeleteFunc(cmd.Env, func(v string) bool { return strings.HasPrefix(v, "CODER_SESSION_TOKEN=") })
	return w.finish(cmd)
}

func (w *world) planeIn(namespace, name string) *v1alpha1.CoderControlPlane {
	w.Helper()
	plane := &v1alpha1.CoderControlPlane{}
	w.Must(w.Client.Get(w.Context(), client.ObjectKey{Namespace: namespace, Name: name}, plane))
	return plane
}

func (w *world) secretsIn(namespace string) string {
	w.Helper()
	var secrets corev1.SecretList
	w.Must(w.Client.List(w.Context(), &secrets, client.InNamespace(namespace)))
	var names []string
	for _, secret := range secrets.Items {
		names = append(names, secret.Name)
	}
	return strings.Join(names, " ")
}

func TestConnectSharesOneTokenAndASecondTeamNeedsNone(t *testing.T) {
	w := newWorld(t)
	second := w.addTeam()
	w.runWithoutToken("connect").wants(2, "has no source for this Coder yet")
	w.run("connect --allow-keys").wants(0, "shared from "+w.OperatorNamespace+"/coder", "--lifetime 1h",
		"coder users edit-roles admin --roles auditor", "coder users suspend admin", "never reactivate")
	for range 2 {
		w.runWithoutToken("connect --allow-keys -n", second).wants(0, "is Ready").lacks("renews")
	}
	source := w.Source().Spec
	equal(w, "shareWith", strings.Join(source.ShareWith, " "), w.Namespace+" "+second)
	equal(w, "the source allows keys", source.AIGateway.AllowKeys, false)
	equal(w, "the teams' Secrets", w.secretsIn(w.Namespace)+w.secretsIn(second), "")
	w.run("create gw -n", second).wants(0)
}

func TestConnectMovesNoOtherNamespaceUnasked(t *testing.T) {
	w := newWorld(t)
	second, first := w.addTeam(), w.url
	w.run("connect").wants(0)
	w.run("connect -n", second).wants(0)
	w.switchCoder()
	w.runWithoutToken("connect").wants(2, "is not the address in use")
	w.run("connect").wants(5, second, "from "+first+" to "+w.url)
	w.run("connect -n", w.OperatorNamespace).wants(5, second)
	equal(w, "the second team's URL", w.planeIn(second, "coder").Status.URL, first)

	w.run("connect --yes").wants(0, w.url, "another Coder deployment")
	w.Eventually("the second team has moved", func() bool { return w.planeIn(second, "coder").Status.URL == w.url })
}

func TestATeamWithAnotherCoderGetsItsOwnSource(t *testing.T) {
	w := newWorld(t)
	second, first := w.addTeam(), w.url
	w.run("connect").wants(0)
	w.switchCoder()
	w.run("connect -n", second).wants(0, "/coder-"+second, w.url)
	equal(w, "the first team's URL", w.ControlPlane().Status.URL, first)
}

func TestConnectWithNoRightsInTheOperatorsNamespace(t *testing.T) {
	w := newWorld(t)
	user := w.userWith("*", "secrets,codercontrolplanes").Kubeconfig
	w.run("connect --kubeconfig", user).wants(1, "--local")
	w.run("connect --operator-namespace "+w.OperatorNamespace+" --kubeconfig", user).wants(1, "--local", "forbidden")
	equal(w, "Secrets", w.secretsIn(w.Namespace), "")

	w.run("connect").wants(0)
	w.runWithoutToken("connect --allow-keys --kubeconfig", user).wants(0)
	equal(w, "allowKeys", w.ControlPlane().Spec.AIGateway.AllowKeys, true)
	w.run("connect --kubeconfig", user).wants(1, "--local")
	w.run("connect --local --kubeconfig", user).wants(5, "This puts a Coder Owner's token")
	w.run("connect --local --yes --kubeconfig", user).wants(0, "are Owners of Coder")
	w.run("connect --kubeconfig", user).wants(0)
	equal(w, "the connection Secret", w.ControlPlane().Spec.ConnectionSecretName, "coder-connection")
}

func TestATeamsSharedFromDoesNotDecideWhereATokenGoes(t *testing.T) {
	w := newWorld(t)
	second := w.addTeam()
	w.CreateControlPlane(func(spec *v1alpha1.CoderControlPlaneSpec) {
		spec.ConnectionSecretName = ""
		spec.SharedFrom = &v1alpha1.CoderControlPlaneSource{Namespace: second, Name: "coder"}
	})
	w.run("connect").wants(1, "outside the operator's namespace")
	equal(w, "Secrets there", w.secretsIn(second), "")
}

func TestConnectSharesNothingWithANamespaceThatDoesNotExist(t *testing.T) {
	w := newWorld(t)
	w.run("connect").wants(0)
	w.run("connect --operator-namespace", w.OperatorNamespace, "-n", "misspelt").wants(1, `"misspelt" not found`)
	equal(w, "shareWith", strings.Join(w.Source().Spec.ShareWith, " "), w.Namespace)
}

func TestConnectAsksBeforeSharingASourceThatTheTeamChose(t *testing.T) {
	w := newWorld(t)
	w.run("connect").wants(0)
	other := &v1alpha1.CoderControlPlane{ObjectMeta: metav1.ObjectMeta{Namespace: w.OperatorNamespace, Name: "other"}}
	other.Spec.ConnectionSecretName = w.Source().Spec.ConnectionSecretName
	w.Create(other)
	team := w.ControlPlane()
	w.Edit(team, func() { team.Spec.SharedFrom.Name = other.Name })

	connect := func(more ...string) result {
		cmd := w.cli("connect", more...)
		cmd.Env = slices.DeleteFunc(cmd.Env, func(v string) bool { return strings.HasPrefix(v, "CODER_") })
		return w.finish(cmd)
	}
	connect().wants(5, "asks for the source "+other.Namespace+"/other")
	equal(w, "the namespaces shared with", len(w.planeIn(other.Namespace, other.Name).Spec.ShareWith), 0)
	connect("--yes").wants(0, "shared from "+other.Namespace+"/other")
}

func TestConvertingCostsNoKeyAndNoRollout(t *testing.T) {
	w := newWorld(t)
	w.run("connect --local --allow-keys").wants(0, "connect --shared")
	w.run("create gw").wants(0)
	w.Create(w.Gateway("gw", 0))
	key, coder, url, token := w.liveKeyIn("gw"), w.Coder, w.url, w.token
	w.runWithoutToken("connect --shared").wants(2, "CODER_SESSION_TOKEN")
	w.run("connect --shared --wait=false").wants(2)
	w.switchCoder()
	w.run("connect --shared").wants(1, "was not converted", "another Coder")
	equal(w, "Secrets after a refusal", w.secretsIn(w.Namespace), "coder-connection gw")
	equal(w, "the namespaces that the other Coder is shared with", len(w.Source().Spec.ShareWith), 0)

	w.Coder, w.url, w.token = coder, url, token
	w.run("connect --shared").wants(0, "Deleted Secret coder-connection")
	w.run("connect --shared").wants(0).lacks("Deleted")
	w.Settle()
	equal(w, "Secrets", w.secretsIn(w.Namespace), "gw")
	equal(w, "keys", strings.Join(w.Coder.KeyNames(), " "), key.Name)
	equal(w, "rollouts", w.rollouts(), 0)
	w.run("rotate gw").wants(0)
}

func TestConvertingKeepsASecretThatConnectDidNotMake(t *testing.T) {
	w := newWorld(t)
	w.Create(w.ConnectionSecret(w.Coder))
	w.CreateControlPlane()
	w.run("connect").wants(0)
	w.run("connect --shared").wants(0, "Secret coder-connection was kept")
	equal(w, "Secrets", w.secretsIn(w.Namespace), "coder-connection")
}

func TestConnectGetsThroughAProxyThatWantsAHeader(t *testing.T) {
	w := newWorld(t)
	const value = "open-sesame"
	w.proxied(func(response http.ResponseWriter, request *http.Request) bool {
		refused := request.Header.Get("X-Door") != value
		if refused {
			http.Error(response, "no", http.StatusForbidden)
		}
		return refused
	})
	w.run("connect --allow-keys").wants(3, "ProxyRefused")
	cmd := w.cli("connect")
	cmd.Env = append(cmd.Env, "CODER_HEADER=X-Other=1,X-Door="+value)
	w.finish(cmd).wants(0).lacks(value)
	w.run("connect").wants(0)
	outcomes, report := w.outcomes("self-test", "--self-test")
	equal(w, "self-test", outcomes, "ok")
	report.lacks(value)
}
