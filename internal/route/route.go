// Package route finds, from the cache alone, whose token serves a key object and what the object may do with it.
//
// Invariant (P7): a token serves only its control plane's namespace, and those that its source lists or once listed.
// Both are written where no team can write: in the source's spec, and in the operator's namespace.
package route

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/loop"
	"coder-key-operator/internal/plane"
	"coder-key-operator/internal/token"
)

// Cache returns nil for what does not exist, or is in a namespace that the operator does not serve.
type Cache interface {
	CachedControlPlane(ctx context.Context, name types.NamespacedName) (*v1alpha1.CoderControlPlane, error)
	CachedSecret(ctx context.Context, name types.NamespacedName) (*corev1.Secret, error)
	CachedTokenSecrets(ctx context.Context, namespace string) ([]corev1.Secret, error)
}

// Finder finds routes for an operator.
type Finder struct {
	Cache Cache
	// Namespace is the operator's.
	Namespace string
}

// Route is a key object's way to Coder.
type Route struct {
	// Via is the control plane whose token serves the object, and which may be gone. It is zero if there is none.
	Via types.NamespacedName
	// Token is nil until that token is stored.
	Token *token.Reach
	// Refusal says why no key may be created.
	Refusal condition.Verdict
	// Leaving is true if a control plane on the way is gone or in deletion.
	Leaving bool
}

// Find returns a key object's route.
func (f Finder) Find(ctx context.Context, key *v1alpha1.CoderAIGatewayKey) (Route, error) {
	name := types.NamespacedName{Namespace: key.Namespace, Name: key.Spec.ControlPlaneRef.Name}
	own, err := f.Cache.CachedControlPlane(ctx, name)
	if err != nil {
		return Route{}, fmt.Errorf("reading the control plane: %w", err)
	}
	if own == nil {
		return f.onlyToRevoke(ctx, key, name, condition.New(v1alpha1.ReasonControlPlaneNotReady,
			"CoderControlPlane %s does not exist in this namespace. Create it, or run `coder-keys connect -n %s`.",
			name.Name, name.Namespace))
	}

	r, source := Route{Via: name}, own
	if own.Spec.SharedFrom != nil {
		r.Via = plane.SourceOf(own)
		if source, err = f.Cache.CachedControlPlane(ctx, r.Via); err != nil {
			return Route{}, fmt.Errorf("reading the control plane's source: %w", err)
		}
	}
	if r.Token, err = f.Token(ctx, r.Via); err != nil {
		return Route{}, err
	}
	r.Leaving = own.DeletionTimestamp != nil || r.Token.OnlyRevokes()
	if own.Spec.SharedFrom == nil || slices.Contains(plane.SharedWith(source), key.Namespace) {
		r.Refusal = refusal(own, r.Token)
		return r, nil
	}
	r.Refusal = condition.New(v1alpha1.ReasonControlPlaneNotReady,
		"CoderControlPlane %s: %s", name.Name, plane.NotShared(own).Message)
	if !r.Token.Serves(key.Namespace) {
		return f.onlyToRevoke(ctx, key, name, r.Refusal)
	}
	return r, nil
}

// refusal says why a control plane that has a connection, or is shared one, creates no key.
func refusal(own *v1alpha1.CoderControlPlane, reach *token.Reach) condition.Verdict {
	switch {
	case own.DeletionTimestamp != nil:
		return condition.New(v1alpha1.ReasonControlPlaneNotReady,
			"CoderControlPlane %s is being deleted. The keys stay valid; create it again to go on rotating them.",
			own.Name)
	case !own.Spec.AIGateway.AllowKeys:
		return condition.New(v1alpha1.ReasonNotAllowed,
			"CoderControlPlane %s does not allow keys. Set its spec.aiGateway.allowKeys to true.", own.Name)
	case reach.OnlyRevokes() || (reach != nil && !reach.Serves(own.Namespace)):
		// A namespace is noted before its first key, so that no withdrawal can cut that key off from its revocation.
		return NoTokenYet(own.Name)
	}
	return condition.Verdict{}
}

// NoTokenYet is the refusal of a control plane whose token, if it has one, only revokes.
func NoTokenYet(controlPlane string) condition.Verdict {
	return condition.New(v1alpha1.ReasonControlPlaneNotReady,
		"CoderControlPlane %s has no token yet that may create keys. If this lasts, see its conditions.", controlPlane)
}

// onlyToRevoke finds a token for an object whose control plane leads nowhere: one that serves its namespace at the
// very address of its keys, or else the one that has outlived its control plane.
func (f Finder) onlyToRevoke(
	ctx context.Context, key *v1alpha1.CoderAIGatewayKey, own types.NamespacedName, why condition.Verdict,
) (Route, error) {
	reaches, err := f.Tokens(ctx)
	r, best := Route{Refusal: why, Leaving: true}, 0
	for _, reach := range reaches {
		fit := 0
		if reach.ControlPlane == own {
			fit++
		}
		if reach.URL == key.Status.URL && reach.DeploymentID == key.Status.DeploymentID {
			fit += 2
		}
		if fit > best && reach.Serves(key.Namespace) {
			r.Via, r.Token, best = reach.ControlPlane, reach, fit
		}
	}
	return r, err
}

// Token returns the reach of a control plane's token, or nil if none is stored.
func (f Finder) Token(ctx context.Context, controlPlane types.NamespacedName) (*token.Reach, error) {
	secret, err := f.Cache.CachedSecret(ctx, token.SecretName(f.Namespace, controlPlane))
	if err != nil {
		return nil, fmt.Errorf("reading a token Secret: %w", err)
	}
	return token.ReachOf(f.Namespace, secret), nil
}

// Tokens returns the reach of every stored token.
func (f Finder) Tokens(ctx context.Context) ([]*token.Reach, error) {
	secrets, err := f.Cache.CachedTokenSecrets(ctx, f.Namespace)
	if err != nil {
		return nil, fmt.Errorf("reading the token Secrets: %w", err)
	}
	return token.Reaches(f.Namespace, secrets), nil
}

// Rerouted returns the namespaces in which a change to a watched object may alter a route. A change to a list of
// namespaces concerns only those that come or go, so that one more team wakes no other.
func (f Finder) Rerouted(before, after client.Object) []string {
	if subject, ok := loop.Subject(before, after).(*v1alpha1.CoderControlPlane); ok {
		if !loop.Reconfigured(before, after) {
			return nil
		}
		was, is := as[v1alpha1.CoderControlPlane](before), as[v1alpha1.CoderControlPlane](after)
		return append(inOnlyOne(plane.SharedWith(was), plane.SharedWith(is)), subject.Namespace)
	}
	was := token.ReachOf(f.Namespace, as[corev1.Secret](before))
	is := token.ReachOf(f.Namespace, as[corev1.Secret](after))
	if was != nil && is != nil &&
		was.URL == is.URL && was.DeploymentID == is.DeploymentID && was.Outlives == is.Outlives {
		return inOnlyOne(was.Served(), is.Served())
	}
	return append(was.Served(), is.Served()...)
}

func as[T any](object client.Object) *T {
	typed, _ := any(object).(*T)
	return typed
}

func inOnlyOne(a, b []string) []string {
	return sets.List(sets.New(a...).SymmetricDifference(sets.New(b...)))
}
