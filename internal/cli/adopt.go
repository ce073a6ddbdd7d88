package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/controller"
	"coder-key-operator/internal/redact"
)

func (s *session) adoptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "adopt NAME",
		Short: "Hand an existing Secret to a key object",
		Long: `Hand an existing Secret to the key object NAME: one with a hand-made key, or one restored from a backup.
The operator puts a new key in it and rolls its consumers. The old key stays valid until you delete it.
If the object does not exist, it is created as create would.`,
		Example: s.examples("adopt ai-gateway-key -n coder", "adopt gateway --secret-name my-gateway-key -n coder"),
		Args:    oneName, ValidArgsFunction: s.completeKey,
	}
	spec := s.addSpecFlags(cmd)
	var specFlags []*pflag.Flag
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { specFlags = append(specFlags, flag) })
	s.addYesFlag(cmd)
	s.addWaitFlags(cmd)
	return s.clusterCommand(cmd, s.dialed(func(ctx context.Context, name string) error {
		key, err := spec.manifest(name)
		if err != nil {
			return err
		}
		n, err := s.listNeighbours(ctx)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(n.keys.Items, func(k v1alpha1.CoderAIGatewayKey) bool { return k.Name == name }); i >= 0 {
			key = &n.keys.Items[i]
			if err := s.checkSpecFlags(key, specFlags); err != nil {
				return err
			}
		}
		return s.adopt(ctx, key, n)
	}))
}

// checkSpecFlags deals with flags that describe a new object, when the object exists.
func (s *session) checkSpecFlags(key *v1alpha1.CoderAIGatewayKey, flags []*pflag.Flag) error {
	for _, flag := range flags {
		switch {
		case !flag.Changed:
		case flag.Name != secretNameFlag:
			s.warnf("--%s is ignored, because %s exists already.", flag.Name, key.Name)
		case flag.Value.String() != key.Spec.SecretName:
			return fmt.Errorf("%s exists already, for Secret %s; choose another NAME for Secret %s", key.Name, key.Spec.SecretName, flag.Value)
		}
	}
	return nil
}

// adopt checks everything before it writes anything: once the Secret has an owner, it is deleted with that owner.
func (s *session) adopt(ctx context.Context, key *v1alpha1.CoderAIGatewayKey, n neighbours) error {
	if err := s.checkCanIssue(key, n.planes.Items); err != nil {
		return err
	}
	if err := retry.RetryOnConflict(conflictBackoff, func() error { return s.handOver(ctx, key, n) }); err != nil {
		return err
	}
	err := s.handoverGoal(key.Status.NextSerial).await(ctx, s, key)
	if err != nil || !s.wait {
		s.printf("The old key is yours to delete in Coder. %s names it once the operator has taken over.", s.suggest("status", key.Name))
	}
	return err
}

func (s *session) handoverGoal(newSerial int64) keyGoal {
	// The handover changes no generation, so only the reason shows that the operator has seen it.
	afterHandover := func(key *v1alpha1.CoderAIGatewayKey) state {
		state := keyState(key)
		state.observed = state.observed && state.Reason != v1alpha1.ReasonSecretNotOwned
		return state
	}
	goal := newKeyGoal("the operator to take over", func(key *v1alpha1.CoderAIGatewayKey) (bool, error) {
		switch state := afterHandover(key); {
		case !state.observed:
			return false, nil
		case state.ready:
			return isRollSent(key), nil
		default:
			return false, s.issueIsStopped(key)
		}
	}, func(ctx context.Context, key *v1alpha1.CoderAIGatewayKey) {
		if holdsKeyFrom(key, newSerial) {
			s.reportNewKey(ctx, key)
		} else {
			s.reportReady(ctx, key)
		}
		s.reportHandedOver(key.Status.HandedOverKey)
	})
	goal.state = afterHandover
	return goal
}

