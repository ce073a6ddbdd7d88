package kubeapi

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/kube"
	"coder-key-operator/internal/operator"
)

type apiServer struct {
	ctx       context.Context
	client    client.Client
	namespace *corev1.Namespace
}

func newRealScene(t *testing.T) *scene {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "contract-"}}
	server := &apiServer{t.Context(), realCluster.Client, namespace}
	s := &scene{T: t, backstage: server, ctx: t.Context()}
	s.must(server.create(server.namespace))
	s.namespace = server.namespace.Name
	s.Cluster = &kube.Client{Cache: startCache(s), Live: realCluster.Client, Events: startEvents(s)}
	return s
}

func startCache(s *scene) cache.Cache {
	options := operator.CacheOptions(operator.Options{Namespace: s.namespace, WatchNamespaces: []string{s.namespace}})
	options.Scheme, options.Mapper = realCluster.Client.Scheme(), realCluster.Client.RESTMapper()
	informers, err := cache.New(realCluster.Config, options)
	s.must(err)
	s.must(kube.IndexKeys(s.ctx, informers))
	for _, kind := range []client.Object{&v1alpha1.CoderControlPlane{}, &corev1.Secret{}, &corev1.ConfigMap{}} {
		_, err := informers.GetInformer(s.ctx, kind)
		s.must(err)
	}
	stopped := make(chan error, 1)
	go func() { stopped <- informers.Start(s.ctx) }()
	s.Cleanup(func() { s.must(<-stopped) })
	s.check(informers.WaitForCacheSync(s.ctx), "the cache has not synced")
	return informers
}

func startEvents(s *scene) *kube.Events {
	events := kube.NewEvents(realCluster.Client, "contract", time.Now)
	var running sync.WaitGroup
	running.Go(func() { events.Run(s.ctx) })
	s.Cleanup(running.Wait)
	return events
}

func (a *apiServer) create(object client.Object) error { return a.client.Create(a.ctx, object) }
func (a *apiServer) update(object client.Object) error { return a.client.Update(a.ctx, object) }
func (a *apiServer) delete(object client.Object) error { return a.client.Delete(a.ctx, object) }
func (a *apiServer) deliver()                          {}

// terminateNamespace leaves it terminating for good, since no controller manager runs.
func (a *apiServer) terminateNamespace() error { return a.delete(a.namespace) }

func (a *apiServer) events() (sent []string, err error) {
	var list eventsv1.EventList
	err = a.client.List(a.ctx, &list, client.InNamespace(a.namespace.Name))
	for _, event := range list.Items {
		sent = append(sent, fmt.Sprintf("%s %s %s: %s", event.Type, event.Reason, event.Regarding.Name, event.Note))
	}
	return sent, err
}
