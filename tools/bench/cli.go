package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/harness/cluster"
)

const kubectlGet = "kubectl get coderaigatewaykeys -A"

var (
	// overviews are held to kubectl's time.
	overviews = []string{"coder-keys status -A", "coder-keys history -A"}
	// In otherCommands NAME is an object, NEW an unused name, and OLD a hand-made Secret.
	otherCommands = []string{
		"coder-keys status NAME", "coder-keys audit -A", "coder-keys check", "coder-keys version", "coder-keys connect",
		"coder-keys rotate NAME", "coder-keys revoke NAME --yes", "coder-keys suspend NAME", "coder-keys resume NAME",
		"coder-keys create NEW", "coder-keys adopt OLD --yes",
	}
	// bulkCommands run once, and may write each object once.
	bulkCommands = []string{"coder-keys suspend -A --yes", "coder-keys resume -A --yes", "coder-keys rotate -A --yes"}
)

const (
	// keysPerRound come from rotate, revoke, create and adopt.
	keysPerRound = 4
	// exitFinding is the exit code of a command that has worked, and found that a person is needed.
	exitFinding = 3
)

// A commandCost is the median of a command's runs.
type commandCost struct {
	took     time.Duration
	requests int
}

type commandRun struct{ begun, ended time.Time }

func (b *bench) commands(small, large map[string]commandCost) {
	// A long list may come in pages.
	pages := b.keys / 500
	for _, line := range slices.Concat(overviews, otherCommands, bulkCommands) {
		one, many := small[line], large[line]
		r := result{
			"cli", "`" + line + "`",
			fmt.Sprintf("%s and %d requests at 1 object; %s and %d at %d",
				short(one.took), one.requests, short(many.took), many.requests, b.keys),
			"no request per object", many.requests <= one.requests+pages,
		}
		switch {
		case slices.Contains(overviews, line):
			r.target += fmt.Sprintf("; kubectl's %s and %s",
				short(small[kubectlGet].took), short(large[kubectlGet].took))
			r.holds = r.holds && one.took <= small[kubectlGet].took && many.took <= large[kubectlGet].took
		case slices.Contains(bulkCommands, line):
			r.target = "one write per object, under 10 s"
			r.holds = many.requests <= one.requests+pages+b.keys && many.took < 10*time.Second
		}
		b.report(r)
	}
}

// runCommands runs each command as a person whom the audit log records. kubectl's cache is cold only the first time.
func (t *tenant) runCommands(keys []*object) map[string]commandCost {
	key := keys[0]
	person := must(t.AddUser("person"))
	t.create(&rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: person.Name},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: person.Name}},
	})
	t.operator.awaitQuiet()
	runs := map[string][]commandRun{}
	for range fewSamples {
		added := slices.Concat(t.newObjects(1), t.newObjects(1)) // Both in the first namespace.
		t.create(&corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: added[1].Namespace, Name: added[1].Name},
			StringData: map[string]string{v1alpha1.KeyData: "hand-made"},
		})
		names := strings.NewReplacer("NAME", key.Name, "NEW", added[0].Name, "OLD", added[1].Name)
		t.wanted.Add(keysPerRound)
		for _, line := range slices.Concat([]string{kubectlGet}, overviews, otherCommands) {
			runs[line] = append(runs[line], t.runCommand(person, names.Replace(line)))
		}
		t.operator.awaitQuiet()
		inParallel(append(added, key), t.verify)
		inParallel(added, func(key *object) { t.delete(key) })
	}
	t.wanted.Add(int64(len(keys)))
	for _, line := range bulkCommands {
		t.operator.awaitQuiet()
		runs[line] = append(runs[line], t.runCommand(person, line))
	}
	inParallel(keys, t.verify)

	seen := traffic(must(t.Requests(person.Name)))
	costs := map[string]commandCost{}
	for line, runs := range runs {
		costs[line] = commandCost{
			took: medianOf(runs, func(run commandRun) time.Duration { return run.ended.Sub(run.begun) }),
			requests: medianOf(runs, func(run commandRun) int {
				return len(seen.without(func(r cluster.Request) bool {
					return r.Time.Before(run.begun) || r.Time.After(run.ended)
				}))
			}),
		}
	}
	return costs
}

func (t *tenant) runCommand(person cluster.User, line string) commandRun {
	words := strings.Fields(line)
	program := map[string]string{"kubectl": t.KubectlPath, "coder-keys": t.bench.binary}[words[0]]
	if words[1] != "version" && !slices.Contains(words, "-A") {
		words = append(words, "-n", t.namespaces[0])
	}
	cmd := exec.CommandContext(t.ctx, program, words[1:]...)
	cmd.Env = append(os.Environ(),
		"KUBECONFIG="+person.Kubeconfig, "KUBECACHEDIR="+filepath.Join(t.Dir, "cache"), "KUBERC=off",
		"CODER_URL="+t.server.URL, "CODER_SESSION_TOKEN="+t.token)
	begun := time.Now()
	if output, err := cmd.CombinedOutput(); err != nil && cmd.ProcessState.ExitCode() != exitFinding {
		check(fmt.Errorf("%s: %w\n%s", line, err, output))
	}
	return commandRun{begun, time.Now()}
}
