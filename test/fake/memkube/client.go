package memkube

import (
	"context"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/keyname"
)

// Verb says what a call does.
type Verb string

// The verbs.
const (
	Read            Verb = "read"
	Write           Verb = "write"
	DryRun          Verb = "dry-run"
	WriteStatus     Verb = "write status of"
	WriteFinalizers Verb = "write finalizers of"
	Remove          Verb = "delete"
)

// Call is a call that reaches the API server.
type Call struct {
	Verb Verb
	Kind Kind
	Name types.NamespacedName
	// Object is what a write sends.
	Object client.Object
}

// Client implements the reconcilers' interfaces. Its only workloads are Deployments.
type Client struct {
	API   *API
	Cache *Cache
	// Around is given each call with the function that applies it, which it may run now, later or never.
	Around func(call Call, apply func() error) error
	// OnEvent is given each Event.
	OnEvent func(object client.Object, warning bool, reason, message string)
}

func values[T any, P interface {
	*T
	client.Object
}](objects []client.Object) []T {
	items := make([]T, len(objects))
	for i, object := range objects {
		items[i] = *As[P](object)
	}
	return items
}

// CachedKey reads the cache.
func (c *Client) CachedKey(_ context.Context, name types.NamespacedName) (*v1alpha1.CoderAIGatewayKey, error) {
	return As[*v1alpha1.CoderAIGatewayKey](c.Cache.stores[Keys][name]), nil
}

// CachedSecret reads the cache.
func (c *Client) CachedSecret(_ context.Context, name types.NamespacedName) (*corev1.Secret, error) {
	return As[*corev1.Secret](c.Cache.stores[Secrets][name]), nil
}

// CachedRecord reads the cache.
func (c *Client) CachedRecord(_ context.Context, name types.NamespacedName) (*corev1.ConfigMap, error) {
	return As[*corev1.ConfigMap](c.Cache.stores[Records][name]), nil
}

// CachedKeys reads the cache.
func (c *Client) CachedKeys(_ context.Context, namespace string) ([]v1alpha1.CoderAIGatewayKey, error) {
	return values[v1alpha1.CoderAIGatewayKey](c.Cache.stores[Keys].list(namespace)), nil
}

// CachedKeysForSecret reads the cache.
func (c *Client) CachedKeysForSecret(
	ctx context.Context, secret types.NamespacedName,
) ([]v1alpha1.CoderAIGatewayKey, error) {
	keys, err := c.CachedKeys(ctx, secret.Namespace)
	other := func(key v1alpha1.CoderAIGatewayKey) bool { return key.Spec.SecretName != secret.Name }
	return slices.DeleteFunc(keys, other), err
}

// CachedControlPlanes reads the cache.
func (c *Client) CachedControlPlanes(_ context.Context, namespace string) ([]v1alpha1.CoderControlPlane, error) {
	return values[v1alpha1.CoderControlPlane](c.Cache.stores[ControlPlanes].list(namespace)), nil
}

// CachedControlPlane reads the cache.
func (c *Client) CachedControlPlane(_ context.Context, name types.NamespacedName) (*v1alpha1.CoderControlPlane, error) {
	return As[*v1alpha1.CoderControlPlane](c.Cache.stores[ControlPlanes][name]), nil
}

// CachedTeams reads the cache.
func (c *Client) CachedTeams(_ context.Context, source types.NamespacedName) (names []types.NamespacedName, _ error) {
	for _, object := range c.Cache.List(ControlPlanes) {
		from := As[*v1alpha1.CoderControlPlane](object).Spec.SharedFrom
		if from != nil && types.NamespacedName(*from) == source {
			names = append(names, client.ObjectKeyFromObject(object))
		}
	}
	return names, nil
}

// CachedTokenSecrets reads the cache.
func (c *Client) CachedTokenSecrets(_ context.Context, namespace string) ([]corev1.Secret, error) {
	return values[corev1.Secret](labelled(c.Cache.stores[Secrets].list(namespace), v1alpha1.OperatorTokenLabel)), nil
}

// IsCachedOwner reads the cache.
func (c *Client) IsCachedOwner(_ context.Context, owner keyname.Owner) (bool, error) {
	owns := func(object client.Object) bool { return keyname.OwnerOf(object.GetUID()) == owner }
	return slices.ContainsFunc(c.Cache.List(ControlPlanes), owns), nil
}

func labelled(objects []client.Object, label string) []client.Object {
	return slices.DeleteFunc(objects, func(object client.Object) bool { return object.GetLabels()[label] == "" })
}

// Records lists live.
func (c *Client) Records(_ context.Context, namespace string) (records []corev1.ConfigMap, err error) {
	err = c.Around(Call{Verb: Read, Kind: Records, Name: types.NamespacedName{Namespace: namespace}}, func() error {
		records = values[corev1.ConfigMap](labelled(c.API.List(Records, namespace), v1alpha1.CleanupRecordLabel))
		return nil
	})
	return records, err
}

