package controlplane

import (
	"context"
	"time"

	"coder-key-operator/internal/token"
)

// wayBack is how long our token at another Coder is kept. If the move was a mistake and is undone, the supplied token
// that comes back has probably expired long ago, and ours is the only one that still works.
const wayBack = time.Hour

// former is the token that we minted at the Coder that the control plane has left. If the process ends, it expires.
type former struct {
	credential *token.Credential
	origin     string
	until      time.Time
}

// leave deals with a predecessor that no sweep can reach, because it is another Coder's or another user's.
func (p *pass) leave(ctx context.Context, previous *token.Credential, origin string) {
	if previous == nil || !previous.MintedBy(p.owner()) || previous.Endpoint().Token == p.supplied.Token {
		return
	}
	// A copy of Coder's database has the same deployment ID.
	moved := previous.Build.DeploymentID != p.working.Build.DeploymentID || previous.Endpoint().URL != p.working.Endpoint().URL
	returned := p.former.credential == p.working
	switch {
	case moved && !returned:
		p.dropFormer(ctx)
		p.former = former{previous, origin, p.now.Add(wayBack)}
	case moved || previous.User.Name != p.working.User.Name:
		logFailure(ctx, previous.DeleteToken(ctx, previous.Token.ID))
	}
}

// dropFormer has the former token delete itself, unless it is in use again.
func (p *pass) dropFormer(ctx context.Context) {
	if c := p.former.credential; c != nil && c.Endpoint().Token != p.stored.Endpoint.Token && c.Endpoint().Token != p.supplied.Token {
		logFailure(ctx, c.DeleteToken(ctx, c.Token.ID))
	}
	p.former = former{}
}
