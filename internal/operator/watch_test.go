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

func TestOnlyAWatchThatRanItsTimeIsResumed(t *testing.T) {
	for lasted, want := range map[time.Duration]bool{
		time.Second: false, time.Minute: false, 5 * time.Minute: true, 6 * time.Minute: false,
	} {
		synctest.Test(t, func(t *testing.T) {
			f := &feed{source: &toolscache.ListWatch{
				WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) {
					return watch.NewFake(), nil
				},
			}}
			first, err := f.watch(t.Context(),
				metav1.ListOptions{SendInitialEvents: new(true), TimeoutSeconds: new(int64(300))})
			fixture.Same(t, err, nil)
			time.Sleep(lasted)
			first.Stop()
			fixture.Same(t, f.outage(), 0)
			_, err = f.watch(t.Context(), metav1.ListOptions{ResourceVersion: "7"})
			fixture.Same(t, err == nil, want)
			time.Sleep(time.Minute)
			fixture.Same(t, f.outage() == 0, want)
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
