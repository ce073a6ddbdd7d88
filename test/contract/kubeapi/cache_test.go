package kubeapi

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func (s *scene) secretIsCached(name string) bool {
	secret, err := s.CachedSecret(s.ctx, s.name(name))
	s.must(err)
	return secret != nil
}

func (s *scene) recordIsCached(name string) bool {
	record, err := s.CachedRecord(s.ctx, s.name(name))
	s.must(err)
	return record != nil
}

func TestTheCacheFollowsObjects(t *testing.T) {
	onBoth(t, func(s *scene) {
		s.createControlPlane()
		s.createKey("b")
		key := s.createKey("a")
		key.Status.NextSerial = 3
		s.must(s.UpdateStatus(s.ctx, key))
		s.eventually("the cache has the status and the control plane", func() (bool, error) {
			controlPlanes, err := s.CachedControlPlanes(s.ctx, s.namespace)
			s.must(err)
			cached, err := s.CachedKey(s.ctx, s.name("a"))
			return len(controlPlanes) == 1 && cached != nil && cached.ResourceVersion == key.ResourceVersion &&
				cached.Status.NextSerial == 3, err
		})
		for _, namespace := range []string{s.namespace, ""} {
			keys, err := s.CachedKeys(s.ctx, namespace)
			s.check(err == nil && len(keys) == 2, "namespace %q: got %d objects, %v", namespace, len(keys), err)
		}
		keys, err := s.CachedKeysForSecret(s.ctx, s.name(key.Spec.SecretName))
		s.check(err == nil && len(keys) == 1 && keys[0].UID == key.UID, "by Secret: got %v, %v", keys, err)

		s.must(s.delete(key))
		s.eventually("the object leaves the cache", func() (bool, error) {
			keys, err := s.CachedKeysForSecret(s.ctx, s.name(key.Spec.SecretName))
			return len(keys) == 0, err
		})
	})
}

func TestASecretWithoutOurLabelLooksDeletedToTheCache(t *testing.T) {
	onBoth(t, func(s *scene) {
		foreign := s.newSecret("foreign", "theirs")
		foreign.Labels = nil
		s.must(s.create(foreign))
		secret := s.createSecret()
		s.eventually("our Secret is cached", func() (bool, error) { return s.secretIsCached("a"), nil })
		s.check(!s.secretIsCached("foreign") && s.liveSecret("foreign") != nil,
			"only a live read should show an earlier, foreign Secret")

		labels := secret.Labels
		secret.Labels = nil
		s.must(s.update(secret))
		s.eventually("the stripped Secret leaves the cache", func() (bool, error) {
			return !s.secretIsCached("a"), nil
		})
		secret = s.liveSecret("a")
		secret.Labels = labels
		s.must(s.WriteSecret(s.ctx, secret, false))
		s.eventually("it comes back", func() (bool, error) { return s.secretIsCached("a"), nil })
	})
}

func TestARecordIsCreatedOnceAndDeletedByUID(t *testing.T) {
	onBoth(t, func(s *scene) {
		foreign, first := s.newRecord("foreign"), s.newRecord("a")
		foreign.Labels = nil
		s.must(s.create(foreign))
		s.must(s.CreateRecord(s.ctx, first))
		s.refused("a second create", s.CreateRecord(s.ctx, s.newRecord("a")), apierrors.IsAlreadyExists)
		s.eventually("the record is cached", func() (bool, error) { return s.recordIsCached("a"), nil })
		s.check(!s.recordIsCached("foreign"), "a ConfigMap without the label is cached")

		edited := first.DeepCopy()
		edited.Data = map[string]string{"a": "b"}
		s.must(s.update(edited))
		s.must(s.DeleteRecord(s.ctx, first))
		s.eventually("the record leaves the cache", func() (bool, error) { return !s.recordIsCached("a"), nil })
		s.refused("a second delete", s.DeleteRecord(s.ctx, first), apierrors.IsNotFound)
		s.must(s.CreateRecord(s.ctx, s.newRecord("a")))
		s.refused("deleting a namesake", s.DeleteRecord(s.ctx, first), apierrors.IsConflict)
	})
}
