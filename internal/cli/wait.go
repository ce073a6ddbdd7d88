package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
)

// reminderInterval is how long a wait stays silent at most.
const reminderInterval = 10 * time.Second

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
	// report says in words what was reached.
	report func(context.Context, T)
}

type keyGoal = goal[*v1alpha1.CoderAIGatewayKey]

func newKeyGoal(
	what string, reached func(*v1alpha1.CoderAIGatewayKey) (bool, error), report func(context.Context, *v1alpha1.CoderAIGatewayKey),
) keyGoal {
	return keyGoal{what, &v1alpha1.CoderAIGatewayKeyList{}, keyState, reached, report}
}

func (s *session) addWaitFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&s.wait, "wait", true, "Wait for the result")
	cmd.Flags().DurationVar(&s.timeout, "timeout", 2*time.Minute, "How long to wait for the result; 0 is for ever")
}

// await waits for the goal, if --wait says so, and reports it. With -o it prints the object as last seen, also
// when the goal was missed.
func (g goal[T]) await(ctx context.Context, s *session, object T) error {
	var err error
	if s.wait {
		s.notef("Waiting for %s...", g.what)
		if object, err = g.follow(ctx, s, object); err == nil {
			g.report(ctx, object)
		}
	} else {
		s.printf("Stored. Not waiting for %s.", g.what)
	}
	return errors.Join(err, s.data(s.printable(object)))
}

// follow watches the object until the goal is reached or out of reach, and returns it as last seen.
func (g goal[T]) follow(ctx context.Context, s *session, object T) (T, error) {
	ctx, cancel := watchtools.ContextWithOptionalTimeout(ctx, max(s.timeout, 0))
	defer cancel()
	object, events, err := g.watch(ctx, s, object)
	if err != nil {
		return object, g.gaveUp(ctx, object, err)
	}
	defer events.Stop()

	start, shown := s.now(), ""
	reminder := time.NewTicker(reminderInterval)
	defer reminder.Stop()
	for {
		if reached, err := g.reached(object); reached || err != nil {
			return object, err
		}
		if state := g.state(object); state.observed && !state.Settled() && state.String() != shown {
			shown = state.String()
			s.notef("  %s", shown)
			reminder.Reset(reminderInterval)
		}
		select {
		case <-reminder.C:
			s.notef("  still waiting after %s (%s)", s.now().Sub(start).Round(time.Second), g.obstacle(object))
		case event := <-events.ResultChan():
			if object, err = next(object, event); err != nil {
				return object, g.gaveUp(ctx, object, err)
			}
		}
	}
}

// watch returns the object's latest version and the changes after it. The watch survives a lost connection.
func (g goal[T]) watch(ctx context.Context, s *session, object T) (T, watch.Interface, error) {
	named := client.MatchingFields{"metadata.name": object.GetName()}
	if err := s.list(ctx, g.list, named); err != nil {
		return object, nil, err
	}
	items, err := meta.ExtractList(g.list)
	if err != nil || len(items) == 0 {
		return object, nil, errors.Join(err, errDeleted)
	}
	if object, err = next(object, watch.Event{Type: watch.Modified, Object: items[0]}); err != nil {
		return object, nil, err
	}
	events, err := watchtools.NewRetryWatcherWithContext(ctx, g.list.GetResourceVersion(), &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return s.client.Watch(ctx, g.list, named, &client.ListOptions{Namespace: s.namespace, Raw: &options})
		},
	})
	return object, events, err
}

// next returns the object after the event.
func next[T client.Object](object T, event watch.Event) (T, error) {
	changed, ok := event.Object.(T)
	switch {
	case event.Type == watch.Error:
		return object, apierrors.FromObject(event.Object)
	case !ok:
		return object, watchtools.ErrWatchClosed
	case event.Type == watch.Deleted, changed.GetUID() != object.GetUID():
		return object, errDeleted
	default:
		return changed, nil
	}
}

// gaveUp explains a wait that ended without a result.
func (g goal[T]) gaveUp(ctx context.Context, object T, err error) error {
	const stored = "the change is stored, and stays in effect"
	switch {
	case errors.Is(err, errDeleted):
		return err
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return failf(exitTimeout, "timed out waiting for %s (%s); %s", g.what, g.obstacle(object), stored)
	case ctx.Err() != nil:
		return fmt.Errorf("interrupted; %s", stored)
	default:
		return failf(exitTimeout, "cannot watch for the result: %w; %s", err, stored)
	}
}

func (g goal[T]) obstacle(object T) string {
	if state := g.state(object); state.observed {
		return state.String()
	}
	return "the operator has not seen the change: check that it runs, and serves namespace " + object.GetNamespace()
}

// printable makes an object look as `kubectl get -o` prints it. Decoding has dropped its kind.
func (s *session) printable(object client.Object) client.Object {
	if kind, err := s.client.GroupVersionKindFor(object); err == nil {
		object.GetObjectKind().SetGroupVersionKind(kind)
	}
	object.SetManagedFields(nil)
	return object
}
