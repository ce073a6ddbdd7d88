package cli_test

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestATokenInTheWrongFlagIsNotRepeated(t *testing.T) {
	w := newWorld(t)
	for _, flag := range []string{"--context", "--kubeconfig", "--as"} {
		w.run("audit "+flag, w.token).wants(1, "[hidden]")
	}
	for _, flag := range []string{"--operator-namespace", "-n"} {
		w.run("audit "+flag, w.token).wants(2, flag+" must be a namespace")
	}
}

func TestAWrongArgumentIsAUsageError(t *testing.T) {
	w := newWorld(t)
	w.Connect()
	w.run("status --request-timeout x").wants(2, "must be a duration")
	w.run("status -n a/b").wants(2, "must be a namespace")
	w.run("create gw --dry-run -n", "Bad NS").wants(2, "must be a namespace")
	w.run("create gw --interval 1m").wants(2, "intervalSeconds", "1 day")
	w.run("create gw --interval 1d --grace-period 2d").wants(2, "must be shorter")

	for _, line := range []string{
		"coder-keys completion foo", "coder-keys completion bash foo", "coder-keys help foo",
		"kubectl-coder_keys completion foo",
	} {
		words := strings.Fields(line)
		w.finish(w.command(filepath.Join(w.bin, words[0]), words[1:]...)).wants(2, "foo")
	}
	w.finish(w.command(filepath.Join(w.bin, "coder-keys"), "help", "completion", "bash")).wants(0, "Usage:")
}
