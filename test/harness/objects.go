package harness

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/record"
	"coder-key-operator/internal/token"
)

// The names that Connect uses, as in config/samples.
const (
	ControlPlaneName     = "coder"
	ConnectionSecretName = "coder-connection"
)

// Meta names an object in the Env's namespace.
func (e *Env) Meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: e.Namespace, Name: name}
}

// ConnectionSecret returns the Secret that leads to a Coder, not yet created.
func (e *Env) ConnectionSecret(coder *Coder) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: e.Meta(ConnectionSecretName),
		Data:       map[string][]byte{v1alpha1.URLData: []byte(coder.URL), v1alpha1.TokenData: []byte(coder.Token)},
	}
}

// CreateControlPlane creates a control plane that allows keys, with the given changes.
func (e *Env) CreateControlPlane(changes ...func(*v1alpha1.CoderControlPlaneSpec)) {
	e.t.Helper()
	plane := &v1alpha1.CoderControlPlane{ObjectMeta: e.Meta(ControlPlaneName)}
	plane.Spec.ConnectionSecretName, plane.Spec.AIGateway.AllowKeys = ConnectionSecretName, true
	for _, change := range changes {
		change(&plane.Spec)
	}
	e.Create(plane)
}

// Connect creates the connection Secret and the control plane, and waits until that is Ready.
func (e *Env) Connect(changes ...func(*v1alpha1.CoderControlPlaneSpec)) {
	e.t.Helper()
	e.Create(e.ConnectionSecret(e.Coder))
	e.CreateControlPlane(changes...)
	e.awaitControlPlane()
}

func (e *Env) awaitControlPlane() {
	e.t.Helper()
	e.Eventually("the control plane is Ready", func() bool {
		return Ready(e.ControlPlane().Status.Conditions).Status == metav1.ConditionTrue
	})
}

// ConnectShared is Connect in the shared form: the connection and the source are in the operator's namespace.
// The changes are to the source.
func (e *Env) ConnectShared(changes ...func(*v1alpha1.CoderControlPlaneSpec)) {
	e.t.Helper()
	e.CreateSource(changes...)
	e.CreateControlPlane(e.SharedForm)
	e.awaitControlPlane()
}

// CreateSource creates the connection Secret and a source that is shared with the Env's namespace. It does not wait.
func (e *Env) CreateSource(changes ...func(*v1alpha1.CoderControlPlaneSpec)) {
	e.t.Helper()
	secret, source := e.ConnectionSecret(e.Coder), &v1alpha1.CoderControlPlane{ObjectMeta: e.Meta(ControlPlaneName)}
	secret.Namespace, source.Namespace = e.OperatorNamespace, e.OperatorNamespace
	source.Spec.ConnectionSecretName, source.Spec.ShareWith = ConnectionSecretName, []string{e.Namespace}
	for _, change := range changes {
		change(&source.Spec)
	}
	e.Create(secret)
	e.Create(source)
}

// SharedForm turns a spec into that of a team of the source.
func (e *Env) SharedForm(spec *v1alpha1.CoderControlPlaneSpec) {
	spec.ConnectionSecretName = ""
	spec.SharedFrom = &v1alpha1.CoderControlPlaneSource{Namespace: e.OperatorNamespace, Name: ControlPlaneName}
}

// Source reads the source.
func (e *Env) Source() *v1alpha1.CoderControlPlane {
	e.t.Helper()
	source := &v1alpha1.CoderControlPlane{}
	e.Must(e.Client.Get(e.t.Context(),
		client.ObjectKey{Namespace: e.OperatorNamespace, Name: ControlPlaneName}, source))
	return source
}

// TokenSecret returns the token Secret of the control plane in a namespace. If there is none, it has only its name.
func (e *Env) TokenSecret(namespace string) *corev1.Secret {
	e.t.Helper()
	name := token.SecretName(e.OperatorNamespace, client.ObjectKey{Namespace: namespace, Name: ControlPlaneName})
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}}
	e.Gone(secret)
	return secret
}

// CreateKey creates a key object with a Secret of the same name, and with the given changes. It does not wait.
func (e *Env) CreateKey(name string, changes ...func(*v1alpha1.CoderAIGatewayKeySpec)) *v1alpha1.CoderAIGatewayKey {
	e.t.Helper()
	key := &v1alpha1.CoderAIGatewayKey{ObjectMeta: e.Meta(name)}
	key.Spec.ControlPlaneRef.Name, key.Spec.SecretName = ControlPlaneName, name
	for _, change := range changes {
		change(&key.Spec)
	}
	e.Create(key)
	return key
}

