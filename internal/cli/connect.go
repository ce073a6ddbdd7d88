package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/connection"
	"coder-key-operator/internal/controller"
)

const (
	defaultControlPlane = "coder"
	urlVariable         = "CODER_URL"
	tokenVariable       = "CODER_SESSION_TOKEN"
	// connectedAnnotation changes on every run. On the Secret, it makes a new version for the operator to judge,
	// even of the same token. On the control plane, it has the operator read that version at once.
	connectedAnnotation = "coder.com/connected-at"
)

// connectFlags leave as it is whatever the command line does not name.
type connectFlags struct {
	name, caFile              string
	allowKeys, allowPlainHTTP bool
	changed                   func(flag string) bool
}

func (s *session) connectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "connect",
		Short: "Connect the operator to a Coder",
		Long: `Store CODER_URL and CODER_SESSION_TOKEN, a dedicated Coder Owner's, in a Secret, and wait until the control
plane that uses it is Ready. Run it again to supply a fresh token; settings that you do not name stay.`,
		Example: "  export CODER_URL=https://coder.example.com CODER_SESSION_TOKEN=\"$(coder tokens create --user coder-keys)\"\n" +
			s.examples("connect --allow-keys -n coder"),
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return cmp.Or(checkDetachedValue(args),
					failf(exitUsage, "connect takes no arguments, which others can read: set %s and %s", urlVariable, tokenVariable))
			}
			return nil
		},
	}
	flags := cmd.Flags()
	f := connectFlags{changed: flags.Changed}
	flags.BoolVar(&f.allowKeys, "allow-keys", false, "Let key objects in the namespace create keys")
	flags.StringVar(&f.caFile, "ca-file", "", "A PEM file with the private certificate authority that signed Coder's certificate")
	flags.BoolVar(&f.allowPlainHTTP, "allow-plain-http", false, "Permit an http:// URL outside the cluster, which sends the token unencrypted")
	flags.StringVar(&f.name, "name", defaultControlPlane, "The name of the control plane")
	s.addWaitFlags(cmd)
	return s.clusterCommand(cmd, func(ctx context.Context, _ string) error { return s.connect(ctx, f) })
}

func (s *session) connect(ctx context.Context, f connectFlags) error {
	data, err := f.connectionData()
	if err != nil {
		return err
	}
	if err := s.dial(); err != nil {
		return err
	}
	plane := &v1alpha1.CoderControlPlane{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: f.name}}
	if err := s.get(ctx, f.name, plane); err != nil && !isAbsent(err) {
		return err
	}
	if plane.DeletionTimestamp != nil {
		return fmt.Errorf("control plane %s is being deleted; connect again once it is gone", f.name)
	}
	before := plane.DeepCopy()
	f.applyTo(&plane.Spec)
	if err := cleanConnection(data, plane.Spec.AllowPlainHTTP); err != nil {
		return err
	}

	// The Secret comes first, so that the operator's first look at the control plane finds it.
	stamp := s.now().UTC().Format(time.RFC3339Nano)
	secret, err := s.storeConnection(ctx, plane.Spec.ConnectionSecretName, data, stamp)
	if err != nil {
		return err
	}
	metav1.SetMetaDataAnnotation(&plane.ObjectMeta, connectedAnnotation, stamp)
	if err := s.storeControlPlane(ctx, before, plane); err != nil {
		return err
	}
	return s.connectionGoal(secret, before.Status.DeploymentID).await(ctx, s, plane)
}

// connectionData reads the environment, and the CA file. A nil CA keeps the stored one, and an empty one removes it.
func (f connectFlags) connectionData() (map[string][]byte, error) {
	url, token := os.Getenv(urlVariable), os.Getenv(tokenVariable)
	switch {
	case strings.TrimSpace(url) == "":
		return nil, failf(exitUsage, "%s is not set: export Coder's address, as the operator's pod reaches it", urlVariable)
	case strings.TrimSpace(token) == "":
		return nil, failf(exitUsage, "%s is not set: export a Coder Owner's token, as `coder tokens create` prints it", tokenVariable)
	}
	data := map[string][]byte{v1alpha1.URLData: []byte(url), v1alpha1.TokenData: []byte(token)}
	if f.caFile != "" {
		ca, err := os.ReadFile(f.caFile)
		if err != nil {
			return nil, failf(exitUsage, "reading --ca-file: %w", err)
		}
		data[v1alpha1.CAData] = ca
	} else if f.changed("ca-file") {
		data[v1alpha1.CAData] = []byte{}
	}
	return data, checkName("--name", f.name)
}

func (f connectFlags) applyTo(spec *v1alpha1.CoderControlPlaneSpec) {
	spec.ConnectionSecretName = cmp.Or(spec.ConnectionSecretName, f.name+"-connection")
	if f.changed("allow-keys") {
		spec.AIGateway.AllowKeys = f.allowKeys
	}
	if f.changed("allow-plain-http") {
		spec.AllowPlainHTTP = f.allowPlainHTTP
	}
}

// cleanConnection checks the values as the operator will, and names the faulty one as the command line knows it.
func cleanConnection(data map[string][]byte, allowPlainHTTP bool) error {
	endpoint, err := connection.ParseSupplied(data, allowPlainHTTP)
	if err != nil {
		return failf(exitUsage, "%s", strings.NewReplacer(
			strconv.Quote(v1alpha1.URLData), urlVariable, strconv.Quote(v1alpha1.TokenData), tokenVariable,
			strconv.Quote(v1alpha1.CAData), "--ca-file", "set spec.allowPlainHTTP", "pass --allow-plain-http",
		).Replace(err.Error()))
	}
	data[v1alpha1.URLData], data[v1alpha1.TokenData] = []byte(endpoint.URL), []byte(endpoint.Token)
	return nil
}

