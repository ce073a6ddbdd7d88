package consumers

import (
	"time"

	"coder-key-operator/api/v1alpha1"
)

// StuckAfter is how long a rollout may make no progress.
const StuckAfter = 15 * time.Minute

// Scope says which consumers a round rolls.
type Scope int

// The scopes.
const (
	// RollNone only looks: the round has been sent already, or something else restarts the consumers.
	RollNone Scope = iota
	// RollOlder is for a first key. It rolls the consumers with running pods that are older than the key.
	RollOlder
	RollAll
)

// Order asks for a round of restarts, and for its progress.
type Order struct {
	SecretName, KeyName string
	// IssuedAt is when the key reached the Secret, in whole seconds.
	IssuedAt time.Time
	// Round is 1, or 2 if a replaced key has outlasted its grace period.
	Round int32
	Scope Scope
	// Known is status.consumers if that is about this round, so that a restart of the operator moves no timer.
	Known []v1alpha1.CoderConsumer
	// Rolled names, as Kind/name, the workloads that have had this round. None gets it twice.
	Rolled []string
}

// Report is how far an Order has come. It does not change once it is made.
type Report struct {
	// Consumers are in order of kind and name. Those that need no roll and have no old pod are left out.
	// There are at most MaxConsumers.
	Consumers []v1alpha1.CoderConsumer
	// Since is when this process began on the round.
	Since time.Time
	// Sent is true once each consumer in scope has been rolled, or the API server has refused for good.
	Sent bool
	// Rolled is Order.Rolled with what has been added. RolledAt is when the latest was found rolled.
	Rolled   []string
	RolledAt time.Time
	// Refusals say what the API server forbids, and Failure why the latest try did not send the round.
	Refusals []string
	Failure  string
}
