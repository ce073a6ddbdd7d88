// Package history keeps status.history, the life of an object's last keys. It is pure.
package history

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
)

const maxEntries = 100

type (
	status = v1alpha1.CoderAIGatewayKeyStatus
	entry  = v1alpha1.CoderAIGatewayKeyHistoryEntry
)

func index(s *status, key string) int {
	return slices.IndexFunc(s.History, func(e entry) bool { return e.Name == key })
}

// Open returns the named key's entry, for editing. If there is none, it adds one and drops the oldest beyond the limit.
func Open(s *v1alpha1.CoderAIGatewayKeyStatus, key string) *v1alpha1.CoderAIGatewayKeyHistoryEntry {
	if i := index(s, key); i >= 0 {
		return &s.History[i]
	}
	added := entry{Name: key}
	if current := s.CurrentKey; current != nil && current.Name == key {
		added.IssuedAt = new(current.IssuedAt)
	}
	s.History = append(s.History[max(len(s.History)+1-maxEntries, 0):], added)
	return &s.History[len(s.History)-1]
}

// Reopen takes back the end of a key that Coder lists again.
func Reopen(s *v1alpha1.CoderAIGatewayKeyStatus, key string) {
	if i := index(s, key); i >= 0 && !isLeft(&s.History[i]) {
		s.History[i].End, s.History[i].EndedAt = "", nil
	}
}

// Has reports whether the named key has an entry.
func Has(s *v1alpha1.CoderAIGatewayKeyStatus, key string) bool { return index(s, key) >= 0 }

// NoteEnd says how and when a key has ended, and returns the end that its entry then has.
func NoteEnd(s *v1alpha1.CoderAIGatewayKeyStatus, key string, end v1alpha1.KeyEnd, at *metav1.Time) v1alpha1.KeyEnd {
	e := Open(s, key)
	if !isLeft(e) {
		e.End, e.EndedAt = end, at
	}
	return e.End
}

// isLeft is true for a key in a Coder that the object has left. What a copy of that Coder says is no news of it.
func isLeft(e *entry) bool { return e.End == v1alpha1.EndLeftToRecord }

// NoteIssue gives the current key its entry.
func NoteIssue(s *v1alpha1.CoderAIGatewayKeyStatus, cause v1alpha1.IssueCause) {
	e := Open(s, s.CurrentKey.Name)
	e.Cause, e.Trigger = cause, clip(s.LastHandledTrigger)
}

// IssuedAt is zero if status does not know.
func IssuedAt(s *v1alpha1.CoderAIGatewayKeyStatus, key string) time.Time {
	if current := s.CurrentKey; current != nil && current.Name == key {
		return current.IssuedAt.Time
	}
	if i := index(s, key); i >= 0 && s.History[i].IssuedAt != nil {
		return s.History[i].IssuedAt.Time
	}
	return time.Time{}
}

// HasTrigger reports whether some key was issued under a trigger that starts like this one.
func HasTrigger(s *v1alpha1.CoderAIGatewayKeyStatus, trigger string) bool {
	return slices.ContainsFunc(s.History, func(e entry) bool { return e.Trigger == clip(trigger) })
}

func clip(trigger string) string { return fmt.Sprintf("%.64s", trigger) }

// EndOf says how a key has ended that is gone from Coder, and that nobody revoked.
// It goes by status, so a crash after the delete does not change the answer.
func EndOf(
	s *v1alpha1.CoderAIGatewayKeyStatus, rotation v1alpha1.CoderAIGatewayKeyRotationSpec, key string, now time.Time,
) v1alpha1.KeyEnd {
	for _, old := range s.RetiringKeys {
		switch {
		case old.Name != key || now.Before(rotation.GraceEnd(old)):
		case old.Use == v1alpha1.UseNever || old.Use == v1alpha1.UseUnused:
			return v1alpha1.EndUnused
		case !now.Before(rotation.Deadline(old)):
			return v1alpha1.EndInUseAtDeadline
		}
	}
	return v1alpha1.EndDeletedInCoder
}
