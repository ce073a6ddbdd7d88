package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/redact"
)

// No message here repeats an argument: it may be a token or a key, pasted in the wrong place.

// credentialShape matches a token or a key, also with more letters stuck to it.
var credentialShape = regexp.MustCompile(`[[:alnum:]]{10,}-[[:alnum:]]{22,}|[[:alnum:]]{40,}`)

// hideCredentials covers the messages that do repeat one, such as the flag parser's and the API server's.
func hideCredentials(message string) string {
	return credentialShape.ReplaceAllStringFunc(message, func(match string) string {
		// A long name can have that shape too, but has no capitals.
		if match == strings.ToLower(match) && !coder.LooksLikeKey(redact.Secret(match)) {
			return match
		}
		return "[hidden]"
	})
}

// checkDetachedValue explains "--allow-keys false": a flag whose value is optional leaves that word as an argument.
func checkDetachedValue(args []string) error {
	for _, value := range []string{"true", "false", dryRunNone, dryRunClient, dryRunServer} {
		if slices.Contains(args, value) {
			return failf(exitUsage, "join %s to its flag with '=', as in --flag=%[1]s", value)
		}
	}
	return nil
}

func noArgs(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return failf(exitUsage, "%s takes no arguments", cmd.Name())
	}
	return nil
}

func oneName(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return cmp.Or(checkDetachedValue(args),
			failf(exitUsage, "%s takes one NAME, that of a %s", cmd.Name(), v1alpha1.KindKey))
	}
	return checkName("NAME", nameIn(args))
}

func optionalName(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	return oneName(cmd, args)
}

// nameIn returns the NAME argument, which may come as kubectl writes it: KIND/NAME.
func nameIn(args []string) string {
	if len(args) == 0 {
		return ""
	}
	kind := regexp.MustCompile(`(?i)^(coderai)?gatewaykeys?(\.coder\.com)?/`)
	return kind.ReplaceAllString(strings.TrimSpace(args[0]), "")
}

func checkName(what, name string) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return failf(exitUsage, "%s must be a Kubernetes name: up to 253 lower-case letters, digits, '-' and '.', "+
			"starting and ending with a letter or digit", what)
	}
	return nil
}

// checkNamespace permits the empty name, which stands for the default.
func checkNamespace(flag, name string) error {
	if name != "" && len(validation.IsDNS1123Label(name)) > 0 {
		return failf(exitUsage, "%s must be a namespace: up to 63 lower-case letters, digits and '-', "+
			"starting and ending with a letter or digit", flag)
	}
	return nil
}

// choice is a flag's value, out of a fixed set.
type choice[T ~string] struct {
	value   *T
	allowed []string
}

func addChoiceFlag[T ~string](cmd *cobra.Command, value *T, name, shorthand, usage string, allowed ...string) {
	cmd.Flags().VarP(choice[T]{value, allowed}, name, shorthand, usage)
	completeFlag(cmd, name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp))
}

func (c choice[T]) String() string { return string(*c.value) }
func (c choice[T]) Type() string   { return strings.Join(c.allowed, "|") }

func (c choice[T]) Set(value string) error {
	i := slices.IndexFunc(c.allowed, func(allowed string) bool { return strings.EqualFold(allowed, value) })
	if i < 0 {
		return fmt.Errorf("must be %s", strings.Join(c.allowed, " or "))
	}
	*c.value = T(c.allowed[i])
	return nil
}

func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err) // The flag is not defined.
	}
}

// completeKey completes the NAME argument.
func (s *session) completeKey(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return s.completeNames(&v1alpha1.CoderAIGatewayKeyList{})(cmd, args, typed)
}

// completeNames offers the names in a list. A shell has no place for an error, and should not hang.
func (s *session) completeNames(list client.ObjectList) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), 3*time.Second)
		defer cancel()
		var names []string
		collect := func(item runtime.Object) error {
			object, err := meta.Accessor(item)
			if err == nil {
				names = append(names, object.GetName())
			}
			return err
		}
		if s.dial() != nil || s.list(ctx, list) != nil || meta.EachListItem(list, collect) != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		return startingWith(typed, names)
	}
}

func (s *session) completeContexts(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	config, err := s.kubectl.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	return startingWith(typed, slices.Sorted(maps.Keys(config.Contexts)))
}

func startingWith(typed string, names []string) ([]string, cobra.ShellCompDirective) {
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) }),
		cobra.ShellCompDirectiveNoFileComp
}

// pluginCompletionCommand replaces cobra's, whose script would complete a program that the user does not call.
func (s *session) pluginCompletionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "completion",
		Short: "Say how to set up completion for the plugin",
		Args:  cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),

		ValidArgs: []string{"bash", "fish", "powershell", "zsh"},
		Run: func(*cobra.Command, []string) {
			s.printf("# kubectl's own completion covers this plugin, once this link is on the PATH:")
			s.printf(`#   ln -s %s "$(dirname "$(command -v %[1]s)")/%s"`, pluginFile, completerFile)
		},
	}
}
