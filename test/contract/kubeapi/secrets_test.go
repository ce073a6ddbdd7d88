package kubeapi

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/controller"
)

func withValue(secret *corev1.Secret, value string) *corev1.Secret {
	next := secret.DeepCopy()
	next.Data[v1alpha1.KeyData] = []byte(value)
	return next
}

func TestASecretWriteIsConditional(t *testing.T) {
	onBoth(t, func(s *scene) {
		first := s.createSecret()
		s.check(first.UID != "" && first.Generation == 0 && first.Type == corev1.SecretTypeOpaque,
			"created: %+v", first)
		second := withValue(first, "second")
		s.must(s.WriteSecret(s.ctx, second, false))
		s.check(second.UID == first.UID && second.ResourceVersion != first.ResourceVersion && second.Generation == 0,
			"updated: %+v", second)

		for _, dryRun := range []bool{false, true} {
			s.refused("a second create", s.WriteSecret(s.ctx, s.newSecret("a", "third"), dryRun),
				apierrors.IsAlreadyExists)
			s.refused("an old version", s.WriteSecret(s.ctx, withValue(first, "third"), dryRun), apierrors.IsConflict)
		}
		s.check(string(s.liveSecret("a").Data[v1alpha1.KeyData]) == "second", "a refused write has changed the value")

		s.must(s.delete(second))
		s.refused("a deleted Secret", s.WriteSecret(s.ctx, withValue(second, "third"), false), controller.Outdated)
		s.check(s.liveSecret("a") == nil, "an update has made the Secret again")
		s.createSecret()
		s.refused("a namesake", s.WriteSecret(s.ctx, withValue(second, "third"), false), apierrors.IsConflict)
	})
}

func TestADryRunStoresNothing(t *testing.T) {
	onBoth(t, func(s *scene) {
		s.must(s.WriteSecret(s.ctx, s.newSecret("a", "dry"), true))
		s.check(s.liveSecret("a") == nil, "a dry run has created the Secret")
		secret := s.createSecret()
		s.must(s.WriteSecret(s.ctx, withValue(secret, "dry"), true))
		s.check(s.liveSecret("a").ResourceVersion == secret.ResourceVersion, "a dry run has changed the Secret")
	})
}

func TestAnImmutableSecretTakesOnlyMetadata(t *testing.T) {
	onBoth(t, func(s *scene) {
		secret := s.createSecret()
		secret.Immutable = new(true)
		s.must(s.update(secret))
		for _, dryRun := range []bool{false, true} {
			s.refused("a new value", s.WriteSecret(s.ctx, withValue(secret, "second"), dryRun), apierrors.IsInvalid)
		}
		secret.Annotations = map[string]string{v1alpha1.FenceAnnotation: "2"}
		s.must(s.WriteSecret(s.ctx, secret, false))
		secret.Immutable = nil
		s.refused("making it mutable", s.WriteSecret(s.ctx, secret, false), apierrors.IsInvalid)
	})
}

func TestAFinalizerHoldsADeletedSecret(t *testing.T) {
	onBoth(t, func(s *scene) {
		secret := s.createSecret()
		secret.Finalizers = []string{v1alpha1.ControlPlaneFinalizer}
		s.must(s.PatchFinalizers(s.ctx, secret))
		s.must(s.delete(secret))
		secret = withValue(s.liveSecret("a"), "second")
		s.must(s.WriteSecret(s.ctx, secret, false))
		s.check(secret.DeletionTimestamp != nil && secret.Generation == 0, "in deletion: %+v", secret.ObjectMeta)
		secret.Finalizers = nil
		s.must(s.PatchFinalizers(s.ctx, secret))
		s.check(s.liveSecret("a") == nil, "the Secret outlives its last finalizer")
	})
}

func TestATerminatingNamespaceRefusesOnlyWhatIsNew(t *testing.T) {
	onBoth(t, func(s *scene) {
		key, secret := s.createKey("a"), s.createSecret()
		s.must(s.terminateNamespace())
		// The API server's admission learns of it through a cache.
		s.eventually("a dry run is refused", func() (bool, error) {
			return apierrors.IsForbidden(s.WriteSecret(s.ctx, s.newSecret("b", "first"), true)), nil
		})
		s.refused("a new Secret", s.WriteSecret(s.ctx, s.newSecret("b", "first"), false), apierrors.IsForbidden)
		s.refused("a Secret that exists", s.WriteSecret(s.ctx, s.newSecret("a", "first"), false), apierrors.IsForbidden)
		s.refused("a record", s.CreateRecord(s.ctx, s.newRecord("a")), apierrors.IsForbidden)

		s.must(s.WriteSecret(s.ctx, withValue(secret, "second"), false))
		key.Finalizers = []string{v1alpha1.KeyFinalizer}
		s.must(s.PatchFinalizers(s.ctx, key))
		key.Status.NextSerial = 3
		s.must(s.UpdateStatus(s.ctx, key))
	})
}
