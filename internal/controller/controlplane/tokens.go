package controlplane

import (
	"context"
	"fmt"
	"time"

	"github.com/go-logr/logr"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/connection"
	"coder-key-operator/internal/plane"
	"coder-key-operator/internal/token"
)

// The steps that change which token we hold.

// wayBack is how long the former token is kept.
const wayBack = time.Hour

// fromSupplied is the content for a token that descends from the supplied one.
func (p *pass) fromSupplied() token.Stored {
	next := p.content
	next.Origin, next.Replace = token.Digest(p.supplied), false
	if plane.Connects(p.object) {
		next.Outlives, next.Since = "", time.Time{}
	}
	return next
}

// switchTo goes on with a token of ours that descends from the supplied one, which has probably expired long ago.
func (p *pass) switchTo(ctx context.Context, credential *token.Credential) condition.Verdict {
	if !credential.Verify(ctx) {
		return credential.Problem
	}
	next := p.fromSupplied()
	next.Replace = p.content.Replace
	return p.store(ctx, credential, next)
}

func (p *pass) takeSupplied(ctx context.Context, mint bool) condition.Verdict {
	supplied, next := p.credential(p.supplied), p.fromSupplied()
	switch {
	case !supplied.Verify(ctx):
		return supplied.Problem
	case !supplied.User.Owner:
		return condition.New(v1alpha1.ReasonNotOwner,
			"The supplied token is that of %s, who is not an Owner at %s. Give that user the Owner role, or supply an "+
				"Owner's token.", supplied.User.Name, p.supplied.URL)
	case mint:
		return p.mint(ctx, supplied, next)
	}
	// The serial moves on, so that the sweep takes every token minted so far.
	next.NextSerial += min(next.NextSerial, 1)
	return p.store(ctx, supplied, next)
}

// mint replaces the held token. What a crash after each step leaves behind:
//
//  1. Try the write with a stand-in.   Nothing, and no Owner's token is minted for a Secret that would refuse it.
//  2. Reserve a serial in the Secret.  Nothing.
//  3. Mint and verify the successor.   A token that nothing holds, which the next attempt's sweep deletes.
//  4. Store it.                        The predecessor, which the sweep deletes.
func (p *pass) mint(ctx context.Context, minter *token.Credential, next token.Stored) condition.Verdict {
	next.Endpoint, next.Replace = minter.Endpoint().WithToken("0000000000-0000000000000000000000"), false
	if failure := p.write(ctx, next.Into(p.secret, p.namespace, p.name), true); failure.Exists() {
		return failure
	}
	serial, err := minter.NextSerial(ctx, p.owner(next), p.content.NextSerial)
	if err != nil {
		return cannotMint(connection.Explain(next.Endpoint.URL, err))
	}
	reserved := p.content
	reserved.NextSerial, next.NextSerial = serial+1, serial+1
	if failure := p.store(ctx, p.held, reserved); failure.Exists() {
		return failure
	}
	successor, failure := minter.Mint(ctx, p.owner(next).Name(serial), plane.MaxLifetime, p.now)
	if failure.Exists() {
		return cannotMint(failure)
	}
	if failure := p.store(ctx, successor, next); failure.Exists() {
		return failure
	}
	p.announce(ctx, false, "TokenRenewed", fmt.Sprintf("Minted token %s for %s, valid until %s.",
		successor.Token.Name, successor.User.Name, condition.Time(successor.Token.ExpiresAt)))
	return condition.Verdict{}
}

func cannotMint(cause condition.Verdict) condition.Verdict {
	if cause.Reason == v1alpha1.ReasonTokenTooNarrow {
		cause.Message += " Or set spec.renewToken to false, and replace the token yourself before it expires."
	}
	return condition.New(cause.Reason, "No token could be minted. %s", cause.Message)
}

// store writes the token Secret. Invariant: a token is used only after it is stored.
func (p *pass) store(ctx context.Context, credential *token.Credential, next token.Stored) condition.Verdict {
	if next.Endpoint = credential.Endpoint(); credential.Verified {
		next.DeploymentID = credential.Build.DeploymentID
	}
	secret := next.Into(p.secret, p.namespace, p.name)
	if failure := p.write(ctx, secret, false); failure.Exists() {
		return failure
	}
	previous, last := p.held, p.content
	p.held, p.content, p.secret, p.secretState = credential, next, secret, plane.Current
	if p.useHeld(); credential != previous {
		p.survey.next = time.Time{}
		p.leave(ctx, previous, last)
	}
	return condition.Verdict{}
}

func (p *pass) useHeld() {
	conn := p.connections.For(p.name)
	conn.Use(p.held.Client, p.held.Build.DeploymentID)
	conn.Confine(p.content.Outlives != "")
}

// leave deals with a predecessor that no sweep reaches: another Coder's, another user's or another control plane's.
func (p *pass) leave(ctx context.Context, previous *token.Credential, last token.Stored) {
	returned := p.former.Credential == p.held
	if returned {
		p.former = former{}
	}
	if previous == nil || !previous.MintedBy(p.owner(last)) {
		return
	}
	// A copy of Coder's database has the same deployment ID.
	moved := last.DeploymentID != p.content.DeploymentID || last.Endpoint.URL != p.content.Endpoint.URL
	switch inherited := p.owner(last) != p.owner(p.content); {
	case moved && !returned && !inherited:
		p.dropFormer(ctx)
		p.former = former{previous, last.Origin, p.now.Add(wayBack)}
	case moved || inherited || previous.User.Name != p.held.User.Name:
		p.discard(ctx, previous)
	}
}

func (p *pass) dropFormer(ctx context.Context) {
	if p.former.Credential != nil {
		p.discard(ctx, p.former.Credential)
	}
	p.former = former{}
}

// discard has a token delete itself, unless a Secret holds it (P1). If that fails, it expires.
func (p *pass) discard(ctx context.Context, c *token.Credential) {
	if value := c.Endpoint().Token; value == p.content.Endpoint.Token || value == p.supplied.Token {
		return
	}
	if err := c.DeleteToken(ctx, c.Token.ID); err != nil {
		logr.FromContextOrDiscard(ctx).Info("Could not delete a token that is no longer needed.", "cause", err.Error())
	}
}
