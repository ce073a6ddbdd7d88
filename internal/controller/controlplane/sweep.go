package controlplane

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/internal/token"
)

const (
	// sweepInterval is how old the list of untracked tokens gets, unless a person touches the control plane.
	sweepInterval = time.Hour
	maxUntracked  = 100
)

// survey is what the sweeps have found.
type survey struct {
	next      time.Time
	done      bool
	untracked []v1alpha1.CoderUntrackedToken
	// expired and alive are the digests of supplied tokens that Coder has rejected, or accepts until aliveUntil.
	expired, alive string
	aliveUntil     time.Time
}

// sweep deletes the tokens that we minted and that no Secret holds or can come to hold, and takes note of the others.
func (p *pass) sweep(ctx context.Context) condition.Verdict {
	left, failure := p.held.Sweep(ctx, p.owner(p.content), p.content.NextSerial-1,
		p.content.Endpoint.Token, p.supplied.Token)
	if failure.Exists() {
		return failure
	}
	p.survey.next, p.survey.done, p.survey.untracked = p.now.Add(sweepInterval), true, nil
	slices.SortStableFunc(left, func(a, b coder.Token) int { return a.CreatedAt.Compare(b.CreatedAt) })
	for _, other := range left {
		if len(p.survey.untracked) < maxUntracked && other.ExpiresAt.After(p.now) && p.isUntracked(ctx, other.Name) {
			p.survey.untracked = append(p.survey.untracked, v1alpha1.CoderUntrackedToken{
				Name: other.Name, ExpiresAt: metav1.NewTime(other.ExpiresAt.Truncate(time.Second)),
			})
		}
	}
	p.checkSupplied(ctx)
	return condition.Verdict{}
}

// isUntracked reports whether an operator minted a token, for a control plane that is not and was not here.
func (p *pass) isUntracked(ctx context.Context, name string) bool {
	owner, _, minted := keyname.Parse(name)
	if !minted || owner == p.owner(p.content) {
		return false
	}
	// The cache has synced before any pass.
	if here, _ := p.cluster.IsCachedOwner(ctx, owner); here {
		return false
	}
	reaches, _ := p.routes.Tokens(ctx)
	return !slices.ContainsFunc(reaches, func(reach *token.Reach) bool { return reach.Outlives == owner })
}

// checkSupplied learns whether the supplied token could still start a rebuilt cluster. It asks once for each expiry,
// because use keeps the token of a login alive.
func (p *pass) checkSupplied(ctx context.Context) {
	s, digest, supplied := &p.survey, token.Digest(p.supplied), p.world().Supplied
	if !supplied.IsOrigin || supplied.IsHeld || s.expired == digest ||
		(s.alive == digest && p.now.Before(s.aliveUntil)) {
		return
	}
	if described, err := p.held.WithToken(p.supplied.Token).OwnToken(ctx); err == nil {
		s.alive, s.aliveUntil = digest, described.ExpiresAt
	} else if coder.Classify(err).Kind == coder.Unauthorized {
		s.expired = digest
	}
}
