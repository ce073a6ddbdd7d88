// Package memkube is an in-memory stand-in for the calls that the reconcilers make to Kubernetes.
// It is for one goroutine at a time. A contract test holds it to a real API server.
package memkube

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
)

// Change is one write. Before is nil for a creation, and After for a removal.
type Change struct{ Before, After client.Object }

type store map[types.NamespacedName]client.Object

func (s store) list(namespace string) []client.Object {
	var objects []client.Object
	for name, object := range s {
		if namespace == "" || name.Namespace == namespace {
			objects = append(objects, object)
		}
	}
	slices.SortFunc(objects, func(a, b client.Object) int { return strings.Compare(a.GetName(), b.GetName()) })
	return objects
}

// API holds the objects. A stored object never changes, and must not be changed: each write stores a new one.
// Its methods take over the objects that they are given.
type API struct {
	Now func() time.Time
	// Observe, if set, is called after each change.
	Observe func(Change)
	// Terminating namespaces refuse new objects.
	Terminating map[string]bool

	stores  [kinds]store
	log     [kinds][]Change
	version int
}

// Get returns nil for an object that does not exist.
func (a *API) Get(kind Kind, name types.NamespacedName) client.Object { return a.stores[kind][name] }

// List returns a namespace's objects by name, or all if namespace is empty.
func (a *API) List(kind Kind, namespace string) []client.Object {
	return a.stores[kind].list(namespace)
}

// Create stores a new object.
func (a *API) Create(object client.Object, dryRun bool) (client.Object, error) {
	kind, name := KindOf(object), client.ObjectKeyFromObject(object)
	if a.Terminating[name.Namespace] {
		return nil, apierrors.NewForbidden(kind.resource(), name.Name, errors.New("the namespace is being terminated"))
	}
	if a.Get(kind, name) != nil {
		return nil, apierrors.NewAlreadyExists(kind.resource(), name.Name)
	}
	if dryRun {
		return object, nil
	}
	object.SetUID(types.UID(fmt.Sprintf("%08x-0000-4000-8000-000000000000", a.version+1)))
	object.SetDeletionTimestamp(nil)
	if kind != Secrets && kind != Records {
		object.SetGeneration(1)
	}
	switch o := object.(type) {
	case *v1alpha1.CoderAIGatewayKey:
		o.Status = v1alpha1.CoderAIGatewayKeyStatus{ObservedGeneration: -1}
	case *v1alpha1.CoderControlPlane:
		o.Status = v1alpha1.CoderControlPlaneStatus{ObservedGeneration: -1}
	case *corev1.Secret:
		o.Type = cmp.Or(o.Type, corev1.SecretTypeOpaque)
	}
	return a.commit(nil, object), nil
}

// Update replaces all of an object but its status.
func (a *API) Update(object client.Object, dryRun bool) (client.Object, error) {
	before, err := a.current(object)
	if err != nil {
		return nil, err
	}
	if problem := refusal(before, object); problem != nil {
		return nil, invalid(object, problem)
	}
	object.SetUID(before.GetUID())
	object.SetResourceVersion(before.GetResourceVersion())
	object.SetDeletionTimestamp(before.GetDeletionTimestamp())
	object.SetGeneration(before.GetGeneration())
	copyStatus(before, object)
	if dryRun || equality.Semantic.DeepEqual(before, object) {
		return object, nil
	}
	if !equality.Semantic.DeepEqual(specOf(before), specOf(object)) {
		object.SetGeneration(before.GetGeneration() + 1)
	}
	if object.GetDeletionTimestamp() != nil && len(object.GetFinalizers()) == 0 {
		a.commit(before, nil)
		return object, nil
	}
	return a.commit(before, object), nil
}

// UpdateStatus replaces only the status.
func (a *API) UpdateStatus(object client.Object) (client.Object, error) {
	before, err := a.current(object)
	if err != nil {
		return nil, err
	}
	if object.GetResourceVersion() == "" {
		return nil, invalid(object, field.Required(field.NewPath("metadata", "resourceVersion"), "an update needs one"))
	}
	after := Clone(before)
	copyStatus(object, after)
	if err := reencodeStatus(after); err != nil {
		return nil, err
	}
	if equality.Semantic.DeepEqual(before, after) {
		return before, nil
	}
	return a.commit(before, after), nil
}

// Delete removes an object, or marks it if it has finalizers. A UID in the argument is a precondition.
func (a *API) Delete(object client.Object) error {
	object.SetResourceVersion("")
	before, err := a.current(object)
	switch {
	case err != nil:
		return err
	case len(before.GetFinalizers()) == 0:
		a.commit(before, nil)
	case before.GetDeletionTimestamp() == nil:
		after := Clone(before)
		after.SetDeletionTimestamp(new(metav1.NewTime(a.Now().Truncate(time.Second))))
		if after.GetGeneration() > 0 {
			after.SetGeneration(after.GetGeneration() + 1)
		}
		a.commit(before, after)
	}
	return nil
}

// current returns the stored object, if it meets the argument's UID and resourceVersion.
func (a *API) current(object client.Object) (client.Object, error) {
	kind := KindOf(object)
	stored := a.Get(kind, client.ObjectKeyFromObject(object))
	if stored == nil {
		return nil, apierrors.NewNotFound(kind.resource(), object.GetName())
	}
	uid, version := object.GetUID(), object.GetResourceVersion()
	if (uid != "" && uid != stored.GetUID()) || (version != "" && version != stored.GetResourceVersion()) {
		return nil, apierrors.NewConflict(kind.resource(), object.GetName(), errors.New("the object has been modified"))
	}
	return stored, nil
}

func (a *API) commit(before, after client.Object) client.Object {
	a.version++
	subject := before
	if after != nil {
		subject = after
		after.SetResourceVersion(strconv.Itoa(a.version))
	}
	kind, change := KindOf(subject), Change{before, after}
	a.stores[kind] = a.stores[kind].with(client.ObjectKeyFromObject(subject), after)
	a.log[kind] = append(a.log[kind], change)
	if a.Observe != nil {
		a.Observe(change)
	}
	return after
}

func (s store) with(name types.NamespacedName, object client.Object) store {
	if s == nil {
		s = store{}
	}
	if s[name] = object; object == nil {
		delete(s, name)
	}
	return s
}

func invalid(object client.Object, problem *field.Error) error {
	kind := schema.GroupKind{Kind: KindOf(object).String()}
	return apierrors.NewInvalid(kind, object.GetName(), field.ErrorList{problem})
}

func refusal(before, after client.Object) *field.Error {
	isNew := func(finalizer string) bool { return !slices.Contains(before.GetFinalizers(), finalizer) }
	if before.GetDeletionTimestamp() != nil && slices.ContainsFunc(after.GetFinalizers(), isNew) {
		return field.Forbidden(field.NewPath("metadata", "finalizers"),
			"no new finalizers can be added if the object is being deleted")
	}
	old, _ := before.(*corev1.Secret)
	next, _ := after.(*corev1.Secret)
	if old != nil && ptr.Deref(old.Immutable, false) &&
		(!ptr.Deref(next.Immutable, false) || !maps.EqualFunc(old.Data, next.Data, slices.Equal)) {
		return field.Forbidden(field.NewPath("data"), "field is immutable when `immutable` is set")
	}
	return nil
}
