package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/internal/keysecret"
)

// Who has a claim on a Secret, and how it is handed over. Nothing here makes a request.

// neighbours are the objects that may have a claim on a Secret.
type neighbours struct {
	keys   []*keyObject
	planes []*controlPlane
}

func isKeyObject(owner metav1.OwnerReference) bool {
	return owner.Kind == v1alpha1.KindKey && owner.APIVersion == v1alpha1.GroupVersion.String()
}

// claimant returns the UID of the object, live or dead, that the Secret names as its controller.
func claimant(secret *corev1.Secret) types.UID {
	if owner := metav1.GetControllerOf(secret); owner != nil {
		return owner.UID
	}
	return types.UID(secret.Annotations[v1alpha1.RetainedByAnnotation])
}

// issuedFor returns the object whose key an operator last put in the Secret, by the Secret's own word.
func issuedFor(secret metav1.Object) keyname.Owner {
	owner, _, _ := keyname.Parse(secret.GetAnnotations()[v1alpha1.KeyNameAnnotation])
	return owner
}

// belongsTo reports whether a Secret is the object's already.
func belongsTo(secret *corev1.Secret, key *keyObject) bool {
	return key.UID != "" && claimant(secret) == key.UID
}

// checkUnclaimed refuses a Secret that is another's. A key object that no longer exists, as after a restore, has no
// claim.
func (n neighbours) checkUnclaimed(secret *corev1.Secret, adopter *keyObject) error {
	for _, plane := range n.planes {
		if plane.Namespace == secret.Namespace && plane.Spec.ConnectionSecretName == secret.Name {
			return fmt.Errorf("it holds the token of control plane %s", plane.Name)
		}
	}
	if _, ok := secret.Labels[v1alpha1.OperatorTokenLabel]; ok {
		return errors.New("it holds a control plane's token")
	}
	if owner := metav1.GetControllerOf(secret); owner != nil && !isKeyObject(*owner) {
		return fmt.Errorf("%s %s controls it, and the two would overwrite each other; "+
			"release it first with `kubectl delete --cascade=orphan` on that owner", owner.Kind, owner.Name)
	}
	claimant, promisedTo := claimant(secret), keysecret.OfferedTo(secret)
	var rival string
	for _, other := range n.keys {
		switch {
		case other.Namespace != secret.Namespace, other.Name == adopter.Name:
		case claimant == other.UID:
			return fmt.Errorf("%s %s controls it", v1alpha1.KindKey, other.Name)
		case other.Spec.SecretName != secret.Name:
		case promisedTo == other.Name:
			return fmt.Errorf("it has been handed to %s %s", v1alpha1.KindKey, other.Name)
		default:
			rival = other.Name
		}
	}
	if rival != "" && adopter.UID == "" {
		return fmt.Errorf("%s %s is waiting for it; give that as NAME", v1alpha1.KindKey, rival)
	}
	return nil
}

// checkFormerSelf refuses a Secret that nobody has named, unless it belonged to a former self of the object, or says
// that it is meant for the object.
func (n neighbours) checkFormerSelf(secret *corev1.Secret, key *keyObject) error {
	promisedTo, owner := keysecret.OfferedTo(secret), metav1.GetControllerOf(secret)
	former := issuedFor(secret)
	// Tools that copy a Secret to other namespaces copy its annotations too.
	isAnothers := func(other *keyObject) bool {
		return other.UID != key.UID && keyname.OwnerOf(other.UID) == former
	}
	// An object under Retain takes the label off as it goes, and from then on the Secret is the user's.
	written := former != "" && secret.Labels[v1alpha1.ManagedByLabel] == v1alpha1.Manager
	switch {
	case promisedTo == key.Name:
		return nil
	case owner != nil && owner.Name != key.Name:
		return fmt.Errorf("it belonged to %s %s", owner.Kind, owner.Name)
	case promisedTo != "":
		return fmt.Errorf("it has been handed to %s", promisedTo)
	case owner == nil && !written:
		return errors.New("it did not belong to a former self of the object")
	case slices.ContainsFunc(n.keys, isAnothers):
		return errors.New("it is a copy of another object's Secret")
	default:
		return nil
	}
}

// checkReplaceable refuses a Secret whose consumers would never get the new key.
func checkReplaceable(secret *corev1.Secret) error {
	_, hasKey := secret.Data[v1alpha1.KeyData]
	switch {
	case secret.DeletionTimestamp != nil:
		return errors.New("it is being deleted")
	case ptr.Deref(secret.Immutable, false):
		return errors.New("it is immutable; create a key object with another Secret, and point the gateway at that")
	case secret.Type != corev1.SecretTypeOpaque:
		return fmt.Errorf("its type is %s, not Opaque", secret.Type)
	case !hasKey && len(secret.Data) > 0:
		return fmt.Errorf("the operator writes the data key %q, and it has only %s; copy the value to %[1]q, "+
			"and have the gateway read that", v1alpha1.KeyData, listOrNone(slices.Sorted(maps.Keys(secret.Data))))
	default:
		return nil
	}
}

// handedOver returns an unclaimed Secret with consent for the object to take it over. It gets no owner, so until the
// operator puts its key in, deleting the object leaves it alone. A nil retireOld keeps what the Secret says only if it
// is the object's or on offer to it: on any other, that was said of another key.
func handedOver(secret *corev1.Secret, key *keyObject, retireOld *bool) *corev1.Secret {
	next := secret.DeepCopy()
	isOurs := belongsTo(secret, key)
	if !isOurs {
		next.OwnerReferences = slices.DeleteFunc(next.OwnerReferences, isKeyObject)
		delete(next.Annotations, v1alpha1.RetainedByAnnotation)
		delete(next.Annotations, v1alpha1.AdoptBySpentAnnotation)
		metav1.SetMetaDataAnnotation(&next.ObjectMeta, v1alpha1.AdoptByAnnotation, key.Name)
	}
	switch {
	case retireOld == nil && (isOurs || keysecret.OfferedTo(secret) == key.Name):
	case !ptr.Deref(retireOld, false):
		delete(next.Annotations, v1alpha1.RetireOldKeyAnnotation)
	case !isOurs || !keysecret.RetiresOldKey(secret, key):
		delete(next.Annotations, v1alpha1.RetireOldKeySpentAnnotation)
		metav1.SetMetaDataAnnotation(&next.ObjectMeta, v1alpha1.RetireOldKeyAnnotation, "true")
	}
	return next
}
