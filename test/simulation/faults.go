package simulation

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/lifecycle"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/fake/memkube"
)

// Class is a class of faults.
type Class string

// The nine classes, and ordinary use.
const (
	Use        Class = "ordinary use"
	Crash      Class = "crash"
	Uncertain  Class = "uncertain outcome"
	Stale      Class = "stale read"
	Missed     Class = "missed state"
	TwoActors  Class = "two actors"
	Misbehaves Class = "Coder misbehaves"
	Refuses    Class = "Kubernetes refuses"
	People     Class = "people"
	Clock      Class = "time"
)

const (
	leaseDuration = 15 * time.Second
	// pastSettling is long enough for a successor to have swept an attempt's key.
	pastSettling = lifecycle.SettleWindow + time.Minute
)

// fault is something that goes wrong at one call.
type fault struct {
	name  string
	class Class
	fits  func(call) bool
	do    func(w *world, t *task, c call, apply func() error) error
}

func (f *fault) strike(w *world, t *task, c call, apply func() error) error {
	w.result.Faults[f.name]++
	w.tracef("!! %s", f.name)
	return f.do(w, t, c, apply)
}

func anyCall(call) bool        { return true }
func toCoder(c call) bool      { return c.coder != nil }
func toKubernetes(c call) bool { return c.coder == nil }
func createsKey(c call) bool   { return c.isKeys(http.MethodPost) }
func listsKeys(c call) bool    { return c.isKeys(http.MethodGet) }
func changesCoder(c call) bool { return c.coder != nil && c.mutates() }
func changesKubernetes(c call) bool {
	return c.coder == nil && c.mutates()
}

var errNoAnswer = errors.New("the API server did not answer")

var faults = slices.Concat([]*fault{
	{"crash before the call", Crash, anyCall, crash(false, 0)},
	{"crash after the call", Crash, call.mutates, crash(true, 0)},
	{"crash, and restart on an old view", Stale, call.mutates, crash(true, 2)},
	{"leader pauses for 20 s", TwoActors, call.mutates, pauseLeader(20 * time.Second)},
	{"leader pauses past the settle window", TwoActors, anyCall, pauseLeader(pastSettling)},
	{"someone labels what is being written", TwoActors, changesKubernetes, labelFirst},

	{"Kubernetes fails", Uncertain, toKubernetes, func(*world, *task, call, func() error) error { return errNoAnswer }},
	{"Kubernetes applies, and the answer is lost", Uncertain, changesKubernetes, func(_ *world, _ *task, _ call, apply func() error) error {
		_ = apply()
		return errNoAnswer
	}},
	{"Kubernetes applies late", Uncertain, changesKubernetes, func(w *world, _ *task, _ call, apply func() error) error {
		w.after(500*time.Millisecond, func() { _ = apply() })
		return errNoAnswer
	}},
	{"a webhook refuses the Secret, and quotes it", Refuses, call.writesSecret, refuse},

	{"the object's cache stops", Stale, call.mutates, stopCache(memkube.Keys)},
	{"the Secret's cache stops", Stale, call.mutates, stopCache(memkube.Secrets)},
	{"the control plane's cache stops", Stale, changesCoder, stopCache(memkube.ControlPlanes)},

	{"Coder applies, and the answer is lost", Uncertain, changesCoder, answer(codersim.AnswerLost)},
	{"Coder applies, and answers 500", Uncertain, changesCoder, answer(codersim.AppliedThen500)},
	{"Coder applies after the next list", Uncertain, changesCoder, applyLate(20 * time.Second)},
	{"Coder applies after the settle window", Uncertain, changesCoder, applyLate(time.Hour)},
	{"Coder hangs", Misbehaves, toCoder, hang},
	{"Coder is unreachable", Misbehaves, toCoder, answer(codersim.Unreachable)},
	{"Coder answers 400", Misbehaves, changesCoder, answer(codersim.BadRequest)},
	{"Coder answers 401", Misbehaves, toCoder, answer(codersim.Unauthorized)},
	{"Coder answers 403", Misbehaves, changesCoder, answer(codersim.Forbidden)},
	{"Coder answers 404", Misbehaves, changesCoder, answer(codersim.RouteNotFound)},
	{"Coder answers 409", Misbehaves, changesCoder, answer(codersim.Conflict)},
	{"Coder answers 429", Misbehaves, func(c call) bool { return c.route == keysRoute }, answer(codersim.RateLimited)},
	{"Coder's answer is cut off", Misbehaves, func(c call) bool { return toCoder(c) && c.method != http.MethodDelete }, answer(codersim.CutOff)},
	{"Coder answers with another key", Misbehaves, createsKey, answer(codersim.Mismatch)},
	{"Coder answers with another key's ID", Misbehaves, createsKey, answer(codersim.ForeignID)},
	{"a proxy answers 404", Misbehaves, toCoder, answer(codersim.ProxyNotFound)},
	{"a proxy answers with a page", Misbehaves, func(c call) bool { return c.route == keysRoute }, answer(codersim.ProxyHTML)},
	{"a proxy answers with an empty list", Misbehaves, listsKeys, answer(codersim.ProxyEmptyList)},
}, interruptions())

