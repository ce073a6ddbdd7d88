package kube

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/tools/reference"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/elastic"
	"coder-key-operator/internal/timing"
)

const (
	// maxEventNote is the API server's limit, in bytes.
	maxEventNote = 1024
	maxSending   = 8
	// A burst lasts while Events come faster than trickleRate a second, and for burstGap more.
	trickleRate = 10
	burstGap    = time.Second
	// maxTrail is how long a Normal Event may wait for a burst to end.
	maxTrail    = 30 * time.Second
	trailCheck  = 250 * time.Millisecond
	maxEventAge = time.Hour
	// drainTimeout is how long shutdown waits for queued Events.
	drainTimeout = 5 * time.Second
)

// Events sends the Events of each namespace one at a time, and apart from those of all others. client-go's recorder
// sends all at once, keeps each in memory for minutes, and merges those of one reason, which loses the names of keys.
// Its waits are in real time.
type Events struct {
	live     client.Client
	instance string
	now      func() time.Time
	limit    *elastic.Limit
	backlog  backlog
	// arrived says that the backlog may have a namespace with no sender.
	arrived chan struct{}
	// An Event beyond the trickle shows a burst, whose keys are better work for the API server than their Events.
	trickle  *rate.Limiter
	burstEnd atomic.Int64
}

type queuedEvent struct {
	// name is the same in each attempt, so that a lost answer makes no duplicate.
	name            string
	regarding       *corev1.ObjectReference
	at, queuedAt    time.Time
	warning, failed bool
	reason, message string
}

// NewEvents returns a sender, which sends while Run runs.
func NewEvents(live client.Client, instance string, now func() time.Time) *Events {
	return &Events{
		live: live, instance: instance, now: now, trickle: rate.NewLimiter(trickleRate, trickleRate),
		limit: elastic.NewLimit(maxSending), arrived: make(chan struct{}, 1),
	}
}

// Event queues an Event.
func (e *Events) Event(object client.Object, warning bool, reason, message string) {
	regarding, err := reference.GetReference(e.live.Scheme(), object)
	if err != nil {
		return
	}
	if len(message) > maxEventNote {
		message = strings.ToValidUTF8(message[:maxEventNote-3], "") + "..."
	}
	if !e.trickle.Allow() {
		e.burstEnd.Store(time.Now().Add(burstGap).UnixNano())
	}
	at, stem := e.now(), strings.TrimRight(fmt.Sprintf("%.200s", regarding.Name), "-.")
	name := fmt.Sprintf("%s.%x%s", stem, at.UnixNano(), rand.String(10))
	e.backlog.add(&queuedEvent{name, regarding, at, time.Now(), warning, false, reason, message})
	select {
	case e.arrived <- struct{}{}:
	default:
	}
}

// Run sends until ctx ends, and then what is still queued.
func (e *Events) Run(ctx context.Context) {
	sending, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	var senders sync.WaitGroup
	for running := true; running; {
		select {
		case <-e.arrived:
		case <-ctx.Done():
			running = false
		}
		for _, namespace := range e.backlog.claim() {
			senders.Go(func() { e.serve(sending, namespace) })
		}
	}
	defer time.AfterFunc(drainTimeout, stop).Stop()
	senders.Wait()
}

// serve sends a namespace's Events until it has none.
func (e *Events) serve(ctx context.Context, namespace string) {
	for failures := 0; ctx.Err() == nil; {
		event := e.backlog.take(namespace)
		if event == nil {
			return
		}
		if !event.warning && time.Since(event.queuedAt) < maxTrail && time.Now().UnixNano() < e.burstEnd.Load() {
			e.backlog.putFirst(event)
			pause(ctx, trailCheck)
			continue
		}
		switch err := e.send(ctx, event); {
		case err == nil:
			failures = 0
		case isFinal(err) || time.Since(event.queuedAt) > maxEventAge:
			// Each Event is also a log line. The cause is left out, because a webhook may quote anything in it.
			logr.FromContextOrDiscard(ctx).V(1).Info("Dropped an Event.",
				"namespace", namespace, "reason", event.reason, "cause", apierrors.ReasonForError(err))
		default:
			failures++
			event.failed = true
			e.backlog.add(event)
			pause(ctx, timing.Backoff(failures, timing.Recheck))
		}
	}
}

func (e *Events) send(ctx context.Context, queued *queuedEvent) error {
	_, leave, err := e.limit.Enter(ctx)
	if err != nil {
		return err
	}
	defer leave()
	event := &eventsv1.Event{
		ObjectMeta:          metav1.ObjectMeta{Namespace: queued.regarding.Namespace, Name: queued.name},
		EventTime:           metav1.NewMicroTime(queued.at),
		ReportingController: v1alpha1.Manager, ReportingInstance: e.instance,
		Regarding: *queued.regarding, Type: corev1.EventTypeNormal,
		Reason: queued.reason, Action: queued.reason, Note: queued.message,
	}
	if queued.warning {
		event.Type = corev1.EventTypeWarning
	}
	return client.IgnoreAlreadyExists(e.live.Create(ctx, event))
}

// isFinal is true if the namespace is going or gone, or the Event itself is refused.
func isFinal(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsNotFound(err) ||
		apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
