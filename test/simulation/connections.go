package simulation

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/fake/memkube"
)

// How people connect a namespace to Coder. Each function takes the name of anything in that namespace.

// source is the control plane that teams share.
const source = operatorNamespace + "/" + controlPlaneName

func (w *world) connect(name string) { w.connectTo(name, w.coders[0]) }

// connectTo supplies a token, and makes the control plane that takes it if there is none.
func (w *world) connectTo(name string, coder *deployment) {
	w.supply(name, coder)
	w.create(&plane{ObjectMeta: objectMeta(w.sourceName(name)), Spec: v1alpha1.CoderControlPlaneSpec{
		ConnectionSecretName: connectionName, AIGateway: v1alpha1.CoderControlPlaneAIGateway{AllowKeys: true},
	}})
}

func (w *world) connectLocally(name string) {
	edit(w, w.controlPlane(name), func(c *plane) {
		c.Spec.SharedFrom, c.Spec.ConnectionSecretName = nil, connectionName
	})
	w.connect(name)
}

// share makes the source if there is none, and makes or converts the namespace's control plane.
func (w *world) share(name string) {
	if w.controlPlane(source) == nil {
		w.connect(source)
	}
	if space := named(name).Namespace; !isSharedWith(w.controlPlane(source), space) {
		edit(w, w.controlPlane(source), func(c *plane) { c.Spec.ShareWith = append(c.Spec.ShareWith, space) })
	}
	spec := v1alpha1.CoderControlPlaneSpec{
		SharedFrom: &v1alpha1.CoderControlPlaneSource{Namespace: operatorNamespace, Name: controlPlaneName},
		AIGateway:  v1alpha1.CoderControlPlaneAIGateway{AllowKeys: true},
	}
	w.create(&plane{ObjectMeta: objectMeta(beside(name, controlPlaneName)), Spec: spec})
	edit(w, w.controlPlane(name), func(c *plane) { c.Spec = spec })
	w.remove(memkube.Secrets, beside(name, connectionName))
}

func (w *world) stopSharing(name string) {
	edit(w, w.controlPlane(source), func(c *plane) {
		isTheirs := func(space string) bool { return space == named(name).Namespace }
		c.Spec.ShareWith = slices.DeleteFunc(c.Spec.ShareWith, isTheirs)
	})
}

func isSharedWith(source *plane, space string) bool {
	return source != nil && slices.Contains(source.Spec.ShareWith, space)
}

// isUnshared reports whether a namespace has a control plane whose source is missing, or does not list it.
func (w *world) isUnshared(name string) bool {
	own := w.controlPlane(name)
	return own != nil && own.Spec.SharedFrom != nil && !isSharedWith(w.controlPlane(source), own.Namespace)
}

// supply puts a fresh token in the connection Secret.
func (w *world) supply(name string, coder *deployment) {
	if coder != w.coders[0] && w.movedAt == 0 {
		w.movedAt = w.step
	}
	token := coder.AddToken("admin", w.freshName("supplied-"), codersim.DefaultTokenLifetime)
	w.setConnection(name, map[string][]byte{
		v1alpha1.URLData: []byte(coder.url()), v1alpha1.TokenData: []byte(token.Value),
	})
}

func (w *world) connectionName(name string) string { return beside(w.sourceName(name), connectionName) }

func (w *world) setConnection(name string, data map[string][]byte) {
	secretName := w.connectionName(name)
	if former := w.secret(secretName); former != nil {
		w.formerConnections[secretName] = former.Data
	}
	w.create(&corev1.Secret{ObjectMeta: objectMeta(secretName), Data: data})
	edit(w, w.secret(secretName), func(s *corev1.Secret) { s.Data = data })
	edit(w, w.controlPlane(secretName), func(c *plane) {
		metav1.SetMetaDataAnnotation(&c.ObjectMeta, "connected", strconv.Itoa(w.changes))
	})
}

// copyCoder starts a staging Coder on a copy of the first one's database, once.
func (w *world) copyCoder() {
	if len(w.coders) > stagingCoder {
		return
	}
	staging := &deployment{host: "staging.example"}
	staging.Server = w.coders[0].Clone(w.optionsFor(staging, w.random.Uint64()))
	staging.SetLicensed(true) // Only the original's lapse ends.
	w.coders, w.changes = append(w.coders, staging), w.changes+1
	for _, key := range w.keys {
		key.copied = key.alive && key.coder == w.coders[0]
	}
}

// connectToCopy does nothing if the copy has an object's newest key: the manual says that this looks like a new
// address.
func (w *world) connectToCopy(name string) {
	w.copyCoder()
	if !slices.ContainsFunc(w.keys, func(key *keyFacts) bool { return key.copied && w.isNewest(key) }) {
		w.connectTo(name, w.coders[stagingCoder])
	}
}

func (w *world) isNewest(key *keyFacts) bool {
	if key.object == nil || w.gone[key.object.latest.UID] {
		return false
	}
	current := key.object.latest.Status.CurrentKey
	if current == nil || current.Serial <= key.serial || !w.isAlive(current.Name) {
		return true
	}
	// The object has moved to another Coder, and this is the newest that it has left behind.
	return key.alive && !slices.ContainsFunc(w.keys, func(later *keyFacts) bool {
		return later.object == key.object && later.coder == key.coder && later.alive && later.serial > key.serial
	})
}
