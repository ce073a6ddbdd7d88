package route

import (
	"context"

	"coder-key-operator/internal/record"
	"coder-key-operator/internal/token"
)

// ForRecord returns the tokens that may serve a cleanup record: first those at its address, and then its own control
// plane's at a new one. Invariant (P2): a deployment ID alone is never enough, because any server can claim one.
func (f Finder) ForRecord(ctx context.Context, job record.Record) ([]*token.Reach, error) {
	reaches, err := f.Tokens(ctx)
	var there, moved []*token.Reach
	for _, reach := range reaches {
		switch {
		case reach.DeploymentID != job.DeploymentID:
		case reach.URL == job.URL || (job.URL == "" && reach.Serves(job.Namespace())):
			there = append(there, reach)
		case reach.ControlPlane.String() == job.ControlPlane:
			moved = append(moved, reach)
		}
	}
	return append(there, moved...), err
}
