// Package token keeps the operator logged in to Coder. Coder ends an Owner's token after 7 days,
// less than one rotation interval, so the operator mints its own and keeps replacing it.
package token

import (
	"context"
	"slices"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/connection"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/internal/redact"
)

// Credential is a token with what Coder has said about it.
type Credential struct {
	*coder.Client
	// Verified is true once the fields below are known.
	Verified bool
	Build    coder.BuildInfo
	User     coder.User
	Token    coder.Token
	// RenewAt is when a third of the token's life has passed.
	RenewAt time.Time
	// Problem is why the latest Verify failed.
	Problem condition.Verdict
}

// Verify asks Coder about the token. It sends the token only after the URL has answered as Coder does.
func (c *Credential) Verify(ctx context.Context) bool {
	c.Problem = c.verify(ctx)
	return !c.Problem.Exists()
}

func (c *Credential) verify(ctx context.Context) condition.Verdict {
	url := c.Endpoint().URL
	build, err := c.BuildInfo(ctx)
	if err != nil {
		return connection.Explain(url, err)
	}
	if build.TooOld() {
		return connection.TooOld(url, build)
	}
	user, err := c.Me(ctx)
	if err != nil {
		return connection.Explain(url, err)
	}
	// A token with an allow list may not read itself. It still works, with its expiry unknown.
	token, err := c.OwnToken(ctx)
	if kind := coder.Classify(err).Kind; err != nil && kind != coder.NotFound && kind != coder.Forbidden {
		return connection.Explain(url, err)
	}
	if !c.Verified {
		c.RenewAt = token.CreatedAt.Add(token.ExpiresAt.Sub(token.CreatedAt) / 3)
	}
	c.Verified, c.Build, c.User, c.Token = true, build, user, token
	return condition.Verdict{}
}

// Rejected reports whether Coder has turned the token down.
func (c *Credential) Rejected() bool { return c.Problem.Reason == v1alpha1.ReasonTokenRejected }

// MintedBy reports whether the given control plane minted the token.
func (c *Credential) MintedBy(owner keyname.Owner) bool {
	_, ours := owner.Serial(c.Token.Name)
	return ours
}

// NextSerial returns the lowest serial, from atLeast on, that is above those of the owner's tokens in Coder.
func (c *Credential) NextSerial(ctx context.Context, owner keyname.Owner, atLeast int64) (int64, error) {
	tokens, err := c.Tokens(ctx)
	for _, token := range tokens {
		if serial, ours := owner.Serial(token.Name); ours {
			atLeast = max(atLeast, serial+1)
		}
	}
	return atLeast, err
}

// Mint makes a successor and proves that it works, before anything depends on it.
func (c *Credential) Mint(
	ctx context.Context, name string, maxLifetime time.Duration, now time.Time,
) (*Credential, condition.Verdict) {
	url := c.Endpoint().URL
	lifetime, err := c.MaxTokenLifetime(ctx)
	if err != nil {
		return nil, connection.Explain(url, err)
	}
	lifetime = min(lifetime, maxLifetime)
	value, err := c.CreateToken(ctx, name, lifetime)
	if err != nil {
		return nil, connection.Explain(url, err)
	}
	successor := &Credential{Client: c.WithToken(value)}
	if !successor.Verify(ctx) {
		return nil, successor.Problem
	}
	if successor.Token.Name != name {
		mismatch := &coder.Error{Kind: coder.Mismatch, Text: "it minted a token other than the one requested"}
		return nil, connection.Explain(url, mismatch)
	}
	// By our clock, so that skew against Coder's cannot make a new token due at once.
	successor.RenewAt = now.Add(min(lifetime, successor.Token.ExpiresAt.Sub(successor.Token.CreatedAt)) / 3)
	return successor, condition.Verdict{}
}

// Sweep deletes the owner's tokens below a serial, but for those given, and returns the user's other tokens. If the
// credential's own is among the former, it goes last. A token that may not delete tokens leaves them to expire.
func (c *Credential) Sweep(
	ctx context.Context, owner keyname.Owner, belowSerial int64, keep ...redact.Secret,
) (left []coder.Token, failure condition.Verdict) {
	tokens, err := c.Tokens(ctx)
	var doomed []redact.Secret
	for _, token := range tokens {
		serial, ours := owner.Serial(token.Name)
		kept := slices.ContainsFunc(keep, func(kept redact.Secret) bool { return coder.TokenID(kept) == token.ID })
		switch {
		case !ours || serial >= belowSerial || kept:
			left = append(left, token)
		case token.ID == coder.TokenID(c.Endpoint().Token):
			doomed = append(doomed, token.ID)
		default:
			doomed = slices.Insert(doomed, 0, token.ID)
		}
	}
	for i := 0; i < len(doomed) && err == nil; i++ {
		err = c.DeleteToken(ctx, doomed[i])
	}
	if kind := coder.Classify(err).Kind; err != nil && kind != coder.Forbidden && kind != coder.NotFound {
		return nil, connection.Explain(c.Endpoint().URL, err)
	}
	return left, condition.Verdict{}
}
