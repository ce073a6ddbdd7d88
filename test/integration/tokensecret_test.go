package integration

import (
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/harness"
)

func TestAFightOverTheTokenSecretsLabelIsSlow(t *testing.T) {
	s := connected(t)
	defer s.Clock.Pause()()
	relabel := func() {
		s.editTokenSecret(func(secret *corev1.Secret) { secret.Labels[v1alpha1.ManagedByLabel] = "platform" })
	}
	repaired := func() bool { return s.tokenSecret().Labels[v1alpha1.ManagedByLabel] == v1alpha1.Manager }
	relabel()
	s.Until("the label is back", 0, repaired)
	relabel()
	s.RunFor(4 * time.Second)
	equal(t, "the label is back again within 4 s", repaired(), false)
	s.Until("the label is back again", recheck, repaired)
}

func TestTheTokensOriginIsPutBack(t *testing.T) {
	s := connected(t)
	s.Coder.ExpireToken(s.Coder.Tokens()[0].ID)
	s.editTokenSecret(func(secret *corev1.Secret) { secret.Annotations = nil })
	s.RunFor(recheck)
	s.restartOperator()
	s.RunFor(recheck)
	equal(t, "the reason", harness.Reason(s.ControlPlane().Status.Conditions), v1alpha1.ReasonReady)
}

func TestRenewalGoesOnInASecretThatAnotherFinalizerHolds(t *testing.T) {
	s := connected(t)
	first := s.workingToken()
	s.editTokenSecret(func(secret *corev1.Secret) {
		secret.Finalizers = append(secret.Finalizers, "example.com/other")
	})
	s.Delete(s.tokenSecret())
	s.jumpTo(first.CreatedAt.Add(7 * day / 3))
	s.awaitSuccessor(first, time.Minute)
}

func TestNoTokenIsMintedForAnImmutableSecret(t *testing.T) {
	s := connected(t)
	first := s.workingToken()
	s.editTokenSecret(func(secret *corev1.Secret) { secret.Immutable = new(true) })
	s.jumpTo(first.CreatedAt.Add(7 * day / 3))
	wantReady(t, s.awaitPlane(v1alpha1.ReasonSecretWriteRejected, time.Minute), true,
		"delete the Secret if it is immutable")
	s.RunFor(2 * time.Minute)
	equal(t, "mints", s.Coder.Count(codersim.MintToken), 1)

	s.Delete(s.tokenSecret())
	s.awaitSuccessor(first, 3*recheck)
}

func TestAControlPlaneThatCannotLetGoOfItsTokenStaysAndSaysSo(t *testing.T) {
	s := connected(t)
	refuse := func(_ *corev1.Secret, answer *admissionv1.AdmissionResponse) { answer.Allowed = false }
	var policy *enforced
	s.in(s.OperatorNamespace, func() { policy = s.enforce(refuse) })
	s.create()
	s.awaitKey(0, atOnce)
	plane := s.ControlPlane()
	s.Delete(plane)
	says(t, s.awaitPlane(v1alpha1.ReasonSecretWriteRejected, recheck).Message,
		s.tokenSecret().Name, "policy.example.com")
	policy.lifted.Store(true)
	s.awaitGone(plane, recheck)
}
