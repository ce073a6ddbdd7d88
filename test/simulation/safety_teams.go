package simulation

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// P7: a namespace gets its own keys and nothing else.

// checkSecretStaysApart judges what the operator writes to a Secret.
func (w *world) checkSecretStaysApart(secret *corev1.Secret) {
	if secret == nil || secret.Namespace == operatorNamespace {
		return
	}
	for _, value := range secret.Data {
		if token := w.tokensByValue[string(value)]; token != nil {
			w.violate("P7", "token %s is written to Secret %s", token.Name, nameOf(secret))
		}
	}
}

// checkNoNews judges the status or an Event of an object. Whoever has a connection of their own is an Owner of Coder,
// so such a control plane may name any key.
func (w *world) checkNoNews(subject client.Object, text string) {
	// A paused leader may yet tell a control plane of a token from the time when it had its own connection.
	ofOthers := strings.ReplaceAll(text, "ck8s-"+ownerOf(subject), "")
	if controlPlane, ok := subject.(*plane); ok && controlPlane.Spec.SharedFrom == nil {
		return
	} else if ok && (strings.Contains(ofOthers, "ck8s-") || strings.Contains(text, strangersKey)) {
		w.violate("P7", "the shared control plane %s names a key or token: %s", nameOf(subject), text)
	}
	if subject.GetNamespace() == operatorNamespace {
		return
	}
	for _, key := range w.keys {
		if key.object != nil && key.object.latest.Namespace != subject.GetNamespace() &&
			strings.Contains(text, key.Name) {
			w.violate("P7", "%s is told of key %s, of %s", nameOf(subject), key.Name, nameOf(key.object.latest))
		}
	}
}

// checkIsShared holds unless the task's cache has long shown that the source does not list the object's namespace.
func (w *world) checkIsShared(object *key) {
	own, source := w.actor.controlPlane(object.Namespace), w.actor.controlPlane(operatorNamespace)
	if own != nil && own.Spec.SharedFrom != nil && source != nil && !isSharedWith(source, object.Namespace) {
		w.violate("P7", "%s is requested through a source that is not shared with it", object.Status.PendingKey.Name)
	}
}
