package integration

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/fake/codersim"
)

// A policy sees each write of a Secret in the namespace. It may change the metadata and the answer.
type policy func(*corev1.Secret, *admissionv1.AdmissionResponse)

// An enforced policy counts the writes that it sees, until it is lifted.
type enforced struct {
	policy policy
	writes atomic.Int64
	lifted atomic.Bool
}

func (e *enforced) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	var secret corev1.Secret
	if json.NewDecoder(r.Body).Decode(&review) != nil || json.Unmarshal(review.Request.Object.Raw, &secret) != nil {
		http.Error(w, "not a review of a Secret", http.StatusBadRequest)
		return
	}
	review.Response = &admissionv1.AdmissionResponse{
		UID: review.Request.UID, Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch),
	}
	if e.writes.Add(1); !e.lifted.Load() {
		e.policy(&secret, review.Response)
	}
	review.Response.Patch, _ = json.Marshal([]map[string]any{
		{"op": "replace", "path": "/metadata", "value": secret.ObjectMeta},
	})
	_ = json.NewEncoder(w).Encode(review)
}

func (s *scene) enforce(p policy) *enforced {
	s.t.Helper()
	e := &enforced{policy: p}
	server := httptest.NewTLSServer(e)
	s.t.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	s.Create(s.webhookFor(registrationv1.WebhookClientConfig{URL: &server.URL, CABundle: ca}))
	s.Eventually("the API server has caught up with the policy", func() bool {
		_ = s.Client.Create(s.t.Context(), &corev1.Secret{ObjectMeta: s.Meta("probe")}, client.DryRunAll)
		return e.writes.Load() > 0
	})
	return e
}

func (s *scene) webhookFor(server registrationv1.WebhookClientConfig) *registrationv1.MutatingWebhookConfiguration {
	return &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: s.Namespace},
		Webhooks: []registrationv1.MutatingWebhook{{
			Name: "policy.example.com", ClientConfig: server,
			SideEffects: new(registrationv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
			NamespaceSelector: &metav1.LabelSelector{
				MatchLabels: map[string]string{corev1.LabelMetadataName: s.Namespace},
			},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
				Rule: registrationv1.Rule{
					APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"secrets"},
				},
			}},
		}},
	}
}

func forceLabel(secret *corev1.Secret, _ *admissionv1.AdmissionResponse) {
	metav1.SetMetaDataLabel(&secret.ObjectMeta, v1alpha1.ManagedByLabel, "platform")
}

func TestAPolicyThatUndoesOurLabelHoldsUpNoRevocation(t *testing.T) {
	s := connected(t)
	policy := s.enforce(forceLabel)
	s.create()
	wantReady(t, s.await(v1alpha1.ReasonSecretWriteRejected, atOnce), true, "admission policy", v1alpha1.ManagedByLabel)
	s.RunFor(nextList)
	writes := policy.writes.Load()
	s.staysQuiet(4 * recheck)
	between(t, "tries in four rechecks", policy.writes.Load()-writes, 4, 6)

	s.edit(func(spec *keySpec) { spec.Rotation.RevokeBelowSerial = 1 })
	s.awaitInCoder(atOnce, 1)
	s.awaitKey(1, atOnce)
	s.deleteObject()
	s.wantInCoder()
}

func TestAPolicyThatLabelsTheReleasedSecretHangsNoDeletion(t *testing.T) {
	s := issued(t, func(spec *keySpec) { spec.DeletionPolicy = v1alpha1.DeletionPolicyRetain })
	s.rotate(1)
	s.enforce(forceLabel)
	s.deleteObject()
	s.wantInCoder(1)
}

func TestAnOrphanWaitsForAFenceThatStays(t *testing.T) {
	s := issued(t)
	policy := s.enforce(func(secret *corev1.Secret, _ *admissionv1.AdmissionResponse) {
		delete(secret.Annotations, v1alpha1.FenceAnnotation)
	})
	s.Coder.Inject(codersim.CreateKey, codersim.AnswerLost, 1)
	s.trigger("a")
	s.awaitKey(2, 2*atOnce)
	s.await(v1alpha1.ReasonSecretWriteRejected, settleWindow+nextList)
	s.staysQuiet(time.Minute)
	s.wantInCoder(0, 1, 2)

	policy.lifted.Store(true)
	s.awaitInCoder(recheck, 0, 2)
	s.await(v1alpha1.ReasonWaitingForGracePeriod, atOnce)
}

func TestATriggerIsOneRotationWhereAPolicyStripsOurAnnotations(t *testing.T) {
	s := issued(t)
	s.enforce(func(secret *corev1.Secret, _ *admissionv1.AdmissionResponse) { secret.Annotations = nil })
	s.trigger("a")
	s.awaitKey(1, nextList)
	wantReady(t, s.await(v1alpha1.ReasonSecretWriteRejected, nextList), true, "admission policy")
	s.staysQuiet(2 * time.Minute)
	equal(t, "lastHandledTrigger", s.status().LastHandledTrigger, "a")
	s.wantInCoder(0, 1)
}

func TestARefusedRepairOfTheLabelStallsQuietly(t *testing.T) {
	s := issued(t)
	policy := s.enforce(func(secret *corev1.Secret, answer *admissionv1.AdmissionResponse) {
		answer.Allowed = secret.Labels[v1alpha1.ManagedByLabel] == ""
	})
	s.editSecret(name, func(secret *corev1.Secret) { secret.Labels = nil })
	s.await(v1alpha1.ReasonSecretWriteRejected, atOnce)
	s.staysQuiet(4 * recheck)
	policy.lifted.Store(true)
	s.await(v1alpha1.ReasonReady, recheck)
}

func TestAPolicysWarningIsNotLogged(t *testing.T) {
	s := issued(t)
	policy := s.enforce(func(secret *corev1.Secret, answer *admissionv1.AdmissionResponse) {
		answer.Warnings = []string{fmt.Sprintf("found a credential: %s", secret.Data["key"])}
	})
	writes := policy.writes.Load()
	s.rotate(1)
	equal(t, "writes that drew a warning", policy.writes.Load()-writes, 1)
	s.CheckNoSecrets("the log", s.Logs())
}
