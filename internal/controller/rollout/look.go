package rollout

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"coder-key-operator/internal/consumers"
	"coder-key-operator/internal/redact"
	"coder-key-operator/internal/timing"
)

// visit is one look, with the orders as they stood when it began.
type visit struct {
	number int
	begun  time.Time
	jobs   []*job
	orders []consumers.Order
}

// look scans a namespace once for all of its orders, if any of them is due.
func (b *Board) look(ctx context.Context, name types.NamespacedName) (time.Time, error) {
	if name.Namespace == metav1.NamespaceAll {
		return b.lookEverywhere(ctx), nil
	}
	v, next := b.begin(name.Namespace)
	if v == nil {
		return next, nil
	}
	survey := v.scan(ctx, b.cluster, name.Namespace)
	if survey.Err != nil && ctx.Err() == nil {
		logr.FromContextOrDiscard(ctx).Error(survey.Err, "Could not look for consumers.")
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	b.deliver(v, survey)
	s, now := b.spaces[name.Namespace], b.now()
	s.restUntil = b.restUntil(v, minRest)
	return s.nextLook(now), nil
}

// begin returns a visit, or else when to come back.
func (b *Board) begin(namespace string) (*visit, time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	s, now := b.spaces[namespace], b.now()
	if s == nil {
		return nil, time.Time{}
	}
	if len(s.jobs) == 0 && !now.Before(s.restUntil) {
		delete(b.spaces, namespace)
	}
	if next := s.nextLook(now); next.IsZero() || now.Before(next) {
		return nil, next
	}
	if turn := b.takeTurn(s, now); now.Before(turn) {
		return nil, turn
	}
	return b.newVisit(now, s), time.Time{}
}

// nextLook is when a space is next due, or, if it has no orders, when it can be forgotten.
func (s *space) nextLook(now time.Time) (next time.Time) {
	for _, j := range s.jobs {
		next = timing.Earliest(next, j.lookAt)
	}
	if (!next.IsZero() || len(s.jobs) == 0) && now.Before(s.restUntil) {
		return timing.Latest(next, s.restUntil)
	}
	return next
}

// newVisit takes along every job that is not over, due or not: the lists cost the same.
func (b *Board) newVisit(now time.Time, spaces ...*space) *visit {
	b.looks++
	v := &visit{number: b.looks, begun: now}
	for _, s := range spaces {
		for _, name := range slices.Sorted(maps.Keys(s.jobs)) {
			if j := s.jobs[name]; !j.isOver() {
				v.jobs, v.orders = append(v.jobs, j), append(v.orders, j.order)
			}
		}
	}
	return v
}

// scan lists pods first, since they often show that no list of workloads is needed. It runs without the lock.
func (v *visit) scan(ctx context.Context, lister consumers.Lister, namespace string) *consumers.Survey {
	secrets := make([]types.NamespacedName, len(v.jobs))
	for i, j := range v.jobs {
		secrets[i] = j.secret
	}
	survey := consumers.ScanPods(ctx, lister, namespace, secrets)
	var needed, expectArgo bool
	for i, order := range v.orders {
		needed = needed || order.NeedsWorkloads(survey.Of(secrets[i]))
		expectArgo = expectArgo || order.KnowsRollout()
	}
	if needed && ctx.Err() == nil {
		survey.AddWorkloads(ctx, lister, expectArgo)
	}
	return survey
}

// deliver hands each job what was found for it, unless the job has ended or a later look has come first.
func (b *Board) deliver(v *visit, survey *consumers.Survey) {
	now := b.now()
	for _, j := range v.jobs {
		before := j.seen
		if !b.stands(j) || j.isOver() || before.look > v.number {
			continue
		}
		j.seen = sight{Readers: survey.Of(j.secret), look: v.number, took: now.Sub(v.begun), refusals: survey.Refusals}
		if survey.Err != nil {
			// The words of a network error vary, and each change would cost a status write.
			j.seen.failure = cmp.Or(before.failure, redact.Text(survey.Err.Error()))
		}
		j.reportBy = cmp.Or(j.reportBy, now.Add(patchPatience))
		if b.queuePatches(j); j.report == nil && j.isPatching() && now.Before(j.reportBy) {
			j.lookAt = j.reportBy
		} else {
			b.publish(j)
		}
	}
}
