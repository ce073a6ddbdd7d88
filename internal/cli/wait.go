package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/presence"
)

const (
	// reminderInterval is how long a wait stays silent at most.
	reminderInterval = 10 * time.Second
	// timePerObject lengthens the default timeout in bulk, because Coder limits the rate of creates and deletes.
	timePerObject = 500 * time.Millisecond
)

var errDeleted = errors.New("the object was deleted meanwhile")

// goal is the result that a command waits for.
type goal[T client.Object] struct {
	// what completes "Waiting for".
	what string
	// list is an empty list of T.
	list  client.ObjectList
	state func(T) state
	// reached returns an error if waiting longer is of no use.
	reached func(T) (bool, error)
	// report says in words what was reached. A bulk command has its summary instead.
	report func(context.Context, T)
	// progress, if set, says more than the state does about how far the goal is.
	progress func(T) []string
	// next, if set, is waited for afterwards.
	next *goal[T]
}

type keyGoal = goal[*keyObject]

func newKeyGoal(what string, reached func(*keyObject) (bool, error), report func(context.Context, *keyObject)) keyGoal {
	return keyGoal{
		what: what, list: &v1alpha1.CoderAIGatewayKeyList{}, state: keyState, reached: reached, report: report,
	}
}

// waiting is one object on its way to a goal.
type waiting[T client.Object] struct {
	// object is as last seen.
	object T
	// changed is true once a version has been seen that is later than the one that the wait began with.
	changed bool
	// goal is nil once the wait is over. Err then says why, if a goal was missed.
	goal *goal[T]
	err  error
}

func (s *session) addWaitFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&s.wait, "wait", true, "Wait for the result")
	cmd.Flags().DurationVar(&s.timeout, "timeout", 2*time.Minute, "How long to wait; 0 is for ever")
}

// await waits for the goal, if --wait says so, and reports it. With -o it prints the object as last seen, also
// when the goal was missed.
func (g goal[T]) await(ctx context.Context, s *session, object T) error {
	return (&waiting[T]{object: object, goal: &g}).await(ctx, s)
}

// follow is await with no data printed. It returns the object as last seen.
func (g goal[T]) follow(ctx context.Context, s *session, object T) (T, error) {
	w := &waiting[T]{object: object, goal: &g}
	w.follow(ctx, s)
	return w.object, w.err
}

func (w *waiting[T]) await(ctx context.Context, s *session) error {
	w.follow(ctx, s)
	return errors.Join(w.err, s.data(s.printable(w.object)))
}

// follow watches one object, shows its progress, and reports each goal that it reaches.
func (w *waiting[T]) follow(ctx context.Context, s *session) {
	if !s.wait {
		s.printf("Stored. Not waiting for %s.", w.goal.what)
		return
	}
	ctx, cancel := watchtools.ContextWithOptionalTimeout(ctx, max(s.timeout, 0))
	defer cancel()
	s.notef("Waiting for %s...", w.goal.what)
	shown, announced := s.newProgress(), w.goal
	defer shown.stop()
	s = s.within(w.object.GetNamespace())

	named := client.MatchingFields{"metadata.name": w.object.GetName()}
	latest := w.goal.list
	err := s.list(ctx, latest, named)
	if err == nil && meta.LenList(latest) == 0 {
		err = errDeleted
	}
	if err != nil {
		w.giveUp(ctx, err, s.operatorsOnDemand(ctx))
		return
	}
	items, _ := meta.ExtractList(latest) // It has a length, so it is a list.
	if version, ok := items[0].(T); ok {
		w.see(watch.Modified, version)
	}
	operators := s.operatorsOnDemand(ctx)
	step := func(*waiting[T]) {
		for reached := w.advance(operators); reached != nil; reached = w.advance(operators) {
			shown.show()
			reached.report(ctx, w.object)
		}
		if w.goal != nil {
			if w.goal != announced {
				announced = w.goal
				s.notef("Waiting for %s...", w.goal.what)
			}
			shown.show(w.progress()...)
		}
	}
	remind := func() { shown.remind(w.obstacle(s.operatorsOnDemand(ctx))) }
	watchAll(ctx, s, []*waiting[T]{w}, latest.GetResourceVersion(), named, step, remind)
}

// followMany watches any number of objects with one request, from the version of the list that they came from.
func followMany[T client.Object](ctx context.Context, s *session, waits []*waiting[T], from string) {
	timeout := s.timeout
	if !s.timeoutIsGiven {
		timeout += time.Duration(len(waits)) * timePerObject
	}
	ctx, cancel := watchtools.ContextWithOptionalTimeout(ctx, max(timeout, 0))
	defer cancel()
	s.notef("Waiting for %s...", count(len(waits), "key object"))
	shown, over := s.newProgress(), 0
	defer shown.stop()
	tally := func() string { return fmt.Sprintf("%d of %d finished", over, len(waits)) }
	operators := s.operatorsOnDemand(ctx)
	step := func(w *waiting[T]) {
		for w.advance(operators) != nil {
			continue
		}
		if w.goal == nil {
			if over++; shown.live {
				shown.show(tally())
			}
		}
	}
	watchAll(ctx, s, waits, from, &client.ListOptions{}, step, func() {
		w := waits[slices.IndexFunc(waits, func(w *waiting[T]) bool { return w.goal != nil })]
		shown.remind(fmt.Sprintf("%s; %s: %s", tally(), s.nameOf(w.object), w.obstacle(s.operatorsOnDemand(ctx))))
	})
}

