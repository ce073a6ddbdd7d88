package operator

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"coder-key-operator/api/v1alpha1"
)

// NewCommand returns `coder-keys operator`.
func NewCommand(version string) *cobra.Command {
	options := Options{Version: version}
	var level, labelList string
	loading := clientcmd.NewDefaultClientConfigLoadingRules()
	command := &cobra.Command{
		Use:   "operator",
		Short: "Run the controllers",
		Long: "Run the controllers. POD_NAMESPACE names the namespace for the lease, tokens and cleanup records; " +
			"the default is the pod's or the kubeconfig's.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if options.Logger, err = newLogger(level); err != nil {
				return err
			}
			if err := options.checkFlags(command.Flags().Changed("watch-namespaces")); err != nil {
				return err
			}
			if options.Labels, err = parseLabels(labelList); err != nil {
				return err
			}
			kubeconfig := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(loading, &clientcmd.ConfigOverrides{})
			config, err := kubeconfig.ClientConfig()
			if clientcmd.IsEmptyConfig(err) {
				return errors.New("no cluster is configured; set KUBECONFIG or --kubeconfig to a file that names one")
			} else if err != nil {
				return fmt.Errorf("reading the kubeconfig: %w", err)
			}
			if options.Namespace = strings.TrimSpace(os.Getenv("POD_NAMESPACE")); options.Namespace == "" {
				if options.Namespace, _, err = kubeconfig.Namespace(); err != nil {
					return fmt.Errorf("reading the kubeconfig: %w", err)
				}
			}
			if err := checkNamespace("POD_NAMESPACE", options.Namespace); err != nil {
				return err
			}
			return Run(command.Context(), config, options)
		},
	}
	flags := command.Flags()
	flags.StringVar(&loading.ExplicitPath, "kubeconfig", "",
		"kubeconfig file, in place of KUBECONFIG or the pod's service account")
	flags.BoolVar(&options.LeaderElect, "leader-elect", true,
		"act only while holding the lease, so that several replicas can run")
	flags.DurationVar(&options.LeaseDuration, "leader-elect-lease-duration", defaultLeaseDuration,
		"how long a standby waits for a silent leader")
	flags.StringSliceVar(&options.WatchNamespaces, "watch-namespaces", nil,
		"serve only these namespaces and its own (default all)")
	flags.StringVar(&options.MetricsAddress, "metrics-bind-address", off,
		`address for metrics, such as ":8443"; "0" is off`)
	flags.BoolVar(&options.MetricsSecure, "metrics-secure", true,
		"serve metrics over HTTPS, to callers that RBAC allows")
	flags.StringVar(&options.ProbeAddress, "health-probe-bind-address", ":8081",
		`address for /healthz and /readyz; "0" is off`)
	flags.StringVar(&options.PprofAddress, "pprof-bind-address", off, `address for Go's profiler; "0" is off`)
	flags.StringVar(&labelList, "labels", "", "labels for all that the operator makes in its own namespace, as k=v,k=v")
	flags.StringVar(&level, "log-level", "info", "debug, info or error")
	return command
}

// newLogger also takes over the libraries' logs, so that every line is JSON.
func newLogger(name string) (logr.Logger, error) {
	// Debug stays far from the verbosity at which client-go logs bodies, and with them Secrets.
	levels := map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "error": slog.LevelError}
	level, ok := levels[strings.ToLower(name)]
	if !ok {
		return logr.Logger{}, fmt.Errorf("--log-level %q is not debug, info or error", name)
	}
	logger := logr.FromSlogHandler(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
	log.SetLogger(logger)
	klog.SetLogger(logger)
	return logger, nil
}

func (o *Options) checkFlags(scoped bool) error {
	if o.LeaseDuration < time.Second {
		return fmt.Errorf("--leader-elect-lease-duration %s is less than 1s, the unit of a lease", o.LeaseDuration)
	}
	for _, flag := range [][2]string{
		{"metrics", o.MetricsAddress}, {"health-probe", o.ProbeAddress}, {"pprof", o.PprofAddress},
	} {
		if flag[1] == off {
			continue
		}
		if _, err := net.ResolveTCPAddr("tcp", flag[1]); err != nil || flag[1] == "" {
			return fmt.Errorf(`--%s-bind-address %q is not an address such as ":8080", or "0" for off`,
				flag[0], flag[1])
		}
	}
	for i, namespace := range o.WatchNamespaces {
		o.WatchNamespaces[i] = strings.TrimSpace(namespace)
	}
	o.WatchNamespaces = slices.DeleteFunc(o.WatchNamespaces, func(name string) bool { return name == "" })
	if scoped && len(o.WatchNamespaces) == 0 {
		return errors.New("--watch-namespaces names no namespace; leave it out to serve all")
	}
	for _, namespace := range o.WatchNamespaces {
		if err := checkNamespace("--watch-namespaces", namespace); err != nil {
			return err
		}
	}
	return nil
}

func parseLabels(list string) (map[string]string, error) {
	set, err := labels.ConvertSelectorToLabelsMap(list)
	if err != nil {
		return nil, fmt.Errorf("--labels %q is not a list such as team=ai,tier=1: %w", list, err)
	}
	for key := range set {
		if key == v1alpha1.ManagedByLabel || strings.HasPrefix(key, v1alpha1.GroupVersion.Group+"/") {
			return nil, fmt.Errorf("--labels: %s is the operator's own, and cannot be set", key)
		}
	}
	return set, nil
}

func checkNamespace(source, name string) error {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return fmt.Errorf("%s: %q is not a namespace name", source, name)
	}
	return nil
}
