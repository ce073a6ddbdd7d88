package kubeapi

import (
	"slices"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/controller"
)

func TestWhatDoesNotExistReadsAsNil(t *testing.T) {
	onBoth(t, func(s *scene) {
		name := s.name("none")
		controlPlane, err := s.ControlPlane(s.ctx, name)
		s.must(err)
		s.check(controlPlane == nil && s.liveKey("none") == nil && s.liveSecret("none") == nil,
			"a live read found something")
		key, err := s.CachedKey(s.ctx, name)
		s.check(key == nil && err == nil, "cached object: got %v, %v", key, err)
		s.check(!s.secretIsCached("none") && !s.recordIsCached("none"), "a cached read found something")
	})
}

func TestANewObjectHasNoObservedGeneration(t *testing.T) {
	onBoth(t, func(s *scene) {
		key, controlPlane := s.createKey("a"), s.createControlPlane()
		s.check(key.UID != "" && key.UID != controlPlane.UID, "UIDs: got %q and %q", key.UID, controlPlane.UID)
		s.check(key.Generation == 1 && key.Status.ObservedGeneration == -1, "got %+v", key)
		s.check(controlPlane.Generation == 1 && controlPlane.Status.ObservedGeneration == -1, "got %+v", controlPlane)
	})
}

func TestStatusAndSpecAreWrittenApart(t *testing.T) {
	onBoth(t, func(s *scene) {
		key := s.createKey("a")
		created := key.ResourceVersion
		key.Spec.Suspend, key.Labels, key.Status.NextSerial = true, map[string]string{"a": "b"}, 3
		s.must(s.UpdateStatus(s.ctx, key))
		s.check(!key.Spec.Suspend && len(key.Labels) == 0 && key.Status.NextSerial == 3 && key.Generation == 1,
			"after a status write: %+v", key)
		order, err := resourceversion.CompareResourceVersion(key.ResourceVersion, created)
		s.check(err == nil && order > 0, "version %s follows %s: %v", key.ResourceVersion, created, err)

		key.Labels = map[string]string{"a": "b"}
		s.must(s.update(key))
		s.check(key.Generation == 1, "a label made generation %d", key.Generation)

		key.Spec.Suspend, key.Status.NextSerial = true, 9
		s.must(s.update(key))
		s.check(key.Spec.Suspend && key.Status.NextSerial == 3 && key.Generation == 2, "after a spec write: %+v", key)
	})
}

func TestAControlPlaneTakesStatusAndFinalizers(t *testing.T) {
	onBoth(t, func(s *scene) {
		controlPlane := s.createControlPlane()
		controlPlane.Finalizers = []string{v1alpha1.ControlPlaneFinalizer}
		s.must(s.PatchFinalizers(s.ctx, controlPlane))
		controlPlane.Status.ObservedGeneration = 1
		s.must(s.UpdateStatus(s.ctx, controlPlane))
		live, err := s.ControlPlane(s.ctx, s.name("coder"))
		s.must(err)
		s.check(len(live.Finalizers) == 1 && live.Status.ObservedGeneration == 1 &&
			live.ResourceVersion == controlPlane.ResourceVersion, "got %+v", live)
	})
}

func TestAWriteOfAnOutdatedObjectFails(t *testing.T) {
	onBoth(t, func(s *scene) {
		key := s.createKey("a")
		old := key.DeepCopy()
		key.Spec.Suspend = true
		s.must(s.update(key))
		s.refused("status that changes nothing", s.UpdateStatus(s.ctx, old.DeepCopy()), apierrors.IsConflict)
		old.Status.NextSerial, old.Finalizers = 3, []string{v1alpha1.KeyFinalizer}
		s.refused("status", s.UpdateStatus(s.ctx, old.DeepCopy()), apierrors.IsConflict)
		s.refused("finalizers", s.PatchFinalizers(s.ctx, old.DeepCopy()), apierrors.IsConflict)
		unconditional := old.DeepCopy()
		unconditional.ResourceVersion = ""
		s.refused("status with no version", s.UpdateStatus(s.ctx, unconditional), apierrors.IsInvalid)

		s.must(s.delete(key))
		s.refused("status of a deleted object", s.UpdateStatus(s.ctx, key.DeepCopy()), apierrors.IsNotFound)
		s.refused("finalizers of a deleted object", s.PatchFinalizers(s.ctx, key.DeepCopy()), apierrors.IsNotFound)

		s.check(s.createKey("a").UID != key.UID, "a namesake has the same UID")
		s.refused("status of a namesake", s.UpdateStatus(s.ctx, key.DeepCopy()), controller.Outdated)
		s.refused("finalizers of a namesake", s.PatchFinalizers(s.ctx, key.DeepCopy()), controller.Outdated)
	})
}

