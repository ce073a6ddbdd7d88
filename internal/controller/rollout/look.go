package rollout

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/consumers"
	"coder-key-operator/internal/redact"
	"coder-key-operator/internal/timing"
)

const (
	// After a look a namespace rests for restFactor times as long as it took, within these limits.
	restFactor       = 4
	minRest, maxRest = 50 * time.Millisecond, 500 * time.Millisecond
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
	v, next := b.begin(name.Namespace)
	if v == nil {
		return next, nil
	}
	survey := b.scan(ctx, name.Namespace, v)
	if survey.Err != nil && ctx.Err() == nil {
		logr.FromContextOrDiscard(ctx).Error(survey.Err, "Could not look for consumers.")
	}
	return b.finish(name.Namespace, v, survey), nil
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
	b.looks++
	v := &visit{number: b.looks, begun: now}
	for _, name := range slices.Sorted(maps.Keys(s.jobs)) {
		if j := s.jobs[name]; !j.lookAt.IsZero() {
			v.jobs, v.orders = append(v.jobs, j), append(v.orders, j.order)
		}
	}
	return v, time.Time{}
}

func (s *space) nextLook(now time.Time) (next time.Time) {
	for _, j := range s.jobs {
		next = timing.Earliest(next, j.lookAt)
	}
	if (!next.IsZero() || len(s.jobs) == 0) && now.Before(s.restUntil) {
		return timing.Latest(next, s.restUntil)
	}
	return next
}

func (b *Board) scan(ctx context.Context, namespace string, v *visit) *consumers.Survey {
	secrets := make([]types.NamespacedName, len(v.jobs))
	for i, j := range v.jobs {
		secrets[i] = types.NamespacedName{Namespace: j.object.Namespace, Name: v.orders[i].SecretName}
	}
	survey := consumers.ScanPods(ctx, b.cluster, namespace, secrets)
	isRollout := func(c v1alpha1.CoderConsumer) bool { return c.Kind == string(consumers.Rollout) }
	var needed, expectArgo bool
	for i, order := range v.orders {
		needed = needed || order.NeedsWorkloads(survey.Of(secrets[i]))
		expectArgo = expectArgo || slices.ContainsFunc(order.Known, isRollout)
	}
	if needed {
		survey.AddWorkloads(ctx, b.cluster, expectArgo)
	}
	return survey
}

// finish hands each job what was found for it, and returns when to look again.
func (b *Board) finish(namespace string, v *visit, survey *consumers.Survey) time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	s, now := b.spaces[namespace], b.now()
	s.restUntil = now.Add(min(max(restFactor*now.Sub(v.begun), minRest), maxRest))
	for _, j := range v.jobs {
		if b.stands(j) && !j.lookAt.IsZero() {
			b.deliver(j, v, survey)
		}
	}
	return s.nextLook(now)
}

func (b *Board) deliver(j *job, v *visit, survey *consumers.Survey) {
	before := j.seen
	j.seen = sight{Readers: survey.Of(j.secret()), look: v.number, refusals: survey.Refusals}
	if survey.Err != nil {
		// The words of a network error vary, and each change would cost a status write.
		j.seen.failure = cmp.Or(before.failure, redact.Text(survey.Err.Error()))
	}
	if queued := b.queuePatches(j); queued && before.look == 0 {
		// The first report waits for the patches, so that a rotation needs no status write in between.
		j.lookAt = b.now().Add(quickest / 2)
		return
	}
	b.publish(j)
}
