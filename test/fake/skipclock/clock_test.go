package skipclock_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"coder-key-operator/test/fake/skipclock"
)

func TestClock(t *testing.T) {
	const s = time.Second
	run := func(ctx context.Context, c *skipclock.Clock, end time.Time) error {
		_, err := c.Run(ctx, end, func() bool { return false })
		return err
	}
	tests := map[string]struct {
		work time.Duration // Real time that each pass takes.
		move func(ctx context.Context, c *skipclock.Clock, end time.Time) error
		want []time.Duration // When each pass of a 15 s poll ended.
	}{
		"running stops at every timer":      {move: run, want: []time.Duration{0, 15 * s, 30 * s, 45 * s}},
		"work in progress is never skipped": {work: 2 * s, move: run, want: []time.Duration{2 * s, 19 * s, 36 * s}},
		"a jump fires an overdue timer once": {
			move: func(ctx context.Context, c *skipclock.Clock, end time.Time) error { return c.Jump(ctx, end) },
			want: []time.Duration{0, 50 * s},
		},
		"timers fire in real time too": {
			move: func(context.Context, *skipclock.Clock, time.Time) error { time.Sleep(20 * s); return nil },
			want: []time.Duration{0, 15 * s},
		},
		"a paused clock ignores real time": {
			work: 20 * s,
			move: func(ctx context.Context, c *skipclock.Clock, end time.Time) error {
				defer c.Pause()()
				return run(ctx, c, end)
			},
			want: []time.Duration{0, 15 * s, 30 * s, 45 * s},
		},
		"an expected event holds skips back": {
			move: func(ctx context.Context, c *skipclock.Clock, end time.Time) error {
				c.Expect(16 * s)
				return c.Jump(ctx, end)
			},
			want: []time.Duration{0, 15 * s, 50 * s},
		},
		"a busy actor holds skips back": {
			move: func(ctx context.Context, c *skipclock.Clock, end time.Time) error {
				start := time.Now()
				c.AddActor(func(context.Context) (bool, error) { return time.Since(start) < 16*s, nil })
				return c.Jump(ctx, end)
			},
			want: []time.Duration{0, 15 * s, 50 * s},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				clock := skipclock.New()
				start, queue := clock.Now(), clock.NewQueue("poll")
				queue.Add(reconcile.Request{})
				var passes []time.Duration
				go func() {
					for item, shutdown := queue.Get(); !shutdown; item, shutdown = queue.Get() {
						time.Sleep(test.work)
						passes = append(passes, clock.Now().Sub(start).Round(s))
						queue.AddAfter(item, 15*s)
						queue.Done(item)
					}
				}()
				if err := test.move(t.Context(), clock, start.Add(50*s)); err != nil {
					t.Fatal(err)
				}
				queue.ShutDownWithDrain()
				if !slices.Equal(passes, test.want) {
					t.Errorf("passes ended at %v, want %v", passes, test.want)
				}
			})
		})
	}
}
