package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"coder-key-operator/api/v1alpha1"
)

// neighbours are the objects in a namespace that may have a claim on a Secret.
type neighbours struct {
	keys   v1alpha1.CoderAIGatewayKeyList
	planes v1alpha1.CoderControlPlaneList
}

func (s *session) listNeighbours(ctx context.Context) (n neighbours, err error) {
	if err = s.list(ctx, &n.keys); err == nil {
		err = s.list(ctx, &n.planes)
	}
	return n, err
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

// checkUnclaimed refuses a Secret that is another's. A key object that no longer exists, as after a restore, has no claim.
func (n neighbours) checkUnclaimed(secret *corev1.Secret, adopter string) error {
	for _, plane := range n.planes.Items {
		if secret.Name == plane.Spec.ConnectionSecretName || secret.Name == plane.TokenSecretName() {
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
	var rival string
	adopterExists := false
	for _, other := range n.keys.Items {
		switch {
		case other.Name == adopter:
			adopterExists = true
		case claimant(secret) == other.UID:
			return fmt.Errorf("%s %s controls it", v1alpha1.KindKey, other.Name)
		case other.Spec.SecretName == secret.Name:
			rival = other.Name
		}
	}
	if rival != "" && !adopterExists {
		return fmt.Errorf("%s %s is waiting for it; give that as NAME", v1alpha1.KindKey, rival)
	}
	return nil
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
		return fmt.Errorf("the operator writes the data key %q, and it has only %s; copy the value to %[1]q, and have the gateway read that",
			v1alpha1.KeyData, listOrNone(slices.Sorted(maps.Keys(secret.Data))))
	default:
		return nil
	}
}
