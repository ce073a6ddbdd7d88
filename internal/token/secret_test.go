package token

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/test/harness/fixture"
)

const url = "https://coder.example.com"

var (
	controlPlane = &v1alpha1.CoderControlPlane{ObjectMeta: metav1.ObjectMeta{Namespace: "coder", Name: "coder", UID: "01234567-89ab-cdef-0123-456789abcdef"}}
	sample       = Stored{
		Endpoint:   coder.Endpoint{URL: url, Token: "MadeUpId02-MintedMintedMintedMint"},
		Supplied:   Digest(coder.Endpoint{URL: url, Token: "MadeUpId01-SuppliedSuppliedSuppli"}),
		NextSerial: 7,
	}
)

func TestAStoredTokenSecretOpensWhole(t *testing.T) {
	secret := fixture.Read[corev1.Secret](t, "secret-v1.yaml")
	fixture.Same(t, IsTokenSecret(secret), true)
	fixture.Same(t, Read(secret, false), sample)
	fixture.Same(t, sample.Into(nil, controlPlane), secret)
}

func TestADamagedTokenSecretGivesNoEndpoint(t *testing.T) {
	secret := fixture.Read[corev1.Secret](t, "secret-v1.yaml")
	secret.Data["url"], secret.Annotations[serialAnnotation] = []byte("http://coder.example.com"), "-3"
	fixture.Same(t, Read(secret, false), Stored{Supplied: sample.Supplied})
}

func TestClaimingARestoredSecretKeepsWhatOthersAdded(t *testing.T) {
	want := fixture.Read[corev1.Secret](t, "secret-v1.yaml")
	want.Labels["backup"] = "nightly"
	restored := want.DeepCopy()
	restored.OwnerReferences[0].UID, restored.Finalizers = "from-another-cluster", nil
	fixture.Same(t, Stored{}.Claim(restored, controlPlane), want)
	fixture.Same(t, restored.OwnerReferences[0].UID, "from-another-cluster")
}
