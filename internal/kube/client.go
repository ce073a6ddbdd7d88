// Package kube makes the reconcilers' calls to a real API server and its cache.
package kube

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/keyname"
)

// The cache's indexes.
const (
	secretNameIndex = "spec.secretName"
	sourceIndex     = "spec.sharedFrom"
	ownerIndex      = "metadata.uid"
)

// Client implements every reconciler's Cluster interface.
type Client struct {
	// Cache needs the indexes that IndexKeys adds.
	Cache client.Reader
	Live  client.Client
	// Namespace is the operator's own. Served are the namespaces that it watches, in order. Empty means all.
	Namespace string
	Served    []string
	// Labels go on all that the operator makes in its own namespace.
	Labels map[string]string
	*Events
}

// IndexKeys lets the cache find the objects that want a Secret, the teams of a source, and the minter of a token.
func IndexKeys(ctx context.Context, indexer client.FieldIndexer) error {
	keys, controlPlanes := &v1alpha1.CoderAIGatewayKey{}, &v1alpha1.CoderControlPlane{}
	owner := func(object client.Object) []string { return []string{string(keyname.OwnerOf(object.GetUID()))} }
	return errors.Join(
		indexer.IndexField(ctx, controlPlanes, ownerIndex, owner),
		indexer.IndexField(ctx, keys, secretNameIndex, func(object client.Object) []string {
			if key, ok := object.(*v1alpha1.CoderAIGatewayKey); ok {
				return []string{key.Spec.SecretName}
			}
			return nil
		}),
		indexer.IndexField(ctx, controlPlanes, sourceIndex, func(object client.Object) []string {
			if team, ok := object.(*v1alpha1.CoderControlPlane); ok && team.Spec.SharedFrom != nil {
				return []string{types.NamespacedName(*team.Spec.SharedFrom).String()}
			}
			return nil
		}),
	)
}

// serves is false for a namespace that the operator does not watch. Specs name namespaces freely, so that is no error:
// such a namespace reads as empty.
func (c *Client) serves(namespace string) bool {
	_, found := slices.BinarySearch(c.Served, namespace)
	return found || len(c.Served) == 0 || namespace == ""
}

// get returns nil for an object that does not exist.
func get[T any, P interface {
	*T
	client.Object
}](ctx context.Context, c *Client, reader client.Reader, name types.NamespacedName) (P, error) {
	if !c.serves(name.Namespace) {
		return nil, nil
	}
	object := P(new(T))
	if err := reader.Get(ctx, name, object); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}

// CachedKey reads an object from the cache.
func (c *Client) CachedKey(ctx context.Context, name types.NamespacedName) (*v1alpha1.CoderAIGatewayKey, error) {
	return get[v1alpha1.CoderAIGatewayKey](ctx, c, c.Cache, name)
}

// CachedSecret reads a Secret from the cache, which has only those with our label.
func (c *Client) CachedSecret(ctx context.Context, name types.NamespacedName) (*corev1.Secret, error) {
	return get[corev1.Secret](ctx, c, c.Cache, name)
}

// CachedRecord reads a cleanup record from the cache.
func (c *Client) CachedRecord(ctx context.Context, name types.NamespacedName) (*corev1.ConfigMap, error) {
	return get[corev1.ConfigMap](ctx, c, c.Cache, name)
}

// Records lists the cleanup records live.
func (c *Client) Records(ctx context.Context, namespace string) ([]corev1.ConfigMap, error) {
	var list corev1.ConfigMapList
	err := c.Live.List(ctx, &list, client.InNamespace(namespace), client.HasLabels{v1alpha1.CleanupRecordLabel})
	return list.Items, err
}

// CachedTokenSecrets lists a namespace's token Secrets from the cache.
func (c *Client) CachedTokenSecrets(ctx context.Context, namespace string) ([]corev1.Secret, error) {
	var list corev1.SecretList
	err := c.Cache.List(ctx, &list, client.InNamespace(namespace), client.HasLabels{v1alpha1.OperatorTokenLabel})
	return list.Items, err
}

// CachedControlPlane reads a control plane from the cache.
func (c *Client) CachedControlPlane(
	ctx context.Context, name types.NamespacedName,
) (*v1alpha1.CoderControlPlane, error) {
	return get[v1alpha1.CoderControlPlane](ctx, c, c.Cache, name)
}