// checkCanIssue returns an error if the object could not replace the Secret's value now.
func (s *session) checkCanIssue(key *v1alpha1.CoderAIGatewayKey, planes []v1alpha1.CoderControlPlane) error {
	name := key.Spec.ControlPlaneRef.Name
	i := slices.IndexFunc(planes, func(plane v1alpha1.CoderControlPlane) bool { return plane.Name == name })
	switch {
	case key.DeletionTimestamp != nil:
		return fmt.Errorf("%s is being deleted, and would take the Secret with it; adopt again once it is gone", key.Name)
	case hasSafetyStop(key.Status):
		return failf(exitAttention, "nothing was changed, because no key would be issued (%s)", keyState(key))
	case i < 0:
		return s.noControlPlane(name)
	case !controlPlaneState(&planes[i]).ready:
		return failf(exitAttention, "nothing was changed, because control plane %s is not Ready (%s)", name, controlPlaneState(&planes[i]))
	case !planes[i].Spec.AIGateway.AllowKeys:
		return failf(exitAttention, "control plane %s does not allow keys; run %s first", name, s.suggestConnect(name, "--allow-keys"))
	default:
		return s.checkNotSuspended(key)
	}
}

// handOver makes the object, which it creates if need be, the controller of the Secret's checked version.
func (s *session) handOver(ctx context.Context, key *v1alpha1.CoderAIGatewayKey, n neighbours) error {
	secret := &corev1.Secret{}
	if err := s.get(ctx, key.Spec.SecretName, secret); isAbsent(err) {
		return fmt.Errorf("there is no Secret %s %s to adopt; name it with --secret-name, or start afresh with %s",
			key.Spec.SecretName, s.scope(), s.suggest("create", key.Name))
	} else if err != nil {
		return err
	}
	if key.UID != "" && claimant(secret) == key.UID {
		s.notef("Secret %s belongs to %s already.", secret.Name, key.Name)
		return nil
	}
	if err := cmp.Or(n.checkUnclaimed(secret, key.Name), checkReplaceable(secret)); err != nil {
		return fmt.Errorf("refusing to adopt Secret %s: %w", secret.Name, err)
	}
	// The value is lost for good, so make sure that this is the Secret that was meant.
	if value := redact.Secret(bytes.TrimSpace(secret.Data[v1alpha1.KeyData])); value != "" && !coder.LooksLikeKey(value) && !s.yes {
		if err := s.confirm(ctx, []string{fmt.Sprintf("The value in Secret %s is not a gateway key, and would be overwritten.", secret.Name)}); err != nil {
			return err
		}
	}
	s.warnOfGitOps(secret, "data."+v1alpha1.KeyData)
	if key.UID == "" {
		if err := s.store(ctx, key); err != nil {
			return err
		}
	}

	before := secret.DeepCopy()
	secret.OwnerReferences = append(slices.DeleteFunc(secret.OwnerReferences, isKeyObject), v1alpha1.ControllerReference(v1alpha1.KindKey, key))
	delete(secret.Annotations, v1alpha1.RetainedByAnnotation)
	// The operator watches only Secrets with this label, so it notices at once.
	metav1.SetMetaDataLabel(&secret.ObjectMeta, v1alpha1.ManagedByLabel, v1alpha1.Manager)
	if err := s.client.Patch(ctx, secret, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
		return controller.Scrub(err, v1alpha1.KeyData, before)
	}
	s.notef("Handed Secret %s to %s %s.", secret.Name, v1alpha1.KindKey, key.Name)
	return nil
}

func (s *session) reportHandedOver(old *v1alpha1.CoderAIGatewayKeyHandedOver) {
	switch {
	case old == nil:
	case old.Name == "":
		s.printf("Coder did not know the Secret's old value, so it leaves no key to delete.")
	default:
		s.printf("The old key %s is yours to delete, once the gateways' old pods are gone and nothing else uses it:", old.Name)
		s.printf("  %s", deleteInCoder(old.Name))
	}
}
