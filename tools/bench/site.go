package main

import (
	"bytes"
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/harness/cluster"
)

const operatorNamespace = "coder-keys"

// A site is a fresh cluster, served by the operator or by the floor. They cannot share one, because the operator
// serves every namespace by default. Both have the same permissions and the same observer.
type site struct {
	*cluster.Cluster
	ctx      context.Context
	cancel   context.CancelFunc
	bench    *bench
	identity cluster.User
	// One of these two is set.
	operator *process
	floor    *floor

	// secrets is the observer, which tells newKeys of each key that reaches a Secret.
	secrets cache.Cache
	newKeys stopwatch
	tenants []*tenant
	serial  int
}

func (b *bench) newSite(options cluster.Options) *site {
	s := &site{bench: b}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.Cluster = must(cluster.Start(s.ctx, options))
	s.identity = must(s.OperatorUser(s.ctx, operatorNamespace))
	s.observe()
	return s
}

func (b *bench) operatorSite(options cluster.Options) *site {
	s := b.newSite(options)
	s.operator = s.startOperator()
	return s
}

func (b *bench) floorSite(options cluster.Options) *site {
	s := b.newSite(options)
	s.floor = newFloor(s)
	return s
}

func (s *site) restartOperator() {
	s.operator.shutDown()
	s.operator = s.startOperator()
}

func (s *site) observe() {
	s.secrets = must(cache.New(s.Config, cache.Options{
		DefaultLabelSelector: labels.SelectorFromSet(labels.Set{v1alpha1.ManagedByLabel: v1alpha1.Manager}),
	}))
	changed := func(before, after any) {
		secret := after.(*corev1.Secret)
		if !bytes.Equal(before.(*corev1.Secret).Data[v1alpha1.KeyData], secret.Data[v1alpha1.KeyData]) {
			s.newKeys.see(nameOf(secret))
		}
	}
	informer := must(s.secrets.GetInformer(s.ctx, &corev1.Secret{}))
	must(informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(secret any) { changed(&corev1.Secret{}, secret) },
		UpdateFunc: changed,
	}))
	go func() { check(s.secrets.Start(s.ctx)) }()
	s.secrets.WaitForCacheSync(s.ctx)
}

// close fails if a Coder has made a key that nobody asked for.
func (s *site) close() {
	if s.operator != nil {
		s.operator.awaitQuiet()
		s.operator.kill()
	}
	for _, t := range s.tenants {
		t.close()
	}
	s.cancel()
	s.Stop()
}

func (s *site) create(object client.Object) { check(s.Client.Create(s.ctx, object)) }

// read does not decode into the caller's copy, where a field that has gone would stay.
func (s *site) read(key *object) *object {
	latest := &object{}
	check(s.Client.Get(s.ctx, client.ObjectKeyFromObject(key), latest))
	return latest
}

func nameOf(object client.Object) string { return client.ObjectKeyFromObject(object).String() }
