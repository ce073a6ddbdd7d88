package kube

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/test/harness/fixture"
)

// A sink is an API server for Events. Its faults come before and after an Event is stored.
type sink struct {
	client.Client
	*Events
	before, after func(context.Context, *eventsv1.Event) error

	mu      sync.Mutex
	names   map[string]bool
	reasons []string
}

func (s *sink) Scheme() *runtime.Scheme { return scheme.Scheme }

func (s *sink) Create(ctx context.Context, object client.Object, _ ...client.CreateOption) error {
	event := object.(*eventsv1.Event)
	if len(validation.IsDNS1123Subdomain(event.Name)) > 0 {
		return apierrors.NewInvalid(event.GroupVersionKind().GroupKind(), event.Name, nil)
	}
	if err := s.before(ctx, event); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.names[event.Name] {
		return apierrors.NewAlreadyExists(eventsv1.Resource("events"), event.Name)
	}
	s.names[event.Name], s.reasons = true, append(s.reasons, event.Reason)
	return s.after(ctx, event)
}

func withSink(t *testing.T, test func(*testing.T, *sink)) {
	synctest.Test(t, func(t *testing.T) {
		works := func(context.Context, *eventsv1.Event) error { return nil }
		s := &sink{before: works, after: works, names: map[string]bool{}}
		s.Events = NewEvents(s, "test", time.Now)
		test(t, s)
	})
}

func (s *sink) start(t *testing.T) {
	var running sync.WaitGroup
	running.Go(func() { s.Run(t.Context()) })
	t.Cleanup(running.Wait)
}

func (s *sink) queue(namespace string, warning bool, reason string) {
	longest := strings.Repeat("a", 199) + "-" + strings.Repeat("a", 53)
	s.Event(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: longest}}, warning, reason, "")
}

func (s *sink) storedAfter(d time.Duration) []string {
	time.Sleep(d)
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reasons
}

var errLost = errors.New("connection reset")

func TestAFailedEventIsStoredOnce(t *testing.T) {
	withSink(t, func(t *testing.T, s *sink) {
		mended := time.Now().Add(10 * time.Minute)
		s.before = func(_ context.Context, event *eventsv1.Event) error {
			if time.Now().Before(mended) || event.Reason == "Refused" {
				return errLost
			}
			return nil
		}
		s.after = func(context.Context, *eventsv1.Event) error { return errLost }
		s.queue("a", true, "Refused")
		s.queue("a", false, "Issued")
		s.start(t)
		fixture.Same(t, s.storedAfter(15*time.Minute), []string{"Issued"})
		fixture.Same(t, s.storedAfter(maxEventAge), []string{"Issued"})
		fixture.Same(t, s.backlog.size, 0)
	})
}

func TestNamespacesThatHangHoldUpNoOther(t *testing.T) {
	withSink(t, func(t *testing.T, s *sink) {
		s.before = func(ctx context.Context, event *eventsv1.Event) error {
			if event.Namespace != "healthy" {
				<-ctx.Done()
			}
			return ctx.Err()
		}
		s.start(t)
		for i := range 1000 {
			s.queue(fmt.Sprint(i%20), true, "Hangs")
		}
		s.storedAfter(time.Minute)
		s.queue("healthy", false, "Issued")
		fixture.Same(t, s.storedAfter(0), []string{"Issued"})
	})
}

func TestOnlyNormalEventsTrailABurst(t *testing.T) {
	withSink(t, func(t *testing.T, s *sink) {
		burst := make([]string, 2*trickleRate)
		for i := range burst {
			burst[i] = fmt.Sprint("Issued", i)
			s.queue("a", false, burst[i])
		}
		s.queue("a", true, "Stuck")
		s.start(t)
		fixture.Same(t, s.storedAfter(burstGap/2), []string{"Stuck"})
		fixture.Same(t, s.storedAfter(burstGap), append([]string{"Stuck"}, burst...))
	})
}

func TestAnEventTrailsAnEndlessBurstOnlySoLong(t *testing.T) {
	withSink(t, func(t *testing.T, s *sink) {
		wave := func() {
			for range 2 * trickleRate {
				s.queue("a", false, "Issued")
			}
		}
		wave()
		s.start(t)
		for range maxTrail/trailCheck - 1 {
			fixture.Same(t, len(s.storedAfter(trailCheck)), 0)
			wave()
		}
		fixture.Same(t, len(s.storedAfter(trailCheck)), 2*trickleRate)
	})
}

func TestAFullBacklogDropsTheNormalEventsOfItsFullestNamespace(t *testing.T) {
	withSink(t, func(t *testing.T, s *sink) {
		s.queue("quiet", false, "Quiet")
		s.queue("loud", true, "Warning")
		for range maxQueued + 100 {
			s.queue("loud", false, "Loud")
		}
		s.queue("loud", true, "Warning")
		s.start(t)
		counts := map[string]int{}
		for _, reason := range s.storedAfter(burstGap) {
			counts[reason]++
		}
		fixture.Same(t, counts, map[string]int{"Quiet": 1, "Warning": 2, "Loud": maxQueued - 3})
	})
}
