package controlplane

import (
	"context"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/connection"
	"coder-key-operator/internal/timing"
	"coder-key-operator/internal/token"
)

// maxMintBackoff is longer than other waits, because each try at a mint writes the token Secret.
const maxMintBackoff = 5 * time.Minute

// maintain keeps a working token in the token Secret.
func (p *pass) maintain(ctx context.Context) error {
	if p.foreign {
		return nil
	}
	// If only another's finalizer holds the Secret, there can be no new one, so renewal goes on in this one.
	if p.secret != nil && p.secret.DeletionTimestamp != nil && controllerutil.ContainsFinalizer(p.secret, v1alpha1.ControlPlaneFinalizer) {
		return p.letSecretGo(ctx)
	}
	p.secretDeleted = time.Time{}
	p.repairSecret(ctx)
	p.try(&p.takingSupplied, p.needsSupplied(), func() condition.Verdict { return p.takeSupplied(ctx) })
	p.try(&p.renewing, p.needsRenewal(), func() condition.Verdict { return p.mint(ctx, p.working, p.stored.Supplied) })
	p.sweep(ctx)
	if p.former.credential == p.working || p.reached(p.former.until) {
		p.dropFormer(ctx)
	}
	return nil
}

func (p *pass) needsSupplied() bool {
	switch {
	case !p.hasSupplied():
		return false
	case !p.hasUsableToken():
		return true
	case !p.object.Spec.RenewsToken():
		return p.stored.Endpoint != p.supplied
	default:
		return p.stored.Supplied != token.Digest(p.supplied) || p.working.Endpoint().CA != p.supplied.CA
	}
}

func (p *pass) needsRenewal() bool {
	return p.object.Spec.RenewsToken() && p.working != nil && !p.working.Problem.Exists() &&
		(p.stored.Endpoint != p.working.Endpoint() || !p.working.MintedBy(p.owner()) || p.reached(p.working.RenewAt))
}

// takeSupplied switches to the supplied connection. Until that has worked, we keep the token that we have.
func (p *pass) takeSupplied(ctx context.Context) condition.Verdict {
	digest, renews := token.Digest(p.supplied), p.object.Spec.RenewsToken()
	if back := p.former.credential; renews && back != nil && p.former.origin == digest && back.Verify(ctx) {
		return p.store(ctx, back, token.Stored{Supplied: digest, NextSerial: p.stored.NextSerial})
	}
	if renews && p.stored.Supplied == digest && p.hasUsableToken() && p.working.Endpoint().URL == p.supplied.URL {
		// Only the certificate authority is new, and the supplied token has probably expired long ago.
		endpoint := p.working.Endpoint()
		endpoint.CA = p.supplied.CA
		if same := p.credentialFor(endpoint, nil); same.Verify(ctx) {
			return p.store(ctx, same, token.Stored{Supplied: digest, NextSerial: p.stored.NextSerial})
		} else if !same.Rejected() {
			return same.Problem
		}
	}

	supplied := p.credentialFor(p.supplied, nil)
	switch {
	case !supplied.Verify(ctx):
		return supplied.Problem
	case !supplied.User.Owner:
		return condition.New(v1alpha1.ReasonNotOwner,
			"The supplied token is that of %s, who is not an Owner at %s. Give that user the Owner role, or supply an Owner's token.", supplied.User.Name, p.supplied.URL)
	case renews && p.hasUsableToken():
		return p.mint(ctx, supplied, digest)
	default:
		// The serial moves on, so that the sweep takes every token minted so far.
		return p.store(ctx, supplied, token.Stored{Supplied: digest, NextSerial: p.stored.NextSerial + min(p.stored.NextSerial, 1)})
	}
}

// mint replaces the working token. What a crash after each step leaves behind:
//
//  1. Reserve a serial in the Secret.  Nothing.
//  2. Mint and verify the successor.   A token that nothing holds, which the next attempt's sweep deletes.
//  3. Store it.                        The predecessor, which the sweep deletes.
func (p *pass) mint(ctx context.Context, minter *token.Credential, supplied string) condition.Verdict {
	if failure := p.dryRun(ctx, minter); failure.Exists() {
		return failure
	}
	serial, err := minter.NextSerial(ctx, p.owner(), p.stored.NextSerial)
	if err != nil {
		return cannotMint(connection.Explain(minter.Endpoint().URL, err))
	}
	if failure := p.store(ctx, p.working, token.Stored{Supplied: p.stored.Supplied, NextSerial: serial + 1}); failure.Exists() {
		return failure
	}
	successor, failure := minter.Mint(ctx, p.owner().Name(serial), p.now)
	if failure.Exists() {
		return cannotMint(failure)
	}
	if failure := p.store(ctx, successor, token.Stored{Supplied: supplied, NextSerial: serial + 1}); failure.Exists() {
		return failure
	}
	p.reached(successor.RenewAt)
	p.announce(ctx, false, "TokenRenewed", fmt.Sprintf("Minted token %s for %s, valid until %s.", successor.Token.Name, successor.User.Name, condition.Time(successor.Token.ExpiresAt)))
	return condition.Verdict{}
}

func cannotMint(cause condition.Verdict) condition.Verdict {
	return condition.New(cause.Reason, "No token could be minted. %s", cause.Message)
}

// store writes a credential to the token Secret, and then makes it the working one.
func (p *pass) store(ctx context.Context, credential *token.Credential, stored token.Stored) condition.Verdict {
	stored.Endpoint = credential.Endpoint()
	if failure := p.write(ctx, stored.Into(p.secret, p.object), false); failure.Exists() {
		return failure
	}
	previous, origin := p.working, p.origin
	p.stored, p.origin, p.own, p.working = stored, stored.Supplied, credential, credential
	p.connection.Use(credential.Client, credential.Build.DeploymentID)
	p.leave(ctx, previous, origin)
	return condition.Verdict{}
}

// sweep deletes the tokens that we minted and that no Secret holds or can come to hold.
func (p *pass) sweep(ctx context.Context) {
	if p.working == nil || p.stored.Endpoint != p.working.Endpoint() || p.working.Problem.Exists() || p.swept == p.stored || p.stored.NextSerial == 0 {
		return
	}
	err := p.working.Sweep(ctx, p.owner(), p.stored.NextSerial-1, p.stored.Endpoint.Token, p.supplied.Token)
	if logFailure(ctx, err); err == nil || coder.Classify(err).Kind == coder.Forbidden {
		p.swept = p.stored
	}
}

func logFailure(ctx context.Context, err error) {
	if err != nil {
		logr.FromContextOrDiscard(ctx).Info("Could not delete a token that is no longer needed.", "cause", err.Error())
	}
}

// retry paces a job that keeps failing, and remembers why it does.
type retry struct {
	// input is what the job failed with. When a person changes it, the job runs at once.
	input    string
	failure  condition.Verdict
	failures int
	at       time.Time
}

func (p *pass) try(r *retry, needed bool, job func() condition.Verdict) {
	if !needed {
		*r = retry{}
		return
	}
	if input := fmt.Sprint(p.suppliedVersion, p.object.Generation, p.object.Annotations); input != r.input {
		*r = retry{input: input}
	}
	if p.reached(r.at) {
		serial := p.stored.NextSerial
		if r.failure = job(); !r.failure.Exists() {
			*r = retry{}
			return
		}
		limit := timing.Recheck
		if p.stored.NextSerial != serial {
			limit = maxMintBackoff
		}
		r.failures++
		r.at = p.now.Add(timing.Backoff(r.failures, limit))
		p.reached(r.at)
	}
	p.note(r.failure)
}
