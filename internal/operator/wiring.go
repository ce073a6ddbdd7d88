package operator

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	runtimecontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/controller/loops"
	"coder-key-operator/internal/loop"
	"coder-key-operator/internal/metrics"
	"coder-key-operator/internal/timing"
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// addLoops runs each loop as a controller.
func addLoops(mgr manager.Manager, cluster loops.Cluster, options Options) error {
	newQueue := options.NewQueue
	if newQueue == nil {
		newQueue = newPriorityQueue
	}
	// The queues exist before any controller starts, so that no loop's wake-up of another is lost.
	queues := map[loop.Name]queue{}
	wake := func(target loop.Target) {
		queues[target.Loop].Add(reconcile.Request{NamespacedName: target.Name})
	}

	for _, l := range loops.New(cluster, coder.Options{Now: options.Now, Observe: metrics.ObserveCoderRequest}, wake, options.Namespace) {
		own := newQueue(string(l.Name))
		queues[l.Name] = own
		c, err := runtimecontroller.New(string(l.Name), mgr, runtimecontroller.Options{
			Reconciler:              reconcilerOf(l, options.Now),
			MaxConcurrentReconciles: l.Workers,
			NewQueue:                func(string, workqueue.TypedRateLimiter[reconcile.Request]) queue { return own },
			EnableWarmup:            new(true),
			SkipNameValidation:      new(true),
		})
		if err != nil {
			return err
		}
		if l.Affected == nil {
			continue
		}
		for _, kind := range []client.Object{&v1alpha1.CoderAIGatewayKey{}, &v1alpha1.CoderControlPlane{}, &corev1.Secret{}, &corev1.ConfigMap{}} {
			// Registered now, the informer has synced before any loop reads from it.
			informer, err := mgr.GetCache().GetInformer(context.Background(), kind)
			if err != nil {
				return fmt.Errorf("watching %T: %w", kind, err)
			}
			if err := c.Watch(&source.Informer{Informer: informer, Handler: handlerOf(l)}); err != nil {
				return err
			}
		}
	}
	return nil
}

// newPriorityQueue caps the backoff after an error, which also drops the object's alarm.
func newPriorityQueue(name string) queue {
	return priorityqueue.New(name, func(o *priorityqueue.Opts[reconcile.Request]) {
		o.RateLimiter = workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](50*time.Millisecond, timing.Recheck)
	})
}

func reconcilerOf(l loop.Loop, now func() time.Time) reconcile.Func {
	return func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		wake, err := l.Reconcile(ctx, request.NamespacedName)
		if ctx.Err() != nil {
			err = nil // Shutdown cut it short, which is no fault to log.
		}
		if err != nil || wake.IsZero() {
			return reconcile.Result{}, err
		}
		// A wait that is not positive would be dropped.
		return reconcile.Result{RequeueAfter: max(wake.Sub(now()), time.Nanosecond)}, nil
	}
}

func handlerOf(l loop.Loop) handler.Funcs {
	enqueue := func(ctx context.Context, before, after client.Object, q queue) {
		for _, name := range l.Affected(ctx, before, after) {
			q.Add(reconcile.Request{NamespacedName: name})
		}
	}
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) { enqueue(ctx, nil, e.Object, q) },
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) { enqueue(ctx, e.ObjectOld, e.ObjectNew, q) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) { enqueue(ctx, e.Object, nil, q) },
	}
}
