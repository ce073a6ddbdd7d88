package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/controller"
	"coder-key-operator/internal/presence"
	"coder-key-operator/internal/redact"
)

const (
	retireOldFlag = "retire-old"
	// adoptedAnnotation, on the object, has the operator look at a Secret that it does not watch.
	adoptedAnnotation = "coder.com/adopted-at"
)

// adoption is a run of adopt, with all that it has read.
type adoption struct {
	neighbours
	operators presence.Survey
	secrets   map[client.ObjectKey]*corev1.Secret
	// retireOld is nil unless a person has said yes or no.
	retireOld *bool
	// named is true if a person has named the object, and so its Secret.
	named bool
}

func (s *session) adoptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "adopt (NAME | --all)",
		Short: "Hand an existing Secret to a key object",
		Long: `Hand an existing Secret to the key object NAME: one with a hand-made key, or one restored from a backup.
The operator puts a new key in it and rolls its consumers. If the object does not exist, it is created as create would.
The old key stays valid. With --retire-old the operator deletes it after a grace period, once nothing uses it.

After a restore, --all, -A or -l gives each object the Secret of its former self, and no other.`,
		Example: s.examples(
			"adopt gateway --secret-name my-gateway-key --retire-old -n coder", "adopt -A --retire-old"),
	}
	spec := s.addSpecFlags(cmd)
	var specFlags []*pflag.Flag
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { specFlags = append(specFlags, flag) })
	retireOld := cmd.Flags().Bool(retireOldFlag, false,
		"Have the operator delete the old key, and a former object's others, once unused")
	s.addSelectionFlags(cmd)
	s.addYesFlag(cmd)
	s.addWaitFlags(cmd)
	s.addRolloutFlag(cmd)
	return s.clusterCommand(cmd, s.dialed(func(ctx context.Context, name string) error {
		var changed []*pflag.Flag
		for _, flag := range specFlags {
			if flag.Changed {
				changed = append(changed, flag)
			}
		}
		if !s.bulk() {
			key, err := spec.manifest(name)
			if err != nil {
				return err
			}
			key.Namespace = s.namespace
			return s.adoptOne(ctx, key, changed, given(cmd, retireOldFlag, retireOld))
		}
		if len(changed) > 0 {
			return failf(exitUsage, "--%s describes a new object, and needs a NAME", changed[0].Name)
		}
		return s.adoptAll(ctx, given(cmd, retireOldFlag, retireOld))
	}))
}

// readAdoption lists the key objects and the control planes, and finds the operator.
func (s *session) readAdoption(ctx context.Context, retireOld *bool) (*adoption, listing[keyObject], error) {
	keys, err := s.listKeys(ctx, "")
	if err != nil {
		return nil, keys, err
	}
	planes, err := s.listPlanes(ctx)
	if err != nil {
		return nil, keys, err
	}
	return &adoption{
		neighbours: neighbours{keys.items, planes.items}, operators: s.findOperators(ctx, planes.items),
		secrets: map[client.ObjectKey]*corev1.Secret{}, retireOld: retireOld, named: !s.bulk(),
	}, keys, nil
}

// adoptOne adopts for the object of the manifest's name.
func (s *session) adoptOne(ctx context.Context, key *keyObject, specFlags []*pflag.Flag, retireOld *bool) error {
	a, _, err := s.readAdoption(ctx, retireOld)
	if err != nil {
		return err
	}
	for _, existing := range a.keys {
		if existing.Name == key.Name {
			key = existing
			if err := s.checkSpecFlags(key, specFlags); err != nil {
				return err
			}
		}
	}
	secret := &corev1.Secret{}
	if err := s.get(ctx, key.Spec.SecretName, secret); isAbsent(err) {
		return fmt.Errorf("there is no Secret %s %s to adopt; name it with --secret-name, or start afresh with %s",
			key.Spec.SecretName, s.scope(), s.suggest("create", key.Name))
	} else if err != nil {
		return err
	}
	a.secrets[client.ObjectKeyFromObject(secret)] = secret
	stored, err := s.act(ctx, action{plan: a.plan}, listing[keyObject]{items: []*keyObject{key}})
	if len(stored) == 0 {
		return err
	}
	if key = stored[0]; !hasOwnKey(key) {
		s.reportWayBack(key)
		return err
	}
	if err == nil && retireOld == nil && s.offerToRetire(ctx, key) {
		a.retireOld = new(true)
		key, err = a.retireAfterAll(ctx, s, key)
	}
	s.reportOldKey(key)
	if err != nil && key.Spec.DeletionPolicy != v1alpha1.DeletionPolicyRetain {
		s.paragraph(plain, "", "The Secret has its new key, and would now be deleted with the object. To back out, "+
			"set deletionPolicy Retain first.")
	}
	return err
}

// checkSpecFlags deals with flags that describe a new object, when the object exists.
func (s *session) checkSpecFlags(key *keyObject, flags []*pflag.Flag) error {
	for _, flag := range flags {
		if flag.Name != secretNameFlag {
			s.warnf("--%s is ignored, because %s exists already.", flag.Name, key.Name)
		} else if flag.Value.String() != key.Spec.SecretName {
			return fmt.Errorf("%s exists already, for Secret %s; choose another NAME for Secret %s",
				key.Name, key.Spec.SecretName, flag.Value)
		}
	}
	return nil
}

func (a *adoption) retires() bool { return a.retireOld != nil && *a.retireOld }

