package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// concurrentWrites stays under the 100 streams of one HTTP/2 connection.
const concurrentWrites = 32

// conflictBackoff outlasts the burst of status writes with which the operator issues a key.
var conflictBackoff = wait.Backoff{Steps: 12, Duration: 5 * time.Millisecond, Factor: 1.5, Jitter: 0.5}

// action is a command that changes key objects: the one with a NAME, or all that are selected.
type action struct {
	// verb and past name the action in the question and in the summary, such as "rotate" and "rotated".
	verb, past string
	// plan sends nothing. It gets the session for the object's namespace, and runs again after a conflict.
	plan func(s *session, key *keyObject) (change, error)
}

// change is what an action has planned for one object.
type change struct {
	// warning is shown before the question. Consequences are what a person has to agree to.
	// In bulk, a sentence that several objects share is shown once, so it should not name the object.
	warning      string
	consequences []string
	// write stores the change, and leaves the stored object in the one that plan got. It is nil if that is done.
	write func(context.Context) error
	goal  keyGoal
}

// needless is a plan's error for an object that the action has nothing to do for. In bulk that is no failure.
type needless struct{ error }

// job is one object's way through an action.
type job struct {
	waiting[*keyObject]
	change change
	agreed []string
	stored bool
}

func (s *session) addYesFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&s.yes, "yes", "y", false, "Go ahead without asking")
}

// act plans, asks, writes, waits and reports. It returns the objects whose change is stored, as last seen.
func (s *session) act(ctx context.Context, a action, selected listing[keyObject]) (stored []*keyObject, err error) {
	if len(selected.items)+len(selected.unreadable) == 0 {
		return nil, fmt.Errorf("%s, so nothing was changed", s.noneSelected())
	}
	jobs := make([]*job, len(selected.items))
	for i, key := range selected.items {
		jobs[i] = &job{waiting: waiting[*keyObject]{object: key}}
	}
	if err := s.storeAll(ctx, a, jobs); err != nil {
		return nil, err
	}
	var waits []*waiting[*keyObject]
	for _, j := range jobs {
		if j.stored {
			j.goal = &j.change.goal
			waits = append(waits, &j.waiting)
		}
	}
	switch {
	case s.bulk():
		if s.wait && len(waits) > 0 {
			followMany(ctx, s, waits, selected.resourceVersion)
		}
		err = s.summarize(a, jobs, selected.unreadable)
	case jobs[0].stored:
		err = waits[0].await(ctx, s)
	default:
		err = jobs[0].err
	}
	for _, w := range waits {
		stored = append(stored, w.object)
	}
	return stored, err
}

// storeAll returns an error only if nothing was changed. One object's error stays in its job, and stops no other.
//
// A write is conditional on the version that the person was asked about. If the object has moved on and the
// consequences with it, as when the kill switch is thrown while the question is open, they are asked again.
func (s *session) storeAll(ctx context.Context, a action, jobs []*job) error {
	backoff := conflictBackoff
	for open, first := slices.Clone(jobs), true; len(open) > 0; first = false {
		for _, j := range open {
			j.change, j.err = a.plan(s.within(j.object.Namespace), j.object)
			j.stored = j.err == nil && j.change.write == nil
		}
		open = slices.DeleteFunc(open, func(j *job) bool { return j.err != nil || j.stored })
		if err := s.agreeToAll(ctx, a, open, first); err != nil {
			if !slices.ContainsFunc(jobs, func(j *job) bool { return j.stored }) || first {
				return err
			}
			for _, j := range open {
				j.err = failf(exitUnconfirmed, "it changed meanwhile, and the new consequences were not confirmed")
			}
			return nil
		}
		pause := backoff.Step()
		var writes errgroup.Group
		writes.SetLimit(concurrentWrites)
		for _, j := range open {
			writes.Go(func() error {
				j.err = j.change.write(ctx)
				j.stored = j.err == nil
				if apierrors.IsConflict(j.err) && backoff.Steps > 0 {
					time.Sleep(pause)
					j.err = s.reread(ctx, j)
				}
				return nil
			})
		}
		_ = writes.Wait() // Each job keeps its error.
		open = slices.DeleteFunc(open, func(j *job) bool { return j.err != nil || j.stored })
	}
	return nil
}