// interruptions are the actions that are also tried in the middle of the operator's work.
func interruptions() (all []*fault) {
	for _, action := range actions {
		if action.interrupts {
			all = append(all, &fault{action.name, action.class, call.mutates, func(w *world, _ *task, _ call, apply func() error) error {
				w.result.Faults[action.name]-- // act counts it.
				w.act(action)
				return apply()
			}})
		}
	}
	return all
}

var faultsByName = byName(faults, func(f *fault) string { return f.name })

func byName[T any](items []T, name func(T) string) map[string]T {
	index := map[string]T{}
	for _, item := range items {
		index[name(item)] = item
	}
	return index
}

func mustFind[T any](index map[string]T, name string) T {
	item, ok := index[name]
	if !ok {
		panic(fmt.Sprintf("a history names %q, which does not exist", name))
	}
	return item
}

type effect = func(w *world, t *task, c call, apply func() error) error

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
	return apierrors.NewForbidden(schema.GroupResource{Resource: "secrets"}, c.Name.Name, fmt.Errorf("policy denies the value %s%s", data["key"], data["token"]))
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

// hang takes as long as the client's timeout, on the virtual clock.
func hang(w *world, t *task, c call, _ func() error) error {
	t.sleepUntil = w.now.Add(coder.Timeout)
	if createsKey(c) {
		t.sleepUntil = w.now.Add(coder.CreateTimeout)
	}
	t.pause()
	return context.DeadlineExceeded
}

// podsCannotStart is a trouble of the cluster's, and strikes no call.
const podsCannotStart = "no new pod can start"

// troubles are faults that strike every call they fit, for as long as an action keeps them on.
var troubles = []*fault{
	{"every create's answer is lost", Misbehaves, createsKey, answer(codersim.AnswerLost)},
	{"every create is refused", Misbehaves, createsKey, answer(codersim.BadRequest)},
	{"every delete fails", Misbehaves, func(c call) bool { return c.method == http.MethodDelete }, answer(codersim.InternalError)},
	{"every Secret write is refused", Refuses, call.writesSecret, refuse},
	{"every Secret write fails", Refuses, call.writesSecret, func(*world, *task, call, func() error) error { return errNoAnswer }},
	{"no workload may be rolled", Refuses, func(c call) bool { return toKubernetes(c) && c.Kind == memkube.Workloads }, func(*world, *task, call, func() error) error {
		return &apierrors.StatusError{ErrStatus: metav1.Status{Reason: metav1.StatusReasonForbidden, Message: "RBAC forbids it"}}
	}},
}

func (w *world) troubleFor(c call) *fault {
	for _, trouble := range troubles {
		if len(w.troubles) > 0 && w.troubles[trouble.name] && trouble.fits(c) {
			return trouble
		}
	}
	return nil
}
