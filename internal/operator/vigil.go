package operator

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"
)

// maxOutage is how long a watch may fail before the cache counts as broken.
const maxOutage = 20 * time.Second

// errStartOver ends a run after which the process begins another, with a new cache and nothing remembered.
var errStartOver = errors.New("starting over")

var errRestored = errors.New("the cluster has gone back in time, as it does when etcd is restored")

// A vigil ends a run whose cache can no longer be trusted.
type vigil struct {
	run context.Context
	end context.CancelCauseFunc

	mu    sync.Mutex
	feeds []*feed
	// leaseVersion is the resourceVersion of the lease when it was last read or written.
	leaseVersion string
}

func (v *vigil) startOver(cause error) { v.end(fmt.Errorf("%w: %w", errStartOver, cause)) }

func (v *vigil) newInformer(
	source toolscache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers toolscache.Indexers,
) toolscache.SharedIndexInformer {
	f := &feed{source: toolscache.ToListerWatcherWithContext(source), kind: fmt.Sprintf("%T", kind)}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.feeds = append(v.feeds, f)
	fed := &toolscache.ListWatch{ListWithContextFunc: f.list, WatchFuncWithContext: f.watch}
	return toolscache.NewSharedIndexInformer(fed, kind, resync, indexers)
}

func (v *vigil) checkOpened() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, f := range v.feeds {
		if !f.hasOpened.Load() {
			return fmt.Errorf("the watch of %s has not opened yet", f.kind)
		}
	}
	return nil
}

func (v *vigil) checkOutages() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, f := range v.feeds {
		if outage := f.outage(); outage > maxOutage {
			return fmt.Errorf("the watch of %s has been failing for %s", f.kind, outage.Round(time.Second))
		}
	}
	return nil
}

// keep lasts as long as the run.
func (v *vigil) keep() {
	wait.UntilWithContext(v.run, func(context.Context) {
		if err := v.checkOutages(); err != nil {
			v.startOver(err)
		}
	}, time.Second)
}

// sawChange notices a restore of etcd: nothing else takes an object's resourceVersion back.
func (v *vigil) sawChange(before, after string) {
	if order, _ := resourceversion.CompareResourceVersion(after, before); order < 0 {
		v.startOver(errRestored)
	}
}

// sawLease does so even while the watches are silent, at no request of its own: leader and standby both read the lease
// every few seconds, past the API server's cache. A lease that is gone has no version.
func (v *vigil) sawLease(version string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if version == "" && v.leaseVersion != "" {
		v.startOver(errRestored)
	}
	v.sawChange(v.leaseVersion, version)
	v.leaseVersion = version
}
