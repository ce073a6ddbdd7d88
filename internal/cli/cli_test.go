package cli

import (
	"testing"

	"github.com/spf13/cobra"
)

func TestAnExtraCommandsWrongArgumentIsAUsageError(t *testing.T) {
	root := newSession(false).rootCommand()
	root.AddCommand(&cobra.Command{Use: "operator", Args: cobra.NoArgs, Run: func(*cobra.Command, []string) {}})
	refuseWrongArguments(root)
	root.SetArgs([]string{"operator", "foo"})
	if err := root.Execute(); exitCodeOf(err) != exitUsage {
		t.Errorf("got exit code %d for %v", exitCodeOf(err), err)
	}
}
