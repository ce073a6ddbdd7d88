package cli

import (
	"slices"
	"time"
)

// moment is something that happened to a key, or is due to.
type moment struct {
	Time  time.Time `json:"time"`
	Key   string    `json:"key,omitempty"`
	Event string    `json:"event"`
}

// timeline returns what status records of each key, and every deadline, in order of time.
func timeline(key *keyObject) []moment {
	status, rotation, moments := key.Status, key.Spec.Rotation, []moment{}
	add := func(at time.Time, name, event string) { moments = append(moments, moment{at.UTC(), name, event}) }
	due := func(at time.Time, name, event string) {
		if key.Spec.Suspend {
			event += " (held by suspend)"
		}
		add(at, name, event)
	}
	condemned := condemnedKeys(key)
	for _, old := range status.RetiringKeys {
		if condemned.has(old.CoderAIGatewayKeyIdentity) {
			add(old.ReplacedAt.Time, old.Name, "replaced, and to be deleted at once")
			continue
		}
		add(old.ReplacedAt.Time, old.Name, "replaced, and still valid")
		if graceEnd, deadline := rotation.GraceEnd(old), rotation.Deadline(old); deadline.After(graceEnd) {
			due(graceEnd, old.Name, "grace period ends; deleted once it is unused")
		}
		due(rotation.Deadline(old), old.Name, "deadline; deleted even if it is in use")
	}
	if current := status.CurrentKey; current != nil {
		event := "issued; in the Secret"
		if current.Gone {
			event = "issued; in the Secret, but since deleted in Coder"
		} else if condemned.has(current.CoderAIGatewayKeyIdentity) {
			event = "issued; in the Secret, and to be deleted at once"
		}
		add(current.IssuedAt.Time, current.Name, event)
		if at := nextRotation(key); at != nil {
			due(at.Time, current.Name, "scheduled rotation")
		}
	}
	for _, old := range inheritedKeys(key) {
		due(old.InheritedAt.Add(rotation.GracePeriod()), old.Name, "grace period ends; deleted once it is unused")
	}
	if pending := status.PendingKey; pending != nil {
		add(pending.CreateAttemptTime.Time, pending.Name, "requested from Coder")
	}
	if status.Retry != nil && key.DeletionTimestamp == nil {
		due(status.Retry.Time.Time, "", "next attempt to issue a key")
	}
	if key.DeletionTimestamp != nil {
		add(key.DeletionTimestamp.Time, "", "deletion of the object began")
	}
	slices.SortStableFunc(moments, func(a, b moment) int { return a.Time.Compare(b.Time) })
	return moments
}
