package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/internal/presence"
)

const (
	none = "-"
	// explainedFindings is how many findings a list spells out. Its table has a word for every object.
	explainedFindings = 10
)

func (s *session) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [NAME]",
		Short: "List key objects, or show one in full",
		Long: `List key objects, or show one: its keys and their deadlines, how far each
consumer has come, and the next step.
The exit code is 3 whenever a person is needed.`,
		Example: s.examples("status -A", "status ai-gateway-key -n coder"),
	}
	s.addFilterFlags(cmd)
	return s.clusterCommand(cmd, s.dialed(func(ctx context.Context, name string) error {
		keys, around, err := s.selectAndSurvey(ctx, name)
		switch {
		case err != nil:
			return err
		case name != "":
			return s.describe(ctx, keys.items[0], around)
		default:
			return s.showKeys(keys, around)
		}
	}))
}

// selectAndSurvey sends its requests side by side. Their number does not depend on that of the objects.
func (s *session) selectAndSurvey(ctx context.Context, name string) (listing[keyObject], surroundings, error) {
	var around surroundings
	var surveying sync.WaitGroup
	surveying.Go(func() { around = s.survey(ctx) })
	keys, err := s.selectKeys(ctx, name)
	surveying.Wait()
	return keys, around, err
}

// overview is what status says of many objects.
type overview struct {
	rows  [][]string
	tones []tone
	// notes has each finding once, with the objects that it is about, if it is not about an operator.
	notes  remarks
	urgent map[string]bool
	// needy are the key objects that need a person.
	needy []client.ObjectKey
	// running has a line for each operator that runs.
	running []string
}

func (s *session) showKeys(keys listing[keyObject], around surroundings) error {
	o := s.overviewOf(keys, around)
	switch {
	case s.format != "":
		if err := s.data(s.printableList(keys.items)); err != nil {
			return err
		}
	case len(o.rows) == 1:
		s.notef("%s.", capitalized(s.noneSelected()))
	default:
		s.table(fitted(o.rows, slices.Index(o.rows[0], "STATE")+1), o.tones...)
	}
	s.printNotes(o)
	if len(o.urgent) > 0 {
		return errFindings
	}
	return nil
}

func (s *session) overviewOf(keys listing[keyObject], around surroundings) *overview {
	o := &overview{urgent: map[string]bool{}}
	o.addRow(s, plain, "NAMESPACE", "NAME", "STATE", "KEY AGE", "ROTATION", "OLD KEYS")
	if s.selector == "" {
		for _, plane := range around.planes.items {
			o.noteOperator(s, around.operators.For(plane.Namespace))
			o.note(s.planeFindings(plane), s.placeOf(plane.Namespace))
		}
		for _, u := range around.planes.unreadable {
			o.note(s.planeFindingsFor(u.ObjectKey, around), s.placeOf(u.Namespace))
		}
	}
	for _, key := range keys.items {
		operator := around.operators.For(key.Namespace)
		own, ofPlane := s.keyFindings(key, operator), s.planeFindingsFor(planeOf(key), around)
		ofOperator := o.noteOperator(s, operator)
		o.note(ofPlane, s.placeOf(key.Namespace))
		if len(own) > 0 && own[0].Urgent {
			o.note(own[:1], s.nameOf(key))
		}
		o.addKey(s, key, urgentFirst(own, ofOperator, ofPlane))
	}
	for _, u := range keys.unreadable {
		o.needy = append(o.needy, u.ObjectKey)
		o.addRow(s, urgent, u.Namespace, u.Name, "Unreadable", none, none, none)
		o.note(found("Unreadable", true, "%s.", capitalized(u.Error())), s.qualified(u.ObjectKey))
	}
	return o
}

// placeOf names a namespace, unless the command looks at no other.
func (s *session) placeOf(namespace string) string {
	if s.allNamespaces {
		return namespace
	}
	return ""
}

func (o *overview) addKey(s *session, key *keyObject, findings []finding) {
	state, t, age, next := cmp.Or(string(keyState(key).Reason), none), plain, none, none
	if len(findings) > 0 {
		state, t = findings[0].Kind, findings[0].tone()
	}
	if t == urgent {
		o.needy = append(o.needy, client.ObjectKeyFromObject(key))
	}
	if current := key.Status.CurrentKey; current != nil {
		age = duration.HumanDuration(max(s.now().Sub(current.IssuedAt.Time), 0))
	}
	if at := nextRotation(key); at != nil {
		next = relative(at.Time, s.now())
	}
	old := len(key.Status.RetiringKeys) + len(formerKeys(key))
	o.addRow(s, t, key.Namespace, key.Name, state, age, next, strconv.Itoa(old))
}

func (o *overview) addRow(s *session, t tone, cells ...string) {
	if !s.allNamespaces {
		cells = cells[1:]
	}
	o.rows, o.tones = append(o.rows, cells), append(o.tones, t)
}

func (o *overview) note(findings []finding, about string) {
	for _, f := range findings {
		if names := o.notes.names[f.Text]; !slices.Contains(names, about) {
			o.notes.add(f.Text, about)
		}
		if f.Urgent {
			o.urgent[f.Text] = true
		}
	}
}

func (o *overview) noteOperator(s *session, operator presence.Answer) []finding {
	findings := s.operatorFindings(operator)
	o.note(findings, "")
	if line := operatorLine(operator); len(findings) == 0 && !slices.Contains(o.running, line) {
		o.running = append(o.running, line)
	}
	return findings
}

// printNotes writes to standard error, so that standard output is only the table.
func (s *session) printNotes(o *overview) {
	aside := console{out: s.err}
	for _, line := range o.running {
		aside.paragraph(plain, "Operator: ", "%s", line)
	}
	for _, text := range o.notes.texts[:min(len(o.notes.texts), explainedFindings)] {
		t := finding{Urgent: o.urgent[text]}.tone()
		if about := some(o.notes.names[text]); about != "" {
			text = about + ": " + text
		}
		aside.paragraph(t, "- ", "%s", text)
	}
	if more := len(o.notes.texts) - explainedFindings; more > 0 {
		aside.paragraph(caution, "- ", "And %s.", count(more, "more finding"))
	}
	if len(o.needy) > 0 {
		first := o.needy[0]
		aside.paragraph(urgent, "", "A person is needed for %s. Start with %s.",
			count(len(o.needy), "key object"), s.within(first.Namespace).suggest("status", first.Name))
	}
}

// operatorLine says how old all that status shows may be.
func operatorLine(operator presence.Answer) string {
	seen := duration.HumanDuration(operator.Silence) + " ago"
	switch state := operator.State; {
	case state == presence.Dead && operator.LastSeen.IsZero():
		return "not found"
	case state == presence.Alive:
		return fmt.Sprintf("running in namespace %s, seen %s", operator.Namespace, seen)
	case state == presence.Dead:
		return fmt.Sprintf("not running, so what you see here dates from %s or earlier", seen)
	default:
		return "not known to serve this namespace, so what you see here may be of any age"
	}
}

// nextRotation is nil where a deletion or a revocation has overtaken the time in status.
func nextRotation(key *keyObject) *metav1.Time {
	if key.DeletionTimestamp != nil || revokesCurrentKey(key) {
		return nil
	}
	return key.Status.NextRotationTime
}
