package simulation

import (
	"fmt"
	"slices"
	"sync"

	"coder-key-operator/internal/condition"
	"coder-key-operator/test/fake/memkube"
)

// The comparison with the fault-free run: the same end state, and a fault for every extra create and delete.

// outcome is how a run ended, without the serials and times that a fault may move.
type outcome struct {
	state string
	// served keys reached the Secret, and wasted ones did not. Each is deleted unless state counts it.
	served, wasted int
}

func (w *world) outcome() (o outcome) {
	alive := 0
	for _, key := range w.keys {
		if key.object == nil {
			continue
		}
		if key.alive {
			alive++
		}
		if key.reachedSecret {
			o.served++
		} else {
			o.wasted++
		}
	}
	o.state = fmt.Sprintf("%d keys in Coder, %d Secrets, %d records", alive,
		len(w.api.List(memkube.Secrets, "")), len(w.api.List(memkube.Records, operatorNamespace)))
	for _, object := range w.api.List(memkube.Keys, "") {
		name := nameOf(object)
		held := w.heldBy(name)
		o.state += fmt.Sprintf(", %s is %s (its gateway has the Secret's key: %t)",
			name, condition.Of(w.key(name).Status.Conditions).Reason,
			held != nil && held.object != nil && w.inUse(held))
	}
	return o
}

// faultFreeOutcomes are kept by history, since thousands of histories share one.
var faultFreeOutcomes sync.Map

func faultFreeOutcome(history History) outcome {
	faultFree := History{Seed: history.Seed, Episodes: slices.Clone(history.Episodes)}
	for i := range faultFree.Episodes {
		faultFree.Episodes[i].Faults = nil
	}
	run := sync.OnceValue(func() outcome { return Run(faultFree).outcome })
	known, _ := faultFreeOutcomes.LoadOrStore(faultFree.String(), run)
	return known.(func() outcome)()
}

// checkAgainstFaultFree passes over a run in which a person changed what is wanted, or has to act.
func (w *world) checkAgainstFaultFree(history History) {
	strikes := 0
	for _, episode := range history.Episodes {
		for _, strike := range episode.Faults {
			if class := mustFind(faultsByName, strike.Fault).class; class == People || class == Use {
				return
			}
			strikes++
		}
	}
	switch got, want := w.result.outcome, faultFreeOutcome(history); {
	case w.mismatchedAt > 0:
	case got.state != want.state:
		w.violate("P6", "the run ends with %s, and without faults with %s", got.state, want.state)
	case got.served != want.served:
		w.violate("P2", "%d keys reach the Secret, and without faults %d", got.served, want.served)
	case got.wasted > want.wasted+strikes:
		w.violate("P2", "%d faults waste %d keys", strikes, got.wasted)
	}
}
