package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/presence"
	"coder-key-operator/internal/schedule"
)

// The values of --dry-run, as kubectl has them.
const (
	dryRunNone   = "none"
	dryRunClient = "client"
	dryRunServer = "server"
)

func (s *session) createCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Create a key object, and wait for its first key",
		Long: `Create a CoderAIGatewayKey, and wait until its first key is in the Secret.
If the Secret exists already, use adopt.`,
		Example: s.examples(
			"create ai-gateway-key -n coder",
			`create ai-gateway-key -n coder --interval 7d --window "0 9 * * TUE" --dry-run > key.yaml`),
		Args: oneName,
	}
	spec, dryRun := s.addSpecFlags(cmd), dryRunNone
	addChoiceFlag(cmd, &dryRun, "dry-run", "", "Only print the manifest; with server, validate it first",
		dryRunNone, dryRunClient, dryRunServer)
	cmd.Flag("dry-run").NoOptDefVal = dryRunClient
	s.addWaitFlags(cmd)
	return s.clusterCommand(cmd, func(ctx context.Context, name string) error {
		key, err := spec.manifest(name)
		if err != nil {
			return err
		}
		if dryRun != dryRunNone {
			return s.printManifest(ctx, key, dryRun == dryRunServer)
		}
		return s.create(ctx, key)
	})
}

func (s *session) create(ctx context.Context, key *v1alpha1.CoderAIGatewayKey) error {
	if err := s.dial(); err != nil {
		return err
	}
	// Without the right to read the control plane, the object's condition will tell.
	plane, err := s.getControlPlane(ctx, key.Spec.ControlPlaneRef.Name)
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	// The finalizer saves the operator a write. With no operator to take it off, it would only block a deletion.
	if s.findOperators(ctx, []*controlPlane{plane}).For(s.namespace).State == presence.Alive {
		key.Finalizers = []string{v1alpha1.KeyFinalizer}
	}
	if err := s.store(ctx, key); err != nil {
		return err
	}
	return newKeyGoal("the first key", s.isHealthy, func(ctx context.Context, key *v1alpha1.CoderAIGatewayKey) {
		s.reportReady(ctx, key)
		s.printf("Point the gateway's Helm chart at it: aigateway.keySecret.name=%s", key.Spec.SecretName)
	}).await(ctx, s, key)
}

func (s *session) store(ctx context.Context, key *v1alpha1.CoderAIGatewayKey) error {
	key.Namespace = s.namespace
	if err := s.client.Create(ctx, key); apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("%s exists already; see %s", key.Name, s.suggest("status", key.Name))
	} else if err != nil {
		return blameFlags(err)
	}
	s.notef("Created %s %s %s.", v1alpha1.KindKey, key.Name, s.scope())
	return nil
}

// blameFlags makes it a usage error that the CRD refuses a new object's spec.
// An admission policy's refusal names no field.
func blameFlags(err error) error {
	inSpec := func(cause metav1.StatusCause) bool { return strings.HasPrefix(cause.Field, "spec") }
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsInvalid(err) {
		if details := refusal.Status().Details; details != nil && slices.ContainsFunc(details.Causes, inSpec) {
			return failure{err, exitUsage}
		}
	}
	return err
}

// printManifest names a namespace only if -n does, as kubectl does, so that kustomize can supply one.
func (s *session) printManifest(ctx context.Context, key *v1alpha1.CoderAIGatewayKey, validate bool) error {
	if validate {
		if err := s.dial(); err != nil {
			return err
		}
		trial := key.DeepCopy()
		trial.Namespace = s.namespace
		if err := s.client.Create(ctx, trial, client.DryRunAll); client.IgnoreAlreadyExists(err) != nil {
			return blameFlags(err)
		}
	}
	key.Namespace = *s.kubectl.Namespace
	s.format = cmp.Or(s.format, "yaml")
	return s.data(key)
}

const secretNameFlag = "secret-name"

