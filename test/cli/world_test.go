package cli_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/lifecycle"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/harness"
	"coder-key-operator/test/harness/cluster"
)

// world is one test's namespace, operator and Coder, and a shell in which to run the CLI.
type world struct {
	*testing.T
	*harness.Env
	// bin is the shell's PATH and home. url and token are its CODER_URL and CODER_SESSION_TOKEN.
	bin, url, token string
}

func newWorld(t *testing.T) *world { return newWorldIn(t, cluster.Options{Audit: true}) }

func newWorldIn(t *testing.T, options cluster.Options) *world {
	t.Parallel()
	env := harness.New(t, harness.Options{Cluster: harness.SharedCluster(t, options)})
	w := &world{t, env, t.TempDir(), env.Coder.URL, env.Coder.Token}
	self, err := os.Executable()
	w.Must(err)
	for _, program := range programs {
		w.Must(os.Symlink(self, filepath.Join(w.bin, program)))
	}
	return w
}

// newWorldWithKey has a Ready object "gw", and a Deployment that uses its Secret.
func newWorldWithKey(t *testing.T) *world {
	w := newWorld(t)
	w.Connect()
	w.CreateKey("gw")
	w.Create(w.Gateway("gw", 1))
	w.AwaitReason("gw", v1alpha1.ReasonReady)
	return w
}

// switchCoder points the shell at a new Coder.
func (w *world) switchCoder() {
	w.Coder = w.NewCoder(codersim.Options{})
	w.url, w.token = w.Coder.URL, w.Coder.Token
}

func (w *world) logIn(user string, role codersim.Role) {
	w.Coder.AddUser(user, role)
	w.token = w.Coder.AddToken(user, "supplied", codersim.DefaultTokenLifetime).Value
}

// command prepares a run of a program in the shell.
func (w *world) command(program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(w.Context(), time.Minute)
	w.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = []string{
		"PATH=" + w.bin, "HOME=" + w.bin, "KUBECONFIG=" + w.Cluster.Kubeconfig,
		"CODER_URL=" + w.url, "CODER_SESSION_TOKEN=" + w.token,
	}
	return cmd
}

// cli prepares a command line in the test's namespace, unless it has -A, with more arguments that may contain spaces.
func (w *world) cli(line string, more ...string) *exec.Cmd {
	command, rest, _ := strings.Cut(line, " ")
	if !slices.Contains(strings.Fields(rest), "-A") {
		command += " -n " + w.Namespace
	}
	return w.command(filepath.Join(w.bin, "coder-keys"), append(strings.Fields(command+" "+rest), more...)...)
}

func (w *world) run(line string, more ...string) result {
	w.Helper()
	return w.finish(w.cli(line, more...))
}

type result struct {
	w              *world
	code           int
	stdout, stderr string
}

func (w *world) finish(cmd *exec.Cmd) result {
	w.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		w.Fatal(err)
	}
	return w.resultOf(cmd, stdout.String(), stderr.String())
}

// resultOf also checks, for every run of every test, that no key or token was printed.
func (w *world) resultOf(cmd *exec.Cmd, stdout, stderr string) result {
	w.Helper()
	w.Logf("$ %s\n%s%s", strings.Join(cmd.Args[1:], " "), stderr, stdout)
	w.CheckNoSecrets("the CLI's output", stdout+stderr)
	return result{w, cmd.ProcessState.ExitCode(), stdout, stderr}
}

// wants checks the exit code, and that the output has every phrase.
func (r result) wants(code int, phrases ...string) result {
	r.w.Helper()
	equal(r.w, "exit code", r.code, code)
	for _, phrase := range phrases {
		if !r.has(phrase) {
			r.w.Fatalf("the output lacks %q", phrase)
		}
	}
	return r
}

// has also finds a phrase that was wrapped.
func (r result) has(phrase string) bool {
	output := r.stdout + r.stderr
	return strings.Contains(output, phrase) || strings.Contains(strings.Join(strings.Fields(output), " "), phrase)
}

func (r result) lacks(phrase string) {
	r.w.Helper()
	if r.has(phrase) {
		r.w.Fatalf("the output has %q", phrase)
	}
}

func equal[T comparable](w *world, what string, got, want T) {
	w.Helper()
	if got != want {
		w.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (w *world) patchKey(merge string, options ...client.PatchOption) {
	w.Helper()
	w.Must(w.Client.Patch(w.Context(), w.Key("gw"), client.RawPatch(types.MergePatchType, []byte(merge)), options...))
}

// liveKeyIn returns the key in a Secret, which Coder must know.
func (w *world) liveKeyIn(secret string) codersim.Key {
	w.Helper()
	key, live := w.Coder.KeyBySecret(string(w.Secret(secret).Data[v1alpha1.KeyData]))
	equal(w, "Coder knows the key in the Secret", live, true)
	return key
}

func (w *world) rollouts() int64 {
	return harness.Get[appsv1.Deployment](w.Env, "coder-ai-gateway").Generation - 1
}

func (w *world) throwKillSwitch() {
	w.Helper()
	w.Coder.DeleteKey(w.liveKeyIn("gw").ID)
	w.Until("the kill switch is on", lifecycle.ListLag+time.Minute, func() bool {
		return w.Key("gw").Status.KillSwitchGeneration != 0
	})
}

// userWith returns a user who has only these verbs on these resources, in the test's namespace.
func (w *world) userWith(verbs, resources string) cluster.User {
	w.Helper()
	user, err := w.Cluster.AddUser(w.Namespace + "-user")
	w.Must(err)
	w.Kubectl("create", "role", "user", "--verb", verbs, "--resource", resources)
	w.Kubectl("create", "rolebinding", "user", "--role", "user", "--user", user.Name)
	rule := harness.Get[rbacv1.Role](w.Env, "user").Rules[0]
	w.Must(w.Cluster.AwaitPermission(w.Context(), user.Name, w.Namespace, rule))
	return user
}

// showLeaseTo grants what the chart grants everyone in the operator's namespace.
func (w *world) showLeaseTo(user cluster.User) {
	w.Helper()
	there := "--namespace=" + w.OperatorNamespace
	w.Kubectl("create", "role", "lease", there, "--verb=get", "--resource=leases")
	w.Kubectl("create", "rolebinding", "lease", there, "--role=lease", "--user", user.Name)
	w.Must(w.Cluster.AwaitPermission(w.Context(), user.Name, w.OperatorNamespace, rbacv1.PolicyRule{
		APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, Verbs: []string{"get"},
	}))
}

// awaitRequests waits until the audit log has exactly these numbers of a user's requests, by "verb resource".
func (w *world) awaitRequests(user cluster.User, want map[string]int) {
	w.Helper()
	got := map[string]int{}
	defer func() { w.Logf("requests: %v", got) }()
	w.Eventually(fmt.Sprint("the requests are ", want), func() bool {
		requests, err := w.Cluster.Requests(user.Name)
		w.Must(err)
		clear(got)
		for _, request := range requests {
			got[request.Verb+" "+request.Object.Resource]++
		}
		return maps.Equal(got, want)
	})
}
