package controlplane

import (
	"context"
	"fmt"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/equality"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/connection"
	"coder-key-operator/internal/plane"
)

// report tells the connection if it has no token, and stores the status.
func (p *pass) report(ctx context.Context, failure condition.Verdict) error {
	w, isTeam := p.world(), p.object != nil && p.object.Spec.SharedFrom != nil
	switch {
	case p.held != nil:
	case p.object == nil || isTeam:
		p.connections.Drop(p.name)
	default:
		p.connections.For(p.name).Fail(w.Obstacle(failure))
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err() // Calls cut short by shutdown say nothing about Coder.
	case p.object == nil || (p.object.DeletionTimestamp != nil && !plane.HasFinalizer(p.object)):
		return nil
	case isTeam:
		source, err := p.cluster.CachedControlPlane(ctx, plane.SourceOf(p.object))
		if err != nil {
			return fmt.Errorf("reading the source: %w", err)
		}
		return p.storeStatus(ctx, plane.TeamStatus(p.object, source, p.namespace, p.now))
	}

	view := p.connections.For(p.name).View()
	if !view.Settled() {
		return nil // The first list wakes us. Until then, what status says is the best that is known.
	}
	return p.storeStatus(ctx, w.Status(failure, plane.Findings{
		Problem: view.Problem, List: describe(view),
		UntrackedTokens: p.survey.untracked, Swept: p.survey.done,
	}))
}

func describe(view connection.View) *plane.List {
	if view.List == nil {
		return nil
	}
	described := &plane.List{Version: view.List.Version, DeploymentID: view.List.DeploymentID}
	described.UntrackedKeys, described.UntrackedKeyCount = view.Untracked()
	return described
}

func (p *pass) storeStatus(ctx context.Context, status v1alpha1.CoderControlPlaneStatus) error {
	if equality.Semantic.DeepEqual(status, p.object.Status) {
		return nil
	}
	next := p.object.DeepCopy()
	next.Status = status
	if err := p.cluster.UpdateStatus(ctx, next); err != nil {
		return fmt.Errorf("storing status: %w", err)
	}
	if verdict := condition.Of(status.Conditions); verdict.Reason != condition.Of(p.object.Status.Conditions).Reason {
		p.announce(ctx, verdict.Stalls(), string(verdict.Reason), verdict.Message)
	}
	return nil
}

func (p *pass) announce(ctx context.Context, warning bool, reason, message string) {
	logr.FromContextOrDiscard(ctx).Info(message, "event", reason)
	if p.object != nil {
		p.cluster.Event(p.object, warning, reason, message)
	}
}