// KeysMetadata lists live.
func (c *Client) KeysMetadata(_ context.Context, namespace string) (keys []metav1.PartialObjectMetadata, err error) {
	err = c.Around(Call{Verb: Read, Kind: Keys, Name: types.NamespacedName{Namespace: namespace}}, func() error {
		for _, key := range values[v1alpha1.CoderAIGatewayKey](c.API.List(Keys, namespace)) {
			keys = append(keys, metav1.PartialObjectMetadata{ObjectMeta: key.ObjectMeta})
		}
		return nil
	})
	return keys, err
}

func read[T client.Object](c *Client, kind Kind, name types.NamespacedName) (object T, err error) {
	err = c.Around(Call{Verb: Read, Kind: kind, Name: name}, func() error {
		if stored := c.API.Get(kind, name); stored != nil {
			object = Clone(As[T](stored))
		}
		return nil
	})
	return object, err
}

// Key reads live.
func (c *Client) Key(_ context.Context, name types.NamespacedName) (*v1alpha1.CoderAIGatewayKey, error) {
	return read[*v1alpha1.CoderAIGatewayKey](c, Keys, name)
}

// ControlPlane reads live.
func (c *Client) ControlPlane(_ context.Context, name types.NamespacedName) (*v1alpha1.CoderControlPlane, error) {
	return read[*v1alpha1.CoderControlPlane](c, ControlPlanes, name)
}

// Secret reads live.
func (c *Client) Secret(_ context.Context, name types.NamespacedName) (*corev1.Secret, error) {
	return read[*corev1.Secret](c, Secrets, name)
}

// write sends a copy of an object, and on success updates the object from the answer.
func (c *Client) write(verb Verb, object client.Object, apply func(sent client.Object) (client.Object, error)) error {
	sent := Clone(object)
	var answer client.Object
	err := c.Around(Call{verb, KindOf(sent), client.ObjectKeyFromObject(sent), sent}, func() (err error) {
		answer, err = apply(sent)
		return err
	})
	if err == nil && answer != nil {
		reflect.ValueOf(object).Elem().Set(reflect.ValueOf(Clone(answer)).Elem())
	}
	return err
}

// patch changes the stored object, if it has the resourceVersion of the one sent.
func (c *Client) patch(sent client.Object, change func(stored client.Object)) (client.Object, error) {
	stored := c.API.Get(KindOf(sent), client.ObjectKeyFromObject(sent))
	if stored == nil {
		return nil, apierrors.NewNotFound(KindOf(sent).resource(), sent.GetName())
	}
	next := Clone(stored)
	next.SetResourceVersion(sent.GetResourceVersion())
	change(next)
	return c.API.Update(next, false)
}

// PatchFinalizers stores only the finalizers.
func (c *Client) PatchFinalizers(_ context.Context, object client.Object) error {
	return c.write(WriteFinalizers, object, func(sent client.Object) (client.Object, error) {
		return c.patch(sent, func(stored client.Object) { stored.SetFinalizers(sent.GetFinalizers()) })
	})
}

// UpdateStatus stores only the status.
func (c *Client) UpdateStatus(_ context.Context, object client.Object) error {
	return c.write(WriteStatus, object, c.API.UpdateStatus)
}

// WriteSecret creates or updates.
func (c *Client) WriteSecret(_ context.Context, secret *corev1.Secret, dryRun bool) error {
	verb := Write
	if dryRun {
		verb = DryRun
	}
	return c.write(verb, secret, func(sent client.Object) (client.Object, error) {
		if sent.GetResourceVersion() == "" {
			return c.API.Create(sent, dryRun)
		}
		return c.API.Update(sent, dryRun)
	})
}

// DeleteSecret deletes by UID and resourceVersion.
func (c *Client) DeleteSecret(_ context.Context, secret *corev1.Secret) error {
	return c.write(Remove, secret, func(sent client.Object) (client.Object, error) {
		if _, err := c.API.current(sent); err != nil {
			return nil, err
		}
		return nil, c.API.Delete(sent)
	})
}

// CreateRecord creates.
func (c *Client) CreateRecord(_ context.Context, record *corev1.ConfigMap) error {
	return c.write(Write, record, func(sent client.Object) (client.Object, error) { return c.API.Create(sent, false) })
}

// DeleteRecord deletes by UID.
func (c *Client) DeleteRecord(_ context.Context, record *corev1.ConfigMap) error {
	return c.write(Remove, record, func(sent client.Object) (client.Object, error) { return nil, c.API.Delete(sent) })
}

// Event passes an Event on.
func (c *Client) Event(object client.Object, warning bool, reason, message string) {
	c.OnEvent(object, warning, reason, message)
}
