// Package cli_test runs the CLI as a process, against a real API server, the real operator and a simulated Coder.
package cli_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"coder-key-operator/internal/cli"
)

// programs are the names under which this test binary acts as the CLI, which saves linking another.
var programs = []string{"coder-keys", "kubectl-coder_keys", "kubectl_complete-coder_keys"}

func TestMain(m *testing.M) {
	if slices.Contains(programs, filepath.Base(os.Args[0])) {
		os.Exit(cli.Main(context.Background()))
	}
	m.Run()
}
