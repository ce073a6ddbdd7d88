package simulation

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/fake/memkube"
)

// Class is a class of faults.
type Class string

// The ten classes, and ordinary use.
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
	Teams      Class = "teams"
)

const (
	leaseDuration = 15 * time.Second
	// pastSettling is long enough for a successor to have swept an attempt's key.
	pastSettling = settleWindow + time.Minute
)

// fault is something that goes wrong at one call.
type fault struct {
	name  string
	class Class
	fits  func(call) bool
	do    effect
}

func (f *fault) strike(w *world, t *task, c call, apply func() error) error {
	w.result.Faults[f.name]++
	w.writeDown("!! %s", f.name)
	return f.do(w, t, c, apply)
}

func anyCall(call) bool        { return true }
func toCoder(c call) bool      { return c.coder != nil }
func toKubernetes(c call) bool { return c.coder == nil }
func createsKey(c call) bool   { return c.isKeys(http.MethodPost) }
func listsKeys(c call) bool    { return c.isKeys(http.MethodGet) }
func onWorkloads(c call) bool  { return c.coder == nil && c.Kind == memkube.Workloads }
func onKeys(c call) bool       { return c.route == keysRoute }
func deletes(c call) bool      { return c.method == http.MethodDelete }
func hasBody(c call) bool      { return toCoder(c) && !deletes(c) }
func changesCoder(c call) bool { return c.coder != nil && c.mutates() }
func changesKubernetes(c call) bool {
	return c.coder == nil && c.mutates()
}

var faults = slices.Concat([]*fault{
	{"crash before the call", Crash, anyCall, crash(false, 0)},
	{"crash after the call", Crash, call.mutates, crash(true, 0)},
	{"crash, and restart on an old view", Stale, call.mutates, crash(true, 2)},
	{"leader pauses for 20 s", TwoActors, call.mutates, pauseLeader(20 * time.Second)},
	{"leader pauses past the settle window", TwoActors, anyCall, pauseLeader(pastSettling)},
	{"someone labels what is being written", TwoActors, changesKubernetes, labelFirst},
	{"the answer takes 10 s, and the Secret is rolled back meanwhile", People, call.mutates, answerSlowly},

	{"Kubernetes fails", Uncertain, toKubernetes, fail},
	{"Kubernetes applies, and the answer is lost", Uncertain, changesKubernetes, loseAnswer},
	{"Kubernetes applies late", Uncertain, changesKubernetes, writeLate},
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
	{"Coder answers 429", Misbehaves, onKeys, answer(codersim.RateLimited)},
	{"Coder's answer is cut off", Misbehaves, hasBody, answer(codersim.CutOff)},
	{"Coder answers with another key", Misbehaves, createsKey, answer(codersim.Mismatch)},
	{"Coder answers with another key's ID", Misbehaves, createsKey, answer(codersim.ForeignID)},
	{"a proxy answers 404", Misbehaves, toCoder, answer(codersim.ProxyNotFound)},
	{"a proxy answers with a page", Misbehaves, onKeys, answer(codersim.ProxyHTML)},
	{"a proxy answers with an empty list", Misbehaves, listsKeys, answer(codersim.ProxyEmptyList)},
}, interruptions())

// interruptions are the actions that are also tried in the middle of the operator's work.
func interruptions() (all []*fault) {
	for _, action := range actions {
		if action.interrupts {
			all = append(all, &fault{action.name, action.class, call.mutates, interrupt(action)})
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

// podsCannotStart is a trouble of the cluster's, and strikes no call.
const podsCannotStart = "no new pod can start"

// troubles are faults that strike every call they fit, for as long as an action keeps them on.
var troubles = []*fault{
	{"every create's answer is lost", Misbehaves, createsKey, answer(codersim.AnswerLost)},
	{"every create is refused", Misbehaves, createsKey, answer(codersim.BadRequest)},
	{"every delete fails", Misbehaves, deletes, answer(codersim.InternalError)},
	{"every Secret write is refused", Refuses, call.writesSecret, refuse},
	{"every Secret write fails", Refuses, call.writesSecret, fail},
	{"no workload may be rolled", Refuses, onWorkloads, forbid},
	{"a webhook on workloads hangs", Refuses, call.rolls, hangInWebhook},
	{"the other Coder hangs", Teams, func(c call) bool { return toCoder(c) && c.coder.host == otherHost }, hang},
	{"the other team's creates hang", Teams, func(c call) bool { return createsKey(c) && c.space == otherNamespace },
		hang},
}

func (w *world) troubleFor(c call) *fault {
	for _, trouble := range troubles {
		if len(w.troubles) > 0 && w.troubles[trouble.name] && trouble.fits(c) {
			return trouble
		}
	}
	return nil
}
