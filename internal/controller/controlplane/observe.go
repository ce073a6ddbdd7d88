package controlplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/connection"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/internal/plane"
	"coder-key-operator/internal/token"
)

// observe reads live, gives the connection the token that we hold, and works out what its Secret should hold.
func (p *pass) observe(ctx context.Context) error {
	// Invariant (P1): the token Secret is read first, and each write is conditional on it. So a paused leader never
	// lets go of a token, or replaces it, for a reason that is older than that token.
	secret, err := p.readSecret(ctx, token.SecretName(p.namespace, p.name))
	if err != nil {
		return err
	}
	cached := p.object
	p.object, err = p.cluster.ControlPlane(ctx, p.name)
	// A namespace that is gone has taken our Role there with it, and its token is still to be deleted.
	if err != nil && (cached != nil || !apierrors.IsForbidden(err)) {
		return fmt.Errorf("reading the object: %w", err)
	}
	if err := errors.Join(p.readSupplied(ctx), p.findSecrets(ctx, secret)); err != nil {
		return err
	}
	p.findToken(ctx)
	// Invariant: letting go is for good. Nobody revives an Owner's token by creating a control plane of the same name,
	// and a paused leader that goes on to delete the token finds it in no use.
	if p.object != nil && !plane.Connects(p.object) && p.content.Outlives == "" {
		p.content.Outlives, p.content.Since = keyname.OwnerOf(p.object.UID), p.now.Truncate(time.Second)
	}
	if err := p.noteNeeds(ctx); err != nil {
		return err
	}
	if p.secret != nil && !equality.Semantic.DeepEqual(p.content.Into(p.secret, p.namespace, p.name), p.secret) {
		p.secretState = plane.Behind
	}

	input := p.suppliedVersion
	if p.object != nil {
		input = fmt.Sprint(input, p.object.UID, p.object.Generation, p.object.Annotations)
	}
	if input != p.input || p.attempts == nil {
		p.input, p.attempts, p.survey.next = input, plane.Attempts{}, time.Time{}
	}
	p.attempts.Begin()
	return nil
}

func (p *pass) readSupplied(ctx context.Context) error {
	if p.object == nil || p.object.Spec.SharedFrom != nil {
		return nil
	}
	name := p.object.Spec.ConnectionSecretName
	secret, err := p.readSecret(ctx, types.NamespacedName{Namespace: p.name.Namespace, Name: name})
	if secret == nil {
		return err
	}
	p.suppliedVersion = secret.ResourceVersion
	if p.supplied, err = connection.ParseSupplied(secret.Data, p.object.Spec.AllowPlainHTTP); err != nil {
		p.suppliedProblem = condition.New(v1alpha1.ReasonInvalidConnection, "In Secret %s, %s.", name, err)
	}
	if errors.Is(err, connection.ErrMissing) {
		p.suppliedProblem.Reason = v1alpha1.ReasonConnectionSecretMissing
	}
	return nil
}

// findSecrets takes what was read under the token Secret's name, and looks for an old one.
func (p *pass) findSecrets(ctx context.Context, secret *corev1.Secret) error {
	if p.isOurs(secret) {
		p.secret, p.secretState = secret, plane.Current
	} else if secret != nil {
		p.secretState = plane.Foreign
	}
	if p.oldSecretName() == token.SecretName(p.namespace, p.name) {
		return nil
	}
	// Once there is a token, the cache tells whether an old Secret is worth a request.
	old, err := p.cluster.CachedSecret(ctx, p.oldSecretName())
	if err == nil && (old != nil || (p.secret == nil && p.object != nil)) {
		old, err = p.readSecret(ctx, p.oldSecretName())
	}
	if p.isOurs(old) &&
		(old.DeletionTimestamp == nil || slices.Contains(old.Finalizers, v1alpha1.ControlPlaneFinalizer)) {
		p.oldSecret = old
	}
	return err
}

func (p *pass) readSecret(ctx context.Context, name types.NamespacedName) (*corev1.Secret, error) {
	secret, err := p.cluster.Secret(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("reading Secret %s: %w", name, err)
	}
	return secret, nil
}

func (p *pass) isOurs(secret *corev1.Secret) bool {
	return token.IsTokenSecret(secret) || (secret != nil && p.object != nil && metav1.IsControlledBy(secret, p.object))
}

// findToken takes the token from its Secret. If that has lost it, the one in memory is to mint a successor.
func (p *pass) findToken(ctx context.Context) {
	remembered, last := p.held, p.content
	// A URL that is no longer allowed ends the token. Nobody is left to ask about one that was let go of.
	allowPlainHTTP := p.object == nil || p.object.Spec.SharedFrom != nil || p.object.Spec.AllowPlainHTTP
	last.Replace = true
	switch {
	case p.secret != nil && (remembered == nil || len(p.secret.Data[v1alpha1.TokenData]) > 0):
		p.content = token.Read(p.secret, allowPlainHTTP)
		p.content.Origin = cmp.Or(p.content.Origin, last.Origin)
	case remembered != nil:
		p.content = last
	case p.oldSecret != nil && (plane.Connects(p.object) || plane.HasFinalizer(p.object)):
		p.content = token.Import(p.oldSecret, allowPlainHTTP)
	default:
		p.content = token.Stored{}
	}

	if p.content.Endpoint == (coder.Endpoint{}) {
		p.held = nil
		return
	}
	if remembered == nil || remembered.Endpoint() != p.content.Endpoint {
		p.held, p.survey.next = p.credential(p.content.Endpoint), time.Time{}
	}
	// Coder is asked only if there is doubt. Otherwise the key lists vouch for the token.
	conn := p.connections.For(p.name)
	refused := connection.ForKey(conn.View().Problem).Reason == v1alpha1.ReasonOperatorAccessNotReady
	if refused || !p.held.Verified || p.held.Problem.Exists() || !p.held.User.Owner {
		p.held.Verify(ctx)
	}
	// An older version of the Secret has been put back, with a token that we have deleted since.
	if p.held.Rejected() && remembered != nil && remembered != p.held &&
		remembered.Endpoint().URL == p.content.Endpoint.URL && remembered.Verify(ctx) {
		p.held, p.content = remembered, last
	}
	p.content.DeploymentID = cmp.Or(p.held.Build.DeploymentID, p.content.DeploymentID)
	p.useHeld()
}

func (p *pass) credential(endpoint coder.Endpoint) *token.Credential {
	return &token.Credential{Client: coder.New(endpoint, p.coder)}
}
