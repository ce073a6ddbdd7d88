package gatewaykey

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/connection"
	"coder-key-operator/internal/loop"
)

// access is how an object reaches Coder.
type access struct {
	// connection is nil if no token serves the object, nor is about to.
	connection *connection.Connection
	// refusal says why no key may be created. It is set if there is no connection. Deleting is always allowed.
	refusal condition.Verdict
	// leaving is true if the control plane is gone or in deletion, so that a deletion does not wait for Coder for ever.
	leaving bool
	// reserved is true if a control plane uses a Secret of the name that the object wants.
	reserved bool
}

// accessOf reads only the cache.
func (r *reconciler) accessOf(ctx context.Context, object *v1alpha1.CoderAIGatewayKey) (access, error) {
	controlPlanes, err := r.cluster.CachedControlPlanes(ctx, object.Namespace)
	if err != nil {
		return access{}, fmt.Errorf("reading control planes: %w", err)
	}
	name, secret := object.Spec.ControlPlaneRef.Name, object.Spec.SecretName
	a := access{leaving: true, refusal: condition.New(v1alpha1.ReasonControlPlaneNotReady,
		"CoderControlPlane %s does not exist in this namespace. Create it, or run `coder-keys connect -n %s`.",
		name, object.Namespace)}
	for i := range controlPlanes {
		controlPlane := &controlPlanes[i]
		a.reserved = a.reserved || secret == controlPlane.Spec.ConnectionSecretName || secret == controlPlane.TokenSecretName()
		if controlPlane.Name != name {
			continue
		}
		a.connection = r.connections.For(types.NamespacedName{Namespace: object.Namespace, Name: name})
		a.leaving, a.refusal = controlPlane.DeletionTimestamp != nil, condition.Verdict{}
		if a.leaving {
			a.refusal = condition.New(v1alpha1.ReasonControlPlaneNotReady,
				"CoderControlPlane %s is being deleted. The keys stay valid; create it again to go on rotating them.", name)
		} else if !controlPlane.Spec.AIGateway.AllowKeys {
			a.refusal = condition.New(v1alpha1.ReasonNotAllowed,
				"CoderControlPlane %s does not allow keys. Set its spec.aiGateway.allowKeys to true.", name)
		}
	}
	return a, nil
}

// affectedByAccess names the objects whose access a change may alter.
func (r *reconciler) affectedByAccess(ctx context.Context, before, after client.Object) []v1alpha1.CoderAIGatewayKey {
	controlPlane, ok := loop.Subject(before, after).(*v1alpha1.CoderControlPlane)
	if !ok || !loop.Reconfigured(before, after) {
		return nil
	}
	// Not only its own objects: any of them may want the name of one of its Secrets.
	objects, _ := r.cluster.CachedKeys(ctx, controlPlane.Namespace)
	return objects
}
