package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/presence"
)

// description is a key object with what status NAME adds to it. Its JSON is a superset of the object's.
type description struct {
	*keyObject
	// Consumers, as Kind/name, is nil if they could not be listed.
	Consumers []string        `json:"consumers"`
	Operator  presence.Answer `json:"operator"`
	Timeline  []moment        `json:"timeline"`
	Findings  []finding       `json:"findings"`
	NextStep  string          `json:"nextStep"`

	plane    *controlPlane // nil if it could not be read
	progress []v1alpha1.CoderConsumer
}

func (s *session) describe(ctx context.Context, key *keyObject, around surroundings) error {
	readers := s.scanReaders(ctx, key)
	if readers.err != nil {
		s.warnf("the consumers are not known in full: %v", readers.err)
	}
	d := s.descriptionOf(key, around, readers)
	if s.format == "" {
		s.printDescription(d)
	}
	s.printable(key)
	if err := s.data(d); err != nil {
		return err
	}
	if slices.ContainsFunc(d.Findings, isUrgent) {
		return errFindings
	}
	return nil
}

func (s *session) descriptionOf(key *keyObject, around surroundings, readers scan) description {
	operator := around.operators.For(key.Namespace)
	d := description{keyObject: key, Operator: operator, Timeline: timeline(key), plane: around.byName[planeOf(key)]}
	if names := readers.names(); readers.err == nil || len(names) > 0 {
		d.Consumers = append([]string{}, names...)
	}
	// The findings take those left behind for consumers that only a person can move.
	judged := key.DeepCopy()
	for _, c := range s.leftBehind(key, readers) {
		c.State, c.Message = v1alpha1.ConsumerManual, "The operator is not restarting it."
		judged.Status.Consumers = append(judged.Status.Consumers, c)
	}
	d.progress = judged.Status.Consumers
	d.Findings = append([]finding{}, urgentFirst(
		s.operatorFindings(operator), s.keyFindings(judged, operator), s.planeFindingsFor(planeOf(key), around))...)
	if len(d.Findings) == 0 && d.Consumers != nil && len(d.Consumers) == 0 {
		d.Findings = found("NoConsumer", false, "No workload uses the Secret yet. "+
			"Give the gateway's Helm chart aigateway.keySecret.name=%s.", key.Spec.SecretName)
	}
	steps := make([]string, len(d.Findings))
	for i, f := range d.Findings {
		steps[i] = f.Text
	}
	d.NextStep = cmp.Or(strings.Join(steps, " "), "None.")
	return d
}

func (s *session) printDescription(d description) {
	field := func(t tone, name, value string) { s.paragraph(t, fmt.Sprintf("%-11s", name+":"), "%s", value) }
	field(plain, "Name", d.Namespace+"/"+d.Name)
	t, state := d.stateLine()
	field(t, "State", state)
	field(plain, "Secret", d.Spec.SecretName)
	field(plain, "Rotation", rotationLine(d.Spec))
	field(plain, "Coder", s.controlPlaneLine(d))
	field(toneIf(d.Operator.State != presence.Alive, urgent), "Operator", operatorLine(d.Operator))
	s.printKeys(d)
	s.printConsumers(d)
	s.printf("")
	if len(d.Findings) == 0 {
		s.paragraph(good, "Next step: ", "%s", d.NextStep)
	}
	label := "Next step: "
	for _, f := range d.Findings {
		s.paragraph(f.tone(), label, "%s", f.Text)
		label = "Also:      "
	}
}

// stateLine has the operator's message only if no finding could contradict it.
func (d description) stateLine() (tone, string) {
	state := keyState(d.keyObject)
	if !slices.ContainsFunc(d.Findings, isUrgent) {
		if state.Settled() && state.observed && isRolloutOver(d.keyObject) {
			return plain, state.String()
		}
		return caution, cmp.Or(string(state.Reason), state.String())
	}
	secret := "the Secret holds a working key"
	switch {
	case !state.ready:
		secret = "not Ready"
	case d.Operator.State != presence.Alive:
		secret = "it was Ready when the operator last looked"
	case revokesCurrentKey(d.keyObject):
		secret = "the key in the Secret is to be revoked"
	}
	return urgent, fmt.Sprintf("A person is needed (%s); %s", d.Findings[0].Kind, secret)
}

