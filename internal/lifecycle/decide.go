// Package lifecycle decides what happens to an object's keys. It is pure: from the spec, the status,
// what was observed and the time, it derives the next step, the conditions and when to look again.
package lifecycle

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/connection"
	"coder-key-operator/internal/keylist"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/internal/timing"
)

const (
	// IssueTimeout is how long after its marker an attempt may still create a key or write the Secret.
	IssueTimeout = 2 * time.Minute
	// SettleWindow is how long after the latest create request orphans are left alone.
	SettleWindow = 5 * time.Minute
	// LateCreateWindow is how long after an uncertain create its key may still appear.
	LateCreateWindow = 24 * time.Hour
	// DeletionPatience is how long Coder is waited for when the control plane is in deletion too.
	DeletionPatience = 2 * time.Minute
	// MaxRetiring is the number of retiring keys at which rotations wait.
	MaxRetiring = 10
)

// Decide returns the plan for a world, which it does not change.
func Decide(w World) Plan {
	d := newDecision(w)
	switch {
	case d.deleting && !d.hasFinalizer():
		return Plan{}
	case d.deleting && (!w.Pass.ObjectLive || !w.Pass.SecretLive):
		return Plan{Step: Step{Action: ReadBoth}}
	case d.cacheIsNotEnough() && !w.Pass.SecretLive:
		return Plan{Step: Step{Action: ReadSecret}}
	}

	d.account()
	if d.deleting {
		d.finalize()
		return d.conclude()
	}
	// In order of priority: the first to ask for a step gets it, and the others ask again afterwards.
	d.checkObstacles()
	d.revokeReplaced()
	d.restartConsumers()
	d.sweep()
	d.issue()
	d.revokeCurrent()
	d.retire()
	d.leaveFormerDeployments()
	d.maintain()
	return d.conclude()
}

// decision is a plan in the making.
type decision struct {
	World
	plan     Plan
	owner    keyname.Owner
	spec     *v1alpha1.CoderAIGatewayKeySpec
	status   *v1alpha1.CoderAIGatewayKeyStatus
	deleting bool
	// list is nil unless it comes from the object's deployment. listed is its keys, less those we have deleted since.
	list   *keylist.List
	listed []keylist.Key

	verdict condition.Verdict
	// blocked: no key may be created. wanted: one is needed. replacing: one is on its way, with no long wait ahead.
	blocked, wanted, replacing bool
	// needsCoder: there is work that only Coder can do.
	needsCoder bool
	// orphans wait to be deleted. sweeping is true if that is under way.
	orphans  []keylist.Key
	sweeping bool
}

func newDecision(w World) *decision {
	d := &decision{World: w, owner: keyname.OwnerOf(w.Object.UID), spec: &w.Object.Spec, deleting: w.Object.DeletionTimestamp != nil}
	d.status = &d.plan.Status
	w.Object.Status.DeepCopyInto(d.status)
	return d
}

// cacheIsNotEnough is true unless the cached Secret shows that all is well, or there is nothing to compare it with.
// The cache may be behind, and lacks any Secret without our label.
func (d *decision) cacheIsNotEnough() bool {
	if d.status.CurrentKey == nil {
		return d.status.PendingKey != nil || d.Secret.Exists || condition.Of(d.status.Conditions).Stalls()
	}
	return d.status.PendingKey != nil || !d.holdsCurrent() || !d.Secret.Owned || !d.Secret.Tidy
}

func (d *decision) hasFinalizer() bool {
	return slices.Contains(d.Object.Finalizers, v1alpha1.KeyFinalizer)
}

// holds reports whether the Secret's value is, or starts like, the given key.
func (d *decision) holds(id string) bool { return d.Secret.Key != nil && d.Secret.Key.ID == id }

func (d *decision) holdsCurrent() bool {
	return d.status.CurrentKey != nil && d.holds(d.status.CurrentKey.ID) && d.Secret.Key.Intact
}

func (d *decision) do(step Step) {
	if d.plan.Step.Action == None {
		d.plan.Step = step
	}
}

// doLive takes a step that cannot be undone, once the cache is out of the picture.
func (d *decision) doLive(step Step) {
	if !d.Pass.ObjectLive || !d.Pass.SecretLive {
		step = Step{Action: ReadBoth}
	}
	d.do(step)
}

// secretIsLive asks for a live read if there has been none.
func (d *decision) secretIsLive() bool {
	if !d.Pass.SecretLive {
		d.do(Step{Action: ReadSecret})
	}
	return d.Pass.SecretLive
}

// hasTurn asks for a turn if the object has not asked yet.
func (d *decision) hasTurn(lane connection.Lane) bool {
	switch d.Pass.Turns[lane] {
	case NotAsked:
		d.do(Step{Action: TakeTurn, Lane: lane})
	case Queued:
		d.plan.Brief = true
	case Granted:
	}
	return d.Pass.Turns[lane] == Granted
}

// reached reports whether a deadline has come, and otherwise sets an alarm for it.
func (d *decision) reached(deadline time.Time) bool {
	if d.Now.Before(deadline) {
		d.plan.Wake = timing.Earliest(d.plan.Wake, deadline)
		return false
	}
	return true
}

func (d *decision) report(reason v1alpha1.Reason, format string, args ...any) {
	d.verdict = d.verdict.Or(condition.New(reason, format, args...))
}

// command is a command line for a message, which can be pasted from any namespace.
func (d *decision) command(verb string) string {
	return fmt.Sprintf("`coder-keys %s %s -n %s`", verb, d.Object.Name, d.Object.Namespace)
}

func (d *decision) inform(reason, format string, args ...any) {
	d.plan.Events = append(d.plan.Events, Event{Reason: reason, Message: fmt.Sprintf(format, args...)})
}

func (d *decision) warn(reason, format string, args ...any) {
	d.plan.Events = append(d.plan.Events, Event{Warning: true, Reason: reason, Message: fmt.Sprintf(format, args...)})
}

// stamp is a time as status stores it, in whole seconds.
func stamp(t time.Time) metav1.Time { return metav1.NewTime(t.Truncate(time.Second)) }

// stampUp is for a time from which a wait is counted, which rounding must not shorten.
func stampUp(t time.Time) metav1.Time { return stamp(t.Add(time.Second - 1)) }
