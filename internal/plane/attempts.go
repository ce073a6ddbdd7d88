package plane

import (
	"time"

	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/timing"
)

const (
	// storeRest slows a fight with another writer of the token Secret, each of whose writes wakes us.
	storeRest = 5 * time.Second
	// maxMintBackoff is longer than other waits, because each try at a mint writes the token Secret.
	maxMintBackoff = 5 * time.Minute
)

// Attempts is how each step last went.
type Attempts map[Step]Attempt

// Attempt is how a step last went.
type Attempt struct {
	// Taken is true if that was in this pass. No step is taken twice in one, so every pass ends.
	Taken     bool
	RestUntil time.Time
	// Failure is what status says meanwhile.
	Failure  condition.Verdict
	failures int
}

// Begin starts a pass.
func (a Attempts) Begin() {
	for step, attempt := range a {
		attempt.Taken = false
		a[step] = attempt
	}
}

// Note records the outcome of a step. Reserved is true if it used up a serial.
func (a Attempts) Note(step Step, failure condition.Verdict, reserved bool, now time.Time) {
	next := Attempt{Taken: true}
	if failure.Exists() {
		limit := timing.Recheck
		if reserved {
			limit = maxMintBackoff
		}
		next.failures = a[step].failures + 1
		next.RestUntil = now.Add(timing.Backoff(next.failures, limit))
	} else if step == Store {
		next.RestUntil = now.Add(storeRest)
	}
	// Nobody waits for a token's deletion, and after a failed way back the supplied token has the last word.
	if step != Sweep && step != DropFormer && step != Retire && step != GoBack {
		next.Failure = failure
	}
	a[step] = next
}
