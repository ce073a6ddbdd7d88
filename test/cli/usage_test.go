package cli_test

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// kubeconfigFor returns a kubeconfig file for a server.
func (w *world) kubeconfigFor(server string) string {
	file := filepath.Join(w.TempDir(), "kubeconfig")
	w.Must(clientcmd.WriteToFile(api.Config{
		CurrentContext: "other",
		Contexts:       map[string]*api.Context{"other": {Cluster: "other"}},
		Clusters:       map[string]*api.Cluster{"other": {Server: server}},
	}, file))
	return file
}

func TestBadInputGetsOneClearLine(t *testing.T) {
	w := newWorld(t)
	withoutCRDs := httptest.NewServer(http.NotFoundHandler())
	defer withoutCRDs.Close()
	down, err := w.Cluster.ReserveAddress()
	w.Must(err)
	for _, c := range []struct {
		line string
		code int
		want string
	}{
		{"rotat gw", 2, "did you mean rotate?"},
		{"rotate", 2, "takes one NAME"},
		{"rotate gw --now", 2, "unknown flag: --now (see coder-keys rotate --help)"},
		{"rotate " + w.token, 2, "must be a Kubernetes name"},
		{w.token, 2, "unknown command"},
		{"connect -t" + w.token, 2, "unknown shorthand flag"},
		{"connect --ca-file " + w.token, 2, "reading --ca-file"},
		{"status -o " + strings.Repeat("k", 43), 2, `"[hidden]"`},
		{"connect --allow-keys false", 2, "--flag=false"},
		{"create gw --dry-run server", 2, "--flag=server"},
		{"rotate gw", 1, "there is no CoderAIGatewayKey gw in namespace " + w.Namespace},
		{"status gw -A", 2, "-n"},
		{"rotate gw --all", 2, "a NAME cannot go with"},
		{"rotate -A -n " + w.Namespace, 2, "-n cannot go with -A"},
		{"revoke --yes --selector=", 2, "-l is empty"},
		{"revoke --yes -l team=(", 2, "must be a label selector"},
		{"suspend --all --yes", 1, "nothing was changed"},
		{"rotate gw --wait=false --wait-for-consumers", 2, "cannot go with"},
		{"history --since yesterday", 2, "such as 30d"},
		{"status -o wide", 2, "must be json or yaml"},
		{"create gw --interval 30", 2, "such as 30d"},
		{"create gw --window-duration 2h", 2, "need --window"},
		{"create gw --window @daily --window-duration 0", 2, "cannot be 0"},
		{"status --context nowhere", 1, "nowhere"},
		{"status --kubeconfig /no/such/file", 1, "/no/such/file"},
		{"status --kubeconfig /dev/null", 1, "no cluster is configured"},
		{"status --kubeconfig " + w.kubeconfigFor("http://"+down), 1, "check that the cluster is up"},
		{"connect --kubeconfig " + w.kubeconfigFor(withoutCRDs.URL), 1, "install the coder-keys operator"},
	} {
		r := w.run(c.line).wants(c.code, c.want)
		equal(w, "lines", strings.Count(r.stderr+r.stdout, "\n"), 1)
	}
}

func TestThePluginRunsAndCompletesThroughKubectl(t *testing.T) {
	w := newWorldWithKey(t)
	kubectl := func(args ...string) result { return w.finish(w.command(w.Cluster.KubectlPath, args...)) }
	kubectl("coder-keys", "suspend", "gw", "-n", w.Namespace).wants(0, "`kubectl coder-keys resume gw")
	kubectl("coder-keys", "revoke", "gw", "-n", w.Namespace).wants(5)
	kubectl("coder-keys", "rotate", "--help").wants(0, "kubectl coder-keys rotate NAME")
	kubectl("coder-keys", "completion", "bash").wants(0, "kubectl_complete-coder_keys")
	kubectl("__complete", "coder-keys", "rotate", "-n", w.Namespace, "").wants(0, "gw\n")
}

func TestCompletionAndVersion(t *testing.T) {
	w := newWorldWithKey(t)
	run := func(args ...string) result {
		return w.finish(w.command(filepath.Join(w.bin, "coder-keys"), args...))
	}
	run("completion", "bash").wants(0, "__start_coder-keys")
	run("__complete", "re").wants(0, "resume", "revoke")
	run("__complete", "status", "-n", w.Namespace, "g").wants(0, "gw\n:4")
	run("__complete", "status", "-n", "kube-s").wants(0, "kube-system\n:4")
	run("__complete", "status", "-o", "").wants(0, "json\nyaml\n")
	run("__complete", "status", "--kubeconfig", w.kubeconfigFor(w.url), "--context", "").wants(0, "other\n:4")
	run("-n", w.Namespace, "status").wants(0, "gw")
	run("-A", "status").wants(2, "name the command first")
	run("version").wants(0, "coder-keys ")
	run("version", "-o", "yaml").wants(0, "goVersion: go1.")
}
