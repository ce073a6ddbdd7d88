package token

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/connection"
)

const (
	suppliedAnnotation = "coder.com/supplied-token-digest"
	serialAnnotation   = "coder.com/next-token-serial"
)

// Stored is the content of a token Secret. The URL is kept with the token, which is never sent anywhere else.
type Stored struct {
	// Endpoint is zero if the Secret has none that may be used.
	Endpoint coder.Endpoint
	// Supplied is the Digest of the supplied token from which this one descends.
	Supplied string
	// NextSerial is raised before each mint. That write defeats the write of any earlier attempt, so every token
	// below NextSerial-1 that the Secret does not hold can never come to be held.
	NextSerial int64
}

// Digest identifies a URL and token, to notice when the supplied ones change.
func Digest(endpoint coder.Endpoint) string {
	sum := sha256.Sum256([]byte(endpoint.URL + "\n" + string(endpoint.Token)))
	return "sha256:" + hex.EncodeToString(sum[:])
}

// IsTokenSecret reports whether a Secret carries the label that makes it the operator's.
func IsTokenSecret(secret *corev1.Secret) bool {
	return secret.Labels[v1alpha1.OperatorTokenLabel] == "true"
}

// Read returns the content of a token Secret.
func Read(secret *corev1.Secret, allowPlainHTTP bool) Stored {
	stored := Stored{Supplied: secret.Annotations[suppliedAnnotation]}
	// What does not parse is as good as absent, and the supplied token takes its place.
	stored.Endpoint, _ = connection.ParseSupplied(secret.Data, allowPlainHTTP)
	stored.NextSerial, _ = strconv.ParseInt(secret.Annotations[serialAnnotation], 10, 32)
	stored.NextSerial = max(stored.NextSerial, 0)
	return stored
}

// Claim returns the next version of a token Secret, which may be nil, with our labels, owner and finalizer,
// and the origin of its token.
func (s Stored) Claim(secret *corev1.Secret, controlPlane *v1alpha1.CoderControlPlane) *corev1.Secret {
	next := secret.DeepCopy()
	if next == nil {
		next = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: controlPlane.Namespace, Name: controlPlane.TokenSecretName()}, Type: corev1.SecretTypeOpaque}
	}
	metav1.SetMetaDataLabel(&next.ObjectMeta, v1alpha1.ManagedByLabel, v1alpha1.Manager)
	metav1.SetMetaDataLabel(&next.ObjectMeta, v1alpha1.OperatorTokenLabel, "true")
	if !metav1.IsControlledBy(next, controlPlane) {
		next.OwnerReferences = slices.DeleteFunc(next.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.Controller != nil && *owner.Controller })
		next.OwnerReferences = append(next.OwnerReferences, v1alpha1.ControllerReference(v1alpha1.KindControlPlane, controlPlane))
	}
	if next.DeletionTimestamp == nil {
		controllerutil.AddFinalizer(next, v1alpha1.ControlPlaneFinalizer)
	}
	if s.Supplied != "" {
		metav1.SetMetaDataAnnotation(&next.ObjectMeta, suppliedAnnotation, s.Supplied)
	}
	return next
}

// Into returns the next version of a token Secret, with s as its content.
func (s Stored) Into(secret *corev1.Secret, controlPlane *v1alpha1.CoderControlPlane) *corev1.Secret {
	next := s.Claim(secret, controlPlane)
	metav1.SetMetaDataAnnotation(&next.ObjectMeta, serialAnnotation, strconv.FormatInt(s.NextSerial, 10))
	next.Data = map[string][]byte{v1alpha1.URLData: []byte(s.Endpoint.URL), v1alpha1.TokenData: []byte(s.Endpoint.Token)}
	if s.Endpoint.CA != "" {
		next.Data[v1alpha1.CAData] = []byte(s.Endpoint.CA)
	}
	return next
}
