package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
)

// fieldManager is not the default, the program's file name: Flux removes what a manager named kubectl* has set.
const fieldManager = "coder-keys-cli"

// session is one run of the CLI: the flags that commands share, and what follows from them.
type session struct {
	console
	plugin  bool
	program string
	now     func() time.Time

	loading       *clientcmd.ClientConfigLoadingRules
	overrides     clientcmd.ConfigOverrides
	allNamespaces bool
	yes           bool
	wait          bool
	timeout       time.Duration

	// Set by dial.
	client    client.WithWatch
	namespace string // empty for all
}

func newSession(plugin bool) *session {
	s := &session{
		console: console{in: os.Stdin, out: os.Stdout, err: os.Stderr},
		plugin:  plugin,
		program: "coder-keys",
		now:     time.Now,
		loading: clientcmd.NewDefaultClientConfigLoadingRules(),
	}
	if plugin {
		s.program = "kubectl coder-keys"
	}
	return s
}

// runFunc is the body of a command. The name is its argument, or empty.
type runFunc func(ctx context.Context, name string) error

// clusterCommand completes cmd with its body, and with kubectl's flags. Those are not on the root command,
// because the operator's command has flags of its own.
func (s *session) clusterCommand(cmd *cobra.Command, run runFunc) *cobra.Command {
	flags, standard := cmd.Flags(), clientcmd.RecommendedConfigOverrideFlags("")
	flags.SortFlags = false
	s.addOutputFlag(cmd)
	standard.ContextOverrideFlags.Namespace.BindTransformingStringFlag(
		flags, &s.overrides.Context.Namespace, clientcmd.RemoveNamespacesPrefix)
	standard.CurrentContext.BindStringFlag(flags, &s.overrides.CurrentContext)
	flags.StringVar(&s.loading.ExplicitPath, clientcmd.RecommendedConfigPathFlag, "", "Path to the kubeconfig file")
	standard.AuthOverrideFlags.Impersonate.BindStringFlag(flags, &s.overrides.AuthInfo.Impersonate)
	flags.StringVar(&s.overrides.Timeout, clientcmd.FlagTimeout, "30s", "How long one request to Kubernetes may take")
	completeFlag(cmd, clientcmd.FlagNamespace, s.completeNames(&corev1.NamespaceList{}))
	completeFlag(cmd, clientcmd.FlagContext, s.completeContexts)

	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// client-go logs the errors that it also returns.
		klog.SetLogger(logr.Discard())
		if _, err := clientcmd.ParseTimeout(s.overrides.Timeout); err != nil {
			return failf(exitUsage, "--request-timeout must be a duration, such as 30s")
		}
		if err := checkNamespace("-n", s.overrides.Context.Namespace); err != nil {
			return err
		}
		return run(cmd.Context(), nameIn(args))
	}
	return cmd
}

func (s *session) addAllNamespacesFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "Look in every namespace")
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

// dial reads the kubeconfig and builds the client. It sends no request.
func (s *session) dial() error {
	kubeconfig := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(s.loading, &s.overrides)
	config, err := kubeconfig.ClientConfig()
	if err == nil && !s.allNamespaces {
		s.namespace, _, err = kubeconfig.Namespace()
	}
	if clientcmd.IsEmptyConfig(err) {
		return errors.New("no cluster is configured: set KUBECONFIG, or pass --kubeconfig")
	} else if err != nil {
		return fmt.Errorf("reading the kubeconfig: %w", err)
	}
	config.QPS = -1
	config.WarningHandlerWithContext = rest.NoWarnings{} // An admission warning may quote the Secret.
	config.UserAgent = fieldManager + "/" + buildVersion().Version

	scheme := runtime.NewScheme()
	if err := errors.Join(v1alpha1.AddToScheme(scheme), corev1.AddToScheme(scheme), appsv1.AddToScheme(scheme)); err != nil {
		return fmt.Errorf("registering kinds: %w", err)
	}
	s.client, err = client.NewWithWatch(config, client.Options{Scheme: scheme, Mapper: knownKinds(), FieldOwner: fieldManager})
	if err != nil {
		return fmt.Errorf("reading the kubeconfig: %w", err)
	}
	return nil
}

// knownKinds spares every command the round trips of discovery.
func knownKinds() meta.RESTMapper {
	mapper := meta.NewDefaultRESTMapper(nil)
	for version, kinds := range map[schema.GroupVersion][]string{
		corev1.SchemeGroupVersion: {"Secret", "ConfigMap"},
		appsv1.SchemeGroupVersion: {"Deployment", "StatefulSet", "DaemonSet"},
		v1alpha1.GroupVersion:     {v1alpha1.KindControlPlane},
	} {
		for _, kind := range kinds {
			mapper.Add(version.WithKind(kind), meta.RESTScopeNamespace)
		}
	}
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Namespace"), meta.RESTScopeRoot)
	// Add would guess "...keies".
	mapper.AddSpecific(v1alpha1.GroupVersion.WithKind(v1alpha1.KindKey), v1alpha1.GroupVersion.WithResource("coderaigatewaykeys"),
		v1alpha1.GroupVersion.WithResource("coderaigatewaykey"), meta.RESTScopeNamespace)
	return mapper
}

func (s *session) get(ctx context.Context, name string, object client.Object) error {
	return s.client.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: name}, object)
}

func (s *session) list(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	return s.client.List(ctx, list, append(options, client.InNamespace(s.namespace))...)
}

func (s *session) getKey(ctx context.Context, name string) (*v1alpha1.CoderAIGatewayKey, error) {
	key := &v1alpha1.CoderAIGatewayKey{}
	err := s.get(ctx, name, key)
	if isAbsent(err) {
		return nil, fmt.Errorf("there is no %s %s %s; `%s status -A` lists them all", v1alpha1.KindKey, name, s.scope(), s.program)
	}
	return key, err
}

// scope says where the command looks.
func (s *session) scope() string {
	if s.allNamespaces {
		return "in any namespace"
	}
	return "in namespace " + s.namespace
}

// suggest returns a command line of ours that acts on the same cluster and namespace as this one.
func (s *session) suggest(args ...string) string { return s.commandLine(s.program, args...) }

func (s *session) commandLine(program string, args ...string) string {
	for _, flag := range [][2]string{
		{"-n", s.namespace}, {"--context", s.overrides.CurrentContext}, {"--kubeconfig", s.loading.ExplicitPath},
	} {
		if flag[1] != "" {
			args = append(args, flag[:]...)
		}
	}
	words := []string{program}
	for _, arg := range args {
		words = append(words, shellWord(arg))
	}
	return "`" + strings.Join(words, " ") + "`"
}
