package operator

import (
	"context"
	"fmt"
	"sync"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/controller/loops"
	"coder-key-operator/internal/kube"
	"coder-key-operator/internal/loop"
	"coder-key-operator/internal/metrics"
	"coder-key-operator/internal/pool"
)

// controllers run the loops, and tell them what the cache hears.
type controllers struct {
	loops     []loop.Loop
	pools     map[loop.Name]*pool.Pool
	informers []cache.Informer
	events    *kube.Events
	vigil     *vigil
	logger    logr.Logger
}

func newControllers(
	ctx context.Context, informers cache.Informers, cluster *kube.Client, vigil *vigil, options Options,
) (*controllers, error) {
	c := &controllers{pools: map[loop.Name]*pool.Pool{}, events: cluster.Events, vigil: vigil, logger: options.Logger}
	for _, kind := range []client.Object{
		&v1alpha1.CoderAIGatewayKey{}, &v1alpha1.CoderControlPlane{}, &corev1.Secret{}, &corev1.ConfigMap{},
	} {
		// Registered now, the informer has synced before any loop reads from it.
		informer, err := informers.GetInformer(ctx, kind)
		if err != nil {
			return nil, fmt.Errorf("watching %T: %w", kind, err)
		}
		c.informers = append(c.informers, informer)
	}
	wake := func(target loop.Target) { c.pools[target.Loop].Wake(target.Name) }
	coderOptions := coder.Options{Now: options.Now, Observe: metrics.ObserveCoderRequest}
	c.loops = loops.New(cluster, coderOptions, wake, options.Namespace)
	for _, l := range c.loops {
		c.pools[l.Name] = pool.New(l, options.NewQueue, options.Now)
	}
	return c, nil
}

// Start runs on the leader until ctx ends.
func (c *controllers) Start(ctx context.Context) error {
	ctx = logr.NewContext(ctx, c.logger)
	// A new handler first hears of all that the cache holds.
	var replays []toolscache.DoneChecker
	for _, informer := range c.informers {
		handler, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
			AddFunc:    func(after any) { c.hear(ctx, nil, objectOf(after)) },
			UpdateFunc: func(before, after any) { c.hear(ctx, objectOf(before), objectOf(after)) },
			DeleteFunc: func(before any) { c.hear(ctx, objectOf(before), nil) },
		})
		if err != nil {
			return err
		}
		replays = append(replays, handler.HasSyncedChecker())
	}
	if !toolscache.WaitFor(ctx, "", replays...) {
		return nil
	}

	c.logger.Info("Serving.")
	var running sync.WaitGroup
	for _, p := range c.pools {
		running.Go(func() { p.Run(ctx) })
	}
	<-ctx.Done()
	c.logger.Info("Stopping, and waiting for all workers to finish.")
	running.Wait()
	return nil
}

func objectOf(item any) client.Object {
	if missed, ok := item.(toolscache.DeletedFinalStateUnknown); ok {
		item = missed.Obj
	}
	object, _ := item.(client.Object)
	return object
}

func (c *controllers) hear(ctx context.Context, before, after client.Object) {
	if before != nil && after != nil {
		c.vigil.sawChange(before.GetResourceVersion(), after.GetResourceVersion())
	}
	c.nameUndecodable(before, after)
	for _, l := range c.loops {
		if l.Affected == nil {
			continue
		}
		for _, name := range l.Affected(ctx, before, after) {
			c.pools[l.Name].Wake(name)
		}
	}
}

func (c *controllers) close() {
	for _, p := range c.pools {
		p.Close()
	}
}
