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
)

// pacer keeps lists and creates inside Coder's rate limit. Other callers of the same user share that limit,
// so it goes by what Coder's answers say is left, not by a count of its own.
//
// Creates run freely down to a reserve, a tenth of the limit. Inside the reserve they trickle, which is how
// we learn that the window has moved on. Its lower half belongs to lists and revocations.
type pacer struct {
	budget       coder.Budget
	blockedUntil time.Time
	lastCreate   time.Time
	lastList     time.Time
}

// hear takes note of an answer.
func (p *pacer) hear(budget coder.Budget, retryAfter time.Duration, now time.Time) {
	if budget.Limit > 0 {
		p.budget = budget
	}
	if retryAfter > 0 {
		p.blockedUntil = timing.Latest(p.blockedUntil, now.Add(retryAfter))
	}
}

func (p *pacer) reserve() int { return min(max(p.budget.Limit/10, 4*polls), p.budget.Limit*2/3) }

// room is how many more creates may start now, with some already on their way. If none may, it says when one can.
func (p *pacer) room(inFlight int, now time.Time) (creates int, next time.Time) {
	if now.Before(p.blockedUntil) {
		return 0, p.blockedUntil
	}
	if p.budget.Limit == 0 {
		return laneWidth, time.Time{}
	}
	left := p.budget.Remaining - peers*inFlight
	if left > p.reserve() {
		return 1 + (left-p.reserve())/peers, time.Time{}
	}
	if next := trickle(p.lastCreate, left-p.reserve()/2); now.Before(next) {
		return 0, next
	}
	return 1, time.Time{}
}

// nextList is the earliest time for a requested list.
func (p *pacer) nextList() time.Time {
	if p.budget.Limit == 0 || p.budget.Remaining > p.reserve()/2 {
		return time.Time{}
	}
	return trickle(p.lastList, p.budget.Remaining-polls)
}

func (p *pacer) rationed(now time.Time) bool {
	return now.Before(p.blockedUntil) || (p.budget.Limit > 0 && p.budget.Remaining <= p.reserve())
}

func (p *pacer) exhausted(now time.Time) bool {
	return now.Before(p.blockedUntil) || (p.budget.Limit > 0 && p.budget.Remaining <= p.reserve()/2)
}

// trickle spreads the spare calls over a window. The gap widens with each call, so they never run out.
func trickle(last time.Time, spare int) time.Time {
	return last.Add(rateWindow / time.Duration(max(spare, 1)))
}
