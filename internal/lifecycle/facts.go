package lifecycle

import (
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/consumers"
	"coder-key-operator/internal/keylist"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/internal/message"
	"coder-key-operator/internal/record"
)

type (
	spec             = v1alpha1.CoderAIGatewayKeySpec
	status           = v1alpha1.CoderAIGatewayKeyStatus
	identity         = v1alpha1.CoderAIGatewayKeyIdentity
	retiring         = v1alpha1.CoderAIGatewayKeyRetiring
	marker           = v1alpha1.CoderAIGatewayKeyPending
	inherited        = v1alpha1.CoderAIGatewayKeyInherited
	round            = v1alpha1.CoderAIGatewayKeyRestart
	consumer         = v1alpha1.CoderConsumer
	formerDeployment = v1alpha1.CoderFormerDeployment
)

// Facts are all that a decision rests on. Invariant (P5): they hold no key and nothing derived from one.
// Invariant: every rule is safe if the process has forgotten Attempt, Rollout, Records, Sightings and Deletes.
type Facts struct {
	Now    time.Time
	Object *v1alpha1.CoderAIGatewayKey
	Secret Secret
	Coder  Coder
	// Attempt is how this process's latest attempt to issue a key ended.
	Attempt *Attempt
	// Rollout is the latest report on the consumers.
	Rollout Rollout
	// Records are the cleanup records that have just been written.
	Records []*record.Record

	// status is the object's, as the rules so far have left it.
	status *status
}

// Secret describes the object's Secret.
type Secret struct {
	Exists, Immutable, HasValue bool
	// Owned is true if it is this object's, or has been handed to it.
	Owned bool
	// Controller is the Kind/name of its controller, if it has one.
	Controller string
	// Reserved is true if a control plane uses a Secret of this name.
	Reserved bool
	// Key is the key of ours that the value is, or starts like.
	Key *HeldKey
	// Unverifiable is true if the value could be a key of ours, and only Coder's list can tell.
	Unverifiable bool
	// Foreign is the key that the value is, if Coder lists it under a name that is not ours.
	Foreign v1alpha1.CoderAIGatewayKeyHandedOver
	// RetireOldKey is true if a person has asked us to delete the foreign key that it held.
	RetireOldKey bool
	// Tidy is true if the labels, annotations and owner are as they should be.
	Tidy bool
	// Fence is the serial below which no write of a key can land any more.
	Fence int64

	// WriteRefused is why the API server has just refused to write it. WriteFailed is for a failure that may pass,
	// and WriteUndone for a write whose metadata an admission policy changed.
	WriteRefused             string
	WriteFailed, WriteUndone bool
}

// HeldKey is a key of ours in the Secret.
type HeldKey struct {
	v1alpha1.CoderAIGatewayKeyIdentity
	// Intact is false if any character of the value has changed.
	Intact bool
	// Trigger is the trigger that the key served.
	Trigger string
}

// Coder describes the object's way to Coder, and what Coder has said.
type Coder struct {
	// Connected is false if no token serves the object. Leaving is true if its control plane is gone or going.
	Connected, Leaving bool
	// Refusal says why the control plane allows no create. It never stops a delete.
	Refusal condition.Verdict
	// Problem says why the latest list failed.
	Problem      condition.Verdict
	ProblemSince time.Time
	// Queued is true if a create has to wait its turn, and Exhausted if the rate limit has no room for any.
	Queued, Exhausted bool

	// List is the latest list that succeeded, less the keys that Coder has said since that it deleted.
	List *keylist.List
	// ListsOthers is true if List covers the keys that were handed over.
	ListsOthers bool
	// FormerOwnerLives is true if the handed-over key was issued for an object that still exists.
	FormerOwnerLives bool
	// Sightings are by serial, for the keys that the stored status names. Deletes are by key ID.
	Sightings map[int64]Sighting
	Deletes   map[string]DeleteResult
}

func (c Coder) hasDeleted(id string) bool {
	last, tried := c.Deletes[id]
	return tried && !last.Problem.Exists()
}

// Sighting is what this process's lists have shown of a key.
type Sighting struct {
	ID string
	// ListIsNewer is true if the list began after the process knew what status says of the key.
	ListIsNewer bool
	// EverListed is true if some list has shown this ID under our name.
	EverListed bool
}

// DeleteResult is how the latest delete of a key went. Without a Problem, Coder said that the key is gone.
type DeleteResult struct {
	Serial  int64
	Problem condition.Verdict
	RetryAt time.Time
}

// Rollout is the report on one round of restarts for one key. Report is nil until there is one.
type Rollout struct {
	KeyName string
	Round   int32
	Report  *consumers.Report
}

func (f Facts) spec() *v1alpha1.CoderAIGatewayKeySpec { return &f.Object.Spec }

func (f Facts) owner() keyname.Owner { return keyname.OwnerOf(f.Object.UID) }

func (f Facts) isDeleting() bool { return f.Object.DeletionTimestamp != nil }

func (f Facts) hasReached(t time.Time) bool { return !f.Now.Before(t) }

func (f Facts) currentIsGone() bool { return f.status.CurrentKey != nil && f.status.CurrentKey.Gone }

// holds reports whether the Secret's value is, or starts like, the given key.
func (f Facts) holds(id string) bool { return f.Secret.Key != nil && f.Secret.Key.ID == id }

func (f Facts) holdsCurrent() bool {
	return f.status.CurrentKey != nil && f.holds(f.status.CurrentKey.ID) && f.Secret.Key.Intact
}

// holdsWorkingKey reports whether a gateway that starts now gets a key that works, and is meant to.
func (f Facts) holdsWorkingKey() bool {
	return f.holdsCurrent() && !f.currentIsGone() && !f.currentIsRevoked()
}

func (f Facts) says() message.About { return message.About{Object: f.Object} }
