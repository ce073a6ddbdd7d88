// Package controlplane reconciles CoderControlPlane objects: it gives each connection a working token,
// keeps that token renewed, and keeps it available until the last key that needs it is gone.
package controlplane

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/connection"
	"coder-key-operator/internal/controller"
	"coder-key-operator/internal/loop"
	"coder-key-operator/internal/token"
)

// Cluster is every call that the reconciler makes to Kubernetes. Reads return nil for what does not exist, and what
// the cache returns is not to be changed. Writes are conditional on resourceVersion, and update their argument.
type Cluster interface {
	// CachedKeys lists all namespaces if namespace is empty.
	CachedKeys(ctx context.Context, namespace string) ([]v1alpha1.CoderAIGatewayKey, error)
	CachedControlPlanes(ctx context.Context, namespace string) ([]v1alpha1.CoderControlPlane, error)

	ControlPlane(ctx context.Context, name types.NamespacedName) (*v1alpha1.CoderControlPlane, error)
	Secret(ctx context.Context, name types.NamespacedName) (*corev1.Secret, error)

	PatchFinalizers(ctx context.Context, object client.Object) error
	UpdateStatus(ctx context.Context, object client.Object) error
	WriteSecret(ctx context.Context, secret *corev1.Secret, dryRun bool) error
	Event(object client.Object, warning bool, reason, message string)
}

type reconciler struct {
	cluster     Cluster
	connections *connection.Registry
	coder       coder.Options
	memories    loop.Memories[memory]
}

// Loop returns the loop for CoderControlPlane objects.
func Loop(cluster Cluster, connections *connection.Registry, options coder.Options) loop.Loop {
	r := &reconciler{cluster: cluster, connections: connections, coder: options}
	return loop.Loop{Name: loop.ControlPlanes, Workers: 64, Reconcile: r.reconcile, Affected: r.affected}
}

func (r *reconciler) reconcile(ctx context.Context, name types.NamespacedName) (time.Time, error) {
	object, err := r.cluster.ControlPlane(ctx, name)
	if err != nil {
		return time.Time{}, fmt.Errorf("reading the object: %w", err)
	}
	if object == nil || (object.DeletionTimestamp != nil && !slices.Contains(object.Finalizers, v1alpha1.ControlPlaneFinalizer)) {
		r.connections.Drop(name)
		r.memories.Forget(name)
		if object != nil {
			// Another finalizer keeps it, and its keys must not wait for a connection that will never settle.
			r.connections.For(name).Fail(beingDeleted)
		}
		return time.Time{}, r.releaseTokenSecret(ctx, name)
	}

	p := &pass{reconciler: r, object: object, memory: r.memories.Of(object), connection: r.connections.For(name), now: r.coder.Now()}
	err = p.run(ctx)
	if controller.Outdated(err) {
		return p.now.Add(time.Second), nil
	}
	return p.wake, err
}

func (r *reconciler) affected(ctx context.Context, before, after client.Object) []types.NamespacedName {
	switch subject := loop.Subject(before, after).(type) {
	case *v1alpha1.CoderControlPlane:
		// A changed annotation is how the CLI says that the connection Secret, which no watch covers, is new.
		if loop.Reconfigured(before, after) || !maps.Equal(before.GetAnnotations(), after.GetAnnotations()) {
			return []types.NamespacedName{client.ObjectKeyFromObject(subject)}
		}
	case *corev1.Secret:
		if name, ok := strings.CutSuffix(subject.Name, v1alpha1.TokenSecretSuffix); ok && token.IsTokenSecret(subject) {
			return []types.NamespacedName{{Namespace: subject.Namespace, Name: name}}
		}
	case *v1alpha1.CoderAIGatewayKey:
		if after != nil && after.GetDeletionTimestamp() == nil {
			return nil
		}
		// On an error the control plane merely notices at its next recheck.
		controlPlanes, _ := r.cluster.CachedControlPlanes(ctx, subject.Namespace)
		for i := range controlPlanes {
			if controlPlane := &controlPlanes[i]; controlPlane.Name == subject.Spec.ControlPlaneRef.Name && controlPlane.DeletionTimestamp != nil {
				return []types.NamespacedName{client.ObjectKeyFromObject(controlPlane)}
			}
		}
	}
	return nil
}
