// Package kube makes the reconcilers' calls to a real API server and its cache.
package kube

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
)

const secretNameIndex = "spec.secretName"

// Client implements every reconciler's Cluster interface.
type Client struct {
	// Cache needs the index that IndexKeys adds.
	Cache client.Reader
	Live  client.Client
	// Labels go on all that the operator makes in its own namespace.
	Labels map[string]string
	*Events
}

// IndexKeys lets the cache find the objects that want a Secret.
func IndexKeys(ctx context.Context, indexer client.FieldIndexer) error {
	return indexer.IndexField(ctx, &v1alpha1.CoderAIGatewayKey{}, secretNameIndex, func(object client.Object) []string {
		if key, ok := object.(*v1alpha1.CoderAIGatewayKey); ok {
			return []string{key.Spec.SecretName}
		}
		return nil
	})
}

// get returns nil for an object that does not exist.
func get[T any, P interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, name types.NamespacedName) (P, error) {
	object := P(new(T))
	if err := reader.Get(ctx, name, object); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}

// CachedKey reads an object from the cache.
func (c *Client) CachedKey(ctx context.Context, name types.NamespacedName) (*v1alpha1.CoderAIGatewayKey, error) {
	return get[v1alpha1.CoderAIGatewayKey](ctx, c.Cache, name)
}

// CachedSecret reads a Secret from the cache, which has only those with our label.
func (c *Client) CachedSecret(ctx context.Context, name types.NamespacedName) (*corev1.Secret, error) {
	return get[corev1.Secret](ctx, c.Cache, name)
}

// CachedRecord reads a cleanup record from the cache.
func (c *Client) CachedRecord(ctx context.Context, name types.NamespacedName) (*corev1.ConfigMap, error) {
	return get[corev1.ConfigMap](ctx, c.Cache, name)
}

// CachedKeys lists a namespace's objects from the cache, or all if namespace is empty.
func (c *Client) CachedKeys(ctx context.Context, namespace string) ([]v1alpha1.CoderAIGatewayKey, error) {
	var list v1alpha1.CoderAIGatewayKeyList
	err := c.Cache.List(ctx, &list, client.InNamespace(namespace))
	return list.Items, err
}

// CachedKeysForSecret lists the objects that name a Secret.
func (c *Client) CachedKeysForSecret(ctx context.Context, secret types.NamespacedName) ([]v1alpha1.CoderAIGatewayKey, error) {
	var list v1alpha1.CoderAIGatewayKeyList
	err := c.Cache.List(ctx, &list, client.InNamespace(secret.Namespace), client.MatchingFields{secretNameIndex: secret.Name})
	return list.Items, err
}

// CachedControlPlanes lists a namespace's control planes from the cache.
func (c *Client) CachedControlPlanes(ctx context.Context, namespace string) ([]v1alpha1.CoderControlPlane, error) {
	var list v1alpha1.CoderControlPlaneList
	err := c.Cache.List(ctx, &list, client.InNamespace(namespace))
	return list.Items, err
}

// Key reads an object live.
func (c *Client) Key(ctx context.Context, name types.NamespacedName) (*v1alpha1.CoderAIGatewayKey, error) {
	return get[v1alpha1.CoderAIGatewayKey](ctx, c.Live, name)
}

// ControlPlane reads a control plane live.
func (c *Client) ControlPlane(ctx context.Context, name types.NamespacedName) (*v1alpha1.CoderControlPlane, error) {
	return get[v1alpha1.CoderControlPlane](ctx, c.Live, name)
}

// Secret reads a Secret live.
func (c *Client) Secret(ctx context.Context, name types.NamespacedName) (*corev1.Secret, error) {
	return get[corev1.Secret](ctx, c.Live, name)
}

// PatchFinalizers stores an object's finalizers and nothing else, so its spec stays exactly as the user wrote it.
func (c *Client) PatchFinalizers(ctx context.Context, object client.Object) error {
	type metadata struct {
		ResourceVersion string   `json:"resourceVersion"`
		Finalizers      []string `json:"finalizers"`
	}
	return c.mergePatch(ctx, object, map[string]metadata{"metadata": {object.GetResourceVersion(), object.GetFinalizers()}})
}

func (c *Client) mergePatch(ctx context.Context, object client.Object, patch any) error {
	encoded, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	return c.Live.Patch(ctx, object, client.RawPatch(types.MergePatchType, encoded))
}

// UpdateStatus stores an object's status.
func (c *Client) UpdateStatus(ctx context.Context, object client.Object) error {
	// The API server keeps its own copy, and is spared decoding this one.
	object.SetManagedFields(nil)
	return c.Live.Status().Update(ctx, object)
}

// WriteSecret creates a Secret that has no resourceVersion, and updates one that has. It never merges,
// which could write into somebody else's.
func (c *Client) WriteSecret(ctx context.Context, secret *corev1.Secret, dryRun bool) error {
	writer := c.Live
	if dryRun {
		writer = client.NewDryRunClient(writer)
	}
	if secret.ResourceVersion == "" {
		return writer.Create(ctx, secret)
	}
	return writer.Update(ctx, secret)
}

// CreateRecord stores a cleanup record.
func (c *Client) CreateRecord(ctx context.Context, record *corev1.ConfigMap) error {
	return c.Live.Create(ctx, record)
}

// DeleteRecord deletes a cleanup record, and no later one of the same name.
func (c *Client) DeleteRecord(ctx context.Context, record *corev1.ConfigMap) error {
	return c.Live.Delete(ctx, record, client.Preconditions{UID: &record.UID})
}
