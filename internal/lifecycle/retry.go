package lifecycle

import (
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
	// maxAttemptsPastOrphan is how many attempts may postpone an orphan's sweep.
	maxAttemptsPastOrphan = 10
)

// recordFailure notes an attempt that did not reach the Secret, and when the next may start.
func (d *decision) recordFailure(marker *v1alpha1.CoderAIGatewayKeyPending, attempt Attempt) {
	s := d.status
	if attempt.Outcome == Uncertain || attempt.Outcome == Mismatched {
		s.LastUncertainCreateTime = new(stampUp(d.Now))
	}
	if attempt.Outcome == Mismatched {
		s.AnswerMismatchGeneration = d.Object.Generation
	}

	// The marker was stored with the generation that it served, which may not be the present one.
	retry := &v1alpha1.CoderAIGatewayKeyRetry{Generation: s.ObservedGeneration}
	var verdict condition.Verdict
	var wait time.Duration
	if attempt.Outcome == Refused {
		retry.Refusals = 1
		if s.Retry != nil {
			retry.Refusals += s.Retry.Refusals
		}
		verdict, wait = condition.Verdict{Reason: attempt.Reason, Message: attempt.Message}, timing.Backoff(int(retry.Refusals), SettleWindow)
	} else {
		s.ConsecutiveIssueFailures++
		retry.Attempt = marker
		verdict, wait = d.afterFailure(attempt)
		d.warn(EventIssueFailed, "Key %s did not reach the Secret: %s.", marker.Name, attempt.Message)
	}
	retry.Reason, retry.Message = verdict.Reason, verdict.Message
	retry.Time = metav1.NewMicroTime(d.Now.Add(max(wait, attempt.RetryAfter)).Truncate(time.Microsecond))
	s.Retry = retry
}

func (d *decision) afterFailure(attempt Attempt) (verdict condition.Verdict, wait time.Duration) {
	failures := d.status.ConsecutiveIssueFailures
	verdict = condition.New(v1alpha1.ReasonIssuingKey, "The last attempt to issue a key failed: %s. The operator tries again.", attempt.Message)
	if attempt.Outcome == WriteRefused {
		verdict = d.writeRejected(attempt.Message)
	}
	switch {
	case failures >= stallAfterFailures:
		return condition.New(v1alpha1.ReasonIssueFailing,
			"%d or more attempts in a row failed, the last because %s. The operator tries once an hour; mend the cause and run %s to try now.",
			stallAfterFailures, attempt.Message, d.command("rotate")), time.Hour
	case failures >= sweepAfterFailures:
		return verdict, max(d.settleEnd().Sub(d.Now), 0)
	case failures == 1:
		return verdict, time.Second
	default:
		return verdict, 5 * time.Second
	}
}

// retry returns the failure that governs the next attempt. A spec change sets it aside.
func (d *decision) retry() *v1alpha1.CoderAIGatewayKeyRetry {
	if retry := d.status.Retry; retry != nil && retry.Generation == d.Object.Generation {
		return retry
	}
	return nil
}

func (d *decision) waitsToRetry() bool {
	retry := d.retry()
	if retry == nil {
		return false
	}
	awaitsSweep := retry.Refusals == 0 && d.status.ConsecutiveIssueFailures >= sweepAfterFailures
	if d.reached(retry.Time.Time) && (!awaitsSweep || (d.reached(d.settleEnd()) && d.hasListSince(d.settleEnd()) && len(d.orphans) == 0)) {
		return false
	}
	d.report(retry.Reason, "%s", retry.Message)
	return true
}

// yieldsToSweep holds back attempts that keep restarting the settle window. The replacement of a stolen key never yields.
func (d *decision) yieldsToSweep() bool {
	if d.currentIsStolen() {
		return false
	}
	for _, orphan := range d.orphans {
		if d.status.NextSerial-orphan.Serial > maxAttemptsPastOrphan && (d.sweeping || !d.reached(d.settleEnd())) {
			d.report(v1alpha1.ReasonRotationBlocked, "The next key waits until orphaned keys are deleted, at %s. No action is needed.", condition.Time(d.settleEnd()))
			return true
		}
	}
	return false
}
