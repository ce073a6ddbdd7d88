package cli

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// fieldManager is not the default, the program's file name: Flux removes what a manager named kubectl* has set.
const fieldManager = "coder-keys-cli"

// session is one run of the CLI: the flags that commands share, and what follows from them.
type session struct {
	console
	plugin  bool
	program string
	now     func() time.Time

	kubectl          *genericclioptions.ConfigFlags
	allNamespaces    bool
	all              bool
	selector         string
	yes              bool
	wait             bool
	waitForConsumers bool
	timeout          time.Duration
	timeoutIsGiven   bool

	// Set by dial.
	config    *rest.Config
	client    client.WithWatch
	raw       rest.Interface // for our own kinds
	namespace string         // empty for all
}

func newSession(plugin bool) *session {
	s := &session{
		console: console{in: os.Stdin, out: os.Stdout, err: os.Stderr},
		plugin:  plugin,
		program: "coder-keys",
		now:     time.Now,
		// Only the flags that choose from the kubeconfig. Beside connect, --server and --token would read as Coder's.
		kubectl: &genericclioptions.ConfigFlags{
			KubeConfig: new(""), Context: new(""), ClusterName: new(""), AuthInfoName: new(""), Namespace: new(""),
			Impersonate: new(""), ImpersonateGroup: new([]string), Timeout: new("30s"),
		},
	}
	if plugin {
		s.program = "kubectl coder-keys"
	}
	return s
}

// kubectlHelp is what --help says of kubectl's flags. It leaves out those with no text.
var kubectlHelp = map[string]string{
	"namespace":       "The namespace (default: the context's)",
	"context":         "The kubeconfig context to use",
	"kubeconfig":      "Path to the kubeconfig file",
	"as":              "The user to impersonate",
	"request-timeout": "How long one request may take",
	"as-group":        "",
	"cluster":         "",
	"user":            "",
}

// runFunc is the body of a command. The name is its argument, or empty.
type runFunc func(ctx context.Context, name string) error

// clusterCommand completes cmd with its body, and with kubectl's flags. Those are not on the root command,
// because the operator's command has flags of its own.
func (s *session) clusterCommand(cmd *cobra.Command, run runFunc) *cobra.Command {
	flags := cmd.Flags()
	flags.SortFlags = false
	s.addOutputFlag(cmd)
	s.kubectl.AddFlags(flags)
	for name, help := range kubectlHelp {
		flags.Lookup(name).Usage, flags.Lookup(name).Hidden = help, help == ""
	}
	completeFlag(cmd, clientcmd.FlagNamespace, s.completeNames(&corev1.NamespaceList{}))
	completeFlag(cmd, clientcmd.FlagContext, s.completeContexts)

	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// client-go logs the errors that it also returns.
		klog.SetLogger(logr.Discard())
		if _, err := clientcmd.ParseTimeout(*s.kubectl.Timeout); err != nil {
			return failf(exitUsage, "--request-timeout must be a duration, such as 30s")
		}
		*s.kubectl.Namespace, _ = clientcmd.RemoveNamespacesPrefix(*s.kubectl.Namespace) // It never fails.
		if err := checkNamespace("-n", *s.kubectl.Namespace); err != nil {
			return err
		}
		if err := s.settleWaitFlags(cmd); err != nil {
			return err
		}
		return run(cmd.Context(), nameIn(args))
	}
	return cmd
}

// dialed makes run start with a client.
func (s *session) dialed(run runFunc) runFunc {
	return func(ctx context.Context, name string) error {
		if err := s.dial(); err != nil {
			return err
		}
		return run(ctx, name)
	}
}

// within returns the session for one namespace, or with "" for all: its requests and suggestions go there.
func (s *session) within(namespace string) *session {
	narrowed := *s
	narrowed.namespace = namespace
	return &narrowed
}

// scope says where the command looks.
func (s *session) scope() string {
	if s.namespace == "" {
		return "in any namespace"
	}
	return "in namespace " + s.namespace
}

// suggest returns a command line of ours that acts on the same cluster and namespace as this one.
func (s *session) suggest(args ...string) string { return s.commandLine(s.program, args...) }

func (s *session) commandLine(program string, args ...string) string {
	words, k := []string{program}, s.kubectl
	for _, arg := range args {
		words = append(words, shellWord(arg))
	}
	for _, flag := range [][2]string{
		{"-n", s.namespace}, {"--context", *k.Context}, {"--cluster", *k.ClusterName}, {"--user", *k.AuthInfoName},
		{"--kubeconfig", *k.KubeConfig},
	} {
		if flag[1] != "" {
			words = append(words, flag[0], shellWord(flag[1]))
		} else if flag[0] == "-n" && s.allNamespaces {
			words = append(words, "-A")
		}
	}
	return "`" + strings.Join(words, " ") + "`"
}
