package simulation

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/fake/memkube"
)

const (
	namespace         = "gateways"
	otherNamespace    = "team-b"
	operatorNamespace = "coder-keys"
	controlPlaneName  = "coder"
	connectionName    = "connection"
	otherHost         = "other.example"
	strangersKey      = "someone-elses"
	day               = 24 * time.Hour
)

// start is not on a whole second, so that rounding in status shows.
var start = time.Date(2030, time.January, 1, 0, 0, 0, 400e6, time.UTC)

// deployment is one Coder.
type deployment struct {
	*codersim.Server
	host string
	// skew is how far its clock is ahead.
	skew time.Duration
	lag  time.Duration
}

func (d *deployment) url() string { return "https://" + d.host }

// isNamedBy goes by the address too, since a copy of a Coder has its deployment ID.
func (d *deployment) isNamedBy(status *keyStatus) bool {
	return status.DeploymentID == d.DeploymentID() && (status.URL == d.url() || status.URL == "")
}

func (d *deployment) setLag(lag time.Duration) {
	d.lag = lag
	d.SetListLag(lag)
}

// stagingCoder is the place among a world's Coders of the first one's copy.
const stagingCoder = 2

// world is all that exists in one run.
type world struct {
	random *rand.Rand
	now    time.Time
	// step orders what happens at the same instant.
	step   int
	api    *memkube.API
	coders []*deployment
	pods   map[string]*pod
	backup *backup
	named  map[string]int
	facts

	processes []*process
	started   int
	idle      []*worker
	// actor is the task whose call is being applied, or nil for a person.
	actor  *task
	agenda []appointment
	// lastActivity is when anything last changed.
	lastActivity time.Time
	changes      int
	// everyPoll is true while no idle poll is skipped.
	everyPoll bool

	// faults are all that an episode can name.
	faults       map[string]*fault
	episode      Episode
	episodeStart time.Time
	calls        []call
	// troubles are faults that last, by name.
	troubles map[string]bool

	// telling keeps a trace to what a person could see, and the order of steps fixed.
	tracing, telling bool
	result           Result
}

// appointment is something that happens at a set time.
type appointment struct {
	at time.Time
	do func()
}

// newWorld has a Coder, a second one with a tight rate limit that nothing points at, and an operator with a Ready
// control plane.
func newWorld(seed uint64, tracing bool) *world {
	w := &world{
		random: rand.New(rand.NewPCG(seed, 0)), now: start, lastActivity: start, facts: newFacts(),
		faults: faultsByName, pods: map[string]*pod{}, troubles: map[string]bool{}, named: map[string]int{},
		result: Result{Faults: map[string]int{}, Reasons: map[string]int{}},
	}
	w.api = &memkube.API{Now: w.clock, Observe: w.observeChange, Terminating: map[string]bool{}}
	for i, host := range []string{"coder.example", otherHost} {
		coder := &deployment{host: host}
		options := w.optionsFor(coder, 2*seed+uint64(i))
		options.RateLimit = 20 * i
		coder.Server = codersim.New(options)
		coder.AddUser("admin", codersim.Owner)
		w.coders = append(w.coders, coder)
	}
	w.coders[0].AddKey(strangersKey)
	w.create(newWorkload("bystander", "unrelated"))
	w.connect(controlPlaneName)
	w.startProcess(0)
	w.runUntil(w.now)
	w.tracing = tracing
	return w
}

func (w *world) optionsFor(coder *deployment, seed uint64) codersim.Options {
	return codersim.Options{
		Now: func() time.Time { return w.now.Add(coder.skew) }, Seed: seed,
		Observe: func(event codersim.Event) { w.observeCoder(coder, event) },
	}
}

func (w *world) clock() time.Time { return w.now }

func (w *world) play(episode Episode) {
	episode.Object, episode.Faults = cmp.Or(episode.Object, "a"), slices.Clone(episode.Faults)
	w.episode, w.calls = episode, nil
	if episode.Action != "restore etcd" {
		w.backUp()
	}
	w.act(actionNamed(episode.Action))
	w.episodeStart = w.now
	w.runUntil(w.now.Add(episode.Wait))
}

// act runs a person's action, also in the middle of a call.
func (w *world) act(action *action) {
	actor := w.actor
	w.actor, w.lastActivity = nil, w.now
	w.step++
	w.tracef("** %s (%s)", action.name, w.episode.Object)
	changes, appointments := w.changes, len(w.agenda)
	action.do(w, w.episode.Object)
	// Time passes whatever else happens. Any other action is reached only if it has an effect, now or later.
	if action.class == Clock || action.name == "wait" || w.changes != changes || len(w.agenda) != appointments {
		w.result.Faults[action.name]++
	}
	w.actor = actor
}

func (w *world) after(wait time.Duration, do func()) {
	at := w.now.Add(wait)
	i := slices.IndexFunc(w.agenda, func(a appointment) bool { return a.at.After(at) })
	if i < 0 {
		i = len(w.agenda)
	}
	w.agenda = slices.Insert(w.agenda, i, appointment{at, do})
}

func (w *world) violate(promise, format string, args ...any) {
	if w.result.Violation == nil {
		w.result.Violation = &Violation{promise, fmt.Sprintf(format, args...)}
	}
}
