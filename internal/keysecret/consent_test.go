package keysecret

import (
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/harness/fixture"
)

var (
	adoptOnly = map[string]string{v1alpha1.AdoptByAnnotation: "gateway"}
	fromGit   = map[string]string{v1alpha1.AdoptByAnnotation: "gateway", v1alpha1.RetireOldKeyAnnotation: "true"}
)

func handedKey(id string) *v1alpha1.CoderAIGatewayKey {
	object := newObject()
	object.Status.HandedOverKey = &v1alpha1.CoderAIGatewayKeyHandedOver{ID: id}
	return object
}

func takenOver(object *v1alpha1.CoderAIGatewayKey, consent map[string]string) *corev1.Secret {
	offered := &corev1.Secret{}
	offered.Annotations = consent
	return WithKey(offered, object, held, value)
}

func TestARestoredSecretCarriesNoConsent(t *testing.T) {
	for title, original := range map[string]*v1alpha1.CoderAIGatewayKey{
		"hand-made": handedKey("by-hand"), "dead": handedKey(""), "empty": newObject(),
	} {
		restored, clone := takenOver(original, fromGit), handedKey(held.ID)
		restored.OwnerReferences, clone.UID = nil, "ffffffff-ffff-ffff-ffff-ffffffffffff"
		if view := Inspect(restored, clone, Listing{}); view.Owned || view.RetireOldKey {
			t.Errorf("%s: the clone has consent: %+v", title, view)
		}

		// As adopt leaves it, until Git puts retire-old-key back.
		delete(restored.Annotations, v1alpha1.AdoptBySpentAnnotation)
		delete(restored.Annotations, v1alpha1.RetireOldKeyAnnotation)
		adopted := WithKey(restored, clone, held, value)
		maps.Copy(adopted.Annotations, fromGit)
		if view := Inspect(Tidied(adopted, clone, nil), clone, Listing{}); !view.Owned || view.RetireOldKey {
			t.Errorf("%s: after a plain adopt: %+v", title, view)
		}
	}
}

func TestSpendingConsentLeavesGitNothingToPutBack(t *testing.T) {
	object := handedKey("by-hand")
	secret := takenOver(object, fromGit)
	synced := secret.DeepCopy()
	maps.Copy(synced.Annotations, fromGit)
	fixture.Same(t, synced, secret)
	view := Inspect(secret, object, Listing{})
	fixture.Same(t, []bool{view.Tidy, view.RetireOldKey}, []bool{true, true})
}

func TestConsentToRetireMayComeLaterAndCoversOneKey(t *testing.T) {
	object := handedKey("by-hand")
	secret := takenOver(object, adoptOnly)
	maps.Copy(secret.Annotations, fromGit)
	fixture.Same(t, Inspect(secret, object, Listing{}).Tidy, false)
	secret = Tidied(secret, object, &held)
	fixture.Same(t, RetiresOldKey(secret, object), true)
	fixture.Same(t, RetiresOldKey(secret, handedKey("pasted-in-later")), false)
}

func TestAnOfferToAnotherNameIsNew(t *testing.T) {
	secret := takenOver(newObject(), adoptOnly)
	fixture.Same(t, OfferedTo(secret), "")
	secret.Annotations[v1alpha1.AdoptByAnnotation] = "successor"
	fixture.Same(t, OfferedTo(Tidied(secret, newObject(), &held)), "successor")
}