func rotationLine(spec v1alpha1.CoderAIGatewayKeySpec) string {
	text := "on request only"
	if interval := spec.Rotation.Interval(); interval > 0 {
		text = "every " + span(interval)
		if window := spec.Rotation.Window; window != nil {
			text += fmt.Sprintf(", within %s of %q (%s)",
				span(time.Duration(window.DurationSeconds)*time.Second), window.Schedule, window.TimeZone)
		}
	}
	if spec.Suspend {
		text += "; suspended"
	}
	return text
}

func (s *session) controlPlaneLine(d description) string {
	line := "control plane " + d.Spec.ControlPlaneRef.Name
	if d.plane == nil {
		return line
	}
	status := d.plane.Status
	if status.URL != "" {
		line = status.URL + ", through " + line
	}
	if source := d.plane.Spec.SharedFrom; source != nil {
		line += fmt.Sprintf(", shared from %s/%s", source.Namespace, source.Name)
	} else if status.Username != "" {
		line += " as " + status.Username
	}
	if expiry := status.TokenExpiryTime; expiry != nil && !d.plane.Spec.RenewsToken() {
		line += "; token expiry " + relative(expiry.Time, s.now())
	}
	return line
}

// printKeys shows each key, the newest first, with its part of the timeline.
func (s *session) printKeys(d description) {
	show := func(t tone, name, heading string) {
		s.printf("")
		s.paragraph(t, "", "%s", heading)
		for _, m := range d.Timeline {
			if m.Key == name {
				label := fmt.Sprintf("  %s  %-9s  ", condition.Time(m.Time), relative(m.Time, s.now()))
				s.paragraph(plain, label, "%s", m.Event)
			}
		}
	}
	status := d.Status
	if slices.ContainsFunc(d.Timeline, func(m moment) bool { return m.Key == "" }) {
		show(plain, "", "The object:")
	}
	if pending := status.PendingKey; pending != nil {
		show(plain, pending.Name, "Pending key "+pending.Name)
	}
	if current := status.CurrentKey; current != nil && current.Gone {
		show(urgent, current.Name, "Current key "+current.Name+": "+useOf(v1alpha1.UseGone))
	} else if current != nil {
		show(plain, current.Name, "Current key "+current.Name+": "+useOf(current.Use))
	}
	for _, old := range slices.Backward(status.RetiringKeys) {
		show(toneIf(old.Use == v1alpha1.UseInUse, caution), old.Name, "Old key "+old.Name+": "+useOf(old.Use))
	}
	for _, old := range formerKeys(d.keyObject) {
		role := "Inherited key "
		if old.inheritedAt.IsZero() {
			role = "Handed-over key "
		}
		show(toneIf(old.use == v1alpha1.UseInUse, caution), old.name, role+old.name+": "+useOf(old.use))
	}
}

func useOf(use v1alpha1.KeyUse) string {
	return cmp.Or(map[v1alpha1.KeyUse]string{
		v1alpha1.UseInUse: "in use", v1alpha1.UseUnused: "unused", v1alpha1.UseNever: "never used",
		v1alpha1.UseGone: "deleted in Coder",
	}[use], "use not known yet")
}

func (s *session) printConsumers(d description) {
	heading, followed := "Consumers:", namesOf(d.progress)
	if !d.Spec.RestartsConsumers() {
		heading = "Consumers (restartConsumers is off):"
	}
	switch {
	case len(followed) > 0:
	case d.Consumers == nil:
		heading += " unknown"
	case len(d.Consumers) == 0:
		heading += " none"
	}
	s.printf("")
	s.printf("%s", heading)
	for _, c := range d.progress {
		t := map[v1alpha1.ConsumerState]tone{v1alpha1.ConsumerStuck: urgent, v1alpha1.ConsumerManual: urgent}[c.State]
		line := consumerLine(c)
		if at := c.LastProgressTime; at != nil && c.State == v1alpha1.ConsumerDone {
			// The operator stops looking once all are Done, so the counts grow old.
			line += " That is as of " + relative(at.Time, s.now()) + "."
		}
		s.paragraph(t, "- ", "%s", line)
		if pods := oldPodsOf(c); pods != "" {
			s.paragraph(t, "  On an old key: ", "%s", pods)
		}
	}
	for _, name := range d.Consumers {
		if !slices.Contains(followed, name) {
			s.paragraph(plain, "- ", "%s", name)
		}
	}
}

func oldPodsOf(c v1alpha1.CoderConsumer) string {
	pods := strings.Join(c.OldPods, ", ")
	if more := int(c.OldPodCount) - len(c.OldPods); more > 0 {
		pods += fmt.Sprintf(" and %d more", more)
	}
	return pods
}
