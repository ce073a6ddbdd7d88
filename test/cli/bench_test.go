package cli_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/harness"
)

// BenchmarkCommands times the built binary beside kubectl, whose discovery cache is warm.
func BenchmarkCommands(b *testing.B) {
	env := harness.New(b, harness.Options{RealClock: true})
	env.Connect()
	programs := map[string]string{"coder-keys": harness.Binary(b, env.Cluster), "kubectl": env.Cluster.KubectlPath}
	environment := append(os.Environ(),
		"KUBECONFIG="+env.Cluster.Kubeconfig, "KUBECACHEDIR="+filepath.Join(env.Cluster.Dir, "cache"))
	run := func(b *testing.B, line string) {
		words := strings.Fields(line)
		if !slices.Contains(words, "-A") {
			words = append(words, "-n", env.Namespace)
		}
		cmd := exec.CommandContext(b.Context(), programs[words[0]], words[1:]...)
		cmd.Env = environment
		if out, err := cmd.CombinedOutput(); err != nil {
			b.Fatalf("%v: %s", err, out)
		}
	}

	created := 0
	for _, objects := range []int{1, 1000} {
		for i := created; i < objects; i++ {
			env.CreateKey(fmt.Sprint("key-", i))
		}
		for ; created < objects; created++ {
			env.AwaitReason(fmt.Sprint("key-", created), v1alpha1.ReasonReady)
		}
		for _, line := range []string{
			"kubectl get coderaigatewaykeys -A", "coder-keys status -A", "coder-keys history -A",
			"kubectl get coderaigatewaykeys -A -o json", "coder-keys status -A -o json",
			"coder-keys status key-0", "coder-keys audit -A", "coder-keys revoke key-0 --yes",
		} {
			b.Run(fmt.Sprintf("objects=%d/%s", objects, line), func(b *testing.B) {
				run(b, line)
				for b.Loop() {
					run(b, line)
				}
			})
		}
		b.Run(fmt.Sprintf("objects=%d/suspend and resume -A", objects), func(b *testing.B) {
			for b.Loop() {
				run(b, "coder-keys suspend -A --yes")
				run(b, "coder-keys resume -A --yes")
			}
		})
	}
}
