package token

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"coder-key-operator/internal/coder"
	"coder-key-operator/test/harness/fixture"
)

const (
	url      = "https://coder.example.com"
	operator = "coder-keys"
)

var (
	controlPlane = types.NamespacedName{Namespace: "coder", Name: "coder"}
	first        = Stored{
		Endpoint:   coder.Endpoint{URL: url, Token: "MadeUpId02-MintedMintedMintedMint"},
		Origin:     Digest(coder.Endpoint{URL: url, Token: "MadeUpId01-SuppliedSuppliedSuppli"}),
		NextSerial: 7,
	}
	second = Stored{
		Endpoint: coder.Endpoint{URL: url, Token: first.Endpoint.Token, Headers: "X-Proxy=made-up"},
		Origin:   first.Origin, NextSerial: 7, DeploymentID: "dddddddd-0000-4000-8000-000000000001", Replace: true,
		Outlives: owner, Since: time.Date(2030, time.January, 2, 3, 4, 5, 0, time.UTC),
		Shared: []string{"team-a", "team-b"},
	}
)

func TestStoredTokenSecretsOpenWhole(t *testing.T) {
	fixture.Same(t, Read(fixture.Read[corev1.Secret](t, "secret-v1.yaml"), false), first)
	secret := fixture.Read[corev1.Secret](t, "secret-v2.yaml")
	fixture.Same(t, Read(secret, false), second)
	fixture.Same(t, second.Into(nil, operator, controlPlane), secret)
}

func TestADamagedTokenSecretGivesNoEndpoint(t *testing.T) {
	for _, serial := range []string{"-3", "9223372036854775807", "seven"} {
		secret := fixture.Read[corev1.Secret](t, "secret-v1.yaml")
		secret.Data["url"], secret.Annotations[serialAnnotation] = []byte("http://coder.example.com"), serial
		fixture.Same(t, Read(secret, false), Stored{Origin: first.Origin})
	}
}

func TestAnOldSecretInTheOperatorsNamespaceLosesOnlyItsOwnerAndFinalizer(t *testing.T) {
	old := fixture.Read[corev1.Secret](t, "secret-v1.yaml")
	old.Labels["backup"] = "nightly"
	want := old.DeepCopy()
	want.OwnerReferences, want.Finalizers, want.Annotations[controlPlaneAnnotation] = nil, nil, "coder/coder"
	fixture.Same(t, Read(old, false).Into(old, controlPlane.Namespace, controlPlane), want)
	fixture.Same(t, len(old.OwnerReferences), 1)
}

func TestASecretInATeamsNamespaceHasNoSay(t *testing.T) {
	forged := fixture.Read[corev1.Secret](t, "secret-v2.yaml")
	fixture.Same(t, ReachOf(operator, forged).Served(), []string{"team-a", "team-b", "coder"})
	for _, name := range []string{forged.Name, "coder-operator-token"} {
		forged.Namespace, forged.Name = "team-a", name
		fixture.Same(t, ReachOf(operator, forged) == nil, true)
	}
	fixture.Same(t, Import(forged, false),
		Stored{Endpoint: second.Endpoint, Origin: second.Origin, NextSerial: 7, Replace: true})
}

func TestATokenServesWholeNamesOnly(t *testing.T) {
	reach := ReachOf(operator, fixture.Read[corev1.Secret](t, "secret-v2.yaml"))
	for namespace, want := range map[string]bool{
		"team-a": true, "team-b": true, "coder": true, "team": false, "a": false, "team-ab": false, operator: false,
	} {
		if reach.Serves(namespace) != want {
			t.Errorf("%s: want %t", namespace, want)
		}
	}
}

func TestEachControlPlaneHasASecretNameOfItsOwn(t *testing.T) {
	fixture.Same(t, SecretName("coder", controlPlane).Name, "coder-operator-token")
	long, seen := strings.Repeat("n", 237), map[string]bool{}
	for _, namespace := range []string{operator, "a", "a-b", strings.Repeat("s", 63)} {
		for _, name := range []string{"c", "b-c", "b.c", "a.c", "a-b.c", "a.c.operator", long + "1", long + "2"} {
			named := types.NamespacedName{Namespace: namespace, Name: name}
			secret := first.Into(nil, operator, named)
			if problems := validation.IsDNS1123Subdomain(secret.Name); seen[secret.Name] || len(problems) > 0 {
				t.Errorf("%s gets %s, which is taken or %v", named, secret.Name, problems)
			}
			seen[secret.Name] = true
			fixture.Same(t, ControlPlaneOf(operator, secret), named)
			fixture.Same(t, IsSecretNameOfAnotherNamespace(secret.Name), namespace != operator)
		}
	}
}