// EditKey changes a key object's spec.
func (e *Env) EditKey(name string, change func(*v1alpha1.CoderAIGatewayKeySpec)) {
	e.t.Helper()
	key := e.Key(name)
	e.Edit(key, func() { change(&key.Spec) })
}

// Key reads a key object.
func (e *Env) Key(name string) *v1alpha1.CoderAIGatewayKey {
	e.t.Helper()
	return Get[v1alpha1.CoderAIGatewayKey](e, name)
}

// ControlPlane reads the control plane.
func (e *Env) ControlPlane() *v1alpha1.CoderControlPlane {
	e.t.Helper()
	return Get[v1alpha1.CoderControlPlane](e, ControlPlaneName)
}

// Secret reads a Secret.
func (e *Env) Secret(name string) *corev1.Secret {
	e.t.Helper()
	return Get[corev1.Secret](e, name)
}

// KeyInSecret returns Coder's name for the key that a Secret holds, or "" if the Secret or that key does not exist.
func (e *Env) KeyInSecret(name string) string {
	e.t.Helper()
	secret := &corev1.Secret{ObjectMeta: e.Meta(name)}
	if e.Gone(secret) {
		return ""
	}
	key, _ := e.Coder.KeyBySecret(string(secret.Data[v1alpha1.KeyData]))
	return key.Name
}

// Get reads an object of any kind in the Env's namespace.
func Get[O any, P interface {
	*O
	client.Object
}](e *Env, name string) P {
	e.t.Helper()
	object := P(new(O))
	e.Must(e.Client.Get(e.t.Context(), client.ObjectKey{Namespace: e.Namespace, Name: name}, object))
	return object
}

// Gone reports whether an object no longer exists. If it does, it is read into object.
func (e *Env) Gone(object client.Object) bool {
	e.t.Helper()
	err := e.Client.Get(e.t.Context(), client.ObjectKeyFromObject(object), object)
	e.Must(client.IgnoreNotFound(err))
	return apierrors.IsNotFound(err)
}

// Create creates an object.
func (e *Env) Create(object client.Object) {
	e.t.Helper()
	e.Must(e.Client.Create(e.t.Context(), object))
}

// Edit patches an object with what change does to it.
func (e *Env) Edit(object client.Object, change func()) {
	e.t.Helper()
	patch := client.MergeFrom(object.DeepCopyObject().(client.Object))
	change()
	e.Must(e.Client.Patch(e.t.Context(), object, patch))
}

// Delete starts the deletion of an object.
func (e *Env) Delete(object client.Object, options ...client.DeleteOption) {
	e.t.Helper()
	e.Must(e.Client.Delete(e.t.Context(), object, options...))
}

// Kubectl runs kubectl in the Env's namespace, and returns its output.
func (e *Env) Kubectl(args ...string) string {
	e.t.Helper()
	out, err := e.Cluster.Kubectl(e.t.Context(), append([]string{"--namespace", e.Namespace}, args...)...)
	e.ExpectEvents()
	e.Must(err)
	return out
}

// Events returns the Events about the objects of a name. They are written in the background, so wait for one.
func (e *Env) Events(name string) []corev1.Event {
	e.t.Helper()
	var list corev1.EventList
	e.Must(e.Client.List(e.t.Context(), &list, client.InNamespace(e.Namespace),
		client.MatchingFields{"involvedObject.name": name}))
	return list.Items
}

// AwaitEvent waits for an Event with a reason about the objects of a name, and returns it.
func (e *Env) AwaitEvent(name, reason string) corev1.Event {
	e.t.Helper()
	var events []corev1.Event
	e.Eventually(name+" has the Event "+reason, func() bool {
		events = slices.DeleteFunc(e.Events(name), func(event corev1.Event) bool { return event.Reason != reason })
		return len(events) > 0
	})
	return events[0]
}

// Records returns the operator's cleanup records.
func (e *Env) Records() []record.Record {
	e.t.Helper()
	var list corev1.ConfigMapList
	e.Must(e.Client.List(e.t.Context(), &list, client.InNamespace(e.OperatorNamespace),
		client.HasLabels{v1alpha1.CleanupRecordLabel}))
	records := make([]record.Record, len(list.Items))
	for i := range list.Items {
		var err error
		records[i], err = record.Parse(&list.Items[i])
		e.Must(err)
	}
	return records
}
