package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/harness"
)

// forProcess is a scene in which the test starts the built binary.
func forProcess(t *testing.T) *scene {
	t.Helper()
	return newScene(t, harness.Options{Stopped: true, RealClock: true})
}

func (s *scene) file(content string) string {
	path := filepath.Join(s.t.TempDir(), "kubeconfig")
	s.Must(os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (s *scene) kubeconfigFor(url string) string {
	const context = "current-context: c, contexts: [{name: c, context: {cluster: c}}]"
	return s.file(fmt.Sprintf("{%s, clusters: [{name: c, cluster: {server: %q}}]}", context, url))
}

func (s *scene) freeAddress() string {
	address, err := s.Cluster.ReserveAddress()
	s.Must(err)
	return address
}

// wantOneLine runs the operator with nothing in its environment but a kubeconfig, and expects it to refuse.
func (s *scene) wantOneLine(kubeconfig, flag string, parts ...string) {
	s.t.Helper()
	args := append([]string{"operator", "--health-probe-bind-address=0"}, strings.Fields(flag)...)
	cmd := s.Cluster.Command(s.t.Context(), harness.Binary(s.t, s.Cluster), args...)
	cmd.Env = []string{"KUBECONFIG=" + kubeconfig, "HOME=" + s.t.TempDir()}
	output, err := cmd.CombinedOutput()
	if err == nil || strings.Count(string(output), "\n") != 1 {
		s.t.Errorf("want a failure and one line with %q, got %v and:\n%s", parts, err, output)
	}
	says(s.t, string(output), parts...)
}

func TestAWrongFlagEndsTheProcessWithOneLine(t *testing.T) {
	s := forProcess(t)
	for flag, want := range map[string]string{
		"--leader-election":           "unknown flag: --leader-election",
		"--leader-elect=maybe":        "--leader-elect",
		"--log-level=loud":            "debug, info or error",
		"--metrics-bind-address=8080": `such as ":8080"`,
		"--watch-namespaces=Team_A":   `"Team_A" is not a namespace name`,
		"--watch-namespaces=,":        "names no namespace",
		"--watch-namespaces=":         "names no namespace",
		"--labels=team":               "such as team=ai",
		"--labels=coder.com/a=b":      "the operator's own",
		"run":                         `"run"`,
	} {
		s.wantOneLine(s.file(""), flag, want)
	}
}

func TestAWrongKubeconfigEndsTheProcessWithOneLine(t *testing.T) {
	s := forProcess(t)
	nobody, err := s.Cluster.AddUser("nobody")
	s.Must(err)
	missing, closed := filepath.Join(s.Cluster.Dir, "missing"), "http://"+s.freeAddress()

	s.wantOneLine(s.file(""), "", "KUBECONFIG")
	s.wantOneLine(missing, "", "KUBECONFIG")
	s.wantOneLine(s.file(""), "--kubeconfig="+missing, missing)
	s.wantOneLine(s.file("clusters: ["), "", "kubeconfig")
	s.wantOneLine(s.kubeconfigFor(closed), "", closed, "kubeconfig")
	s.wantOneLine(nobody.Kubeconfig, "", "roles", "forbidden")
}

// The cluster is shared, so its CRDs stay as they are, and a stand-in serves their schemas with a field taken out.
func TestCRDsThatLackAFieldEndTheProcessWithOneLine(t *testing.T) {
	s := forProcess(t)
	schemas := s.Kubectl("get", "--raw", "/openapi/v3/apis/coder.com/v1alpha1")
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, strings.ReplaceAll(schemas, `"revokeBelowSerial":`, `"somethingElse":`))
	})
	s.wantOneLine(s.kubeconfigFor(url), "", "lacks the field spec.rotation.revokeBelowSerial", "coder-k8s")
}

func (s *scene) leader() string {
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: s.OperatorNamespace, Name: "coder-keys"}}
	s.Gone(lease)
	return ptr.Deref(lease.Spec.HolderIdentity, "")
}

func answers200(url string) bool {
	response, err := http.Get(url)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

func (s *scene) awaitProbe(url string) {
	s.Eventually(url+" answers 200", func() bool { return answers200(url) })
}

func TestAStandbyIsReadyAndTakesOver(t *testing.T) {
	s := forProcess(t)
	first := s.StartProcess("--log-level=debug")
	s.Connect()
	s.create()
	s.AwaitReason(name, v1alpha1.ReasonReady)
	former := s.leader()

	probes := s.freeAddress()
	s.StartProcess("--health-probe-bind-address=" + probes)
	s.awaitProbe("http://" + probes + "/healthz")
	s.awaitProbe("http://" + probes + "/readyz")
	equal(t, "the leader", s.leader(), former)

	s.Must(first.Signal(syscall.SIGTERM))
	s.Must(first.Wait())
	s.trigger("a")
	s.AwaitReason(name, v1alpha1.ReasonWaitingForGracePeriod)
	equal(t, "another replica leads", s.leader() != former && s.leader() != "", true)
	s.wantInCoder(0, 1)

	says(t, s.Logs(), s.keyName(0))
	for line := range strings.Lines(s.Logs()) {
		var entry struct{ Time, Level, Msg string }
		if json.Unmarshal([]byte(line), &entry) != nil || entry.Time == "" || entry.Level == "" || entry.Msg == "" {
			t.Errorf("not a JSON log entry: %s", line)
		}
	}
}

func TestShutdownLetsACreateInFlightFinish(t *testing.T) {
	s := forProcess(t)
	process := s.StartProcess()
	s.Connect()
	inFlight := s.holdCreate()
	s.create()
	inFlight()

	s.Must(process.Signal(syscall.SIGTERM))
	s.Eventually("the operator is stopping", func() bool {
		return strings.Contains(s.Logs(), "waiting for all workers to finish")
	})
	s.release()
	s.Must(process.Wait())
	equal(t, "the key in the Secret", s.KeyInSecret(name), s.keyName(0))
	equal(t, "pendingKey", s.status().PendingKey, nil)
	equal(t, "the lease's holder", s.leader(), "")
}
