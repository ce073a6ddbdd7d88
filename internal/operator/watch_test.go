package operator

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"

	"coder-key-operator/test/harness/fixture"
)

func TestAWatchIsResumedUnlessTheAPIServerWasAway(t *testing.T) {
	for _, wasAway := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			var refusal error
			f := &feed{source: &toolscache.ListWatch{
				WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) {
					return watch.NewFake(), refusal
				},
			}}
			resume := func() bool {
				_, err := f.watch(t.Context(), metav1.ListOptions{ResourceVersion: "7"})
				return err == nil
			}
			first, err := f.watch(t.Context(), metav1.ListOptions{SendInitialEvents: new(true)})
			fixture.Same(t, err, nil)
			time.Sleep(steady)
			first.Stop()
			if wasAway {
				refusal = errors.New("connection refused")
				fixture.Same(t, resume(), false)
				refusal = nil
			}
			fixture.Same(t, resume(), !wasAway)
			time.Sleep(time.Minute)
			fixture.Same(t, f.outage() > maxOutage, wasAway)
		})
	}
}

func TestTheFirstListMayTakeAnyTime(t *testing.T) {
	for _, refusal := range []error{nil, errors.New("no watch that lists")} {
		synctest.Test(t, func(t *testing.T) {
			f := &feed{source: &toolscache.ListWatch{
				WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) {
					return watch.NewFake(), refusal
				},
			}}
			if opened, err := f.watch(t.Context(), metav1.ListOptions{SendInitialEvents: new(true)}); err == nil {
				opened.Stop()
			}
			time.Sleep(time.Hour)
			fixture.Same(t, f.outage(), 0)
		})
	}
}

func TestALeaseThatGoesBackEndsTheRun(t *testing.T) {
	for versions, want := range map[[3]string]bool{
		{"", "", "9"}: false, {"9", "9", "10"}: false, {"9", "10", "9"}: true, {"9", "10", ""}: true,
	} {
		ctx, end := context.WithCancelCause(t.Context())
		v := &vigil{run: ctx, end: end}
		for _, version := range versions {
			v.sawLease(version)
		}
		fixture.Same(t, errors.Is(context.Cause(ctx), errStartOver), want)
	}
}
