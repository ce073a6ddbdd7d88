package rollout

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"coder-key-operator/internal/consumers"
	"coder-key-operator/internal/timing"
)

const (
	// firstKeyDelay lets first keys share a look. They seldom have older pods, and nobody waits for the answer.
	firstKeyDelay = 2 * time.Second
	// The first report waits so long for the patches, so that a rotation needs no status write in between.
	patchPatience = 2 * time.Second
	// quickest is the time between looks while a rollout moves. It grows to timing.Recheck while nothing does.
	quickest = time.Second
)

// job is one order being carried out.
type job struct {
	object, secret types.NamespacedName
	// order moves on with the work: Known and Rolled grow, and Scope is RollNone once the round is sent.
	order consumers.Order
	// asked is the scope that the key's controller last gave.
	asked                      consumers.Scope
	since, changedAt, rolledAt time.Time
	// lookAt is when it next needs a look, or zero if it never will.
	lookAt time.Time
	// reportBy is set by the first look.
	reportBy time.Time

	seen    sight
	patches map[consumers.Ref]*patch
	report  *consumers.Report
}

// sight is what one look found for a job.
type sight struct {
	consumers.Readers
	// look numbers the look, from 1.
	look     int
	took     time.Duration
	refusals []string
	failure  string
}

func newJob(object types.NamespacedName, order consumers.Order, now time.Time) *job {
	j := &job{
		object: object, order: order, asked: order.Scope, since: now, changedAt: now, lookAt: now,
		secret:  types.NamespacedName{Namespace: object.Namespace, Name: order.SecretName},
		patches: map[consumers.Ref]*patch{},
	}
	if order.Scope == consumers.RollOlder {
		j.lookAt = now.Add(firstKeyDelay)
	}
	return j
}

// isOver reports whether the round is sent and every consumer has arrived. The report then stays as it is.
func (j *job) isOver() bool { return j.lookAt.IsZero() }

// stopRolling makes sure that no further patch is sent, and calls back those that are on their way.
func (j *job) stopRolling() {
	j.order.Scope = consumers.RollNone
	for _, p := range j.patches {
		if p.cancel != nil {
			p.cancel()
		}
	}
}

func (j *job) isPatching() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(j.patches)), func(p *patch) bool { return p.busy })
}

func (j *job) hasRolled(ref consumers.Ref) bool { return slices.Contains(j.order.Rolled, ref.String()) }

func (j *job) noteRolled(ref consumers.Ref, now time.Time) {
	if !j.hasRolled(ref) {
		j.order.Rolled = slices.Sorted(slices.Values(slices.Concat(j.order.Rolled, []string{ref.String()})))
		j.rolledAt = now.Truncate(time.Second)
	}
}

// update makes a new report from the latest look and patches, plans the next look, and says if the report changed.
func (j *job) update(now time.Time) (changed bool) {
	report := &consumers.Report{
		Since: j.since.Truncate(time.Second), Rolled: j.order.Rolled, RolledAt: j.rolledAt,
		Refusals: slices.Clone(j.seen.refusals), Failure: j.seen.failure,
	}
	attempts := map[consumers.Ref]consumers.Attempt{}
	byName := func(a, b *patch) int { return cmp.Compare(a.workload.String(), b.workload.String()) }
	for _, p := range slices.SortedFunc(maps.Values(j.patches), byName) {
		landed := p.landedIn >= j.seen.look
		attempts[p.workload.Ref] = consumers.Attempt{Landed: landed, Refused: p.refused, Failure: p.failure}
		if cause := "rolling " + p.workload.String() + ": " + p.failure; p.refused {
			report.Refusals = append(report.Refusals, cause)
		} else if p.failure != "" && j.owes(p.workload) {
			report.Failure = cmp.Or(report.Failure, cause)
		}
	}
	// What a failed list leaves out is not gone, so what is known stands.
	if j.seen.failure == "" {
		j.order.Known = j.order.Assess(j.seen.Readers, attempts, now)
		if !slices.ContainsFunc(j.order.Targets(j.seen.Readers), j.owes) {
			j.order.Scope = consumers.RollNone
		}
	}
	report.Consumers, report.Sent = consumers.Bounded(j.order.Known), j.order.Scope == consumers.RollNone

	if changed = !reflect.DeepEqual(report, j.report); changed {
		j.report, j.changedAt = report, now
	}
	if report.Sent && report.Failure == "" && consumers.AllDone(report.Consumers) {
		j.lookAt, j.seen.Readers = time.Time{}, consumers.Readers{}
	} else {
		j.lookAt = j.nextLook(now)
	}
	return changed
}

// owes reports whether a workload that is in scope is still to be patched.
func (j *job) owes(w consumers.Workload) bool {
	p := j.patches[w.Ref]
	return j.order.Scope != consumers.RollNone && !j.hasRolled(w.Ref) && (p == nil || !p.refused)
}

// nextLook comes soon after a change, unless looks are costly, and at the moment when a failure has lasted long enough
// to be reported.
func (j *job) nextLook(now time.Time) time.Time {
	next := now.Add(min(max(now.Sub(j.changedAt)/2, restFactor*j.seen.took, quickest), timing.Recheck))
	for _, c := range j.order.Known {
		if c.FailingSince != nil {
			if stuck := c.FailingSince.Add(consumers.StuckAfterFailure); stuck.After(now) {
				next = timing.Earliest(next, stuck)
			}
		}
	}
	return next
}
