package lifecycle

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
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

type marker = v1alpha1.CoderAIGatewayKeyPending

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
	held, previous := f.Secret.Key, f.status.CurrentKey
	if held == nil || !held.Intact || held.Serial >= f.status.NextSerial || (previous != nil && held.Serial <= previous.Serial) {
		return r
	}
	listed, isListed := find(f.listed(), held.ID)
	if held.Serial < f.status.SweptBelowSerial && !isListed {
		return r // We may have deleted it as an orphan. That is drift, not the kill switch.
	}

	s := r.edit(f)
	current := &v1alpha1.CoderAIGatewayKeyCurrent{CoderAIGatewayKeyIdentity: held.Identity()}
	current.DeploymentID, current.IssuedAt = cmp.Or(current.DeploymentID, s.DeploymentID), *stamp(f.Now)
	s.LastHandledTrigger = cmp.Or(held.Trigger, s.LastHandledTrigger)
	var cause v1alpha1.IssueCause
	if m != nil {
		cause, s.LastHandledTrigger, current.Use = m.Cause, m.Trigger, v1alpha1.UseNever
	} else if isListed && listed.CreatedAt.Unix() > 0 && listed.CreatedAt.Before(f.Now) {
		current.IssuedAt = *stamp(listed.CreatedAt) // A lost status does not make the key young again.
	}
	if cause == v1alpha1.CauseDrift {
		s.LastDriftReissueTime = stampUp(f.Now)
	}

	s.RetiringKeys = slices.DeleteFunc(s.RetiringKeys, func(key retiring) bool { return key.ID == held.ID })
	for i, key := range s.RetiringKeys {
		if f.isAheadOfStatus(key) {
			s.RetiringKeys[i].ReplacedAt = *stampUp(f.Now) // Only now have its gateways a key to move to.
		}
	}
	if previous != nil {
		historyOf(s, previous.Name).ReplacedAt = stamp(f.Now)
	}
	if previous != nil && !previous.Revoked {
		s.RetiringKeys = append(s.RetiringKeys, f.replaced(previous.Identity(), previous.Use))
	}
	s.CurrentKey, s.ConsecutiveIssueFailures, s.Retry, s.ConsumerRestart, s.Consumers = current, 0, nil, nil, nil
	if previous != nil || s.HandedOverKey != nil || len(s.RetiringKeys) > 0 {
		s.ConsumerRestart = &v1alpha1.CoderAIGatewayKeyRestart{Round: 1}
	}
	entry := historyOf(s, current.Name)
	entry.Cause, entry.Trigger = cause, clip(s.LastHandledTrigger)

	r.inform(EventKeyIssued, current.Name, "Secret %s now holds key %s (%s).",
		f.spec().SecretName, current.Name, cmp.Or(cause, "found in the Secret"))
	r.events[0].Cause = string(cause)
	if handed := s.HandedOverKey; handed != nil && handed.ID != "" && handed.Use == "" && !f.Secret.RetireOldKey {
		r.warn(EventKeyHandedOver, handed.Name, "Secret %s held key %q (ID %s), which is not the operator's and stays "+
			"valid. %s says when nothing uses it any more.", f.spec().SecretName, handed.Name, handed.ID, f.command("status"))
	}
	return r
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
		r.warn(EventIssueFailed, m.Name, "Key %s did not reach the Secret: %s.", m.Name, attempt.Message)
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
	verdict = condition.New(v1alpha1.ReasonIssuingKey,
		"The last attempt to issue a key failed: %s. The operator tries again.", attempt.Message)
	if attempt.Outcome == WriteRefused {
		verdict = f.writeRejected(attempt.Message)
	}
	switch {
	case failures >= stallAfterFailures:
		return condition.New(v1alpha1.ReasonIssueFailing, "%d or more attempts in a row failed, the last because %s. "+
			"The operator tries once an hour; mend the cause and run %s to try now.",
			stallAfterFailures, attempt.Message, f.command("rotate")), time.Hour
	case failures >= sweepAfterFailures:
		return verdict, max(f.settleEnd().Sub(f.Now), 0)
	case failures == 1:
		return verdict, time.Second
	}
	return verdict, 5 * time.Second
}
