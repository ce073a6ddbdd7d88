package connection

import (
	"time"

	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/timing"
)

const (
	// rateWindow is the span over which Coder counts a user's lists and creates.
	rateWindow = time.Minute
	// polls is the number of routine lists in a window.
	polls = int(rateWindow / PollInterval)
	// peers is how many control planes may be doing the same with one user, unseen until the next answer.
	peers = 4
	// favours is how many calls a window one namespace may make ahead of the others: enough for two revocations.
	favours = 6
)

// ration keeps lists and creates inside Coder's rate limit. Other callers of the same user share that limit,
// so it goes by what Coder's answers say is left, not by a count of its own.
//
// Creates run freely down to a reserve, a tenth of the limit. Inside the reserve they trickle, which is how
// we learn that the window has moved on. Lists that are asked for trickle in its lower half, and leave
// its last quarter to routine lists and revocations.
type ration struct {
	budget       coder.Budget
	blockedUntil time.Time
	lastCreate   time.Time
	lastList     time.Time
	// favoured counts each namespace's favours in the window that ends at favoursEnd.
	favoured   map[string]int
	favoursEnd time.Time
}

// hear takes note of an answer.
func (r *ration) hear(budget coder.Budget, retryAfter time.Duration, now time.Time) {
	if budget.Limit > 0 {
		r.budget = budget
	}
	if retryAfter > 0 {
		r.blockedUntil = timing.Latest(r.blockedUntil, now.Add(retryAfter))
	}
}

func (r *ration) reserve() int { return min(max(r.budget.Limit/10, 4*polls), r.budget.Limit*2/3) }

// nextCreate is zero if one more create may start now, with some already on their way. Else it says when one can.
func (r *ration) nextCreate(inFlight int, now time.Time) time.Time {
	if now.Before(r.blockedUntil) {
		return r.blockedUntil
	}
	// Beyond one full lane, peers are not counted again: turns that hang must not use up the limit unspent.
	left := r.budget.Remaining - inFlight - (peers-1)*min(inFlight, maxTurns)
	next := trickle(r.lastCreate, left-r.reserve()/2)
	if r.budget.Limit == 0 || left > r.reserve() || !now.Before(next) {
		return time.Time{}
	}
	return next
}

// nextList is the earliest time for a requested list.
func (r *ration) nextList() time.Time {
	if r.budget.Limit == 0 || r.budget.Remaining > r.reserve()/2 {
		return time.Time{}
	}
	return trickle(r.lastList, r.budget.Remaining-max(r.reserve()/4, polls))
}

// isShort reports whether so many more calls would reach the reserve.
func (r *ration) isShort(calls int, now time.Time) bool {
	return now.Before(r.blockedUntil) || (r.budget.Limit > 0 && r.budget.Remaining-calls <= r.reserve())
}

func (r *ration) isExhausted(now time.Time) bool {
	return now.Before(r.blockedUntil) || (r.budget.Limit > 0 && r.budget.Remaining <= polls)
}

// takeFavour lets a namespace's revocation go ahead where other calls wait. Each namespace has few, so that one
// which revokes without end leaves the reserve to the others.
func (r *ration) takeFavour(namespace string, now time.Time) (granted bool) {
	if !now.Before(r.favoursEnd) {
		r.favoured, r.favoursEnd = map[string]int{}, now.Add(rateWindow)
	}
	r.favoured[namespace]++
	return r.favoured[namespace] <= favours && !r.isExhausted(now)
}

// trickle spreads the spare calls over a window. The gap widens with each call, so they never run out.
func trickle(last time.Time, spare int) time.Time {
	return last.Add(rateWindow / time.Duration(max(spare, 1)))
}
