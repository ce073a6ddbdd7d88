package pool

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"coder-key-operator/internal/elastic"
	"coder-key-operator/internal/loop"
	"coder-key-operator/test/harness/fixture"
)

const workers = 4

// A bench is a running pool whose passes hang until they are released. Its clock is synctest's.
type bench struct {
	*Pool
	release chan struct{}
	urgent  sync.Map
	started atomic.Int32
	last    atomic.Value
}

func onBench(t *testing.T, test func(*testing.T, *bench)) {
	synctest.Test(t, func(t *testing.T) {
		b := &bench{release: make(chan struct{})}
		b.Pool = New(loop.Loop{Workers: workers, Reconcile: b.reconcile, Urgent: b.isUrgent}, NewQueue, time.Now)
		go b.Run(t.Context())
		test(t, b)
	})
}

func (b *bench) isUrgent(_ context.Context, name types.NamespacedName) bool {
	_, urgent := b.urgent.Load(name.Name)
	return urgent
}

func (b *bench) reconcile(ctx context.Context, name types.NamespacedName) (time.Time, error) {
	b.last.Store(name.Name)
	if b.started.Add(1) == 1 && name.Name == "panics" {
		panic("once")
	}
	select {
	case <-b.release:
	case <-ctx.Done():
	}
	return time.Time{}, nil
}

// wake returns how many passes have started when all has come to rest.
func (b *bench) wake(names ...string) int {
	for _, name := range names {
		b.Wake(types.NamespacedName{Name: name})
	}
	synctest.Wait()
	return int(b.started.Load())
}

func numbered(n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprint(i))
	}
	return names
}

func TestRoutinePassesAreBoundedUntilTheyHang(t *testing.T) {
	onBench(t, func(t *testing.T, b *bench) {
		fixture.Same(t, b.wake(numbered(100)...), workers)
		b.release <- struct{}{}
		fixture.Same(t, b.wake(), workers+1)
		time.Sleep(elastic.Patience)
		fixture.Same(t, b.wake(), 2*workers+1)
		close(b.release)
		fixture.Same(t, b.wake(), 100)
	})
}

func TestAnUrgentTargetWaitsBehindNothing(t *testing.T) {
	onBench(t, func(t *testing.T, b *bench) {
		b.wake(numbered(10_000)...)
		for i, name := range []string{"new", "9999"} {
			b.urgent.Store(name, true)
			fixture.Same(t, b.wake(name), workers+1+i)
			fixture.Same(t, b.last.Load(), any(name))
		}
	})
}

func TestATargetHasOnePassAtATimeAndLosesNoWakeUp(t *testing.T) {
	onBench(t, func(t *testing.T, b *bench) {
		b.wake("a")
		b.urgent.Store("a", true)
		fixture.Same(t, b.wake("a"), 1)
		b.release <- struct{}{}
		fixture.Same(t, b.wake(), 2)
		b.urgent.Clear()
		fixture.Same(t, b.wake("a", "a"), 2)
		close(b.release)
		fixture.Same(t, b.wake(), 3)
	})
}

func TestAPanicIsRetried(t *testing.T) {
	onBench(t, func(t *testing.T, b *bench) {
		fixture.Same(t, b.wake("panics"), 1)
		time.Sleep(time.Second)
		fixture.Same(t, b.wake(), 2)
	})
}
