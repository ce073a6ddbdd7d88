package token

import (
	"bytes"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/keyname"
)

// Reach says which Coder a stored token reaches, and for whom. It holds nothing secret, and is cheap to read.
type Reach struct {
	ControlPlane      types.NamespacedName
	URL, DeploymentID string
	// Outlives is the control plane that has let go of the token, if one has.
	Outlives keyname.Owner

	shared []byte
}

// ControlPlaneOf returns the control plane that a Secret, in any namespace, holds or once held the token of.
// The zero name means none.
func ControlPlaneOf(operatorNamespace string, secret *corev1.Secret) types.NamespacedName {
	if !IsTokenSecret(secret) {
		return types.NamespacedName{}
	}
	if name, ok := strings.CutSuffix(secret.Name, v1alpha1.TokenSecretSuffix); ok {
		return types.NamespacedName{Namespace: secret.Namespace, Name: name}
	}
	var named types.NamespacedName
	named.Namespace, named.Name, _ = strings.Cut(secret.Annotations[controlPlaneAnnotation], "/")
	if SecretName(operatorNamespace, named) != (types.NamespacedName{Namespace: secret.Namespace, Name: secret.Name}) {
		return types.NamespacedName{}
	}
	return named
}

// ReachOf returns nil for all but a token Secret in the operator's namespace.
// Invariant (P7): no Secret elsewhere has a say in whom a token serves.
func ReachOf(operatorNamespace string, secret *corev1.Secret) *Reach {
	controlPlane := ControlPlaneOf(operatorNamespace, secret)
	if controlPlane.Name == "" || secret.Namespace != operatorNamespace {
		return nil
	}
	return &Reach{
		ControlPlane: controlPlane,
		URL:          string(secret.Data[v1alpha1.URLData]),
		DeploymentID: secret.Annotations[v1alpha1.DeploymentAnnotation],
		Outlives:     keyname.Owner(secret.Annotations[outlivesAnnotation]),
		shared:       secret.Data[sharedData],
	}
}

// Reaches returns those of the token Secrets among the given ones, in order of their control planes.
func Reaches(operatorNamespace string, secrets []corev1.Secret) []*Reach {
	var reaches []*Reach
	for i := range secrets {
		if reach := ReachOf(operatorNamespace, &secrets[i]); reach != nil {
			reaches = append(reaches, reach)
		}
	}
	slices.SortFunc(reaches, func(a, b *Reach) int {
		return strings.Compare(a.ControlPlane.String(), b.ControlPlane.String())
	})
	return reaches
}

// OnlyRevokes reports whether the token has been let go of.
func (r *Reach) OnlyRevokes() bool { return r != nil && r.Outlives != "" }

// Serves reports whether the token may revoke a namespace's keys. A nil Reach serves none.
func (r *Reach) Serves(namespace string) bool {
	return r != nil && (namespace == r.ControlPlane.Namespace || bytes.Contains(r.shared, []byte("\n"+namespace+"\n")))
}

// Served returns all the namespaces that the token serves.
func (r *Reach) Served() []string {
	if r == nil {
		return nil
	}
	return append(strings.Fields(string(r.shared)), r.ControlPlane.Namespace)
}
