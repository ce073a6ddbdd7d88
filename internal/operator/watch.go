package operator

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
)

// steady is how long a watch must stay open to count as working.
const steady = time.Second

// A feed is an informer's lists and watches. It knows how long they have been failing, and after a failure it lists
// again: the API server may have come back on a restored etcd, where a watch from a resourceVersion of the future is
// accepted and stays silent. A watch that merely ended is resumed, since a busy API server ends many.
type feed struct {
	source    toolscache.ListerWatcherWithContext
	kind      string
	hasOpened atomic.Bool

	mu sync.Mutex
	// mayResume is true if the latest request succeeded.
	mayResume bool
	// openedAt is zero while no watch is open. downSince is the first failure since a steady watch.
	openedAt, downSince time.Time
}

func (f *feed) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	options.ResourceVersion = "" // The newest, whether or not that is above the last one seen.
	list, err := f.source.ListWithContext(ctx, options)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.mayResume = err == nil; err != nil {
		f.fail()
	}
	return list, err
}

func (f *feed) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	isList := options.SendInitialEvents != nil
	if isList {
		options.ResourceVersion = ""
	} else if !f.isResumable() {
		return nil, apierrors.NewResourceExpired("the API server was away")
	}
	opened, err := f.source.WatchWithContext(ctx, options)
	f.mu.Lock()
	defer f.mu.Unlock()
	// Some API servers refuse a watch that lists, or end it at once. That must not limit the time for the first list.
	counts := !isList || f.hasOpened.Load()
	if f.mayResume = err == nil; err != nil {
		if counts {
			f.fail()
		}
		return nil, err
	}
	f.hasOpened.Store(true)
	f.openedAt = time.Now()
	return stoppable{opened, sync.OnceFunc(func() { f.closed(counts) })}, nil
}

func (f *feed) isResumable() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.mayResume
}

func (f *feed) closed(counts bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.isSteady() {
		f.downSince = time.Time{}
	} else if counts {
		f.fail()
	}
	f.openedAt = time.Time{}
}

// outage returns how long the feed has had no steady watch.
func (f *feed) outage() time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.isSteady() || f.downSince.IsZero() {
		return 0
	}
	return time.Since(f.downSince)
}

// These need the lock.

func (f *feed) isSteady() bool { return !f.openedAt.IsZero() && time.Since(f.openedAt) >= steady }

func (f *feed) fail() {
	if f.downSince.IsZero() {
		f.downSince = time.Now()
	}
}

// A stoppable reports its end. An informer stops each watch that it is done with, for whatever reason.
type stoppable struct {
	watch.Interface
	stopped func()
}

func (s stoppable) Stop() {
	s.Interface.Stop()
	s.stopped()
}
