package token

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/connection"
	"coder-key-operator/internal/keyname"
)

const (
	controlPlaneAnnotation = "coder.com/control-plane"
	originAnnotation       = "coder.com/supplied-token-digest"
	serialAnnotation       = "coder.com/next-token-serial"
	replaceAnnotation      = "coder.com/replace-token"
	outlivesAnnotation     = "coder.com/outlives-control-plane"
	sinceAnnotation        = "coder.com/outlives-since"
	// sharedData is no annotation, because 5,000 names would not fit in one.
	sharedData = "shared-with"
)

// Stored is the content of a token Secret. The URL is kept with the token, which is never sent anywhere else.
type Stored struct {
	// Endpoint is zero if the Secret has none that may be used.
	Endpoint     coder.Endpoint
	DeploymentID string
	// Origin is the Digest of the supplied token from which this one descends.
	Origin string
	// NextSerial is raised before each mint. That write defeats the write of any earlier attempt, so every token
	// below NextSerial-1 that the Secret does not hold can never come to be held.
	NextSerial int64
	// Replace is true if the token has been where it should not be, or a person has thrown it away.
	Replace bool
	// Outlives is the control plane that has let go of the token at Since. The token then only revokes.
	Outlives keyname.Owner
	Since    time.Time
	// Shared are the namespaces that the token is shared with, and those that still have keys from when it was.
	Shared []string
}

// SecretName returns where a control plane's token lies. No two control planes get the same name, because a
// namespace has no dot in it and the three forms end differently.
func SecretName(operatorNamespace string, controlPlane types.NamespacedName) types.NamespacedName {
	name := controlPlane.Namespace + "." + controlPlane.Name + ".operator-token"
	if controlPlane.Namespace == operatorNamespace {
		name = controlPlane.Name + v1alpha1.TokenSecretSuffix
	} else if len(name) > validation.DNS1123SubdomainMaxLength {
		name = fmt.Sprintf("%s.operator-token.%x", controlPlane.Namespace, sha256.Sum256([]byte(controlPlane.Name)))
	}
	return types.NamespacedName{Namespace: operatorNamespace, Name: name}
}

// IsSecretNameOfAnotherNamespace reports whether a name has a form that SecretName gives to control planes elsewhere.
func IsSecretNameOfAnotherNamespace(name string) bool {
	return strings.Contains(name+".", ".operator-token.")
}

// Digest identifies a URL and token, to notice when the supplied ones change.
func Digest(endpoint coder.Endpoint) string {
	sum := sha256.Sum256([]byte(endpoint.URL + "\n" + string(endpoint.Token)))
	return "sha256:" + hex.EncodeToString(sum[:])
}

// IsTokenSecret reports whether a Secret carries the label that makes it the operator's.
func IsTokenSecret(secret *corev1.Secret) bool {
	return secret != nil && secret.Labels[v1alpha1.OperatorTokenLabel] == "true"
}

// Read returns the content of a token Secret.
func Read(secret *corev1.Secret, allowPlainHTTP bool) Stored {
	annotations := secret.Annotations
	stored := Stored{
		DeploymentID: annotations[v1alpha1.DeploymentAnnotation],
		Origin:       annotations[originAnnotation],
		Replace:      annotations[replaceAnnotation] != "",
		Outlives:     keyname.Owner(annotations[outlivesAnnotation]),
		Shared:       strings.Fields(string(secret.Data[sharedData])),
	}
	// What does not parse is as good as absent.
	stored.Endpoint = connection.ParseStored(secret.Data, allowPlainHTTP)
	stored.Since, _ = time.Parse(time.RFC3339, annotations[sinceAnnotation])
	if serial, err := strconv.ParseUint(annotations[serialAnnotation], 10, 62); err == nil {
		stored.NextSerial = int64(serial)
	}
	return stored
}

// Import returns what is taken over from a token Secret that an earlier release left in a team's namespace.
// Invariant (P7): the team can write that Secret, so it gives no more than their connection Secret could.
func Import(secret *corev1.Secret, allowPlainHTTP bool) Stored {
	old := Read(secret, allowPlainHTTP)
	return Stored{Endpoint: old.Endpoint, Origin: old.Origin, NextSerial: old.NextSerial, Replace: true}
}

// Into returns the next version of a control plane's token Secret, which may be nil, with s as its content.
func (s Stored) Into(secret *corev1.Secret, namespace string, controlPlane types.NamespacedName) *corev1.Secret {
	next := secret.DeepCopy()
	if next == nil {
		next = &corev1.Secret{Type: corev1.SecretTypeOpaque}
		next.Namespace, next.Name = namespace, SecretName(namespace, controlPlane).Name
	}
	metav1.SetMetaDataLabel(&next.ObjectMeta, v1alpha1.ManagedByLabel, v1alpha1.Manager)
	metav1.SetMetaDataLabel(&next.ObjectMeta, v1alpha1.OperatorTokenLabel, "true")
	// The Secret outlives its control plane, so the owner and finalizer that an earlier release gave it go.
	controllerutil.RemoveFinalizer(next, v1alpha1.ControlPlaneFinalizer)
	next.OwnerReferences = slices.DeleteFunc(next.OwnerReferences, func(owner metav1.OwnerReference) bool {
		return owner.Kind == v1alpha1.KindControlPlane
	})

	annotate := func(name, value string, present bool) {
		if delete(next.Annotations, name); present {
			metav1.SetMetaDataAnnotation(&next.ObjectMeta, name, value)
		}
	}
	annotate(controlPlaneAnnotation, controlPlane.String(), true)
	annotate(serialAnnotation, strconv.FormatInt(s.NextSerial, 10), true)
	annotate(v1alpha1.DeploymentAnnotation, s.DeploymentID, s.DeploymentID != "")
	annotate(originAnnotation, s.Origin, s.Origin != "")
	annotate(replaceAnnotation, "true", s.Replace)
	annotate(outlivesAnnotation, string(s.Outlives), s.Outlives != "")
	annotate(sinceAnnotation, s.Since.UTC().Format(time.RFC3339), s.Outlives != "")

	next.Data = connection.SecretData(s.Endpoint)
	if len(s.Shared) > 0 {
		next.Data[sharedData] = []byte("\n" + strings.Join(s.Shared, "\n") + "\n")
	}
	return next
}