// specFlags collects a new object's spec. What no flag sets is left to the API server's defaults.
type specFlags struct {
	spec             v1alpha1.CoderAIGatewayKeySpec
	window           v1alpha1.CoderAIGatewayKeyRotationWindow
	windowSeconds    *int64
	restartConsumers bool
}

func (s *session) addSpecFlags(cmd *cobra.Command) *specFlags {
	f, flags := &specFlags{}, cmd.Flags()
	rotation := &f.spec.Rotation
	flags.StringVar(&f.spec.SecretName, secretNameFlag, "", "The Secret that holds the key (default NAME)")
	flags.StringVar(&f.spec.ControlPlaneRef.Name, "control-plane", defaultControlPlane,
		"The control plane that issues the keys")
	completeFlag(cmd, "control-plane", s.completeNames(&v1alpha1.CoderControlPlaneList{}))
	flags.Var(seconds{&rotation.IntervalSeconds}, "interval", "Time between rotations, or 0 for none (default 30d)")
	flags.Var(seconds{&rotation.GracePeriodSeconds}, "grace-period",
		"How long a replaced key stays valid at least (default 1h)")
	flags.Var(seconds{&rotation.ConsumerWaitSeconds}, "consumer-wait",
		"How much longer it stays valid while in use (default 1d)")
	flags.StringVar(&f.window.Schedule, "window", "", "A cron line that says when scheduled rotations may start")
	flags.StringVar(&f.window.TimeZone, "window-time-zone", "", "The window's zone, as in Europe/Berlin (default UTC)")
	flags.Var(seconds{&f.windowSeconds}, "window-duration", "How long the window stays open (default 1h)")
	flags.BoolVar(&f.restartConsumers, "restart-consumers", true,
		"Roll the workloads that use the Secret when its key is replaced")
	addChoiceFlag(cmd, &f.spec.DeletionPolicy, "deletion-policy", "",
		"What deleting the object does to its current key (default Revoke)",
		string(v1alpha1.DeletionPolicyRevoke), string(v1alpha1.DeletionPolicyRetain))
	return f
}

func (f *specFlags) manifest(name string) (*v1alpha1.CoderAIGatewayKey, error) {
	spec, window := f.spec, f.window
	spec.SecretName = cmp.Or(spec.SecretName, name)
	err := cmp.Or(checkName("--secret-name", spec.SecretName), checkName("--control-plane", spec.ControlPlaneRef.Name))
	if err != nil {
		return nil, err
	}
	if !f.restartConsumers {
		spec.RestartConsumers = new(false)
	}
	if f.windowSeconds != nil {
		// The field cannot hold 0: it would be left out, and get the default.
		if window.DurationSeconds = *f.windowSeconds; window.DurationSeconds == 0 {
			return nil, failf(exitUsage, "--window-duration cannot be 0; for no scheduled rotation, use --interval 0")
		}
	}
	if window.Schedule != "" {
		spec.Rotation.Window = &window
	} else if window.TimeZone != "" || f.windowSeconds != nil {
		return nil, failf(exitUsage, "--window-time-zone and --window-duration need --window")
	}
	if err := schedule.CheckWindow(spec.Rotation.Window); err != nil {
		return nil, failf(exitUsage, "the window's %s", err)
	}
	return &v1alpha1.CoderAIGatewayKey{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.KindKey},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       spec,
	}, nil
}

// seconds is a flag for an optional field in seconds. Unlike Go's durations, it knows days.
type seconds struct{ field **int64 }

func (seconds) Type() string { return "duration" }

func (s seconds) String() string {
	if *s.field == nil {
		return ""
	}
	return span(time.Duration(**s.field) * time.Second)
}

func (s seconds) Set(value string) error {
	parsed, err := model.ParseDuration(value)
	if err != nil || time.Duration(parsed)%time.Second != 0 {
		return errors.New("must be whole seconds with a unit, such as 30d, 12h or 1h30m")
	}
	*s.field = new(int64(time.Duration(parsed) / time.Second))
	return nil
}
