package lifecycle

import (
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/connection"
	"coder-key-operator/internal/keylist"
	"coder-key-operator/internal/record"
)

// World is all that a decision rests on. It holds no key and nothing derived from one.
type World struct {
	Now          time.Time
	Object       *v1alpha1.CoderAIGatewayKey
	Secret       Secret
	ControlPlane ControlPlane
	Memory       *Memory
	Pass         Pass
}

// Pass is what the controller has done so far in this reconcile.
type Pass struct {
	// ObjectLive and SecretLive are true if the API server, not the cache, has just shown the object or the Secret.
	ObjectLive, SecretLive bool
	Turns                  [connection.Lanes]Turn
	DryRunPassed           bool
	// WriteRefused is why the API server refused to write the Secret, if it did.
	WriteRefused string
	// WriteFailed is true if such a write failed in a way that may pass, as when an admission webhook is down.
	WriteFailed bool
	// WriteUndone is true if such a write succeeded, but an admission policy changed our part of the metadata.
	WriteUndone bool
	// Recorded holds the cleanup records that are stored.
	Recorded []*record.Record
}

// Turn says whether a lane has admitted the object.
type Turn int

// The states of a turn.
const (
	NotAsked Turn = iota
	Granted
	Queued
)

// Secret describes the object's Secret.
type Secret struct {
	Exists bool
	Owned  bool
	// Controller is the Kind/name of its controller, if it has one.
	Controller string
	// Reserved is true if a control plane uses a Secret of this name.
	Reserved  bool
	Immutable bool
	HasValue  bool
	// Key is the key of ours that the value is, or starts like.
	Key *HeldKey
	// Unverifiable is true if the value could be a key of ours, and only Coder's list can tell.
	Unverifiable bool
	// Foreign is the key that the value is, if Coder lists it under a name that is not ours.
	Foreign v1alpha1.CoderAIGatewayKeyHandedOver
	// Tidy is true if the labels, annotations and owner are as they should be.
	Tidy bool
	// Fence is the serial below which no write of a key can land any more.
	Fence int64
}

// HeldKey is a key of ours in the Secret.
type HeldKey struct {
	v1alpha1.CoderAIGatewayKeyIdentity
	// Intact is false if any character of the value has changed.
	Intact bool
	// Trigger is the trigger that the key served.
	Trigger string
}

// ControlPlane describes the object's control plane and its connection.
type ControlPlane struct {
	Exists, Deleting bool
	Refusal          condition.Verdict
	// Problem says why Coder cannot be used now.
	Problem      condition.Verdict
	ProblemSince time.Time
	// Exhausted is true while Coder's rate limit has no room even for an urgent create.
	Exhausted bool
	// List is the latest list that succeeded. It is not nil unless there is a Problem or no control plane.
	List *keylist.List
}