// CachedTeams names the control planes that are shared from a source.
func (c *Client) CachedTeams(ctx context.Context, source types.NamespacedName) ([]types.NamespacedName, error) {
	var list v1alpha1.CoderControlPlaneList
	err := c.Cache.List(ctx, &list, client.MatchingFields{sourceIndex: source.String()})
	names := make([]types.NamespacedName, len(list.Items))
	for i := range list.Items {
		names[i] = client.ObjectKeyFromObject(&list.Items[i])
	}
	return names, err
}

// IsCachedOwner reports whether a control plane has this UID.
func (c *Client) IsCachedOwner(ctx context.Context, owner keyname.Owner) (bool, error) {
	var list v1alpha1.CoderControlPlaneList
	err := c.Cache.List(ctx, &list, client.MatchingFields{ownerIndex: string(owner)})
	return len(list.Items) > 0, err
}

// CachedKeys lists a namespace's objects from the cache.
func (c *Client) CachedKeys(ctx context.Context, namespace string) ([]v1alpha1.CoderAIGatewayKey, error) {
	if !c.serves(namespace) {
		return nil, nil
	}
	var list v1alpha1.CoderAIGatewayKeyList
	err := c.Cache.List(ctx, &list, client.InNamespace(namespace))
	return list.Items, err
}

// CachedKeysForSecret lists the objects that name a Secret.
func (c *Client) CachedKeysForSecret(
	ctx context.Context, secret types.NamespacedName,
) ([]v1alpha1.CoderAIGatewayKey, error) {
	var list v1alpha1.CoderAIGatewayKeyList
	err := c.Cache.List(ctx, &list, client.InNamespace(secret.Namespace),
		client.MatchingFields{secretNameIndex: secret.Name})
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
	return get[v1alpha1.CoderAIGatewayKey](ctx, c, c.Live, name)
}

// KeysMetadata lists a namespace's objects live.
func (c *Client) KeysMetadata(ctx context.Context, namespace string) ([]metav1.PartialObjectMetadata, error) {
	if !c.serves(namespace) {
		return nil, nil
	}
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.KindKey + "List"))
	err := c.Live.List(ctx, &list, client.InNamespace(namespace))
	return list.Items, err
}

// ControlPlane reads a control plane live.
func (c *Client) ControlPlane(ctx context.Context, name types.NamespacedName) (*v1alpha1.CoderControlPlane, error) {
	return get[v1alpha1.CoderControlPlane](ctx, c, c.Live, name)
}

// Secret reads a Secret live.
func (c *Client) Secret(ctx context.Context, name types.NamespacedName) (*corev1.Secret, error) {
	return get[corev1.Secret](ctx, c, c.Live, name)
}

// PatchFinalizers stores an object's finalizers and nothing else, so its spec stays exactly as the user wrote it.
func (c *Client) PatchFinalizers(ctx context.Context, object client.Object) error {
	type metadata struct {
		ResourceVersion string   `json:"resourceVersion"`
		Finalizers      []string `json:"finalizers"`
	}
	patch := map[string]metadata{"metadata": {object.GetResourceVersion(), object.GetFinalizers()}}
	return c.mergePatch(ctx, object, patch)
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
	c.label(secret)
	writer := c.Live
	if dryRun {
		writer = client.NewDryRunClient(writer)
	}
	if secret.ResourceVersion == "" {
		return writer.Create(ctx, secret)
	}
	return writer.Update(ctx, secret)
}

// DeleteSecret deletes the very version of a Secret that was read.
func (c *Client) DeleteSecret(ctx context.Context, secret *corev1.Secret) error {
	return c.Live.Delete(ctx, secret, client.Preconditions{UID: &secret.UID, ResourceVersion: &secret.ResourceVersion})
}

// label adds Labels in the operator's namespace. On a key's Secret, what its secretTemplate says comes first.
func (c *Client) label(object client.Object) {
	if object.GetNamespace() != c.Namespace || len(c.Labels) == 0 {
		return
	}
	if own := object.GetLabels(); labels.Set(own).Has(v1alpha1.OperatorTokenLabel) {
		object.SetLabels(labels.Merge(own, c.Labels))
	} else {
		object.SetLabels(labels.Merge(c.Labels, own))
	}
}

// CreateRecord stores a cleanup record.
func (c *Client) CreateRecord(ctx context.Context, record *corev1.ConfigMap) error {
	c.label(record)
	return c.Live.Create(ctx, record)
}

// DeleteRecord deletes a cleanup record, and no later one of the same name.
func (c *Client) DeleteRecord(ctx context.Context, record *corev1.ConfigMap) error {
	return c.Live.Delete(ctx, record, client.Preconditions{UID: &record.UID})
}
