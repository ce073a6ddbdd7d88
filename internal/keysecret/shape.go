package keysecret

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/lifecycle"
	"coder-key-operator/internal/redact"
)

// IsTidy reports whether our labels, annotations and owner reference are in order.
func IsTidy(secret *corev1.Secret, object *v1alpha1.CoderAIGatewayKey, held *lifecycle.HeldKey) bool {
	return isUntouched(secret, object, held) || wantedMetadata(secret, object, held).isOn(secret)
}

// Each function below returns the next version of a Secret, which is nil if there is none yet. The result keeps the
// resourceVersion, so writing it fails if the Secret has changed, and keeps whatever others have added.

// Tidied puts our labels, annotations and owner reference in order.
func Tidied(secret *corev1.Secret, object *v1alpha1.CoderAIGatewayKey, held *lifecycle.HeldKey) *corev1.Secret {
	next := copyOrNew(secret, object)
	if !isUntouched(next, object, held) {
		wantedMetadata(next, object, held).putOn(next)
	}
	return next
}

// isUntouched is true for a Secret that is on offer and has no key of ours yet. It gets no owner before that,
// so that deleting the object to back out loses nothing.
func isUntouched(secret *corev1.Secret, object *v1alpha1.CoderAIGatewayKey, held *lifecycle.HeldKey) bool {
	return held == nil && isOffered(secret, object)
}

// Fenced marks every attempt below nextSerial as too late. With no Secret, it makes an empty one.
func Fenced(secret *corev1.Secret, object *v1alpha1.CoderAIGatewayKey, held *lifecycle.HeldKey) *corev1.Secret {
	next := Tidied(secret, object, held)
	metav1.SetMetaDataAnnotation(&next.ObjectMeta, v1alpha1.FenceAnnotation,
		strconv.FormatInt(object.Status.NextSerial, 10))
	return next
}

// WithKey puts a key in the Secret.
func WithKey(
	secret *corev1.Secret, object *v1alpha1.CoderAIGatewayKey, key lifecycle.HeldKey, value redact.Secret,
) *corev1.Secret {
	next := copyOrNew(secret, object)
	if next.Data == nil {
		next.Data = map[string][]byte{}
	}
	next.Data[v1alpha1.KeyData] = []byte(value)
	delete(next.Annotations, v1alpha1.FenceAnnotation)
	key.Intact = true
	wantedMetadata(next, object, &key).putOn(next)
	return next
}

func copyOrNew(secret *corev1.Secret, object *v1alpha1.CoderAIGatewayKey) *corev1.Secret {
	if secret != nil {
		return secret.DeepCopy()
	}
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: object.Namespace, Name: object.Spec.SecretName},
		Type:       corev1.SecretTypeOpaque,
	}
}

// metadata is our part of a Secret's metadata. An empty value must be absent.
type metadata struct {
	label       string
	annotations [][2]string
	object      *v1alpha1.CoderAIGatewayKey
	controlled  bool
}

func wantedMetadata(secret *corev1.Secret, object *v1alpha1.CoderAIGatewayKey, held *lifecycle.HeldKey) metadata {
	wanted := metadata{label: v1alpha1.Manager, object: object, controlled: !retains(object)}
	var retainedBy types.UID
	if retains(object) && object.DeletionTimestamp != nil {
		wanted.label = "" // From here on it is the user's.
	} else if retains(object) {
		retainedBy = object.UID
	}
	wanted.annotations = append(spentConsent(secret, object),
		[2]string{v1alpha1.RetainedByAnnotation, string(retainedBy)})
	if held != nil && held.Intact {
		wanted.annotations = append(wanted.annotations,
			[2]string{v1alpha1.KeyIDAnnotation, held.ID},
			[2]string{v1alpha1.KeyNameAnnotation, held.Name},
			[2]string{v1alpha1.KeyDigestAnnotation, digest(held.ID, held.Name, valueOf(secret))},
			[2]string{v1alpha1.KeyTriggerAnnotation, trigger(object, held)},
			[2]string{v1alpha1.DeploymentAnnotation, held.DeploymentID})
	}
	return wanted
}

func (m metadata) isOurReference(owner metav1.OwnerReference) bool { return owner.UID == m.object.UID }

func (m metadata) isOn(secret *corev1.Secret) bool {
	return secret.Labels[v1alpha1.ManagedByLabel] == m.label && followsTemplate(secret, m.object.Spec.SecretTemplate) &&
		slices.ContainsFunc(secret.OwnerReferences, m.isOurReference) == m.controlled &&
		!slices.ContainsFunc(m.annotations, func(a [2]string) bool { return secret.Annotations[a[0]] != a[1] })
}

func (m metadata) putOn(secret *corev1.Secret) {
	applyTemplate(secret, m.object.Spec.SecretTemplate)
	if delete(secret.Labels, v1alpha1.ManagedByLabel); m.label != "" {
		metav1.SetMetaDataLabel(&secret.ObjectMeta, v1alpha1.ManagedByLabel, m.label)
	}
	for _, a := range m.annotations {
		if delete(secret.Annotations, a[0]); a[1] != "" {
			metav1.SetMetaDataAnnotation(&secret.ObjectMeta, a[0], a[1])
		}
	}
	if secret.OwnerReferences = slices.DeleteFunc(secret.OwnerReferences, m.isOurReference); m.controlled {
		secret.OwnerReferences = append(secret.OwnerReferences,
			v1alpha1.ControllerReference(v1alpha1.KindKey, m.object))
	}
}
