package integration

import (
	"net/http/httptest"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
)

// breakWebhook makes every write of a Secret in the namespace fail with a 500, as a policy engine that is down does.
func (s *scene) breakWebhook() (mend func()) {
	s.t.Helper()
	probe := &corev1.Secret{ObjectMeta: s.Meta("probe")}
	s.Create(probe)
	return s.breakWebhookFor("", "secrets", probe)
}

// breakWebhookFor does so for any resource, of which it needs an object to probe with.
func (s *scene) breakWebhookFor(group, resource string, probe client.Object) (mend func()) {
	s.t.Helper()
	// The API server does not trust its certificate, so every call to it fails.
	server := httptest.NewTLSServer(nil)
	s.t.Cleanup(server.Close)
	webhook := s.webhookFor(admissionv1.WebhookClientConfig{URL: &server.URL})
	webhook.Webhooks[0].Rules[0].APIGroups, webhook.Webhooks[0].Rules[0].Resources = []string{group}, []string{resource}
	awaitFailing := func(want bool) {
		s.Eventually("the API server has caught up with the webhook", func() bool {
			return apierrors.IsInternalError(s.Client.Patch(s.t.Context(), probe, client.MergeFrom(probe),
				client.DryRunAll)) == want
		})
	}
	s.Create(webhook)
	awaitFailing(true)
	return func() {
		s.Delete(webhook)
		awaitFailing(false)
	}
}

func TestAStolenKeyIsDeletedWhileNoSecretCanBeWritten(t *testing.T) {
	s := issued(t)
	mend := s.breakWebhook()
	s.Delete(s.Secret(name))
	wantReady(t, s.await(v1alpha1.ReasonIssuingKey, atOnce), false, "cannot be written")

	s.edit(func(spec *keySpec) { spec.Rotation.RevokeBelowSerial = 1 })
	s.awaitInCoder(atOnce)
	mend()
	s.awaitKey(1, recheck)
}

func TestARetainedSecretIsReleasedBeforeItsObjectGoes(t *testing.T) {
	s := issued(t)
	mend := s.breakWebhook()
	s.edit(func(spec *keySpec) { spec.DeletionPolicy = v1alpha1.DeletionPolicyRetain })
	key := s.Key(name)
	s.Delete(key)
	s.Pass(recheck)
	says(t, s.await(v1alpha1.ReasonIssuingKey, atOnce).Message, "Deletion waits")

	mend()
	s.awaitGone(key, recheck)
	equal(t, "the Secret's owners", len(s.Secret(name).OwnerReferences), 0)
	s.wantInCoder(0)
}
