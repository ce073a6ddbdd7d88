package controlplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/connection"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/internal/timing"
	"coder-key-operator/internal/token"
)

type memory struct {
	// own is the token in the token Secret, or the one that it held last.
	own *token.Credential
	// origin is the digest of the supplied token from which own descends.
	origin string
	// standIn is the supplied token, if it has had to take over during deletion.
	standIn *token.Credential
	former  former
	// swept is the content of the token Secret at the last sweep that succeeded.
	swept token.Stored
	// secretDeleted is when the token Secret was first seen in deletion.
	secretDeleted time.Time
	// repaired is when its metadata was last put back, or failed to be.
	repaired      time.Time
	repairFailure condition.Verdict

	takingSupplied, renewing retry
}

// pass is one reconcile of one control plane.
type pass struct {
	*reconciler
	*memory
	object     *v1alpha1.CoderControlPlane
	connection *connection.Connection
	now        time.Time
	wake       time.Time

	// supplied is zero if the connection Secret gives nothing usable. suppliedVersion is empty if it does not exist.
	supplied        coder.Endpoint
	suppliedVersion string
	// secret is the token Secret, if it exists and is ours. foreign is true if it is someone else's.
	secret  *corev1.Secret
	stored  token.Stored
	foreign bool

	// working is the credential that the connection uses, or nil.
	working *token.Credential
	verdict condition.Verdict
}

func (p *pass) run(ctx context.Context) error {
	p.wake = p.now.Add(timing.Recheck)
	deleting := p.object.DeletionTimestamp != nil
	if !deleting && controllerutil.AddFinalizer(p.object, v1alpha1.ControlPlaneFinalizer) {
		if err := p.cluster.PatchFinalizers(ctx, p.object); err != nil {
			return fmt.Errorf("storing finalizers: %w", err)
		}
	}
	if err := errors.Join(p.readSupplied(ctx), p.readStored(ctx)); err != nil {
		return err
	}
	p.connect(ctx)
	if deleting {
		return p.finalize(ctx)
	}
	if err := p.maintain(ctx); err != nil {
		return err
	}
	return p.report(ctx)
}

func (p *pass) readSupplied(ctx context.Context) error {
	name := p.object.Spec.ConnectionSecretName
	secret, err := p.cluster.Secret(ctx, types.NamespacedName{Namespace: p.object.Namespace, Name: name})
	if err != nil {
		return fmt.Errorf("reading Secret %s: %w", name, err)
	}
	if secret == nil {
		return nil
	}
	p.suppliedVersion = secret.ResourceVersion
	p.supplied, err = connection.ParseSupplied(secret.Data, p.object.Spec.AllowPlainHTTP)
	if errors.Is(err, connection.ErrMissing) {
		p.note(condition.New(v1alpha1.ReasonConnectionSecretMissing, "In Secret %s, %s.", name, err))
	} else if err != nil {
		p.note(condition.New(v1alpha1.ReasonInvalidConnection, "In Secret %s, %s.", name, err))
	}
	return nil
}

func (p *pass) readStored(ctx context.Context) error {
	name := p.object.TokenSecretName()
	secret, err := p.cluster.Secret(ctx, types.NamespacedName{Namespace: p.object.Namespace, Name: name})
	switch {
	case err != nil:
		return fmt.Errorf("reading Secret %s: %w", name, err)
	case secret == nil:
	case token.IsTokenSecret(secret) || metav1.IsControlledBy(secret, p.object):
		p.secret, p.stored = secret, token.Read(secret, p.object.Spec.AllowPlainHTTP)
	default:
		p.foreign = true
		p.note(condition.New(v1alpha1.ReasonSecretNotOwned,
			"Secret %s exists and is not the operator's, which needs that name for its token. Delete it, or give the control plane another name.", name))
	}
	p.origin = cmp.Or(p.stored.Supplied, p.origin)
	p.stored.Supplied = p.origin
	return nil
}

// connect gives the connection the token that we hold, whatever has become of the supplied one.
func (p *pass) connect(ctx context.Context) {
	// If the Secret has lost its token, the one in memory mints a successor. A URL that is no longer allowed ends it.
	remembered := p.own
	if p.secret != nil && len(p.secret.Data[v1alpha1.TokenData]) > 0 {
		p.own = p.credentialFor(p.stored.Endpoint, p.own)
	}
	p.working = p.verified(ctx, p.own)
	// It does so too if an older version of the Secret has been put back, with a token that we have deleted since.
	if p.own != nil && p.own.Rejected() && remembered != nil && remembered != p.own &&
		remembered.Endpoint().URL == p.own.Endpoint().URL && remembered.Verify(ctx) {
		p.own, p.working = remembered, remembered
	}
	if p.object.DeletionTimestamp != nil && !p.hasUsableToken() && p.hasSupplied() {
		p.standIn = p.credentialFor(p.supplied, p.standIn)
		p.working = p.verified(ctx, p.standIn)
	}
	if p.working != nil {
		p.connection.Use(p.working.Client, p.working.Build.DeploymentID)
	}
}

// credentialFor keeps a known credential while its endpoint stays the same.
func (p *pass) credentialFor(endpoint coder.Endpoint, known *token.Credential) *token.Credential {
	switch {
	case endpoint == coder.Endpoint{}:
		return nil
	case known != nil && known.Endpoint() == endpoint:
		return known
	default:
		return &token.Credential{Client: coder.New(endpoint, p.coder)}
	}
}

// verified asks Coder about a credential only if there is doubt. Otherwise the key lists vouch for it.
func (p *pass) verified(ctx context.Context, credential *token.Credential) *token.Credential {
	if credential == nil {
		return nil
	}
	refused := connection.ForKey(p.connection.View().Problem).Reason == v1alpha1.ReasonOperatorAccessNotReady
	if !credential.Verified || credential.Problem.Exists() || !credential.User.Owner || refused {
		credential.Verify(ctx)
	}
	return credential
}

func (p *pass) hasUsableToken() bool { return p.working != nil && !p.working.Rejected() }

func (p *pass) hasSupplied() bool { return p.supplied != coder.Endpoint{} }

func (p *pass) owner() keyname.Owner { return keyname.OwnerOf(p.object.UID) }

func (p *pass) note(verdict condition.Verdict) { p.verdict = p.verdict.Or(verdict) }

// reached reports whether a deadline has come, and otherwise sets an alarm for it.
func (p *pass) reached(deadline time.Time) bool {
	if p.now.Before(deadline) {
		p.wake = timing.Earliest(p.wake, deadline)
		return false
	}
	return true
}
