package rollout

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/internal/consumers"
	"coder-key-operator/internal/timing"
)

// How a burst of orders shares its lists. Within a namespace, looks are kept apart by a rest. Across namespaces they
// are rationed, and those over the ration share one wide look at the whole cluster, if that is allowed and cheaper.

const (
	// A rest is restFactor times as long as the look took, within these limits.
	restFactor  = 4
	minRest     = 50 * time.Millisecond
	minWideRest = 250 * time.Millisecond
	maxRest     = 500 * time.Millisecond
	// minBurst is how many keys it takes to cut the rests short, so that a trickle still shares its looks.
	minBurst = 10

	// So many namespaces a second get a look of their own: few while the rest can share a wide one, and else enough
	// to see 1,000 of them every timing.Recheck.
	wideRation, narrowRation = 5, 40

	// A wide look gives up after this many pods, and that many more for each order that it serves.
	widePods, widePodsPerOrder = 250, 20
	widePatience               = 2 * time.Second
	// narrowFor is how long no wide look is tried after one has failed.
	narrowFor = time.Minute
)

// burst follows the keys that are being issued. Once there are none, no order is coming that a rest could wait for.
type burst struct {
	// expected counts the keys on their way, and size all since the last burst ended.
	expected, size int
	// endedIn is the latest look that had begun by then.
	endedIn int
}

// Expect says that a key is on its way, of which an order may come. StopExpecting must follow.
func (b *Board) Expect() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.burst.expected++
	b.burst.size++
}

// StopExpecting says that an order has been placed, or is not coming. The last of a burst ends every rest.
func (b *Board) StopExpecting() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.burst.expected--; b.burst.expected > 0 || b.burst.size < minBurst {
		return
	}
	b.burst, b.wideRestUntil = burst{endedIn: b.looks}, time.Time{}
	for _, namespace := range slices.Sorted(maps.Keys(b.spaces)) {
		if s := b.spaces[namespace]; !s.rotationWaitsSince().IsZero() {
			s.restUntil = time.Time{}
			b.wakeLook(namespace)
		}
	}
}

// isWideBurst is true if the ration is sure to run out, and looks of their own would be wasted until then.
func (b *Board) isWideBurst() bool { return b.burst.size >= minBurst && len(b.spaces) > wideRation }

// restUntil is zero for a look that the end of a burst has overtaken.
func (b *Board) restUntil(v *visit, least time.Duration) time.Time {
	if v.number <= b.burst.endedIn {
		return time.Time{}
	}
	now := b.now()
	return now.Add(min(max(restFactor*now.Sub(v.begun), least), maxRest))
}

// takeTurn returns when a space that is due may have a look of its own.
func (b *Board) takeTurn(s *space, now time.Time) time.Time {
	// A rotation never queues behind the following of others, and waits only so long for a look that they can slow.
	wide := !now.Before(b.narrowUntil)
	switch since := s.rotationWaitsSince(); {
	case !since.IsZero() && (!wide || now.Sub(since) >= widePatience):
		return now
	case wide:
		if !b.isWideBurst() && b.wideRation.AllowN(now, 1) {
			return now
		}
		b.wakeLook(metav1.NamespaceAll)
		return now.Add(quickest)
	case s.turn.IsZero():
		s.turn = now.Add(b.narrowRation.ReserveN(now, 1).DelayFrom(now))
	}
	turn := s.turn
	if !now.Before(turn) {
		s.turn = time.Time{}
	}
	return turn
}

// rotationWaitsSince is the time of the oldest order to roll all that has had no look yet, if there is one.
func (s *space) rotationWaitsSince() (since time.Time) {
	for _, j := range s.jobs {
		if j.order.Scope == consumers.RollAll && j.seen.look == 0 {
			since = timing.Earliest(since, j.since)
		}
	}
	return since
}

// lookEverywhere is the wide look. Unless it sees everything it counts for nothing, and each namespace has its own.
func (b *Board) lookEverywhere(ctx context.Context) time.Time {
	v, next := b.beginEverywhere()
	if v == nil {
		return next
	}
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	lister := &thriftyLister{Lister: b.cluster, left: widePods + widePodsPerOrder*len(v.jobs), giveUp: giveUp}
	survey := v.scan(ctx, lister, metav1.NamespaceAll)

	b.mu.Lock()
	defer b.mu.Unlock()
	now := b.now()
	if ctx.Err() == nil && survey.Err == nil && len(survey.Refusals) == 0 {
		b.deliver(v, survey)
		b.wideRestUntil = b.restUntil(v, minWideRest)
		return time.Time{}
	}
	b.narrowUntil = now.Add(narrowFor)
	for _, namespace := range slices.Sorted(maps.Keys(b.spaces)) {
		b.wakeLook(namespace)
	}
	return time.Time{}
}

func (b *Board) beginEverywhere() (*visit, time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := b.now()
	if now.Before(b.wideRestUntil) {
		return nil, b.wideRestUntil
	}
	var spaces []*space
	var due bool
	for _, namespace := range slices.Sorted(maps.Keys(b.spaces)) {
		s := b.spaces[namespace]
		next := s.nextLook(now)
		spaces, due = append(spaces, s), due || (!next.IsZero() && !now.Before(next))
	}
	if !due || now.Before(b.narrowUntil) {
		return nil, time.Time{}
	}
	return b.newVisit(now, spaces...), time.Time{}
}

// thriftyLister gives up when it may not list pods, or has seen more than it can afford.
type thriftyLister struct {
	consumers.Lister
	left   int
	giveUp func()
}

func (t *thriftyLister) EachPod(ctx context.Context, namespace string, visit func(*corev1.Pod)) error {
	err := t.Lister.EachPod(ctx, namespace, func(pod *corev1.Pod) {
		if t.left--; t.left < 0 {
			t.giveUp()
		}
		visit(pod)
	})
	if err != nil {
		t.giveUp()
	}
	return err
}
