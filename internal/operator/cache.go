package operator

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
)

var ourLabel = labels.Set{v1alpha1.ManagedByLabel: v1alpha1.Manager}

// CacheOptions keep the cache to our own objects, so that memory does not grow with the rest of the cluster.
func CacheOptions(options Options) cache.Options {
	var namespaces map[string]cache.Config
	if len(options.WatchNamespaces) > 0 {
		namespaces = map[string]cache.Config{}
	}
	for _, namespace := range options.WatchNamespaces {
		namespaces[namespace] = cache.Config{}
	}
	return cache.Options{
		DefaultNamespaces:            namespaces,
		DefaultTransform:             compact,
		DefaultUnsafeDisableDeepCopy: new(true),
		ReaderFailOnMissingInformer:  true,
		ByObject: map[client.Object]cache.ByObject{
			&corev1.Secret{}: {Label: labels.SelectorFromSet(ourLabel)},
			&corev1.ConfigMap{}: {
				Label:      labels.SelectorFromSet(labels.Set{v1alpha1.CleanupRecordLabel: "true"}),
				Namespaces: map[string]cache.Config{options.Namespace: {}},
			},
		},
	}
}

// compact drops what we never read from an object, and shares what repeats. Cached objects are never changed.
func compact(item any) (any, error) {
	switch object := item.(type) {
	case *corev1.Secret:
		if maps.Equal(object.Labels, ourLabel) {
			object.Labels = ourLabel
		}
	case *v1alpha1.CoderAIGatewayKey:
		for i := range object.Status.Conditions {
			if first, this := &object.Status.Conditions[0], &object.Status.Conditions[i]; this.Message == first.Message {
				this.Message = first.Message
			}
		}
	}
	return cache.TransformStripManagedFields()(item)
}
