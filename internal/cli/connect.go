package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

const defaultControlPlane = "coder"

func (s *session) connectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "connect",
		Short: "Connect a namespace to a Coder",
		Long: `Store CODER_URL and CODER_SESSION_TOKEN, a dedicated Coder Owner's, in the operator's namespace, share
that with this namespace, and wait until its control plane is Ready. A second namespace needs no token.
Run it again to supply a fresh token; settings that you do not name stay, and so does a control plane's form.

The operator mints a token of its own, so give yours a short --lifetime. For a Coder behind a proxy, set
CODER_CLIENT_TLS_CERT_FILE with CODER_CLIENT_TLS_KEY_FILE, or CODER_HEADER, as for Coder's own CLI.`,
		Example: "  export CODER_URL=https://coder.example.com\n" +
			"  export CODER_SESSION_TOKEN=\"$(coder tokens create --user coder-keys --lifetime 1h)\"\n" +
			s.examples("connect --allow-keys -n team-a", "connect --shared -n team-b"),
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return cmp.Or(checkDetachedValue(args), failf(exitUsage,
					"connect takes no arguments, which others can read: set %s and %s", urlVariable, tokenVariable))
			}
			return nil
		},
	}
	var r connectRequest
	flags := cmd.Flags()
	allowKeys := flags.Bool("allow-keys", false, "Let key objects in the namespace create keys")
	flags.BoolVar(&r.local, "local", false,
		"Keep the token in this namespace, where all who can read Secrets can use it")
	flags.BoolVar(&r.shared, "shared", false,
		"Convert a control plane that has a token in this namespace, and delete the Secret that connect wrote")
	s.addOperatorNamespaceFlag(cmd, &r.operatorNamespace)
	caFile := flags.String("ca-file", "", "A PEM file with the private authority that signed Coder's certificate")
	allowPlainHTTP := flags.Bool("allow-plain-http", false,
		"Permit an http:// URL outside the cluster, which sends the token unencrypted")
	flags.StringVar(&r.name, "name", defaultControlPlane, "The name of the control plane")
	s.addYesFlag(cmd)
	s.addWaitFlags(cmd)
	return s.clusterCommand(cmd, func(ctx context.Context, _ string) (err error) {
		if r.local && r.shared {
			return failf(exitUsage, "--local and --shared are opposites; give one")
		}
		r.allowKeys = given(cmd, "allow-keys", allowKeys)
		r.allowPlainHTTP = given(cmd, "allow-plain-http", allowPlainHTTP)
		r.supply, err = readSupply(os.LookupEnv, given(cmd, "ca-file", caFile))
		err = cmp.Or(err, checkName("--name", r.name), checkNamespace("--operator-namespace", r.operatorNamespace))
		if err != nil {
			return err
		}
		if r.data != nil && os.Getenv(headerCommandVariable) != "" {
			s.warnf("the operator cannot run %s; put headers that last in %s.", headerCommandVariable, headerVariable)
		}
		if err := s.dial(); err != nil {
			return err
		}
		return s.connect(ctx, r)
	})
}

// given returns a flag's value, or nil if the command line does not name the flag.
func given[T any](cmd *cobra.Command, flag string, value *T) *T {
	if cmd.Flags().Changed(flag) {
		return value
	}
	return nil
}

func (s *session) addOperatorNamespaceFlag(cmd *cobra.Command, namespace *string) {
	cmd.Flags().StringVar(namespace, "operator-namespace", "", "Where the operator runs (default: found by its Lease)")
	completeFlag(cmd, "operator-namespace", s.completeNames(&corev1.NamespaceList{}))
}

func (s *session) connect(ctx context.Context, r connectRequest) error {
	planes, err := s.planesIn(ctx, s.namespace, r.name)
	if err != nil {
		return err
	}
	plane := planeNamed(planes, s.namespace, r.name)
	if plane.DeletionTimestamp != nil {
		return fmt.Errorf("control plane %s is being deleted; connect again once it is gone", r.name)
	}
	if !r.wantsSharing(plane) {
		return s.connectLocally(ctx, r, plane, planes)
	}
	if r.operatorNamespace == "" {
		if r.operatorNamespace, err = s.findOperatorNamespace(ctx, plane); err != nil {
			return err
		}
	}
	if r.operatorNamespace == s.namespace && plane.Spec.SharedFrom == nil {
		return s.connectLocally(ctx, r, plane, planes) // It is a source itself.
	}
	return s.connectShared(ctx, r, plane, planes)
}

// connectLocally gives the control plane a connection Secret in its own namespace.
func (s *session) connectLocally(
	ctx context.Context, r connectRequest, before *controlPlane, planes []*controlPlane,
) error {
	changesSetting := r.allowKeys != nil || r.allowPlainHTTP != nil
	if r.data == nil && (before.Spec.ConnectionSecretName == "" || !changesSetting) {
		return needToken("control plane " + r.name + " keeps its token in this namespace")
	}
	plane := before.DeepCopy()
	plane.Spec.SharedFrom = nil
	plane.Spec.AIGateway.AllowKeys = ptr.Deref(r.allowKeys, plane.Spec.AIGateway.AllowKeys)
	holding := holding{before: before, plane: plane, neighbours: planes}
	if before.Spec.SharedFrom != nil {
		holding.consequences = []string{fmt.Sprintf("Control plane %s is shared now. This puts a Coder Owner's token "+
			"in namespace %s, where all who can read Secrets can use it.", r.name, s.namespace)}
	}
	version, err := s.storeHolding(ctx, r, holding)
	if err != nil {
		return err
	}
	goal := connectionGoal(version)
	goal.report = func(_ context.Context, plane *controlPlane) {
		s.reportConnected(before, plane)
		if r.data != nil {
			s.reportToken(plane)
		}
	}
	return goal.await(ctx, s, plane)
}

// planesIn fails if the named control plane cannot be read, which would otherwise pass for a new one.
func (s *session) planesIn(ctx context.Context, namespace, name string) ([]*controlPlane, error) {
	planes, err := s.within(namespace).listPlanes(ctx)
	for _, u := range planes.unreadable {
		if u.Name == name {
			return nil, fmt.Errorf("control plane %s: %w", u.ObjectKey, u)
		}
	}
	return planes.items, err
}

func (s *session) suggestConnect(name string, flags ...string) string {
	if name != defaultControlPlane {
		flags = append(flags, "--name", name)
	}
	return s.suggest(append([]string{"connect"}, flags...)...)
}

func (s *session) getControlPlane(ctx context.Context, name string) (*controlPlane, error) {
	plane := &controlPlane{}
	err := s.get(ctx, name, plane)
	if isAbsent(err) {
		return nil, s.noControlPlane(name)
	}
	return plane, err
}

func (s *session) noControlPlane(name string) error {
	return fmt.Errorf("there is no control plane %s %s: run %s first, or name another with --control-plane",
		name, s.scope(), s.suggestConnect(name, "--allow-keys"))
}