// watchAll calls step for each wait, and again whenever its object changes, until all are over.
// The watch survives a lost connection.
func watchAll[T client.Object](
	ctx context.Context, s *session, waits []*waiting[T], from string, only client.ListOption,
	step func(*waiting[T]), remind func(),
) {
	open := map[types.UID]*waiting[T]{}
	var list client.ObjectList
	for _, w := range waits {
		if step(w); w.goal != nil {
			open[w.object.GetUID()], list = w, w.goal.list
		}
	}
	if len(open) == 0 {
		return
	}
	events, err := watchtools.NewRetryWatcherWithContext(ctx, from, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return s.client.Watch(ctx, list, only, &client.ListOptions{Namespace: s.namespace, Raw: &options})
		},
	})
	if err == nil {
		defer events.Stop()
	}
	reminder := time.NewTicker(reminderInterval)
	defer reminder.Stop()
	for err == nil && len(open) > 0 {
		select {
		case <-reminder.C:
			remind()
		case event := <-events.ResultChan():
			changed, isObject := event.Object.(T)
			if event.Type == watch.Error {
				err = apierrors.FromObject(event.Object)
			} else if !isObject {
				err = watchtools.ErrWatchClosed
			} else if w := open[changed.GetUID()]; w != nil {
				w.see(event.Type, changed)
				if step(w); w.goal == nil {
					delete(open, changed.GetUID())
				}
			}
		}
	}
	operators := s.operatorsOnDemand(ctx)
	for _, w := range open {
		w.giveUp(ctx, err, operators)
	}
}

// see takes in a version of the object.
func (w *waiting[T]) see(event watch.EventType, version T) {
	order, err := resourceversion.CompareResourceVersion(version.GetResourceVersion(), w.object.GetResourceVersion())
	switch fault := faultIn(version); {
	case event == watch.Deleted, version.GetUID() != w.object.GetUID():
		w.goal, w.err = nil, errDeleted
	case err == nil && order < 0: // It is from before our own write.
	case fault != nil:
		w.goal, w.err = nil, fault
	default:
		w.changed = w.changed || version.GetResourceVersion() != w.object.GetResourceVersion()
		w.object = version
	}
}

// advance moves past the goal and returns it, if the object has reached it.
func (w *waiting[T]) advance(operators func() presence.Survey) *goal[T] {
	goal := w.goal
	if goal == nil {
		return nil
	}
	reached, err := goal.reached(w.object)
	if reached && err == nil && !w.changed {
		// Invariant (P8): a status that was there before the command counts only if its operator still is.
		if operator := operators().For(w.object.GetNamespace()); isAway(operator) {
			err = failf(exitAttention, "the status may be out of date. %s", operator.Why)
		}
	}
	if err != nil {
		w.goal, w.err = nil, err
	} else if reached {
		w.goal = goal.next
		return goal
	}
	return nil
}

func (w *waiting[T]) progress() []string {
	if w.goal.progress != nil {
		return w.goal.progress(w.object)
	}
	if state := w.goal.state(w.object); state.isCurrent() && !state.Settled() {
		return []string{state.String()}
	}
	return nil
}

// obstacle says why the goal is not reached. It blames the operator only after a look at its lease.
func (w *waiting[T]) obstacle(operators func() presence.Survey) string {
	operator := operators().For(w.object.GetNamespace())
	switch state := w.goal.state(w.object); {
	case isAway(operator):
		return operator.Why
	case w.goal.progress != nil:
		return strings.Join(w.progress(), " ")
	case state.isCurrent():
		return state.String()
	case operator.State == presence.Alive:
		return "the operator is running, and has not reached this change yet"
	default:
		return "the operator has not seen the change. " + operator.Why
	}
}

func (s *session) operatorsOnDemand(ctx context.Context) func() presence.Survey {
	return sync.OnceValue(func() presence.Survey { return s.lastSurvey(ctx).operators })
}

// giveUp ends a wait that has had no result.
func (w *waiting[T]) giveUp(ctx context.Context, err error, operators func() presence.Survey) {
	const stored = "the change is stored, and stays in effect"
	switch {
	case errors.Is(err, errDeleted):
		w.err = err
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		w.err = failf(exitTimeout, "timed out waiting for %s (%s); %s", w.goal.what, w.obstacle(operators), stored)
	case ctx.Err() != nil:
		w.err = failf(exitInterrupted, "interrupted; %s", stored)
	default:
		w.err = failf(exitTimeout, "cannot watch for the result: %w; %s", err, stored)
	}
	w.goal = nil
}
