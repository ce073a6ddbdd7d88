package simulation

import (
	"iter"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"time"
)

// Path is a piece of the operator's work. Faults strike the calls of its last episode.
type Path struct {
	Name     string
	Episodes []Episode
}

// theirs is the other team's object.
const theirs = otherNamespace + "/a"

var issued = Episode{Action: "create", Wait: time.Second}

// Paths are searched exhaustively.
var Paths = []Path{
	{"first issue", []Episode{{Action: "create", Wait: 7 * time.Minute}}},
	{"rotation", []Episode{issued, {Action: "trigger", Wait: 70 * time.Minute}}},
	{"drift repair", []Episode{issued, {Action: "delete the Secret", Wait: 7 * time.Minute}}},
	{"token renewal", []Episode{{Action: "the token falls due", Wait: time.Minute}}},
	{"deletion", []Episode{issued, {Action: "delete", Wait: time.Minute}}},
}

// Strikes yields the path with every combination of the given number of faults, at every call that each fits.
// The calls for the second fault include those by which the operator recovers from the first.
func (p Path) Strikes(count int) iter.Seq[History] {
	return func(yield func(History) bool) {
		extend(History{Seed: 1, Episodes: p.Episodes, Compare: true}, count, yield)
	}
}

func extend(history History, count int, yield func(History) bool) bool {
	if count == 0 {
		return yield(history)
	}
	last, first := len(history.Episodes)-1, 0
	if struck := history.Episodes[last].Faults; len(struck) > 0 {
		first = struck[len(struck)-1].Call + 1
	}
	calls := Run(history).calls
	for i := first; i < len(calls); i++ {
		for _, fault := range faults {
			if !fault.fits(calls[i]) {
				continue
			}
			episodes := slices.Clone(history.Episodes)
			episodes[last].Faults = append(slices.Clone(episodes[last].Faults), Strike{i, fault.name})
			if !extend(history.with(episodes), count-1, yield) {
				return false
			}
		}
	}
	return true
}

var waits = []time.Duration{
	0, 0, time.Second, time.Second, 20 * time.Second, 20 * time.Second,
	7 * time.Minute, 70 * time.Minute, 26 * time.Hour,
}

// Random yields the histories of a range of seeds.
func Random(firstSeed uint64, count int) iter.Seq[History] {
	return func(yield func(History) bool) {
		for i := range uint64(count) {
			if !yield(randomHistory(firstSeed + i)) {
				return
			}
		}
	}
}

// randomHistory leaves out some classes at random. With all of them on at once, rare ones would drown.
func randomHistory(seed uint64) History {
	random := rand.New(rand.NewPCG(seed, 1))
	on := map[Class]bool{Use: true}
	for _, class := range []Class{Crash, Uncertain, Stale, Missed, TwoActors, Misbehaves, Refuses, People, Clock} {
		on[class] = random.IntN(3) > 0
	}
	on[Teams] = random.IntN(3) == 0
	possibleActions := slices.DeleteFunc(slices.Clone(actions), func(a *action) bool { return !on[a.class] })
	possibleFaults := slices.DeleteFunc(slices.Clone(faults), func(f *fault) bool { return !on[f.class] })

	history := History{Seed: seed}
	if on[Teams] {
		history.Episodes = []Episode{
			{Action: pick(random, []string{"share", "share", "wait"})},
			{Action: pick(random, []string{"share", "share", "connect", "connect to another Coder"}), Object: theirs},
			{Action: "create", Object: theirs, Wait: pick(random, waits[:6])},
		}
	}
	for i := range 3 + random.IntN(5) {
		episode := Episode{Action: pick(random, possibleActions).name, Wait: pick(random, waits)}
		switch roll := random.IntN(12); {
		case i == 0:
			episode.Action = "create"
		case roll == 0:
			episode.Action, episode.Object = pick(random, []string{"create", "create", "trigger", "delete"}), "b"
		case roll < 4:
			episode.Action = "trigger"
		case roll < 6 && on[Teams]:
			episode.Action = pick(random, teams).name
		}
		if i > 0 && on[Teams] && random.IntN(4) == 0 {
			episode.Object = theirs
		}
		for range random.IntN(4) {
			episode.Faults = append(episode.Faults, Strike{random.IntN(12), pick(random, possibleFaults).name})
		}
		history.Episodes = append(history.Episodes, episode)
	}
	return history
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// Report sums up many runs.
type Report struct {
	Histories int
	// Faults and Reasons count the histories that reached each.
	Faults, Reasons map[string]int
	// Failed is a history that broke a promise, if Violation is not nil.
	Failed    History
	Violation *Violation
}

// Search runs histories on all cores until one breaks a promise, and adds them to the report.
func (r *Report) Search(histories iter.Seq[History]) {
	if r.Faults == nil {
		r.Faults, r.Reasons = map[string]int{}, map[string]int{}
	}
	var mu sync.Mutex
	var workers sync.WaitGroup
	queue := make(chan History, 16)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for history := range queue {
				result := Run(history)
				mu.Lock()
				r.add(history, result)
				mu.Unlock()
			}
		})
	}
	for history := range histories {
		mu.Lock()
		failed := r.Violation != nil
		mu.Unlock()
		if failed {
			break
		}
		queue <- history
	}
	close(queue)
	workers.Wait()
}

func (r *Report) add(history History, result Result) {
	r.Histories++
	for name, count := range result.Faults {
		r.Faults[name] += min(count, 1)
	}
	for reason := range result.Reasons {
		r.Reasons[reason]++
	}
	if result.Violation != nil && r.Violation == nil {
		r.Failed, r.Violation = history, result.Violation
	}
}

// Catalogue returns the name of every fault and action, with its class.
func Catalogue() map[string]Class {
	classes := map[string]Class{}
	for _, fault := range slices.Concat(faults, troubles) {
		classes[fault.name] = fault.class
	}
	for _, action := range actions {
		classes[action.name] = action.class
	}
	return classes
}
