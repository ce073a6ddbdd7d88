// Package controlplane reconciles CoderControlPlane objects and their tokens: it observes, asks package plane, and
// acts. A name is reconciled for as long as its control plane or its token exists.
package controlplane

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/connection"
	"coder-key-operator/internal/controller"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/internal/loop"
	"coder-key-operator/internal/plane"
	"coder-key-operator/internal/route"
	"coder-key-operator/internal/token"
)

// Cluster is every call that the reconciler makes to Kubernetes. Reads return nil for what does not exist, and what
// the cache returns is not to be changed. Writes are conditional on resourceVersion, and update their argument.
type Cluster interface {
	route.Cache
	CachedKeys(ctx context.Context, namespace string) ([]v1alpha1.CoderAIGatewayKey, error)
	// CachedTeams names the control planes that are shared from a source.
	CachedTeams(ctx context.Context, source types.NamespacedName) ([]types.NamespacedName, error)
	// IsCachedOwner reports whether a control plane has this UID.
	IsCachedOwner(ctx context.Context, owner keyname.Owner) (bool, error)

	ControlPlane(ctx context.Context, name types.NamespacedName) (*v1alpha1.CoderControlPlane, error)
	Secret(ctx context.Context, name types.NamespacedName) (*corev1.Secret, error)
	Records(ctx context.Context, namespace string) ([]corev1.ConfigMap, error)
	KeysMetadata(ctx context.Context, namespace string) ([]metav1.PartialObjectMetadata, error)

	PatchFinalizers(ctx context.Context, object client.Object) error
	UpdateStatus(ctx context.Context, object client.Object) error
	WriteSecret(ctx context.Context, secret *corev1.Secret, dryRun bool) error
	DeleteSecret(ctx context.Context, secret *corev1.Secret) error
	Event(object client.Object, warning bool, reason, message string)
}

type reconciler struct {
	cluster     Cluster
	connections *connection.Registry
	coder       coder.Options
	// namespace is the operator's.
	namespace string
	routes    route.Finder
	memories  loop.Memories[memory]
}

// Loop returns the loop for CoderControlPlane objects.
func Loop(cluster Cluster, connections *connection.Registry, options coder.Options, namespace string) loop.Loop {
	r := &reconciler{
		cluster: cluster, connections: connections, coder: options, namespace: namespace,
		routes: route.Finder{Cache: cluster, Namespace: namespace},
	}
	return loop.Loop{
		Name: loop.ControlPlanes, Workers: 64, Reconcile: r.reconcile, Urgent: r.isUnopened, Affected: r.affected,
	}
}

func (r *reconciler) reconcile(ctx context.Context, name types.NamespacedName) (time.Time, error) {
	// The memory goes by name and not by UID, as the token does.
	known := r.memories.Of(&metav1.PartialObjectMetadata{
		ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name},
	})
	p := &pass{reconciler: r, memory: known, name: name, now: r.coder.Now()}
	wake, err := p.run(ctx)
	if controller.Outdated(err) {
		return p.now.Add(time.Second), nil
	}
	if err == nil && wake.IsZero() {
		r.memories.Forget(name)
	}
	return wake, err
}

func (p *pass) run(ctx context.Context) (wake time.Time, err error) {
	hasToken, err := p.mayHaveToken(ctx)
	if err != nil {
		return time.Time{}, err
	}
	var plan plane.Plan
	if hasToken {
		if err := p.observe(ctx); err != nil {
			return time.Time{}, err
		}
		for plan = plane.Decide(p.world()); plan.Step != plane.Wait; plan = plane.Decide(p.world()) {
			if err := p.take(ctx, plan.Step); err != nil {
				return time.Time{}, err
			}
		}
	}
	return plan.Wake, p.report(ctx, plan.Failure)
}

// mayHaveToken reads only the cache, so that a team's control plane costs no request.
func (p *pass) mayHaveToken(ctx context.Context) (bool, error) {
	object, objectErr := p.cluster.CachedControlPlane(ctx, p.name)
	secret, secretErr := p.cluster.CachedSecret(ctx, token.SecretName(p.namespace, p.name))
	old, oldErr := p.cluster.CachedSecret(ctx, p.oldSecretName())
	if err := errors.Join(objectErr, secretErr, oldErr); err != nil {
		return false, fmt.Errorf("reading the cache: %w", err)
	}
	p.object = object
	return plane.Connects(object) || plane.HasFinalizer(object) || p.held != nil ||
		token.IsTokenSecret(secret) || token.IsTokenSecret(old), nil
}