func (a *adoption) secretOf(key *keyObject) *corev1.Secret {
	return a.secrets[client.ObjectKey{Namespace: key.Namespace, Name: key.Spec.SecretName}]
}

// plan checks everything before anything is written.
func (a *adoption) plan(s *session, key *keyObject) (change, error) {
	secret := a.secretOf(key)
	if !a.named {
		if err := a.checkSelected(secret, key); err != nil {
			return change{}, err
		}
	}
	if err := cmp.Or(a.checkCanIssue(s, key), a.checkSecret(secret, key)); err != nil {
		return change{}, err
	}
	c := change{goal: s.throughRollout(s.handoverGoal(key, a.retires()))}
	if operator := a.operators.For(key.Namespace); operator.State != presence.Alive {
		c.warning = operator.Why
	}
	if belongsTo(secret, key) && a.named {
		s.notef("Secret %s belongs to %s already.", secret.Name, key.Name)
	}
	if !belongsTo(secret, key) {
		c.warning = cmp.Or(gitOpsWarning(secret, "data."+v1alpha1.KeyData, "the Secret"), c.warning)
		// The value is lost for good, so make sure that this is the Secret that was meant.
		value := redact.Secret(bytes.TrimSpace(secret.Data[v1alpha1.KeyData]))
		if value != "" && !coder.LooksLikeKey(value) {
			c.consequences = []string{"The value in the Secret is not a gateway key, and would be overwritten."}
		}
	}
	if a.retires() && !a.named {
		c.consequences = append(c.consequences, "The operator will delete the old keys, once nothing uses them.")
	}
	if key.UID == "" || !equality.Semantic.DeepEqual(secret, handedOver(secret, key, a.retireOld)) {
		c.write = func(ctx context.Context) error { return a.write(ctx, s, key) }
	}
	return c, nil
}

func (a *adoption) checkSecret(secret *corev1.Secret, key *keyObject) error {
	if belongsTo(secret, key) {
		return nil
	}
	if err := cmp.Or(a.checkUnclaimed(secret, key), checkReplaceable(secret)); err != nil {
		return fmt.Errorf("refusing to adopt Secret %s: %w", secret.Name, err)
	}
	return nil
}

// checkCanIssue returns an error if the object could not replace the Secret's value now.
func (a *adoption) checkCanIssue(s *session, key *keyObject) error {
	plane := planeNamed(a.planes, key.Namespace, key.Spec.ControlPlaneRef.Name)
	operator := a.operators.For(key.Namespace)
	switch {
	case key.DeletionTimestamp != nil:
		return errors.New("the object is being deleted; adopt again once it is gone")
	case plane.UID == "":
		return s.noControlPlane(plane.Name)
	case isAway(operator):
		return failf(exitAttention, "nothing was changed, because no key would be issued. %s", operator.Why)
	case hasSafetyStop(key.Status):
		return failf(exitAttention, "nothing was changed, because no key would be issued (%s)", keyState(key))
	case !controlPlaneState(plane).ready:
		return failf(exitAttention, "nothing was changed, because control plane %s is not Ready (%s)",
			plane.Name, controlPlaneState(plane))
	case !plane.Spec.AIGateway.AllowKeys:
		return failf(exitAttention, "control plane %s does not allow keys; run %s first",
			plane.Name, s.suggestConnect(plane.Name, "--allow-keys"))
	default:
		return s.checkNotSuspended(key)
	}
}

// write gives consent first, so that the operator's first look at a new object finds it.
func (a *adoption) write(ctx context.Context, s *session, key *keyObject) error {
	isNew := key.UID == ""
	if isNew {
		if err := s.client.Create(ctx, key.DeepCopy(), client.DryRunAll); err != nil {
			return blameFlags(err)
		}
	}
	secret := a.secretOf(key)
	if err := a.consent(ctx, s, secret, key); err != nil {
		return err
	}
	switch {
	case isNew:
		return s.store(ctx, key)
	case secret.Labels[v1alpha1.ManagedByLabel] == v1alpha1.Manager || !a.named:
		return nil
	default:
		patch := client.MergeFrom(key.DeepCopy())
		metav1.SetMetaDataAnnotation(&key.ObjectMeta, adoptedAnnotation, s.now().UTC().Format(time.RFC3339Nano))
		return s.client.Patch(ctx, key, patch)
	}
}

// consent annotates the version of the Secret that was checked. After a conflict it checks the new one.
func (a *adoption) consent(ctx context.Context, s *session, checked *corev1.Secret, key *keyObject) error {
	secret := checked
	return retry.RetryOnConflict(conflictBackoff, func() error {
		next := handedOver(secret, key, a.retireOld)
		if equality.Semantic.DeepEqual(secret, next) {
			return nil
		}
		err := s.client.Patch(ctx, next, client.MergeFromWithOptions(secret, client.MergeFromWithOptimisticLock{}))
		if err == nil && a.named && !belongsTo(secret, key) {
			s.notef("Handed Secret %s to %s %s.", secret.Name, v1alpha1.KindKey, key.Name)
		}
		if !apierrors.IsConflict(err) {
			return controller.Scrub(err, v1alpha1.KeyData, secret)
		}
		secret = &corev1.Secret{}
		if err := s.get(ctx, checked.Name, secret); err != nil {
			return err
		}
		if !belongsTo(secret, key) && !equality.Semantic.DeepEqual(secret.Data, checked.Data) {
			return errors.New("the Secret's value changed meanwhile, so nothing was changed; adopt again")
		}
		return cmp.Or(a.checkSecret(secret, key), err)
	})
}