func TestAWriteThatChangesNothingKeepsTheVersion(t *testing.T) {
	onBoth(t, func(s *scene) {
		key, secret := s.createKey("a"), s.createSecret()
		key.Status.NextSerial = 1
		s.must(s.UpdateStatus(s.ctx, key))
		keyVersion, secretVersion := key.ResourceVersion, secret.ResourceVersion

		// Empty is the same as absent.
		key.Status.RetiringKeys = []v1alpha1.CoderAIGatewayKeyRetiring{}
		s.must(s.UpdateStatus(s.ctx, key))
		s.check(key.ResourceVersion == keyVersion, "status moved the version")
		secret.Annotations = map[string]string{}
		s.must(s.WriteSecret(s.ctx, secret, false))
		s.check(secret.ResourceVersion == secretVersion, "the Secret's version moved")
		s.must(s.PatchFinalizers(s.ctx, key))
		s.check(key.ResourceVersion == keyVersion, "finalizers moved the version")
	})
}

func TestAFinalizerHoldsADeletedObject(t *testing.T) {
	onBoth(t, func(s *scene) {
		key := s.createKey("a")
		key.Finalizers, key.Spec.Suspend, key.Status.NextSerial = []string{v1alpha1.KeyFinalizer}, true, 3
		s.must(s.PatchFinalizers(s.ctx, key))
		key = s.liveKey("a")
		s.check(len(key.Finalizers) == 1 && !key.Spec.Suspend && key.Status.NextSerial == 0 && key.Generation == 1,
			"after the patch: %+v", key)

		s.must(s.delete(key))
		s.must(s.delete(key))
		key = s.liveKey("a")
		s.check(key.DeletionTimestamp.Nanosecond() == 0 && key.Generation == 2, "in deletion: %+v", key.ObjectMeta)
		key.Status.NextSerial = 3
		s.must(s.UpdateStatus(s.ctx, key))

		key.Finalizers = append(key.Finalizers, "example.com/late")
		s.refused("a new finalizer", s.PatchFinalizers(s.ctx, key), apierrors.IsInvalid)
		key.Finalizers = []string{}
		s.must(s.PatchFinalizers(s.ctx, key))
		s.check(key.DeletionTimestamp != nil, "the last answer has no deletion time")
		s.check(s.liveKey("a") == nil, "the object outlives its last finalizer")
	})
}

func TestStatusKeepsSecondsAndARetryMicroseconds(t *testing.T) {
	onBoth(t, func(s *scene) {
		at := time.Date(2030, time.January, 1, 0, 0, 0, 999_999_999, time.UTC)
		key := s.createKey("a")
		key.Status.LastCreateAttemptTime = new(metav1.NewTime(at))
		key.Status.Retry = &v1alpha1.CoderAIGatewayKeyRetry{
			Generation: 1, Reason: v1alpha1.ReasonIssuingKey, Message: "m", Time: metav1.NewMicroTime(at),
		}
		s.must(s.UpdateStatus(s.ctx, key))
		for _, status := range []v1alpha1.CoderAIGatewayKeyStatus{key.Status, s.liveKey("a").Status} {
			s.check(status.LastCreateAttemptTime.Time.Equal(at.Truncate(time.Second)),
				"got %v", status.LastCreateAttemptTime)
			s.check(status.Retry.Time.Time.Equal(at.Truncate(time.Microsecond)), "got %v", status.Retry.Time)
		}
	})
}

func TestEventsOfOneReasonAllArrive(t *testing.T) {
	onBoth(t, func(s *scene) {
		key := s.createKey("a")
		s.Event(key, false, "KeyIssued", "first, 100%")
		s.Event(key, false, "KeyIssued", "second")
		s.Event(key, true, "IssueFailed", "third")
		want := []string{
			"Normal KeyIssued a: first, 100%", "Normal KeyIssued a: second", "Warning IssueFailed a: third",
		}
		s.eventually("the Events arrive", func() (bool, error) {
			sent, err := s.events()
			return slices.Equal(slices.Sorted(slices.Values(sent)), want), err
		})
	})
}
