package controlplane

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/loop"
	"coder-key-operator/internal/plane"
	"coder-key-operator/internal/token"
)

// The cache fails only before it has synced, and then every name is about to be reconciled anyway.

func (r *reconciler) affected(ctx context.Context, before, after client.Object) []types.NamespacedName {
	switch subject := loop.Subject(before, after).(type) {
	case *v1alpha1.CoderControlPlane:
		was, _ := before.(*v1alpha1.CoderControlPlane)
		is, _ := after.(*v1alpha1.CoderControlPlane)
		name := client.ObjectKeyFromObject(subject)
		names := r.affectedTeams(ctx, name, was, is)
		// A changed annotation is how the CLI says that the connection Secret, which no watch covers, is new.
		// A team's status is compared with the cached one, so each change to that is looked at too.
		if loop.Reconfigured(before, after) || !maps.Equal(was.Annotations, is.Annotations) ||
			is.Spec.SharedFrom != nil {
			names = append(names, name)
		}
		return names
	case *corev1.Secret:
		if name := token.ControlPlaneOf(r.namespace, subject); name.Name != "" {
			return []types.NamespacedName{name}
		}
	case *v1alpha1.CoderAIGatewayKey, *corev1.ConfigMap:
		if after == nil {
			return r.outliving(ctx)
		}
	}
	return nil
}

// isUnopened reports whether a stored token is not yet in use in this process. Revocations wait for that.
func (r *reconciler) isUnopened(ctx context.Context, name types.NamespacedName) bool {
	reach, _ := r.routes.Token(ctx, name)
	return reach != nil && !r.connections.For(name).View().Settled()
}

// affectedTeams names the teams to which a change of their source is news.
func (r *reconciler) affectedTeams(
	ctx context.Context, source types.NamespacedName, was, is *v1alpha1.CoderControlPlane,
) []types.NamespacedName {
	before, after := plane.SharedWith(was), plane.SharedWith(is)
	sameOffer := plane.OfferOf(was) == plane.OfferOf(is)
	if len(before)+len(after) == 0 || (sameOffer && slices.Equal(before, after)) {
		return nil
	}
	teams, _ := r.cluster.CachedTeams(ctx, source)
	if !sameOffer {
		return teams
	}
	changed := sets.New(before...).SymmetricDifference(sets.New(after...))
	return slices.DeleteFunc(teams, func(team types.NamespacedName) bool { return !changed.Has(team.Namespace) })
}

// outliving names the tokens that are kept only while something needs them.
func (r *reconciler) outliving(ctx context.Context) (names []types.NamespacedName) {
	reaches, _ := r.routes.Tokens(ctx)
	for _, reach := range reaches {
		if reach.OnlyRevokes() {
			names = append(names, reach.ControlPlane)
		}
	}
	return names
}
