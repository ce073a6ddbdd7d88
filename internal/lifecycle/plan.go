package lifecycle

import (
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/connection"
	"coder-key-operator/internal/keylist"
	"coder-key-operator/internal/record"
)

// Plan is the outcome of a decision. The controller stores the status if told to, takes the step, and decides again.
type Plan struct {
	Status v1alpha1.CoderAIGatewayKeyStatus
	// Store is true if Status must be stored before Step is taken.
	Store bool
	// Events describe the change of status, and are sent once it is stored.
	Events []Event
	Step   Step

	// The rest says how to wait, once there is no step.

	// Wake is the next deadline, or zero.
	Wake time.Time
	List ListWait
	// Brief is true if the object waits only a moment, for a list or a turn, which is not worth a write.
	Brief bool
}

// Writes reports whether the plan changes the object or its Secret.
func (p Plan) Writes() bool {
	return p.Store || p.Step.Action == AddFinalizer || p.Step.Action == Tidy || p.Step.Action == Fence
}

// ListWait says whether the object waits for a key list.
type ListWait int

// The ways to wait for a list, in order of urgency.
const (
	// NoList: the object is woken only if its keys change.
	NoList ListWait = iota
	// NextList: it is woken by the next list, whatever that shows.
	NextList
	// FreshList: it wants a list to begin now.
	FreshList
)

// Action is a kind of step.
type Action int

// The actions.
const (
	None Action = iota
	ReadSecret
	ReadBoth
	TakeTurn
	// NoteNeed notes the moment after which a list must begin.
	NoteNeed
	DryRun
	AddFinalizer
	RemoveFinalizer
	// Restart comes before the new key is stored as current, so the grace period starts after it.
	Restart
	// Create creates the pending key and writes it to the Secret.
	Create
	Delete
	Tidy
	Fence
	Record
)

// followsStatus reports whether what led to an action must be stored before it. The others save that write.
func (a Action) followsStatus() bool {
	return a == Create || a == Delete || a == Tidy || a == Fence || a == Record
}

// Step is one thing for the controller to do.
type Step struct {
	Action Action
	// Lane is for TakeTurn and Create.
	Lane connection.Lane
	// Key is for Delete. Orphan is true if status does not name it, and so will not show that it has gone.
	Key    keylist.Key
	Orphan bool
	// Record is for Record.
	Record *record.Record
}

// Event becomes a Kubernetes Event.
type Event struct {
	Warning bool
	Reason  string
	Message string
}

// Reasons of Events. A stall is also an Event, under its condition's reason.
const (
	EventKeyIssued          = "KeyIssued"
	EventKeyRetired         = "KeyRetired"
	EventKeyRevoked         = "KeyRevoked"
	EventKeyHandedOver      = "KeyHandedOver"
	EventOrphanDeleted      = "OrphanDeleted"
	EventIssueFailed        = "IssueFailed"
	EventKillSwitchLifted   = "KillSwitchLifted"
	EventConsumersRestarted = "ConsumersRestarted"
	EventRestartRefused     = "RestartRefused"
	EventOldKeyInUse        = "OldKeyInUse"
	EventDeploymentAccepted = "DeploymentAccepted"
	EventCleanupRecorded    = "CleanupRecorded"
)
