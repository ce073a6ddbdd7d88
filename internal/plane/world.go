// Package plane decides what happens to a control plane and to its token. It does no I/O, and sees no token.
//
// A control plane either has a connection of its own, or is shared one from a source. The operator keeps one token for
// each of the first kind, in a Secret in its own namespace. When such a control plane is deleted or turned into the
// second kind, it lets go of its token. The token then only revokes, and is deleted when nothing needs it.
package plane

import (
	"slices"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
)

// World is all that a decision rests on.
type World struct {
	Now time.Time
	// Object is nil if the control plane is gone.
	Object   *v1alpha1.CoderControlPlane
	Supplied Supplied
	Token    Token
	Secret   Secret
	// OldSecret is true if an earlier release has left a token Secret in the control plane's namespace.
	OldSecret bool
	// FormerUntil is when our token at a Coder that the control plane has left is deleted. It is zero if there is none.
	FormerUntil time.Time
	Attempts    Attempts
}

// Supplied describes the connection Secret.
type Supplied struct {
	// Version is its resourceVersion, and empty if it does not exist.
	Version string
	// URL is empty if it gives nothing usable. Problem then says why, if it exists.
	URL     string
	Problem condition.Verdict
	// IsOrigin is true if the token descends from the supplied one, and IsFormerOrigin if the former token does.
	IsOrigin, IsFormerOrigin bool
	// IsHeld is true if the token is the supplied one.
	IsHeld bool
	// NewTransport is true if its certificates or headers are not those that the token is sent with.
	NewTransport bool
	// Expired is true if Coder has been seen to reject it since it was taken.
	Expired bool
}

// Token describes the token that the operator holds.
type Token struct {
	// URL is empty if there is none.
	URL string
	// Problem is why it could not be verified just now.
	Problem condition.Verdict
	// Identity is nil until it has been verified once.
	Identity *Identity
	// Ours is true if this control plane minted it.
	Ours bool
	// Replace is true if it has lain in a team's namespace, or a person has thrown it away.
	Replace          bool
	RenewAt, SweepAt time.Time
	// LetGoAt is when a control plane let go of it, or zero.
	LetGoAt time.Time
	// Needed is true if a key object or a cleanup record needs it. It is known only once it has been let go of.
	Needed bool
}

// Identity is what Coder has said about a token.
type Identity struct {
	Version, DeploymentID, Username string
	IsOwner                         bool
	// ExpiresAt is zero if the token may not read itself.
	ExpiresAt time.Time
}

// Secret describes the token Secret.
type Secret struct {
	Namespace, Name string
	State           SecretState
}

// SecretState says how the token Secret compares with what it should hold.
type SecretState int

// The states of a token Secret.
const (
	Missing SecretState = iota
	Foreign
	Behind
	Current
)

// Connects reports whether a control plane, which may be nil, has a connection of its own and is to keep it.
func Connects(object *v1alpha1.CoderControlPlane) bool {
	return object != nil && object.DeletionTimestamp == nil && object.Spec.SharedFrom == nil
}

// HasFinalizer reports whether we hold a control plane, which may be nil.
func HasFinalizer(object *v1alpha1.CoderControlPlane) bool {
	return object != nil && slices.Contains(object.Finalizers, v1alpha1.ControlPlaneFinalizer)
}

func (t Token) exists() bool   { return t.URL != "" }
func (t Token) works() bool    { return t.exists() && !t.Problem.Exists() }
func (t Token) rejected() bool { return t.Problem.Reason == v1alpha1.ReasonTokenRejected }
func (t Token) isLetGo() bool  { return !t.LetGoAt.IsZero() }

// IsUsable is true also while Coder is down: only a rejection ends a token.
func (t Token) IsUsable() bool { return t.exists() && !t.rejected() }
