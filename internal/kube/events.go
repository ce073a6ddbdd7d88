package kube

import (
	"context"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/reference"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
)

const (
	// maxEventNote is the API server's limit, in bytes.
	maxEventNote = 1024
	maxQueued    = 1 << 14
	// drainTimeout is how long shutdown waits for queued Events.
	drainTimeout = 2 * time.Second
)

// Events sends Events one at a time, so that in a burst they trail the keys instead of competing with them.
// client-go's recorder sends them all at once, keeps each in memory for minutes, and merges those of one reason,
// which loses the names of keys. Each Event is also a log line, so one that cannot be sent is dropped.
type Events struct {
	live     client.Client
	instance string
	now      func() time.Time
	queue    chan *queuedEvent
}

type queuedEvent struct {
	regarding       *corev1.ObjectReference
	at              time.Time
	warning         bool
	reason, message string
}

// NewEvents returns a sender, which sends while Run runs.
func NewEvents(live client.Client, instance string, now func() time.Time) *Events {
	return &Events{live, instance, now, make(chan *queuedEvent, maxQueued)}
}

// Event queues an Event.
func (e *Events) Event(object client.Object, warning bool, reason, message string) {
	regarding, err := reference.GetReference(e.live.Scheme(), object)
	if err != nil {
		return
	}
	select {
	case e.queue <- &queuedEvent{regarding, e.now(), warning, reason, message}:
	default:
	}
}

// Run sends until ctx ends, and then what is still queued.
func (e *Events) Run(ctx context.Context) {
	sending := context.WithoutCancel(ctx)
	for ctx.Err() == nil {
		select {
		case event := <-e.queue:
			e.send(sending, event)
		case <-ctx.Done():
		}
	}
	draining, cancel := context.WithTimeout(sending, drainTimeout)
	defer cancel()
	for len(e.queue) > 0 && draining.Err() == nil {
		e.send(draining, <-e.queue)
	}
}

func (e *Events) send(ctx context.Context, queued *queuedEvent) {
	event := &eventsv1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: queued.regarding.Namespace, GenerateName: queued.regarding.Name + "-"},
		EventTime:  metav1.NewMicroTime(queued.at), ReportingController: v1alpha1.Manager, ReportingInstance: e.instance,
		Regarding: *queued.regarding, Type: corev1.EventTypeNormal, Reason: queued.reason, Action: queued.reason, Note: queued.message,
	}
	if queued.warning {
		event.Type = corev1.EventTypeWarning
	}
	if len(event.Note) > maxEventNote {
		event.Note = strings.ToValidUTF8(event.Note[:maxEventNote-3], "") + "..."
	}
	if err := e.live.Create(ctx, event); err != nil {
		logr.FromContextOrDiscard(ctx).V(1).Info("Dropped an Event.", "reason", queued.reason, "cause", err.Error())
	}
}
