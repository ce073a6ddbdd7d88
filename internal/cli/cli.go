// Package cli is the coder-keys command line, which also runs as the plugin "kubectl coder-keys".
//
// It talks only to Kubernetes: a command changes an object, and then watches what the operator makes of it.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

// The names under which kubectl looks for the plugin, and for the program that completes its arguments.
const (
	pluginFile    = "kubectl-coder_keys"
	completerFile = "kubectl_complete-coder_keys"
)

// Main runs the command that os.Args names, among the CLI's own and extra, and returns the exit code.
// A first SIGINT or SIGTERM ends the command's context, and a second one the process.
func Main(ctx context.Context, extra ...*cobra.Command) (exitCode int) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	file, args := filepath.Base(os.Args[0]), os.Args[1:]
	if file == completerFile {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	s := newSession(file == pluginFile || file == completerFile)
	root := s.rootCommand()
	root.AddCommand(extra...)
	refuseWrongArguments(root)
	root.SetArgs(args)

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	code := exitCodeOf(err)
	if ctx.Err() != nil && code != exitTimeout {
		code = exitInterrupted
	}
	if errors.Is(err, errReported) {
		return code
	}
	message := strings.Join(strings.Fields(explain(err)), " ")
	if code == exitUsage {
		message = fmt.Sprintf("%s (see %s --help)", message, cmd.CommandPath())
	}
	s.notef("error: %s", message)
	return code
}

func (s *session) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "coder-keys",
		Short: "Issue, rotate and revoke Coder AI Gateway keys in Kubernetes",
		Example: s.examples(
			"connect --allow-keys -n coder", "create ai-gateway-key -n coder", "status ai-gateway-key -n coder"),
		Annotations:                map[string]string{cobra.CommandDisplayNameAnnotation: s.program},
		Version:                    buildVersion().Version,
		SilenceErrors:              true,
		SilenceUsage:               true,
		SuggestionsMinimumDistance: 2,
		Args:                       unknownCommand,
		RunE:                       showHelp,
	}
	root.SetFlagErrorFunc(flagError)
	addGroup(root, "Set up", s.connectCommand(), s.createCommand(), s.adoptCommand())
	addGroup(root, "Look", s.statusCommand(), s.historyCommand(), s.auditCommand(), s.checkCommand())
	addGroup(root, "Act", s.rotateCommand(), s.revokeCommand(), s.suspendCommand(), s.resumeCommand())
	root.AddCommand(s.versionCommand())
	if s.plugin {
		root.AddCommand(s.pluginCompletionCommand())
	}
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// refuseWrongArguments makes a wrong argument a usage error also for cobra's own commands, and for extra ones.
func refuseWrongArguments(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		if cmd.Name() == "help" {
			cmd.Args = func(_ *cobra.Command, args []string) error {
				topic, rest, _ := root.Find(args) // An unknown name is left in rest.
				return unknownCommand(topic, rest)
			}
		}
		if !cmd.Runnable() {
			cmd.RunE = showHelp // Cobra checks no arguments of a command that cannot run.
		}
		markUsageErrors(cmd)
	}
}

func markUsageErrors(cmd *cobra.Command) {
	if check := cmd.Args; check != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			if err := check(cmd, args); err != nil {
				return failure{err, exitUsage}
			}
			return nil
		}
	}
	for _, child := range cmd.Commands() {
		markUsageErrors(child)
	}
}

func showHelp(cmd *cobra.Command, _ []string) error { return cmd.Help() }

func flagError(cmd *cobra.Command, err error) error {
	if cmd.HasParent() {
		return failf(exitUsage, "%w", err)
	}
	// After a mistyped command, its flags are not the mistake.
	return cmp.Or(unknownCommand(cmd, cmd.Flags().Args()), failf(exitUsage, "%w; name the command first", err))
}

func unknownCommand(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if similar := root.SuggestionsFor(args[0]); len(similar) > 0 {
		return failf(exitUsage, "unknown command %q; did you mean %s?", args[0], strings.Join(similar, " or "))
	}
	return failf(exitUsage, "unknown command %q", args[0])
}

// examples puts the program's name before each command line.
func (s *session) examples(lines ...string) string {
	prefix := "  " + s.program + " "
	return prefix + strings.Join(lines, "\n"+prefix)
}
