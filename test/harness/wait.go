package harness

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"coder-key-operator/api/v1alpha1"
)

// patience is the real time after which a wait fails. It is long enough for a busy machine and the operator's polls.
const patience = 90 * time.Second

// Eventually waits in real time until a condition holds, with no skip. On failure the test shows the last state.
func (e *Env) Eventually(what string, holds func() bool) {
	e.t.Helper()
	if err := e.poll(patience, holds); err != nil {
		e.t.Fatalf("waiting until %s: %v", what, err)
	}
}

// Until runs the clock through each timer until a condition holds, and fails if that takes more than limit.
// Real time does not count, so the limit means the same on any machine.
func (e *Env) Until(what string, limit time.Duration, holds func() bool) {
	e.t.Helper()
	defer e.Clock.Pause()()
	var held bool
	e.skip("waiting until "+what, func(ctx context.Context) (err error) {
		held, err = e.Clock.Run(ctx, e.Clock.Now().Add(limit), holds)
		return err
	})
	// No timer fires any more, but an event or kube-controller-manager may be slow.
	if !held && e.poll(patience, holds) != nil {
		e.t.Fatalf("waiting until %s: not within %s", what, limit)
	}
	// After a slow event, the condition may have come true in the middle of the operator's work.
	e.Settle()
}

// RunFor runs the clock through each timer for a time. An hour takes a few seconds.
func (e *Env) RunFor(d time.Duration) {
	e.t.Helper()
	e.skip("running the clock", func(ctx context.Context) error {
		_, err := e.Clock.Run(ctx, e.Clock.Now().Add(d), func() bool { return false })
		return err
	})
}

// Jump skips ahead at once, and each overdue timer fires once. The operator lists nothing meanwhile, so a key does
// not become unused by a jump. Its token lasts 7 days: for more than that, use Pass.
func (e *Env) Jump(d time.Duration) {
	e.t.Helper()
	e.skip("jumping", func(ctx context.Context) error { return e.Clock.Jump(ctx, e.Clock.Now().Add(d)) })
}

// Pass lets a long time go by, in jumps short enough for the operator to renew its token.
func (e *Env) Pass(d time.Duration) {
	e.t.Helper()
	for end := e.Clock.Now().Add(d); e.Clock.Now().Before(end); {
		e.Jump(min(24*time.Hour, end.Sub(e.Clock.Now())))
	}
}

// Settle waits until the operator is idle.
func (e *Env) Settle() {
	e.t.Helper()
	e.skip("settling", e.Clock.Settle)
}

// AwaitReason waits in real time until a key object has this reason for its latest spec, and returns the object.
func (e *Env) AwaitReason(name string, reason v1alpha1.Reason) (key *v1alpha1.CoderAIGatewayKey) {
	e.t.Helper()
	e.Eventually(name+" has the reason "+string(reason), func() bool {
		key = e.Key(name)
		return key.Status.ObservedGeneration == key.Generation && Reason(key.Status.Conditions) == reason
	})
	return key
}

// Reason returns the reason that the conditions share, or "" if there are none.
func Reason(conditions []metav1.Condition) v1alpha1.Reason {
	return v1alpha1.Reason(Ready(conditions).Reason)
}

// Ready returns the Ready condition, which is zero if there is none.
func Ready(conditions []metav1.Condition) metav1.Condition {
	if ready := meta.FindStatusCondition(conditions, v1alpha1.ConditionReady); ready != nil {
		return *ready
	}
	return metav1.Condition{}
}

func (e *Env) poll(timeout time.Duration, holds func() bool) error {
	return wait.PollUntilContextTimeout(e.t.Context(), 20*time.Millisecond, timeout, true,
		func(context.Context) (bool, error) { return holds(), nil })
}

func (e *Env) skip(what string, move func(context.Context) error) {
	e.t.Helper()
	if e.options.RealClock {
		e.t.Fatalf("%s: the real clock cannot skip; use Eventually", what)
	}
	ctx, cancel := context.WithTimeoutCause(e.t.Context(), 2*patience,
		errors.New("still busy after minutes of real time"))
	defer cancel()
	if err := move(ctx); err != nil {
		e.t.Fatalf("%s: %v", what, err)
	}
}
