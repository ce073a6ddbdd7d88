package lifecycle

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
)

const maxHistory = 100

type historyEntry = v1alpha1.CoderAIGatewayKeyHistoryEntry

// startHistory gives an entry to a current key that is older than the history.
func startHistory(f Facts) (r result) {
	if current := f.status.CurrentKey; current != nil && len(f.status.History) == 0 {
		historyOf(r.edit(f), current.Name)
	}
	return r
}

// historyOf returns a key's entry in a status that may be edited, and adds one if there is none.
func historyOf(s *status, name string) *historyEntry {
	if i := slices.IndexFunc(s.History, func(entry historyEntry) bool { return entry.Name == name }); i >= 0 {
		return &s.History[i]
	}
	entry := historyEntry{Name: name}
	if current := s.CurrentKey; current != nil && current.Name == name {
		entry.IssuedAt = new(current.IssuedAt)
	}
	s.History = append(s.History[max(len(s.History)+1-maxHistory, 0):], entry)
	return &s.History[len(s.History)-1]
}

// issuedAt is zero if status does not know.
func (f Facts) issuedAt(key identity) time.Time {
	if current := f.status.CurrentKey; current != nil && current.Name == key.Name {
		return current.IssuedAt.Time
	}
	if i := slices.IndexFunc(f.status.History, func(entry historyEntry) bool { return entry.Name == key.Name }); i >= 0 {
		return timeOf(f.status.History[i].IssuedAt)
	}
	return time.Time{}
}

// endOf says how a key that is gone has ended. It goes by status, so a crash after the delete does not change it.
func (f Facts) endOf(key identity) v1alpha1.KeyEnd {
	i := slices.IndexFunc(f.status.RetiringKeys, func(other retiring) bool { return other.Name == key.Name })
	if f.isCondemned(key) {
		return v1alpha1.EndRevoked
	} else if i < 0 {
		return v1alpha1.EndDeletedInCoder
	}
	switch old, rotation := f.status.RetiringKeys[i], f.spec().Rotation; {
	case f.hasReached(rotation.GraceEnd(old)) && (old.Use == v1alpha1.UseNever || old.Use == v1alpha1.UseUnused):
		return v1alpha1.EndUnused
	case f.hasReached(rotation.Deadline(old)):
		return v1alpha1.EndInUseAtDeadline
	}
	return v1alpha1.EndDeletedInCoder
}

func endEvent(name string, end v1alpha1.KeyEnd) Event {
	event := Event{Reason: EventKeyRetired, Key: name, Cause: string(end)}
	event.Message = fmt.Sprintf("Key %s is deleted in Coder.", name)
	switch end {
	case v1alpha1.EndRevoked:
		event.Reason = EventKeyRevoked
	case v1alpha1.EndInUseAtDeadline:
		event.Warning, event.Reason = true, EventKeyDeletedInUse
		event.Message = "Gateways that are still on the replaced key exit now, at its deadline. " + event.Message
	case v1alpha1.EndDeletedInCoder:
		event.Message = fmt.Sprintf("Coder no longer lists replaced key %s.", name)
	default:
	}
	return event
}

// clip shortens a trigger for the history.
func clip(trigger string) string { return fmt.Sprintf("%.64s", trigger) }

func timeOf(t *metav1.Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.Time
}
