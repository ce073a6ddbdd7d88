package lifecycle

import (
	"cmp"
	"slices"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/consumers"
	"coder-key-operator/internal/keylist"
	"coder-key-operator/internal/timing"
)

// roll restarts the consumers, because a gateway reads its key only at start, and follows them until they have moved.
// Invariant (P1): nothing is rolled unless the Secret holds a working key, or it would not come back.
func roll(f Facts) (r result) {
	if !f.holdsWorkingKey() {
		if f.currentIsGone() && len(f.status.Consumers) > 0 {
			r.edit(f).Consumers = nil
		}
		return r
	}
	order := f.order()
	if order == nil {
		if !consumers.AllDone(f.status.Consumers) { // Nobody watches the others any more.
			r.edit(f).Consumers = slices.DeleteFunc(r.edit(f).Consumers, func(c consumer) bool {
				return c.State != v1alpha1.ConsumerDone
			})
		}
		return r
	}
	if r.order = order; !f.hasReached(f.firstRoundEnd()) {
		r.wake = timing.Earliest(r.wake, f.firstRoundEnd())
	}
	if report := f.report(); report != nil {
		r = r.then(takeReport(f, *order, report))
		f.status = r.status
	}
	return r.then(result{verdict: f.rolloutVerdict()})
}

// order is nil when there is nothing to roll or to follow, so that an idle object costs no request.
func (f Facts) order() *consumers.Order {
	current, restart := f.status.CurrentKey, f.status.ConsumerRestart
	order := &consumers.Order{
		SecretName: f.spec().SecretName, KeyName: current.Name, IssuedAt: current.IssuedAt.Time,
		Round: f.round().Round, Rolled: f.round().Restarted, Known: f.status.Consumers,
	}
	// A consumer that only a person can move matters for as long as an old key does.
	isWorthFollowing := func(c consumer) bool {
		return c.State != v1alpha1.ConsumerDone && (c.State != v1alpha1.ConsumerManual ||
			!f.hasReached(f.firstRoundEnd()) || len(f.status.RetiringKeys)+len(f.status.InheritedKeys) > 0)
	}
	switch {
	case restart == nil && f.spec().RestartsConsumers() && !f.hasReached(f.firstRoundEnd()):
		order.Scope = consumers.RollOlder // Status shows nothing of this round unless it finds a consumer.
	case restart != nil && !restart.Finished && f.spec().RestartsConsumers():
		order.Scope = consumers.RollAll
	case (restart == nil || restart.Finished) && !slices.ContainsFunc(f.status.Consumers, isWorthFollowing):
		return nil
	}
	return order
}

func (f Facts) firstRoundEnd() time.Time {
	return f.status.CurrentKey.IssuedAt.Add(f.spec().Rotation.GracePeriod())
}

// round is the latest round. Status need not show the first.
func (f Facts) round() *round { return cmp.Or(f.status.ConsumerRestart, &round{Round: 1}) }

// report is nil unless it is about the current key and round.
func (f Facts) report() *consumers.Report {
	if f.Rollout.KeyName != f.status.CurrentKey.Name || f.Rollout.Round != f.round().Round {
		return nil
	}
	return f.Rollout.Report
}