func (s *session) reread(ctx context.Context, j *job) error {
	latest := &keyObject{}
	err := s.client.Get(ctx, client.ObjectKeyFromObject(j.object), latest)
	if isAbsent(err) || err == nil && latest.UID != j.object.UID {
		return errDeleted
	} else if err == nil {
		j.object = latest
	}
	return err
}

// agreeToAll asks one question about all that has not been agreed to. In bulk, the selection itself needs a yes.
func (s *session) agreeToAll(ctx context.Context, a action, jobs []*job, first bool) error {
	var warnings, consequences remarks
	var selection []string
	for _, j := range jobs {
		selection = append(selection, s.nameOf(j.object))
		if first && j.change.warning != "" {
			warnings.add(j.change.warning, s.nameOf(j.object))
		}
		if !slices.Equal(j.change.consequences, j.agreed) {
			for _, consequence := range j.change.consequences {
				consequences.add(consequence, s.nameOf(j.object))
			}
			j.agreed = j.change.consequences
		}
	}
	for _, warning := range warnings.lines(s.bulk()) {
		s.warnf("%s", warning)
	}
	question := consequences.lines(s.bulk())
	if first && s.bulk() && len(jobs) > 0 {
		question = slices.Insert(question, 0,
			fmt.Sprintf("This will %s %s: %s.", a.verb, count(len(jobs), "key object"), some(selection)))
	}
	return s.agree(ctx, question)
}

// agree asks, unless --yes has answered already.
func (s *session) agree(ctx context.Context, consequences []string) error {
	if !s.yes && len(consequences) > 0 {
		return s.confirm(ctx, consequences)
	}
	for _, consequence := range consequences {
		s.notef("%s", consequence)
	}
	return nil
}

// summarize names every object that failed, counts the rest, and returns the gravest exit code.
func (s *session) summarize(a action, jobs []*job, unreadable []unreadable) error {
	var skipped, failed remarks
	var keys []*keyObject
	var codes []int
	done := 0
	for _, j := range jobs {
		keys = append(keys, j.object)
		if _, isNeedless := errors.AsType[needless](j.err); isNeedless {
			skipped.add(j.err.Error(), s.nameOf(j.object))
		} else if j.err != nil {
			failed.add(explain(j.err), s.nameOf(j.object))
			codes = append(codes, exitCodeOf(j.err))
		} else {
			done++
		}
	}
	for _, u := range unreadable {
		failed.add(u.Error(), s.qualified(u.ObjectKey))
		codes = append(codes, exitFailed)
	}
	for _, line := range skipped.lines(true) {
		s.notef("skipped: %s", line)
	}
	for _, cause := range failed.texts {
		s.notef("failed: %s: %s", strings.Join(failed.names[cause], ", "), cause)
	}
	past, total := a.past, len(jobs)+len(unreadable)
	if !s.wait {
		past = "stored (not waiting for the result)"
	}
	s.printf("%s: %d %s, %d skipped, %d failed.",
		count(total, "key object"), done, past, total-done-len(codes), len(codes))
	err := s.data(s.printableList(keys))
	if err == nil && len(codes) > 0 {
		// The lower the code, the less was achieved.
		return failure{errReported, slices.Min(codes)}
	}
	return err
}

// subject is what a warning or a consequence calls an object, so that in bulk many objects share the sentence.
func (s *session) subject(object client.Object) string {
	if s.bulk() {
		return "each"
	}
	return object.GetName()
}

// nameOf names an object as briefly as the command's scope allows.
func (s *session) nameOf(object client.Object) string {
	return s.qualified(client.ObjectKeyFromObject(object))
}

func (s *session) qualified(name client.ObjectKey) string {
	if name.Namespace == s.namespace {
		return name.Name
	}
	return name.String()
}

// remarks groups objects by what there is to say about them, in order of first mention.
type remarks struct {
	texts []string
	names map[string][]string
}

func (r *remarks) add(text, name string) {
	if r.names == nil {
		r.names = map[string][]string{}
	}
	if r.names[text] == nil {
		r.texts = append(r.texts, text)
	}
	r.names[text] = append(r.names[text], name)
}

// lines returns each text once, after the objects that it is about if withNames is set.
func (r *remarks) lines(withNames bool) []string {
	lines := slices.Clone(r.texts)
	for i, text := range lines {
		if withNames {
			lines[i] = some(r.names[text]) + ": " + text
		}
	}
	return lines
}

// some lists the first few names, and counts the rest.
func some(names []string) string {
	const shown = 10
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return listOrNone(names)
}
