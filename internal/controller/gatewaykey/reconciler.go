// Package gatewaykey reconciles CoderAIGatewayKey objects: it observes, asks the lifecycle, and acts.
package gatewaykey

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/connection"
	"coder-key-operator/internal/controller/rollout"
	"coder-key-operator/internal/lifecycle"
	"coder-key-operator/internal/loop"
)

// Cluster is every call that the reconciler makes to Kubernetes. Reads return nil for what does not exist, and what
// they return is not to be changed. Writes are conditional on resourceVersion, and update their argument.
type Cluster interface {
	CachedKey(ctx context.Context, name types.NamespacedName) (*v1alpha1.CoderAIGatewayKey, error)
	CachedKeys(ctx context.Context, namespace string) ([]v1alpha1.CoderAIGatewayKey, error)
	CachedKeysForSecret(ctx context.Context, secret types.NamespacedName) ([]v1alpha1.CoderAIGatewayKey, error)
	CachedSecret(ctx context.Context, name types.NamespacedName) (*corev1.Secret, error)
	accessCluster

	Key(ctx context.Context, name types.NamespacedName) (*v1alpha1.CoderAIGatewayKey, error)
	Secret(ctx context.Context, name types.NamespacedName) (*corev1.Secret, error)

	PatchFinalizers(ctx context.Context, object client.Object) error
	UpdateStatus(ctx context.Context, object client.Object) error
	// WriteSecret creates a Secret that has no resourceVersion, and updates one that has.
	WriteSecret(ctx context.Context, secret *corev1.Secret, dryRun bool) error
	CreateRecord(ctx context.Context, record *corev1.ConfigMap) error
	Event(object client.Object, warning bool, reason, message string)
}

type reconciler struct {
	cluster     Cluster
	connections *connection.Registry
	rollouts    *rollout.Board
	now         func() time.Time
	wake        loop.Wake
	// recordNamespace is the operator's own.
	recordNamespace string
	memories        loop.Memories[memory]
	objects         objectsAhead
	secrets         secretsAhead
	unfinished      unfinished
}

// Loops returns the loop for CoderAIGatewayKey objects, and its backstop.
func Loops(
	cluster Cluster, connections *connection.Registry, rollouts *rollout.Board,
	now func() time.Time, wake loop.Wake, recordNamespace string,
) []loop.Loop {
	r := &reconciler{
		cluster: cluster, connections: connections, rollouts: rollouts, now: now, wake: wake,
		recordNamespace: recordNamespace,
		unfinished:      unfinished{since: map[types.NamespacedName]time.Time{}},
	}
	return []loop.Loop{
		{Name: loop.GatewayKeys, Workers: 64, Reconcile: r.reconcile, Affected: r.affected, Urgent: r.isRevoking},
		{Name: loop.Backstop, Workers: 8, Reconcile: r.backstop, Affected: revoking, Urgent: r.isRevoking},
	}
}

func (r *reconciler) reconcile(ctx context.Context, name types.NamespacedName) (wake time.Time, err error) {
	r.unfinished.begin(name, r.now())
	defer func() {
		if err == nil {
			r.unfinished.end(name)
		}
	}()
	caller := r.connections.CallerFor(loop.Target{Loop: loop.GatewayKeys, Name: name})
	defer caller.Close()
	object, err := r.objects.newest(name, func() (*v1alpha1.CoderAIGatewayKey, error) {
		return r.cluster.CachedKey(ctx, name)
	})
	if err != nil {
		return time.Time{}, err
	}
	if object == nil || isLetGo(object) {
		r.memories.Forget(name)
		r.secrets.forget(name)
		r.connections.Unfollow(name)
		r.rollouts.Drop(name)
		return time.Time{}, nil
	}
	if lifecycle.IsRevoking(object) {
		r.wake(loop.Target{Loop: loop.Backstop, Name: name})
	}
	p := &pass{reconciler: r, name: name, object: object, memory: r.memories.Of(object), caller: caller}
	defer p.end()
	p.secret, err = r.secrets.newest(name, func() (*corev1.Secret, error) {
		return r.cluster.CachedSecret(ctx, p.secretName())
	})
	if err != nil {
		return time.Time{}, fmt.Errorf("reading Secret %s: %w", object.Spec.SecretName, err)
	}
	if p.access, err = r.accessOf(ctx, p.object); err != nil {
		return time.Time{}, err
	}
	return p.run(ctx)
}

// isLetGo is true for an object that only another's finalizer still keeps.
func isLetGo(object *v1alpha1.CoderAIGatewayKey) bool {
	return object.DeletionTimestamp != nil && !slices.Contains(object.Finalizers, v1alpha1.KeyFinalizer)
}

func (r *reconciler) isRevoking(ctx context.Context, name types.NamespacedName) bool {
	object, _ := r.cluster.CachedKey(ctx, name) // The pass reports an error of the cache.
	return object != nil && lifecycle.IsRevoking(object)
}

// affected leaves out an object that has seen the change already, as it has each of its own writes.
func (r *reconciler) affected(ctx context.Context, before, after client.Object) (names []types.NamespacedName) {
	switch subject := loop.Subject(before, after).(type) {
	case *v1alpha1.CoderAIGatewayKey:
		watched, _ := after.(*v1alpha1.CoderAIGatewayKey)
		name := client.ObjectKeyFromObject(subject)
		if r.objects.hear(name, watched) || loop.Reconfigured(before, after) {
			return []types.NamespacedName{name}
		}
		return nil
	case *corev1.Secret:
		watched, _ := after.(*corev1.Secret)
		// The cache fails only before it has synced, and then every object is about to be reconciled anyway.
		objects, _ := r.cluster.CachedKeysForSecret(ctx, client.ObjectKeyFromObject(subject))
		for i := range objects {
			if name := client.ObjectKeyFromObject(&objects[i]); r.secrets.hear(name, watched) {
				names = append(names, name)
			}
		}
	}
	return append(names, r.affectedByAccess(ctx, before, after)...)
}
