package lifecycle

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/consumers"
	"coder-key-operator/internal/keylist"
	"coder-key-operator/internal/message"
	"coder-key-operator/internal/record"
	"coder-key-operator/internal/timing"
)

// Plan is the outcome of a decision. The controller stores the status or takes the step, and decides again.
type Plan struct {
	Status v1alpha1.CoderAIGatewayKeyStatus
	// Events describe the change of status, and are sent once it is stored.
	Events []message.Event
	Step   Step
	// Order is the roll that should be under way, or nil.
	Order *consumers.Order
	// Wake is the next deadline, or zero.
	Wake time.Time
}

// Action is a kind of step.
type Action string

// The actions. The zero value is none.
const (
	Create       Action = "create" // the pending key, and write it to the Secret
	Delete       Action = "delete"
	Tidy         Action = "tidy"  // the Secret's metadata
	Fence        Action = "fence" // off earlier attempts' writes of the Secret
	Record       Action = "record"
	AddFinalizer Action = "add the finalizer"
	LetGo        Action = "let go" // by removing the finalizer
)

// Step is one thing for the controller to do.
type Step struct {
	Action Action
	// NewList is true if the step must rest on a list begun after the need for it arose.
	// ListSince, if set, means that it must rest on a recent list, begun at that time or later.
	NewList   bool
	ListSince time.Time

	// Marked is for Create: Plan.Status with the marker. Storing it uses up the serial.
	Marked *v1alpha1.CoderAIGatewayKeyStatus
	// Urgent is true for the create that replaces a stolen key, and DryRun if the Secret write must be tried first.
	Urgent, DryRun bool
	// Key is for Delete. Unnamed is true if status does not name it, and so will not show that it has gone.
	Key     keylist.Key
	Unnamed bool
	// Record is for Record.
	Record *record.Record
}

// result is what one rule returns. Its zero value says that there is nothing to do.
type result struct {
	// status is nil unless the rule has changed it.
	status  *status
	step    Step
	order   *consumers.Order
	verdict condition.Verdict
	events  []message.Event
	wake    time.Time
}

// then adds a later result. The earlier step wins, the graver verdict, and the sooner alarm.
func (r result) then(later result) result {
	if r.step.Action == "" {
		r.step = later.step
	}
	r.status, r.order = cmp.Or(later.status, r.status), cmp.Or(r.order, later.order)
	r.verdict, r.wake = r.verdict.Or(later.verdict), timing.Earliest(r.wake, later.wake)
	r.events = append(r.events, later.events...)
	return r
}

// edit returns the result's own copy of the status.
func (r *result) edit(f Facts) *status {
	if r.status == nil {
		r.status = f.status.DeepCopy()
	}
	return r.status
}

func (r *result) say(verdict condition.Verdict) { r.verdict = r.verdict.Or(verdict) }

func (r *result) announce(event message.Event) { r.events = append(r.events, event) }

// waiting is the result of a rule that has to wait until a time.
func waiting(until time.Time, why condition.Verdict) result { return result{wake: until, verdict: why} }

// stamp is a time as status stores it, in whole seconds.
func stamp(t time.Time) *metav1.Time { return new(metav1.NewTime(t.Truncate(time.Second))) }

// stampUp is for a time from which a wait is counted, which rounding must not shorten.
func stampUp(t time.Time) *metav1.Time { return stamp(t.Add(time.Second - 1)) }

func timeOf(t *metav1.Time) time.Time { return ptr.Deref(t, metav1.Time{}).Time }
