package simulation

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/internal/coder"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/fake/memkube"
)

var errNoAnswer = errors.New("the API server did not answer")

// effect is what a fault does to a call.
type effect = func(w *world, t *task, c call, apply func() error) error

func interrupt(action *action) effect {
	return func(w *world, _ *task, _ call, apply func() error) error {
		w.result.Faults[action.name]-- // act counts it.
		w.act(action)
		return apply()
	}
}

func fail(*world, *task, call, func() error) error { return errNoAnswer }

func loseAnswer(_ *world, _ *task, _ call, apply func() error) error {
	_ = apply()
	return errNoAnswer
}

func writeLate(w *world, _ *task, _ call, apply func() error) error {
	w.after(500*time.Millisecond, func() { _ = apply() })
	return errNoAnswer
}

// answerSlowly catches a delete that rests on what was read before a slow call.
func answerSlowly(w *world, t *task, _ call, apply func() error) error {
	err, name := apply(), w.episode.Object
	w.after(5*time.Second, func() { w.rollSecretBack(name) })
	w.sleep(t, 10*time.Second)
	return err
}

// hangInWebhook takes as long as the API server waits for a webhook by default.
func hangInWebhook(w *world, t *task, _ call, _ func() error) error {
	w.sleep(t, 10*time.Second)
	return apierrors.NewInternalError(errors.New("failed calling webhook: context deadline exceeded"))
}

func forbid(w *world, _ *task, c call, _ func() error) error {
	w.rollRefused = w.now
	return apierrors.NewForbidden(schema.GroupResource{Resource: "workloads"}, c.Name.Name, errors.New("RBAC says no"))
}

func crash(afterCall bool, behind int) effect {
	return func(w *world, t *task, _ call, apply func() error) error {
		if afterCall {
			_ = apply()
		}
		w.kill(t.process)
		w.elect(time.Second, behind)
		panic(killed{})
	}
}

// pauseLeader stops a process just before its call leaves. A successor takes over, and when the former leader resumes,
// both run until it notices that it has lost the lease.
func pauseLeader(length time.Duration) effect {
	return func(w *world, t *task, _ call, apply func() error) error {
		t.process.paused = true
		w.elect(leaseDuration, 0)
		w.after(length, func() {
			t.process.paused = false
			w.tracef("%s resumes", t.process.name)
		})
		w.after(length+10*time.Second, func() {
			w.kill(t.process)
			w.elect(time.Second, 0)
		})
		t.pause()
		return apply()
	}
}

func labelFirst(w *world, _ *task, c call, apply func() error) error {
	actor := w.actor
	w.actor = nil
	edit(w, w.api.Get(c.Kind, c.Name), func(object client.Object) {
		labels := map[string]string{"touched": fmt.Sprint(w.step)}
		for name, value := range object.GetLabels() {
			if name != "touched" {
				labels[name] = value
			}
		}
		object.SetLabels(labels)
	})
	w.actor = actor
	return apply()
}

func refuse(w *world, _ *task, c call, _ func() error) error {
	w.secretRefusedAt = w.step
	data := memkube.As[*corev1.Secret](c.Object).Data
	return apierrors.NewForbidden(schema.GroupResource{Resource: "secrets"}, c.Name.Name,
		fmt.Errorf("policy denies the value %s%s", data["key"], data["token"]))
}

func stopCache(kind memkube.Kind) effect {
	return func(w *world, t *task, _ call, apply func() error) error {
		w.freeze(t.process, kind, pastSettling)
		return apply()
	}
}

func answer(how codersim.Fault) effect {
	return func(w *world, _ *task, c call, apply func() error) error {
		if how == codersim.Mismatch {
			w.mismatchedAt = w.step
		}
		return misanswer(c, how, apply)
	}
}

func applyLate(wait time.Duration) effect {
	return func(w *world, _ *task, c call, apply func() error) error {
		w.after(wait, func() { c.coder.Land() })
		return misanswer(c, codersim.Late, apply)
	}
}

// hang takes as long as the client's longest timeout for the call, on the virtual clock.
func hang(w *world, t *task, c call, _ func() error) error {
	timeout := coder.Timeout
	if createsKey(c) {
		timeout = coder.CreateTimeout
	}
	w.sleep(t, timeout)
	return context.DeadlineExceeded
}
