package cli

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
)

// description is a key object with what status NAME adds to it. Its JSON is a superset of the object's.
type description struct {
	*v1alpha1.CoderAIGatewayKey
	// Consumers, as Kind/name, is nil if they could not be listed.
	Consumers []string `json:"consumers"`
	Timeline  []moment `json:"timeline"`
	NextStep  string   `json:"nextStep"`
}

// moment is something that happened to a key, or is due to.
type moment struct {
	Time  time.Time `json:"time"`
	Key   string    `json:"key,omitempty"`
	Event string    `json:"event"`
}

func (s *session) describe(ctx context.Context, name string) error {
	key, err := s.getKey(ctx, name)
	if err != nil {
		return err
	}
	var plane v1alpha1.CoderControlPlane
	var planeErr error
	var reads sync.WaitGroup
	reads.Go(func() { planeErr = s.get(ctx, key.Spec.ControlPlaneRef.Name, &plane) })
	consumers := s.consumerNames(ctx, key)
	reads.Wait()

	d := description{key, consumers, timeline(key), s.nextStep(key, consumers)}
	if s.format == "" {
		s.printDescription(d, s.controlPlaneLine(&plane, planeErr))
	} else {
		s.printable(key)
		if err := s.data(d); err != nil {
			return err
		}
	}
	if keyState(key).needsAttention() {
		return errFindings
	}
	return nil
}

func (s *session) consumerNames(ctx context.Context, key *v1alpha1.CoderAIGatewayKey) []string {
	workloads, err := s.consumersOf(ctx, key)
	if err != nil {
		s.warnf("the consumers are not known: %v", err)
		return nil
	}
	names := []string{}
	for _, workload := range workloads {
		names = append(names, workload.String())
	}
	return names
}

func (s *session) printDescription(d description, controlPlane string) {
	state, consumers := keyState(d.CoderAIGatewayKey), "unknown"
	if d.Consumers != nil {
		consumers = listOrNone(d.Consumers)
	}
	if !d.Spec.RestartsConsumers() {
		consumers += " (restartConsumers is off)"
	}
	s.table([][]string{
		{"Name:", d.Namespace + "/" + d.Name},
		{"Ready:", string(readiness(state))},
		{"State:", state.String()},
		{"Secret:", d.Spec.SecretName},
		{"Consumers:", consumers},
		{"Rotation:", schedule(d.Spec)},
		{"Control plane:", controlPlane},
	})
	if len(d.Timeline) > 0 {
		rows := [][]string{{"TIME", "WHEN", "KEY", "EVENT"}}
		for _, m := range d.Timeline {
			rows = append(rows, []string{condition.Time(m.Time), relative(m.Time, s.now()), m.Key, m.Event})
		}
		s.printf("")
		s.table(rows)
	}
	s.printf("")
	s.printf("Next step: %s", d.NextStep)
}

func (s *session) controlPlaneLine(plane *v1alpha1.CoderControlPlane, err error) string {
	if err != nil {
		return hideCredentials(err.Error())
	}
	if state := controlPlaneState(plane); !state.healthy() {
		return fmt.Sprintf("%s (%s)", plane.Name, state)
	}
	line := fmt.Sprintf("%s, %s as %s", plane.Name, plane.Status.URL, plane.Status.Username)
	if expiry := plane.Status.TokenExpiryTime; expiry != nil && !plane.Spec.RenewsToken() {
		line += ", token expires " + relative(expiry.Time, s.now())
	}
	return line
}

func schedule(spec v1alpha1.CoderAIGatewayKeySpec) string {
	text := "on request only"
	if interval := spec.Rotation.Interval(); interval > 0 {
		text = "every " + span(interval)
		if window := spec.Rotation.Window; window != nil {
			text += fmt.Sprintf(", within %s of %q (%s)", span(time.Duration(window.DurationSeconds)*time.Second), window.Schedule, window.TimeZone)
		}
	}
	if spec.Suspend {
		text += "; suspended"
	}
	return text
}

// timeline returns what status records of each key, and every deadline, in order of time.
func timeline(key *v1alpha1.CoderAIGatewayKey) []moment {
	status, rotation, moments := key.Status, key.Spec.Rotation, []moment{}
	add := func(at time.Time, name, event string) { moments = append(moments, moment{at.UTC(), name, event}) }
	due := func(at time.Time, name, event string) {
		if key.Spec.Suspend {
			event += " (held by suspend)"
		}
		add(at, name, event)
	}
	doomed := doomedKeys(key)
	for _, old := range status.RetiringKeys {
		if doomed.has(old.CoderAIGatewayKeyIdentity) {
			add(old.ReplacedAt.Time, old.Name, "replaced, and to be deleted at once")
			continue
		}
		add(old.ReplacedAt.Time, old.Name, "replaced, and still valid")
		if graceEnd, deadline := rotation.GraceEnd(old), rotation.Deadline(old); deadline.After(graceEnd) {
			due(graceEnd, old.Name, "grace period ends; deleted as soon as it is unused")
		}
		due(rotation.Deadline(old), old.Name, "deadline; deleted even if it is in use")
	}
	if current := status.CurrentKey; current != nil {
		event := "issued; in the Secret"
		if current.Revoked {
			event = "issued; in the Secret, but since deleted in Coder"
		} else if doomed.has(current.CoderAIGatewayKeyIdentity) {
			event = "issued; in the Secret, and to be deleted at once"
		}
		add(current.IssuedAt.Time, current.Name, event)
		if at := nextRotation(key); at != nil {
			due(at.Time, current.Name, "scheduled rotation")
		}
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
