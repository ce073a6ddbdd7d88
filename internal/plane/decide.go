package plane

import (
	"time"

	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/timing"
)

// Step is one thing that the controller can do.
type Step string

// The steps.
const (
	Wait            Step = ""
	AddFinalizer    Step = "add the finalizer"
	Store           Step = "store the token"
	RemoveOldSecret Step = "remove the old token Secret"
	GoBack          Step = "go back to the former token"
	Reconnect       Step = "take the supplied certificates and headers"
	MintFromSupply  Step = "mint with the supplied token"
	TakeSupplied    Step = "take the supplied token"
	Renew           Step = "renew the token"
	Sweep           Step = "delete stray tokens"
	DropFormer      Step = "delete the former token"
	Retire          Step = "delete the token and its Secret"
	RemoveFinalizer Step = "remove the finalizer"
)

// MaxLifetime is the longest that a minted token lasts, even where Coder allows more.
const MaxLifetime = 7 * 24 * time.Hour

// Plan is a decision.
type Plan struct {
	Step Step
	// Wake and Failure go with Wait: when to decide again, and what is wrong with a step that is still due.
	Wake    time.Time
	Failure condition.Verdict
}

// Decide returns the first step that is due, and neither taken in this pass nor resting after a failure.
func Decide(w World) Plan {
	connects, token := Connects(w.Object), w.Token
	renews := w.Object == nil || w.Object.Spec.RenewsToken()
	// Invariant (P2): the finalizer stays until the token Secret says that the token was let go of.
	stored := w.Secret.State == Current || !token.exists()

	plan := Plan{Wake: w.nextDeadline()}
	for _, rule := range []struct {
		step Step
		due  bool
	}{
		{AddFinalizer, connects && !HasFinalizer(w.Object)},
		{Store, !stored && w.mayWriteSecret()},
		{RemoveOldSecret, w.OldSecret && stored},
		{GoBack, w.wantsSupplied() && connects && renews && w.Supplied.IsFormerOrigin},
		{Reconnect, connects && renews && !w.wantsSupplied() && w.Supplied.NewTransport && w.mayWriteSecret()},
		// A token that works is given up only for a successor that works.
		{MintFromSupply, w.wantsSupplied() && renews && token.IsUsable()},
		{TakeSupplied, w.wantsSupplied() && (!renews || !token.IsUsable())},
		{Renew, renews && token.works() && w.mayWriteSecret() && w.wantsSuccessor()},
		{Sweep, token.works() && stored && w.mayMint() && w.reached(token.SweepAt)},
		{DropFormer, !w.FormerUntil.IsZero() && (!connects || w.reached(w.FormerUntil))},
		{Retire, w.tokenIsSpent()},
		{RemoveFinalizer, !connects && HasFinalizer(w.Object) && stored && !w.OldSecret},
	} {
		attempt := w.Attempts[rule.step]
		switch {
		case !rule.due:
		case !attempt.Taken && w.reached(attempt.RestUntil):
			return Plan{Step: rule.step}
		case !w.reached(attempt.RestUntil):
			plan.Wake, plan.Failure = timing.Earliest(plan.Wake, attempt.RestUntil), plan.Failure.Or(attempt.Failure)
		}
	}
	return plan
}

// mayWriteSecret is false for somebody else's Secret, and for one that a person has deleted after its control plane.
func (w World) mayWriteSecret() bool {
	return w.Secret.State != Foreign && (w.Object != nil || w.Secret.State != Missing)
}

// mayMint is false for a token whose control plane vanished without letting go of it. It may have been restored ahead
// of that control plane, or be another cluster's, and so nothing in Coder is ours to delete (P3).
func (w World) mayMint() bool { return Connects(w.Object) || w.Token.isLetGo() }

func (w World) wantsSupplied() bool {
	switch {
	case w.Supplied.URL == "" || !w.mayWriteSecret():
		return false
	case !Connects(w.Object):
		// In deletion it stands in for a token that is lost, to revoke and to delete what we have minted.
		return HasFinalizer(w.Object) && !w.Token.IsUsable() && !w.Attempts[Retire].Taken
	case !w.Token.IsUsable() || w.Token.isLetGo():
		return true
	case w.Object.Spec.RenewsToken():
		return !w.Supplied.IsOrigin
	default:
		return !w.Supplied.IsHeld || w.Supplied.NewTransport
	}
}

// wantsSuccessor is true for a token that was let go of only if others may know it and it is still needed.
func (w World) wantsSuccessor() bool {
	if w.Token.isLetGo() {
		return w.Token.Replace && w.Token.Ours && w.Token.Needed
	}
	return Connects(w.Object) && (w.Token.Replace || !w.Token.Ours || w.reached(w.Token.RenewAt))
}

func (w World) tokenIsSpent() bool {
	switch token := w.Token; {
	case !token.exists():
		return !Connects(w.Object) && (w.Secret.State == Current || w.Secret.State == Behind)
	case w.Object == nil && (w.Secret.State == Missing || w.Secret.State == Foreign):
		return true
	case token.isLetGo():
		return !token.Needed || (token.rejected() && w.HasLapsed())
	default:
		return w.Object == nil && token.rejected()
	}
}

// HasLapsed reports whether all that a control plane minted before it let go has expired, so that we may stop trying
// to delete it.
func (w World) HasLapsed() bool {
	return w.Token.isLetGo() && w.reached(w.Token.LetGoAt.Add(MaxLifetime))
}

// nextDeadline is zero if there is nothing to look after. No watch covers the connection Secret.
func (w World) nextDeadline() time.Time {
	if !Connects(w.Object) && !w.Token.exists() {
		return time.Time{}
	}
	next := w.Now.Add(timing.Recheck)
	for _, deadline := range []time.Time{w.Token.RenewAt, w.FormerUntil} {
		if !w.reached(deadline) {
			next = timing.Earliest(next, deadline)
		}
	}
	return next
}

func (w World) reached(deadline time.Time) bool { return !w.Now.Before(deadline) }
