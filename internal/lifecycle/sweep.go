package lifecycle

import (
	"slices"
	"time"

	"coder-key-operator/internal/history"
	"coder-key-operator/internal/keylist"
)

// sweep deals with the keys of ours that neither status nor the Secret names. Orphans are deleted after the settle
// window and a fence. The others retire like a replaced key.
func sweep(f Facts) (r result) {
	for _, key := range f.strays() {
		switch _, deletedBefore := f.Coder.Deletes[key.ID]; {
		case f.isOrphan(key):
		case deletedBefore:
			r = r.then(f.deleteKey(key, time.Time{})) // We have retired it, and a list that lags still shows it.
		default:
			s := r.edit(f)
			s.RetiringKeys = append(s.RetiringKeys, f.replaced(identityOf(key, s), key.Use()))
			history.Reopen(s, key.Name)
		}
	}
	// Invariant (P4): a leader that was paused in an attempt puts no key in the Secret under the kill switch.
	if f.status.KillSwitchGeneration != 0 && f.status.ConsecutiveIssueFailures > 0 && f.createMayStillLand() {
		r = r.then(f.fence(time.Time{}))
	}

	orphans := f.orphans()
	if len(orphans) == 0 {
		return r
	}
	r.say(f.says().Orphans(f.settleEnd()))
	switch {
	case !f.hasReached(f.settleEnd()):
		return r.then(result{wake: f.settleEnd()})
	case !f.coderWorks():
		return r.then(result{verdict: f.coderProblem()})
	}
	r.edit(f).SweptBelowSerial = f.status.NextSerial
	if !f.isFenced() {
		return r.then(f.fence(f.settleEnd()))
	}
	for _, orphan := range orphans {
		r = r.then(f.deleteKey(orphan, f.settleEnd()))
	}
	return r
}

// strays are the listed keys that status does not name, the Secret does not hold, and nobody has revoked.
func (f Facts) strays() (keys []keylist.Key) {
	for _, key := range f.listed() {
		if !f.isNamed(key.ID) && !f.holds(key.ID) && !f.isRevoked(key.Serial) {
			keys = append(keys, key)
		}
	}
	return keys
}

// isOrphan is true for a stray that was never current, and that no gateway has used.
func (f Facts) isOrphan(key keylist.Key) bool {
	return !key.EverUsed && !history.Has(f.status, key.Name)
}

func (f Facts) orphans() []keylist.Key {
	return slices.DeleteFunc(f.strays(), func(key keylist.Key) bool { return !f.isOrphan(key) })
}

func (f Facts) settleEnd() time.Time { return timeOf(f.status.LastCreateAttemptTime).Add(SettleWindow) }

// sweepIsOverdue is true if attempts keep restarting the settle window, and the sweep could go ahead without them.
func (f Facts) sweepIsOverdue() bool {
	return slices.ContainsFunc(f.orphans(), func(orphan keylist.Key) bool {
		return f.status.NextSerial-orphan.Serial > maxAttemptsPastOrphan &&
			(!f.hasReached(f.settleEnd()) || f.deleteKey(orphan, time.Time{}).step.Action == Delete)
	})
}

// isFenced reports whether no earlier attempt can still write its key to the Secret.
// Invariant (P1): a paused leader's write is conditional on the version that it saw, or on there being no Secret, so
// any write of ours defeats it. Where we may not write, it may not either.
func (f Facts) isFenced() bool { return !f.isWritable() || f.Secret.Fence >= f.status.NextSerial }

func (f Facts) fence(listSince time.Time) (r result) {
	if !f.isFenced() && f.mayWriteMetadata() {
		r.step = Step{Action: Fence, ListSince: listSince}
	}
	return r
}
