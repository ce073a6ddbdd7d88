// Package simulation runs the operator's real reconcilers against an in-memory Kubernetes and a simulated Coder,
// on a virtual clock and one call at a time. The same history always gives the same run. After every step it checks
// promises P1 to P5 and P7 against what really happened, and once the faults stop it checks P6.
package simulation

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// History is everything that happens to the operator in one run.
type History struct {
	// Seed decides IDs, and the order in which calls, watch events and reconciles interleave.
	Seed     uint64
	Episodes []Episode
	// Compare requires the run to end as it does without its faults.
	Compare bool
}

// Episode is an action, the faults that strike the calls after it, and the time until the next episode.
type Episode struct {
	Action string
	// Object is the name of the object that the action and the faults concern. The default is "a".
	Object string
	Faults []Strike
	Wait   time.Duration
}

// Strike is a fault that hits the first call that it fits, from the given call of its episode on.
// Calls count from 0, and idle polls do not count.
type Strike struct {
	Call  int
	Fault string
}

// Violation is a broken promise.
type Violation struct {
	Promise string
	Detail  string
}

func (v *Violation) Error() string { return v.Promise + ": " + v.Detail }

// Result is what a run showed.
type Result struct {
	// Violation is nil if every promise held.
	Violation *Violation
	// Faults and Reasons count the faults and actions that struck, and the reasons that were stored.
	Faults, Reasons map[string]int
	// Trace is filled only by Trace.
	Trace []string

	// calls are those of the last episode.
	calls   []call
	outcome outcome
}

// Run plays a history.
func Run(history History) Result { return play(history, false) }

// Trace plays a history and writes down every step.
func Trace(history History) Result { return play(history, true) }

func play(history History, tracing bool) (result Result) {
	w := newWorld(history.Seed, tracing)
	defer w.close()
	for _, episode := range history.Episodes {
		w.play(episode)
	}
	w.result.calls = slices.Clone(w.calls)
	w.healAndSettle()
	w.result.outcome = w.outcome()
	if history.Compare {
		w.checkAgainstFaultFree(history)
	}
	return w.result
}

// Shrink removes what it can from a failing history while the same promise still breaks.
func Shrink(history History, promise string) History {
	for {
		smaller := slices.IndexFunc(reductions(history), func(candidate History) bool {
			violation := Run(candidate).Violation
			return violation != nil && violation.Promise == promise
		})
		if smaller < 0 {
			return history
		}
		history = reductions(history)[smaller]
	}
}

func (h History) with(episodes []Episode) History {
	h.Episodes = episodes
	return h
}

// reductions are the histories with one episode or one fault less.
func reductions(history History) (smaller []History) {
	for i, episode := range history.Episodes {
		smaller = append(smaller, history.with(slices.Delete(slices.Clone(history.Episodes), i, i+1)))
		for j := range episode.Faults {
			episodes := slices.Clone(history.Episodes)
			episodes[i].Faults = slices.Delete(slices.Clone(episode.Faults), j, j+1)
			smaller = append(smaller, history.with(episodes))
		}
	}
	return smaller
}

// String is Go source, ready for the table of directed histories.
func (h History) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "{Seed: %d, Compare: %t, Episodes: []Episode{\n", h.Seed, h.Compare)
	for _, episode := range h.Episodes {
		fmt.Fprintf(&text, "\t{Action: %q", episode.Action)
		if episode.Object != "" {
			fmt.Fprintf(&text, ", Object: %q", episode.Object)
		}
		if episode.Wait > 0 {
			fmt.Fprintf(&text, ", Wait: %d * time.Second", episode.Wait/time.Second)
		}
		if len(episode.Faults) > 0 {
			strikes := make([]string, len(episode.Faults))
			for i, strike := range episode.Faults {
				strikes[i] = fmt.Sprintf("{%d, %q}", strike.Call, strike.Fault)
			}
			fmt.Fprintf(&text, ", Faults: []Strike{%s}", strings.Join(strikes, ", "))
		}
		text.WriteString("},\n")
	}
	return text.String() + "}}"
}
