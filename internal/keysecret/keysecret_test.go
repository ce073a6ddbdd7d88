package keysecret

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/lifecycle"
	"coder-key-operator/test/harness/fixture"
)

const value = "MadeUpKey0123456789abcdefghijklmnopqrstuvwx"

var (
	held = lifecycle.HeldKey{Intact: true, Trigger: "march",
		CoderAIGatewayKeyIdentity: v1alpha1.CoderAIGatewayKeyIdentity{
			Serial: 3, ID: "cccccccc-0000-4000-8000-000000000003", Name: "ck8s-0123456789abcdef0123456789abcdef-3",
			DeploymentID: "dddddddd-0000-4000-8000-000000000001",
		}}
	ours    = coder.Key{ID: held.ID, Name: held.Name, Prefix: "MadeUpKey01"}
	byHand  = coder.Key{ID: "theirs", Name: "by-hand", Prefix: "HandMadeKey"}
	listing = Listing{DeploymentID: held.DeploymentID, Ours: []coder.Key{ours}, Match: &byHand}
)

func newObject() *v1alpha1.CoderAIGatewayKey {
	return &v1alpha1.CoderAIGatewayKey{
		ObjectMeta: metav1.ObjectMeta{Namespace: "coder", Name: "gateway", UID: "01234567-89ab-cdef-0123-456789abcdef"},
		Spec:       v1alpha1.CoderAIGatewayKeySpec{SecretName: "gateway"},
	}
}

func sample(t *testing.T) *corev1.Secret { return fixture.Read[corev1.Secret](t, "secret-v1.yaml") }

func TestAStoredSecretOpensWholeWithNoStatusAndNoList(t *testing.T) {
	object := newObject()
	fixture.Same(t, Inspect(sample(t), object, Listing{}), lifecycle.Secret{
		Exists: true, Owned: true, Controller: "CoderAIGatewayKey/gateway", HasValue: true, Key: &held, Tidy: true,
		Fence: 5,
	})
	object.Status.NextSerial = 5
	fixture.Same(t, Fenced(WithKey(nil, object, held, value), object, &held), sample(t))
}

// verdict is a word for what Inspect made of a value.
func verdict(view lifecycle.Secret) string {
	switch {
	case view.Key != nil && view.Key.CoderAIGatewayKeyIdentity != held.CoderAIGatewayKeyIdentity:
		return "another key of ours"
	case view.Key != nil && view.Key.Intact:
		return "intact"
	case view.Key != nil:
		return "damaged"
	case view.Foreign.Name != "":
		return view.Foreign.Name
	case view.Unverifiable:
		return "undecided"
	}
	return "unknown"
}

func TestRecognisingAValue(t *testing.T) {
	for _, c := range []struct {
		value            string
		stripped         bool
		unlisted, listed string
	}{
		{value, false, "intact", "intact"},
		{value[:42] + "!", false, "unknown", "damaged"},
		{value + "\n", false, "unknown", "damaged"},
		{" " + value, false, "unknown", "damaged"},
		{"!" + value[1:], false, "unknown", "unknown"},
		{"", false, "unknown", "unknown"},
		{"HandMadeKey" + value[11:] + "\n", false, "unknown", "by-hand"},
		{"HandMadeKey", false, "unknown", "unknown"},
		{value, true, "undecided", "intact"},
		{value[:42], true, "unknown", "damaged"},
		{" " + value[:42], true, "undecided", "damaged"},
	} {
		secret := sample(t)
		secret.Data["key"] = []byte(c.value)
		if c.stripped {
			secret.Annotations = nil
		}
		unlisted, listed := verdict(Inspect(secret, newObject(), Listing{})),
			verdict(Inspect(secret, newObject(), listing))
		if unlisted != c.unlisted || listed != c.listed {
			t.Errorf("%+v: got %s with no list and %s with one", c, unlisted, listed)
		}
	}
}

func TestAnEditedAnnotationPassesNoValueOffAsAnotherKey(t *testing.T) {
	secret := sample(t)
	secret.Annotations[v1alpha1.KeyIDAnnotation] = "theirs"
	fixture.Same(t, verdict(Inspect(secret, newObject(), Listing{})), "unknown")

	view := Inspect(secret, newObject(), listing)
	fixture.Same(t, verdict(view), "intact")
	fixture.Same(t, view.Tidy, false)
	fixture.Same(t, Tidied(secret, newObject(), view.Key), sample(t))
}

func TestOnlyItsControllerOwnsASecret(t *testing.T) {
	for title, change := range map[string]func(*corev1.Secret, *v1alpha1.CoderAIGatewayKey){
		"no owner": func(s *corev1.Secret, _ *v1alpha1.CoderAIGatewayKey) { s.OwnerReferences = nil },
		"owned, not controlled": func(s *corev1.Secret, _ *v1alpha1.CoderAIGatewayKey) {
			s.OwnerReferences[0].Controller = nil
		},
		"an object of that name": func(_ *corev1.Secret, o *v1alpha1.CoderAIGatewayKey) {
			o.UID = "ffffffff-ffff-ffff-ffff-ffffffffffff"
		},
		"retained, and then taken over": func(s *corev1.Secret, o *v1alpha1.CoderAIGatewayKey) {
			o.Spec.DeletionPolicy, s.OwnerReferences[0].UID = v1alpha1.DeletionPolicyRetain, "another"
		},
	} {
		secret, object := sample(t), newObject()
		if change(secret, object); Inspect(secret, object, listing).Owned {
			t.Errorf("%s: the Secret counts as ours", title)
		}
	}
}

func TestARetainedSecretIsOursWithoutAnOwnerUntilTheObjectGoes(t *testing.T) {
	object := newObject()
	object.Spec.DeletionPolicy = v1alpha1.DeletionPolicyRetain
	retained := Tidied(sample(t), object, &held)
	fixture.Same(t, retained.OwnerReferences, nil)

	// Back under Revoke, it is still recognised, and gets its owner again.
	fixture.Same(t, Inspect(retained, newObject(), listing).Owned, true)
	fixture.Same(t, Tidied(retained, newObject(), &held), sample(t))

	object.DeletionTimestamp = &metav1.Time{}
	released := Tidied(retained, object, &held)
	fixture.Same(t, released.Labels, nil)
	fixture.Same(t, released.Annotations, sample(t).Annotations)
}
