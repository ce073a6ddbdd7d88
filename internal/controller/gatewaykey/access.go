package gatewaykey

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/connection"
	"coder-key-operator/internal/record"
	"coder-key-operator/internal/route"
	"coder-key-operator/internal/token"
)

// access is how an object reaches Coder.
type access struct {
	// connection is nil if no token serves the object, nor is about to.
	connection *connection.Connection
	// refusal says why no key may be created. It is set if there is no connection. Deleting is always allowed.
	refusal condition.Verdict
	// leaving is true if a control plane is gone or in deletion, so that a deletion does not wait for Coder for ever.
	leaving bool
	// reserved is true if a control plane uses a Secret of the name that the object wants.
	reserved bool
	// token describes the connection's token, once that is stored.
	token *token.Reach
	// source is the control plane that has the connection, if that is in another namespace.
	source *types.NamespacedName
}

// accessCluster is what finding an object's access asks of Kubernetes.
type accessCluster interface {
	route.Cache
	CachedControlPlanes(ctx context.Context, namespace string) ([]v1alpha1.CoderControlPlane, error)
}

func (r *reconciler) routes() route.Finder {
	return route.Finder{Cache: r.cluster, Namespace: r.recordNamespace}
}

// accessOf reads only the cache.
func (r *reconciler) accessOf(ctx context.Context, object *v1alpha1.CoderAIGatewayKey) (access, error) {
	found, err := r.routes().Find(ctx, object)
	if err != nil {
		return access{}, err
	}
	a := access{refusal: found.Refusal, leaving: found.Leaving, token: found.Token}
	if found.Via.Name != "" {
		a.connection = r.connections.For(found.Via)
		if found.Via.Namespace != object.Namespace {
			a.source = &found.Via
		}
	}
	controlPlanes, err := r.cluster.CachedControlPlanes(ctx, object.Namespace)
	if err != nil {
		return access{}, fmt.Errorf("reading control planes: %w", err)
	}
	secret := object.Spec.SecretName
	a.reserved = object.Namespace == r.recordNamespace && token.IsSecretNameOfAnotherNamespace(secret)
	for i := range controlPlanes {
		used := []string{controlPlanes[i].Spec.ConnectionSecretName, controlPlanes[i].TokenSecretName()}
		a.reserved = a.reserved || slices.Contains(used, secret)
	}
	return a, nil
}

// restate turns a verdict on the connection into one for the object.
func (a access) restate(verdict condition.Verdict) condition.Verdict {
	if a.source != nil {
		return connection.ForTeam(verdict, *a.source)
	}
	return connection.ForKey(verdict)
}

// complete names in a record the control plane that it may follow to a new address: the one that is at its address now.
func (a access) complete(r *record.Record) {
	if a.token != nil && a.token.URL == r.URL && a.token.DeploymentID == r.DeploymentID {
		r.ControlPlane = a.token.ControlPlane.String()
	}
}

// affectedByAccess names the objects whose access a change may alter.
func (r *reconciler) affectedByAccess(ctx context.Context, before, after client.Object) []types.NamespacedName {
	var affected []types.NamespacedName
	// Not only a control plane's own objects: any in its namespace may want the name of one of its Secrets.
	for _, namespace := range r.routes().Rerouted(before, after) {
		objects, _ := r.cluster.CachedKeys(ctx, namespace)
		for i := range objects {
			affected = append(affected, client.ObjectKeyFromObject(&objects[i]))
		}
	}
	return affected
}
