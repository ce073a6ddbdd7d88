package kube

import (
	"slices"
	"sync"
)

const maxQueued = 1 << 14

// A backlog holds up to maxQueued Events, by namespace.
type backlog struct {
	mu sync.Mutex
	// outboxes has each namespace that has a sender or needs one. Those that need one are also unclaimed.
	outboxes  map[string]*outbox
	unclaimed []string
	size      int
}

// An outbox has a namespace's Events, oldest first.
type outbox struct{ all []*queuedEvent }

func (b *backlog) add(event *queuedEvent) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if namespace := event.regarding.Namespace; b.outboxes[namespace] == nil {
		if b.outboxes == nil {
			b.outboxes = map[string]*outbox{}
		}
		b.outboxes[namespace], b.unclaimed = &outbox{}, append(b.unclaimed, namespace)
	}
	b.insert(event, false)
}

// claim returns the namespaces that need a sender. Each keeps it until take returns nil.
func (b *backlog) claim() (namespaces []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	namespaces, b.unclaimed = b.unclaimed, nil
	return namespaces
}

// take removes a namespace's first Warning, or else its first Event.
// A Warning that has failed takes its turn among all, so that one which always fails holds up no other for good.
func (b *backlog) take(namespace string) *queuedEvent {
	b.mu.Lock()
	defer b.mu.Unlock()
	box := b.outboxes[namespace]
	if len(box.all) == 0 {
		delete(b.outboxes, namespace)
		return nil
	}
	return b.remove(box, func(event *queuedEvent) bool { return event.warning && !event.failed })
}

// putFirst returns an Event that was not tried.
func (b *backlog) putFirst(event *queuedEvent) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.insert(event, true)
}

// The rest needs the lock.

func (b *backlog) insert(event *queuedEvent, first bool) {
	box := b.outboxes[event.regarding.Namespace]
	if first {
		box.all = slices.Insert(box.all, 0, event)
	} else {
		box.all = append(box.all, event)
	}
	if b.size++; b.size > maxQueued {
		b.evict()
	}
}

// evict makes the namespace that has most Events pay: with a Normal one, if it has any.
func (b *backlog) evict() {
	fullest := &outbox{}
	for _, box := range b.outboxes {
		if len(box.all) > len(fullest.all) {
			fullest = box
		}
	}
	b.remove(fullest, func(event *queuedEvent) bool { return !event.warning })
}

// remove takes out the first Event that is preferred, or else the first of all.
func (b *backlog) remove(box *outbox, preferred func(*queuedEvent) bool) *queuedEvent {
	i := max(slices.IndexFunc(box.all, preferred), 0)
	event := box.all[i]
	box.all = slices.Delete(box.all, i, i+1)
	b.size--
	return event
}