// takeReport puts a report in status, and announces what is new in it.
func takeReport(f Facts, order consumers.Order, report *consumers.Report) (r result) {
	s, key, moving := r.edit(f), order.KeyName, slices.Clone(report.Rolled)
	s.Consumers = slices.Clone(report.Consumers)
	for _, c := range report.Consumers {
		isKnown := func(known consumer) bool { return known.String() == c.String() && known.Message == c.Message }
		if c.Message != "" && c.State != v1alpha1.ConsumerStuck && !slices.ContainsFunc(f.status.Consumers, isKnown) {
			r.announce(f.says().ConsumerAtRisk(key, c))
		}
		if c.State == v1alpha1.ConsumerManual {
			moving = slices.DeleteFunc(moving, func(name string) bool { return name == c.String() })
		}
	}
	restart := s.ConsumerRestart
	if (restart != nil && restart.Finished) || (restart == nil && (!report.Sent || len(report.Consumers) == 0)) {
		return r
	}
	s.ConsumerRestart = &round{
		Round: order.Round, Finished: report.Sent, Restarted: report.Rolled, Refusals: report.Refusals,
	}
	for i, before := range f.status.RetiringKeys {
		isFirstRoll := before.RolledAt == nil || (order.Round == 1 && !before.RolledAt.Time.Before(order.IssuedAt))
		if isFirstRoll && !report.RolledAt.IsZero() {
			s.RetiringKeys[i].RolledAt = stampUp(report.RolledAt)
			r = r.then(f.deadlineMoved(before, s.RetiringKeys[i]))
		}
	}
	if report.Sent && len(moving) > 0 {
		r.announce(f.says().ConsumersRestarted(key, moving))
	}
	if report.Sent && len(report.Refusals) > 0 {
		r.announce(f.says().RestartRefused(key, report.Refusals))
	}
	return r
}

// rolloutVerdict stops nothing, even when it is a stall.
func (f Facts) rolloutVerdict() condition.Verdict {
	var deadline time.Time
	for _, key := range f.status.RetiringKeys {
		deadline = timing.Earliest(deadline, f.spec().Rotation.Deadline(key))
	}
	if !deadline.IsZero() && f.report() != nil {
		deadline = timing.Latest(deadline, f.rollPatienceEnd())
	}
	for _, c := range f.status.Consumers {
		if c.State == v1alpha1.ConsumerStuck {
			return f.says().RolloutStuck(c, deadline)
		}
	}
	if restart := f.status.ConsumerRestart; restart != nil && !restart.Finished {
		return f.says().Restarting()
	}
	return condition.Verdict{}
}

// rollPatienceEnd is how long a deadline waits for a first round that has not been sent, as after a long absence
// of the operator. Invariant (P1): the roll comes first, and moves the deadline.
func (f Facts) rollPatienceEnd() time.Time {
	restart := f.status.ConsumerRestart
	if restart == nil || restart.Finished || restart.Round > 1 || !f.holdsWorkingKey() {
		return time.Time{}
	}
	if report := f.report(); report != nil {
		return report.Since.Add(consumers.StuckAfter)
	}
	return f.Now.Add(consumers.StuckAfter)
}

// secondRound starts one more round if a replaced key's heartbeat moves after the grace period.
// A rollout that is under way explains the heartbeat, and starting it again would only hide that it is stuck.
func secondRound(f Facts) (r result) {
	isUnderWay := func(c consumer) bool {
		return c.State != v1alpha1.ConsumerDone && c.State != v1alpha1.ConsumerManual
	}
	restart := f.status.ConsumerRestart
	if !f.holdsWorkingKey() || !f.spec().RestartsConsumers() || slices.ContainsFunc(f.status.Consumers, isUnderWay) ||
		(restart != nil && (restart.Round > 1 || !restart.Finished)) {
		return r
	}
	for _, key := range f.status.RetiringKeys {
		// The first round gets a whole grace period, however long ago an older key's ended.
		rotation := f.spec().Rotation
		due := timing.Latest(f.firstRoundEnd(), rotation.GraceEnd(key))
		due = timing.Latest(due, timeOf(key.RolledAt).Add(rotation.GracePeriod()))
		switch listed, ok := keylist.Find(f.listed(), key.ID); {
		case !f.hasReached(due):
			r.wake = timing.Earliest(r.wake, due)
		case ok && listed.IsUsedSince(due) && !f.hasReached(rotation.Deadline(key)):
			r.edit(f).ConsumerRestart, r.edit(f).Consumers = &round{Round: 2}, nil
		}
	}
	return r
}