func (s *session) storeConnection(ctx context.Context, name string, data map[string][]byte, stamp string) (*corev1.Secret, error) {
	var secret *corev1.Secret
	err := retry.RetryOnConflict(conflictBackoff, func() error {
		secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: name}}
		_, err := controllerutil.CreateOrUpdate(ctx, s.client, secret, func() error {
			if owner := metav1.GetControllerOf(secret); owner != nil {
				return fmt.Errorf("%s %s owns it; supply the token through that owner", owner.Kind, owner.Name)
			}
			if secret.Labels[v1alpha1.ManagedByLabel] == v1alpha1.Manager {
				return errors.New("it is one that the operator writes; give the control plane another connectionSecretName")
			}
			s.warnOfGitOps(secret, "data."+v1alpha1.TokenData)
			setConnection(secret, data)
			metav1.SetMetaDataAnnotation(&secret.ObjectMeta, connectedAnnotation, stamp)
			return nil
		})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("writing Secret %s: %w", name, controller.Scrub(err, v1alpha1.TokenData, secret))
	}
	return secret, nil
}

func setConnection(secret *corev1.Secret, data map[string][]byte) {
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	for key, value := range data {
		if secret.Data[key] = value; len(value) == 0 {
			delete(secret.Data, key)
		}
	}
	// `kubectl apply` left a copy of the earlier token here.
	delete(secret.Annotations, corev1.LastAppliedConfigAnnotation)
}

func (s *session) storeControlPlane(ctx context.Context, before, plane *v1alpha1.CoderControlPlane) error {
	if before.UID == "" {
		return s.applyControlPlane(ctx, plane)
	}
	if before.Spec.AIGateway != plane.Spec.AIGateway {
		s.warnOfGitOps(before, "spec.aiGateway.allowKeys")
	}
	if before.Spec.AllowPlainHTTP != plane.Spec.AllowPlainHTTP {
		s.warnOfGitOps(before, "spec.allowPlainHTTP")
	}
	return s.client.Patch(ctx, plane, client.MergeFrom(before))
}

// applyControlPlane creates the control plane. A plain create would own the defaults too, and so conflict with a
// manifest that sets one later.
func (s *session) applyControlPlane(ctx context.Context, plane *v1alpha1.CoderControlPlane) error {
	plane.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.KindControlPlane))
	manifest, err := json.Marshal(plane)
	if err != nil {
		return fmt.Errorf("encoding control plane %s: %w", plane.Name, err)
	}
	return s.client.Patch(ctx, plane, client.RawPatch(types.ApplyPatchType, manifest))
}

// connectionGoal waits for the operator's verdict on this version of the Secret.
func (s *session) connectionGoal(secret *corev1.Secret, formerDeployment string) goal[*v1alpha1.CoderControlPlane] {
	verdict := func(plane *v1alpha1.CoderControlPlane) state {
		state := controlPlaneState(plane)
		// A later version counts too: some other controller may have annotated the Secret.
		order, err := resourceversion.CompareResourceVersion(plane.Status.ObservedConnectionVersion, secret.ResourceVersion)
		state.observed = state.observed && err == nil && order >= 0
		return state
	}
	return goal[*v1alpha1.CoderControlPlane]{
		what:  "the operator to log in to Coder",
		list:  &v1alpha1.CoderControlPlaneList{},
		state: verdict,
		reached: func(plane *v1alpha1.CoderControlPlane) (bool, error) {
			switch state := verdict(plane); {
			case state.healthy(), !state.observed:
				return state.observed, nil
			case state.ready:
				return false, failf(exitAttention, "the new connection was not accepted, and the old one is kept (%s)", state)
			default:
				return false, failf(exitAttention, "%s", state)
			}
		},
		report: func(_ context.Context, plane *v1alpha1.CoderControlPlane) { s.reportConnected(plane, formerDeployment) },
	}
}

func (s *session) reportConnected(plane *v1alpha1.CoderControlPlane, formerDeployment string) {
	status := plane.Status
	s.printf("Control plane %s is Ready: Coder %s at %s.", plane.Name, status.Version, status.URL)
	switch {
	case plane.Spec.RenewsToken():
		s.printf("The operator now renews a token of its own for the Coder user %s; the one you supplied may expire.", status.Username)
		s.printf("It is an Owner's, and whoever can read Secrets %s can use it. To end that, suspend the user in Coder.", s.scope())
	case status.TokenExpiryTime != nil:
		s.printf("renewToken is off: the operator uses the token of %s as it is. Connect again before %s.",
			status.Username, s.when(status.TokenExpiryTime.Time))
	default:
		s.printf("renewToken is off: the operator uses the token of %s as it is.", status.Username)
	}
	if formerDeployment != "" && formerDeployment != status.DeploymentID {
		s.warnf("this is another Coder deployment than before. Each key object keeps its old key until you accept the move: %s.",
			s.suggest("rotate", "NAME"))
	}
	if !plane.Spec.AIGateway.AllowKeys {
		s.printf("No key can be created until you run %s.", s.suggestConnect(plane.Name, "--allow-keys"))
	}
}

func (s *session) suggestConnect(name string, flags ...string) string {
	if name != defaultControlPlane {
		flags = append(flags, "--name", name)
	}
	return s.suggest(append([]string{"connect"}, flags...)...)
}

func (s *session) getControlPlane(ctx context.Context, name string) (*v1alpha1.CoderControlPlane, error) {
	plane := &v1alpha1.CoderControlPlane{}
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
