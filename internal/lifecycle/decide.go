// Package lifecycle decides what happens to an object's keys. It is pure: from Facts it derives a Plan.
// The controller fetches the facts, and before a step that cannot be undone it makes them fresh and asks again.
//
// A key is created only by issue. A key is deleted only by revoke, sweep, retire, inherit and deleteObject, or by a
// cleanup record that deleteObject (delete.go) or leaveFormerDeployments (deployment.go) has written.
// While an object's pass hangs, the controller's backstop deletes the keys for which IsSurelyCondemned is true.
package lifecycle

import (
	"slices"
	"time"
)

const (
	// IssueTimeout is how long after its marker an attempt may still create a key or write the Secret.
	IssueTimeout = 2 * time.Minute
	// SettleWindow is how long after the latest create request orphans are left alone.
	SettleWindow = 5 * time.Minute
	// ListLag is how long a new key may be missing from Coder's list before that counts.
	ListLag = 10 * time.Second
	// LateCreateWindow is how long after an uncertain create its key may still appear.
	LateCreateWindow = 24 * time.Hour
	// DeletionPatience is how long a deletion waits for Coder when the control plane is leaving too.
	DeletionPatience = 2 * time.Minute
	// MaxRetiring is the number of retiring keys at which rotations wait.
	MaxRetiring = 10
)

// A rule looks at the facts and returns its result. It changes nothing.
type rule func(Facts) result

// bookkeeping brings status into line with the spec, the Secret and Coder. None of it asks for a step.
var bookkeeping = []rule{
	dropImpossibleStatus,
	followDeployment,
	raiseSerials,
	closeAttempt, // A key that has reached the Secret becomes the current one.
	rememberFormerDeployments,
	correctIDs,
	noteUse,
	killSwitch,
	dropGoneKeys,
	noteSuspension,
	endMismatch,
	showSchedule,
}

// duties are in order of priority. The first that asks for a step gets it, and the others ask again afterwards.
var duties = []rule{
	revoke,      // Delete the keys that a person has revoked.
	issue,       // Create a key, if one is needed and nothing forbids it.
	secondRound, // Roll once more, if a replaced key is still in use.
	roll,        // Move the consumers to the current key. That runs beside the steps, and so delays none.
	sweep,       // Delete the keys that never reached the Secret.
	retire,      // Delete the replaced keys whose time has come.
	inherit,     // Delete the keys that a person has handed over, once they are unused.
	leaveFormerDeployments,
	keepMetadata,
}

// Decide returns the plan for the facts. Each rule sees the status that the rules before it have left.
func Decide(f Facts) Plan {
	rules := duties
	if f.isDeleting() {
		rules = []rule{deleteObject}
	}
	sum := result{status: &f.Object.Status}
	for _, rule := range slices.Concat(bookkeeping, rules) {
		f.status = sum.status
		sum = sum.then(rule(f))
	}
	f.status = sum.status
	return f.plan(sum)
}
