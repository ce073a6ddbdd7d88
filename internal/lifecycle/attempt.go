package lifecycle

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/history"
	"coder-key-operator/internal/keylist"
	"coder-key-operator/internal/timing"
)

const (
	// From sweepAfterFailures on, each attempt waits for the sweep, which bounds the keys that failures leave in Coder.
	sweepAfterFailures = 3
	stallAfterFailures = 10
)

// Outcome classifies an attempt that did not reach the Secret.
type Outcome int

// The outcomes.
const (
	Uncertain    Outcome = iota // The key may exist, with its value lost, or may yet appear.
	Refused                     // Certainly nothing was created.
	Mismatched                  // Coder answered with another key.
	WriteRefused                // The key exists, and the API server will not have it in the Secret.
)

// Attempt describes an attempt to issue a key, in case the Secret turns out not to hold it.
type Attempt struct {
	Serial  int64
	Outcome Outcome
	// Reason is set if the outcome is Refused.
	Reason     v1alpha1.Reason
	Message    string
	RetryAfter time.Duration
}

// closeAttempt clears the marker. Only the Secret says whether the attempt succeeded, so that recovery from a crash
// is not a path of its own.
func closeAttempt(f Facts) (r result) {
	held, pending := f.Secret.Key, f.status.PendingKey
	isHeld := func(m *marker) bool { return m != nil && held != nil && held.Intact && held.Serial == m.Serial }
	if pending != nil {
		r.edit(f).PendingKey = nil
		f.status = r.status
	}
	if pending != nil && !isHeld(pending) {
		r = r.then(recordFailure(f, pending))
		f.status, pending = r.status, nil
	}
	// A key whose annotations are stripped is recognised only by a later list. It has served its trigger all the same.
	if retry := f.status.Retry; pending == nil && retry != nil && isHeld(retry.Attempt) {
		pending = retry.Attempt
	}
	return r.then(promote(f, pending))
}

// promote makes a newer key in the Secret the current one. Its marker is nil if that has been lost.
func promote(f Facts, m *marker) (r result) {
	if !f.holdsNewerKey() {
		return r
	}
	s, held, previous := r.edit(f), f.Secret.Key, f.status.CurrentKey
	current := &v1alpha1.CoderAIGatewayKeyCurrent{CoderAIGatewayKeyIdentity: held.Identity()}
	current.DeploymentID, current.IssuedAt = cmp.Or(current.DeploymentID, s.DeploymentID), *stamp(f.Now)
	s.LastHandledTrigger = cmp.Or(held.Trigger, s.LastHandledTrigger)
	var cause v1alpha1.IssueCause
	if listed, _ := keylist.Find(f.listed(), held.ID); m != nil {
		cause, s.LastHandledTrigger, current.Use = m.Cause, m.Trigger, v1alpha1.UseNever
	} else if listed.CreatedAt.Unix() > 0 && listed.CreatedAt.Before(f.Now) {
		current.IssuedAt = *stamp(listed.CreatedAt) // A lost status does not make the key young again.
	}
	if cause == v1alpha1.CauseDrift {
		s.LastDriftReissueTime = stampUp(f.Now)
	}
	if previous != nil {
		history.Open(s, previous.Name).ReplacedAt = stamp(f.Now)
	}

	s.CurrentKey, s.RetiringKeys = current, f.retiringAfterPromotion()
	s.ConsecutiveIssueFailures, s.Retry, s.ConsumerRestart, s.Consumers = 0, nil, nil, nil
	if previous != nil || s.HandedOverKey != nil || len(s.RetiringKeys) > 0 {
		s.ConsumerRestart = &round{Round: 1}
	}
	history.NoteIssue(s, cause)
	r.announce(f.says().KeyIssued(current.Name, cause))
	if handed := s.HandedOverKey; handed != nil && handed.ID != "" && handed.Use == "" && !f.Secret.RetireOldKey {
		r.announce(f.says().KeyHandedOver(*handed))
	}
	return r
}

// holdsNewerKey is false for a key that we may have deleted as an orphan. That is drift, not the kill switch.
func (f Facts) holdsNewerKey() bool {
	held, s := f.Secret.Key, f.status
	return held != nil && held.Intact && held.Serial < s.NextSerial &&
		(s.CurrentKey == nil || held.Serial > s.CurrentKey.Serial) &&
		(held.Serial >= s.SweptBelowSerial || f.isListed(held.ID))
}

func (f Facts) retiringAfterPromotion() (keys []retiring) {
	for _, key := range f.status.DeepCopy().RetiringKeys {
		if f.isAheadOfStatus(key) {
			key.ReplacedAt = *stampUp(f.Now) // Only now have its gateways a key to move to.
		}
		if !f.holds(key.ID) {
			keys = append(keys, key)
		}
	}
	if previous := f.status.CurrentKey; previous != nil && !previous.Gone {
		keys = append(keys, f.replaced(previous.Identity(), previous.Use))
	}
	return keys
}

// recordFailure notes an attempt that did not reach the Secret, and when the next may start.
func recordFailure(f Facts, m *marker) (r result) {
	attempt := Attempt{Outcome: Uncertain, Message: "the operator was interrupted"}
	if f.Attempt != nil && f.Attempt.Serial == m.Serial {
		attempt = *f.Attempt
	}
	s := r.edit(f)
	// The marker was stored with the generation that it served, which may not be the present one.
	retry := &v1alpha1.CoderAIGatewayKeyRetry{Generation: s.ObservedGeneration}
	var verdict condition.Verdict
	var wait time.Duration
	if attempt.Outcome == Refused {
		if retry.Refusals = 1; s.Retry != nil {
			retry.Refusals += s.Retry.Refusals
		}
		verdict = condition.Verdict{Reason: attempt.Reason, Message: attempt.Message}
		wait = timing.Backoff(int(retry.Refusals), SettleWindow)
	} else {
		s.ConsecutiveIssueFailures = min(max(s.ConsecutiveIssueFailures, 0), 1<<30) + 1
		s.LastUncertainCreateTime, retry.Attempt = stampUp(f.Now), m
		verdict, wait = f.afterFailure(attempt, s.ConsecutiveIssueFailures)
		r.announce(f.says().IssueFailed(m.Name, attempt.Message))
	}
	if attempt.Outcome == Mismatched {
		s.AnswerMismatchGeneration = f.Object.Generation
	}
	retry.Reason, retry.Message = verdict.Reason, verdict.Message
	retry.Time = metav1.NewMicroTime(f.Now.Add(max(wait, attempt.RetryAfter)).Truncate(time.Microsecond))
	s.Retry = retry
	return r
}

func (f Facts) afterFailure(attempt Attempt, failures int32) (verdict condition.Verdict, wait time.Duration) {
	if verdict = f.says().AttemptFailed(attempt.Message); attempt.Outcome == WriteRefused {
		verdict = f.says().WriteRefused(attempt.Message)
	}
	switch {
	case failures >= stallAfterFailures:
		return f.says().AttemptsKeepFailing(stallAfterFailures, attempt.Message), time.Hour
	case failures >= sweepAfterFailures:
		return verdict, max(f.settleEnd().Sub(f.Now), 0)
	case failures == 1:
		return verdict, time.Second
	}
	return verdict, 5 * time.Second
}

// endMismatch ends the stall after a mismatched answer, which any change of the spec does.
func endMismatch(f Facts) (r result) {
	if since := f.status.AnswerMismatchGeneration; since != 0 && since != f.Object.Generation {
		r.edit(f).AnswerMismatchGeneration = 0
	}
	return r
}
