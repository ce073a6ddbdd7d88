// Package gatewaykey reconciles CoderAIGatewayKey objects: it observes, asks the lifecycle, and acts.
package gatewaykey

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/connection"
	"coder-key-operator/internal/consumers"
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
	Workloads(ctx context.Context, namespace string, kind consumers.Kind) ([]consumers.Workload, error)

	PatchFinalizers(ctx context.Context, object client.Object) error
	UpdateStatus(ctx context.Context, object client.Object) error
	// WriteSecret creates a Secret that has no resourceVersion, and updates one that has.
	WriteSecret(ctx context.Context, secret *corev1.Secret, dryRun bool) error
	CreateRecord(ctx context.Context, record *corev1.ConfigMap) error
	AnnotateWorkload(ctx context.Context, workload consumers.Workload, name, value string) error
	Event(object client.Object, warning bool, reason, message string)
}

type reconciler struct {
	cluster     Cluster
	connections *connection.Registry
	now         func() time.Time
	// recordNamespace is the operator's own.
	recordNamespace string
	memories        loop.Memories[memory]
}

type memory struct {
	lifecycle.Memory
	// latest is the object as the API server last showed it to us, until the cache catches up. Acting on the older
	// copy would be safe, but would cost writes that conflict.
	latest *v1alpha1.CoderAIGatewayKey
	brake  brake
}

// Loop returns the loop for CoderAIGatewayKey objects.
func Loop(cluster Cluster, connections *connection.Registry, now func() time.Time, recordNamespace string) loop.Loop {
	r := &reconciler{cluster: cluster, connections: connections, now: now, recordNamespace: recordNamespace}
	// More than the two lanes of a Coder that hangs can hold.
	return loop.Loop{Name: loop.GatewayKeys, Workers: 64, Reconcile: r.reconcile, Affected: r.affected}
}

func (r *reconciler) reconcile(ctx context.Context, name types.NamespacedName) (time.Time, error) {
	object, err := r.cluster.CachedKey(ctx, name)
	if err != nil {
		return time.Time{}, err
	}
	if object == nil {
		r.memories.Forget(name)
		r.connections.Unfollow(name)
		return time.Time{}, nil
	}
	memory := r.memories.Of(object)
	if memory.latest != nil && isNewer(memory.latest, object) {
		object = memory.latest
	} else {
		memory.latest = nil
	}

	p := &pass{reconciler: r, name: name, object: object, memory: memory}
	defer p.endTurns()
	if err := p.readCache(ctx); err != nil {
		return time.Time{}, err
	}
	return p.run(ctx)
}

func isNewer(a, b client.Object) bool {
	order, err := resourceversion.CompareResourceVersion(a.GetResourceVersion(), b.GetResourceVersion())
	return err == nil && order > 0
}

func (r *reconciler) affected(ctx context.Context, before, after client.Object) []types.NamespacedName {
	// The cache fails only before it has synced, and then every object is about to be reconciled anyway.
	var objects []v1alpha1.CoderAIGatewayKey
	switch subject := loop.Subject(before, after).(type) {
	case *v1alpha1.CoderAIGatewayKey:
		return []types.NamespacedName{client.ObjectKeyFromObject(subject)}
	case *corev1.Secret:
		objects, _ = r.cluster.CachedKeysForSecret(ctx, client.ObjectKeyFromObject(subject))
	}
	objects = append(objects, r.affectedByAccess(ctx, before, after)...)
	names := make([]types.NamespacedName, len(objects))
	for i := range objects {
		names[i] = client.ObjectKeyFromObject(&objects[i])
	}
	return names
}
