// Package cli is the coder-keys command line, which also runs as the plugin "kubectl coder-keys".
package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"
)

// Version is set by the linker for a release. Other builds take theirs from the build information.
var Version string

// Main runs the command that os.Args names, among the CLI's own and extra, and returns the exit code.
func Main(ctx context.Context, extra ...*cobra.Command) (exitCode int) {
	root := &cobra.Command{Use: "coder-keys", SilenceErrors: true, SilenceUsage: true}
	root.AddCommand(extra...)
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		return 1
	}
	return 0
}
