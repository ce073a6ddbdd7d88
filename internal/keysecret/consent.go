package keysecret

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
)

// Invariant (P3): consent counts once, for one object and one key, and not again on a restored or copied Secret.
// We mark it as spent beside the person's annotation. If we removed that, a GitOps tool would put it back as new.

// OfferedTo names the object that a Secret is offered to. It is "" once an object of that name has taken it over.
func OfferedTo(secret *corev1.Secret) string {
	name := adoptBy(secret)
	if spender, _, _ := strings.Cut(secret.Annotations[v1alpha1.AdoptBySpentAnnotation], "/"); spender == name {
		return ""
	}
	return name
}

// isOffered reports whether a person has consented to the object taking over a Secret that no other object has.
func isOffered(secret *corev1.Secret, object *v1alpha1.CoderAIGatewayKey) bool {
	spentByIt := secret.Annotations[v1alpha1.AdoptBySpentAnnotation] == spender(object)
	return adoptBy(secret) == object.Name && (OfferedTo(secret) == object.Name || spentByIt) &&
		secret.Annotations[v1alpha1.RetainedByAnnotation] == "" && metav1.GetControllerOfNoCopy(secret) == nil
}

// RetiresOldKey reports whether a person has consented to the deletion of the key that was handed to the object.
func RetiresOldKey(secret *corev1.Secret, object *v1alpha1.CoderAIGatewayKey) bool {
	spentOn := secret.Annotations[v1alpha1.RetireOldKeySpentAnnotation]
	return asksToRetire(secret) && (spentOn == "" || spentOn == oldKeyID(object))
}

// spentConsent returns the marks for a Secret that is the object's. A mark outlasts its annotation, which may return.
func spentConsent(secret *corev1.Secret, object *v1alpha1.CoderAIGatewayKey) (marks [][2]string) {
	if adoptBy(secret) == object.Name {
		marks = append(marks, [2]string{v1alpha1.AdoptBySpentAnnotation, spender(object)})
	}
	if RetiresOldKey(secret, object) {
		marks = append(marks, [2]string{v1alpha1.RetireOldKeySpentAnnotation, oldKeyID(object)})
	}
	return marks
}

func adoptBy(secret *corev1.Secret) string {
	return strings.TrimSpace(secret.Annotations[v1alpha1.AdoptByAnnotation])
}

func asksToRetire(secret *corev1.Secret) bool {
	return strings.EqualFold(strings.TrimSpace(secret.Annotations[v1alpha1.RetireOldKeyAnnotation]), "true")
}

func spender(object *v1alpha1.CoderAIGatewayKey) string {
	return object.Name + "/" + string(object.UID)
}

func oldKeyID(object *v1alpha1.CoderAIGatewayKey) (id string) {
	if handed := object.Status.HandedOverKey; handed != nil {
		id = handed.ID
	}
	return cmp.Or(id, "none")
}
