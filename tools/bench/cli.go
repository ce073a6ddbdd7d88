package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/harness/cluster"
)

const (
	kubectlGet = "kubectl get coderaigatewaykeys -A"
	statusAll  = "coder-keys status -A"
)

// commandLines has each command. NAME is an object, NEW an unused name, and OLD a hand-made Secret.
var commandLines = []string{
	kubectlGet, statusAll, "coder-keys status NAME", "coder-keys audit -A", "coder-keys version", "coder-keys connect",
	"coder-keys rotate NAME", "coder-keys revoke NAME --yes", "coder-keys suspend NAME", "coder-keys resume NAME",
	"coder-keys create NEW", "coder-keys adopt OLD --yes",
}

// keysPerRound come from rotate, revoke, create and adopt.
const keysPerRound = 4

// A commandCost is the median of a command's runs.
type commandCost struct {
	took     time.Duration
	requests int
}

type commandRun struct{ begun, ended time.Time }

func (b *bench) commands(small, large map[string]commandCost) {
	// A long list may come in pages.
	pages := b.keys / 500
	for _, line := range commandLines[1:] {
		one, many := small[line], large[line]
		r := result{
			"cli", "`" + line + "`",
			fmt.Sprintf("%s and %d requests at 1 object; %s and %d at %d", short(one.took), one.requests, short(many.took), many.requests, b.keys),
			"no request per object", many.requests <= one.requests+pages,
		}
		if line == statusAll {
			r.target += fmt.Sprintf("; kubectl's %s and %s", short(small[kubectlGet].took), short(large[kubectlGet].took))
			r.holds = r.holds && one.took <= small[kubectlGet].took && many.took <= large[kubectlGet].took
		}
		b.report(r)
	}
}

// runCommands runs each command as a person whom the audit log records. kubectl's cache is cold only the first time.
func (t *tenant) runCommands(key *object) map[string]commandCost {
	person := must(t.AddUser("person"))
	t.create(&rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: person.Name},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: person.Name}},
	})
	t.operator.awaitQuiet()
	runs := map[string][]commandRun{}
	for range fewSamples {
		added := t.newObjects(2)
		t.create(&corev1.Secret{ObjectMeta: added[1].ObjectMeta, StringData: map[string]string{v1alpha1.KeyData: "hand-made"}})
		names := strings.NewReplacer("NAME", key.Name, "NEW", added[0].Name, "OLD", added[1].Name)
		t.wanted.Add(keysPerRound)
		for _, line := range commandLines {
			runs[line] = append(runs[line], t.runCommand(person, names.Replace(line)))
		}
		t.operator.awaitQuiet()
		inParallel(append(added, key), t.verify)
		inParallel(added, func(key *object) { t.delete(key) })
	}

	seen := traffic(must(t.Requests(person.Name)))
	costs := map[string]commandCost{}
	for line, runs := range runs {
		costs[line] = commandCost{
			took: medianOf(runs, func(run commandRun) time.Duration { return run.ended.Sub(run.begun) }),
			requests: medianOf(runs, func(run commandRun) int {
				return len(seen.without(func(r cluster.Request) bool { return r.Time.Before(run.begun) || r.Time.After(run.ended) }))
			}),
		}
	}
	return costs
}

func (t *tenant) runCommand(person cluster.User, line string) commandRun {
	words := strings.Fields(line)
	program := map[string]string{"kubectl": t.KubectlPath, "coder-keys": t.bench.binary}[words[0]]
	if words[1] != "version" {
		words = append(words, "-n", t.namespaces[0])
	}
	cmd := exec.CommandContext(t.ctx, program, words[1:]...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+person.Kubeconfig, "KUBECACHEDIR="+filepath.Join(t.Dir, "cache"), "KUBERC=off",
		"CODER_URL="+t.server.URL, "CODER_SESSION_TOKEN="+t.token)
	begun := time.Now()
	if output, err := cmd.CombinedOutput(); err != nil {
		check(fmt.Errorf("%s: %w\n%s", line, err, output))
	}
	return commandRun{begun, time.Now()}
}
