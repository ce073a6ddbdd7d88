// Package keysecret reads and shapes the Secret that holds a gateway key. It is pure, and it is where
// key values stop: the lifecycle learns which key a Secret holds, never the value.
package keysecret

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/internal/lifecycle"
	"coder-key-operator/internal/redact"
)

// Listing is what Coder's list says that helps to recognise a value.
type Listing struct {
	DeploymentID string
	Ours         []coder.Key
	// Match is the key, whoever made it, that the value starts like.
	Match *coder.Key
}

// Inspect describes an object's Secret, which is nil if there is none.
func Inspect(secret *corev1.Secret, object *v1alpha1.CoderAIGatewayKey, listing Listing) lifecycle.Secret {
	if secret == nil {
		return lifecycle.Secret{}
	}
	value := valueOf(secret)
	view := lifecycle.Secret{
		Exists: true, Immutable: ptr.Deref(secret.Immutable, false), HasValue: value != "",
		Key:          identify(secret, object, listing),
		RetireOldKey: RetiresOldKey(secret, object),
	}
	view.Fence, _ = strconv.ParseInt(secret.Annotations[v1alpha1.FenceAnnotation], 10, 64)
	if controller := metav1.GetControllerOfNoCopy(secret); controller != nil {
		if view.Controller = v1alpha1.KindKey + "/" + object.Name; controller.UID != object.UID {
			view.Controller = redact.Text(controller.Kind+"/"+controller.Name, value)
		}
	}
	view.Owned = owns(object, secret, view.Key)
	view.Tidy = IsTidy(secret, object, view.Key)
	if view.Key == nil && view.HasValue {
		view.Unverifiable = secret.Annotations[v1alpha1.KeyDigestAnnotation] == "" && len(value) == coder.KeyLength
		// A prefix alone, which Coder shows to every Owner, proves nothing.
		if key := listing.Match; key != nil && coder.LooksLikeKey(trimmed(value)) && key.Matches(trimmed(value)) {
			view.Foreign = v1alpha1.CoderAIGatewayKeyHandedOver{
				ID: key.ID, Name: redact.Text(key.Name, value), DeploymentID: listing.DeploymentID,
			}
		}
	}
	return view
}

// identify finds the key of ours in a Secret: by the digest, or else by the prefix that Coder lists.
func identify(secret *corev1.Secret, object *v1alpha1.CoderAIGatewayKey, listing Listing) *lifecycle.HeldKey {
	value, annotations := valueOf(secret), secret.Annotations
	stored := annotations[v1alpha1.KeyDigestAnnotation]
	listed, isListed := match(value, listing.Ours)

	candidates := make([]v1alpha1.CoderAIGatewayKeyIdentity, 0, 3)
	if current := object.Status.CurrentKey; current != nil {
		candidates = append(candidates, current.CoderAIGatewayKeyIdentity)
	}
	candidates = append(candidates,
		v1alpha1.CoderAIGatewayKeyIdentity{ID: listed.ID, Name: listed.Name, DeploymentID: listing.DeploymentID},
		v1alpha1.CoderAIGatewayKeyIdentity{
			ID: annotations[v1alpha1.KeyIDAnnotation], Name: annotations[v1alpha1.KeyNameAnnotation],
			DeploymentID: annotations[v1alpha1.DeploymentAnnotation],
		})
	var held lifecycle.HeldKey
	isDigested := func(key v1alpha1.CoderAIGatewayKeyIdentity) bool { return stored == digest(key.ID, key.Name, value) }
	if i := slices.IndexFunc(candidates, isDigested); i >= 0 {
		held.CoderAIGatewayKeyIdentity, held.Intact = candidates[i], true
		held.Trigger = annotations[v1alpha1.KeyTriggerAnnotation]
	} else if isListed {
		held.DeploymentID = listing.DeploymentID
		held.Intact = stored == "" && len(value) == coder.KeyLength && listed.Matches(value)
	}
	if isListed {
		held.ID, held.Name = listed.ID, listed.Name // The list outranks the answer to the create.
	}

	var ours bool
	if held.Serial, ours = keyname.OwnerOf(object.UID).Serial(held.Name); !ours {
		return nil
	}
	return &held
}

// trimmed drops surrounding white space, as a gateway does.
func trimmed(value redact.Secret) redact.Secret {
	return redact.Secret(strings.TrimSpace(string(value)))
}

func match(value redact.Secret, keys []coder.Key) (coder.Key, bool) {
	for _, key := range keys {
		if key.Matches(trimmed(value)) {
			return key, true
		}
	}
	return coder.Key{}, false
}

// digest covers the ID and name too, so that an edited annotation cannot pass a value off as another key.
func digest(id, name string, value redact.Secret) string {
	sum := sha256.Sum256([]byte(id + "\n" + name + "\n" + string(value)))
	return "sha256:" + hex.EncodeToString(sum[:])
}

func valueOf(secret *corev1.Secret) redact.Secret {
	return redact.Secret(secret.Data[v1alpha1.KeyData])
}

// owns goes by the controller reference. Under Retain there is none, and the Secret is ours by its annotation or its
// key.
func owns(object *v1alpha1.CoderAIGatewayKey, secret *corev1.Secret, held *lifecycle.HeldKey) bool {
	if controller := metav1.GetControllerOfNoCopy(secret); controller != nil {
		return controller.UID == object.UID
	}
	return secret.Annotations[v1alpha1.RetainedByAnnotation] == string(object.UID) ||
		(retains(object) && held != nil) ||
		isOffered(secret, object)
}

func retains(object *v1alpha1.CoderAIGatewayKey) bool {
	return object.Spec.DeletionPolicy == v1alpha1.DeletionPolicyRetain
}

// trigger is the trigger that a held key served.
func trigger(object *v1alpha1.CoderAIGatewayKey, held *lifecycle.HeldKey) string {
	if object.Status.PendingKey != nil {
		return held.Trigger
	}
	return cmp.Or(held.Trigger, object.Status.LastHandledTrigger)
}
