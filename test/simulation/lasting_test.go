package simulation

import (
	"testing"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
)

// Faults that always heal would hide an operator that fills Coder with keys while it waits.
func TestATroubleThatNeverEndsComesToRest(t *testing.T) {
	for trouble, want := range map[string]v1alpha1.Reason{
		"every create's answer is lost": v1alpha1.ReasonIssueFailing,
		"every Secret write is refused": v1alpha1.ReasonSecretWriteRejected,
	} {
		for need, episodes := range map[string][]Episode{"first key": {issued}, "rotation": {inUse, rotated}} {
			t.Run(trouble+"/"+need, func(t *testing.T) {
				for seed := range uint64(10) {
					w := newWorld(seed, false)
					t.Cleanup(w.close)
					for i, episode := range episodes {
						w.troubles[trouble] = i == len(episodes)-1
						w.play(episode)
					}
					w.runUntil(w.now.Add(2 * time.Hour))
					checkRestsForADay(t, w, want)
				}
			})
		}
	}
}

func checkRestsForADay(t *testing.T, w *world, want v1alpha1.Reason) {
	t.Helper()
	for hour := range 24 {
		before := len(w.markers)
		if w.runUntil(w.now.Add(time.Hour)); w.result.Violation != nil {
			t.Fatal(w.result.Violation)
		}
		if got := condition.Of(w.key("a").Status.Conditions); got.Reason != want || !got.Stalls() {
			t.Fatalf("in hour %d the object reports %v, want Stalled with %s", hour, got, want)
		}
		if creates := len(w.markers) - before; creates > 1 {
			t.Fatalf("in hour %d there are %d creates, want at most one", hour, creates)
		}
		// Someone else's, the current one and the latest attempt's.
		if keys := len(w.coders[0].Keys()); keys > 3 {
			t.Fatalf("in hour %d Coder has %d keys, want at most 3", hour, keys)
		}
	}
}
