package operator

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
)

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
		DefaultTransform:             cache.TransformStripManagedFields(),
		DefaultUnsafeDisableDeepCopy: new(true),
		ReaderFailOnMissingInformer:  true,
		ByObject: map[client.Object]cache.ByObject{
			&corev1.Secret{}: {Label: labels.SelectorFromSet(labels.Set{v1alpha1.ManagedByLabel: v1alpha1.Manager})},
			&corev1.ConfigMap{}: {
				Label:      labels.SelectorFromSet(labels.Set{v1alpha1.CleanupRecordLabel: "true"}),
				Namespaces: map[string]cache.Config{options.Namespace: {}},
			},
		},
	}
}

// newCache returns a cache under a vigil.
func (v *vigil) newCache(config *rest.Config, options cache.Options) (cache.Cache, error) {
	options.NewInformer = v.newInformer
	informers, err := cache.New(config, options)
	return abandonable{informers, v.run}, err
}

// An abandonable counts as synced once its run has ended. The manager would otherwise wait for it for ever.
type abandonable struct {
	cache.Cache
	run context.Context
}

func (a abandonable) WaitForCacheSync(ctx context.Context) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(a.run, cancel)()
	return a.Cache.WaitForCacheSync(ctx) || a.run.Err() != nil
}
