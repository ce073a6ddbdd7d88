package gatewaykey

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/connection"
	"coder-key-operator/internal/consumers"
	"coder-key-operator/internal/controller"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/internal/keysecret"
	"coder-key-operator/internal/lifecycle"
	"coder-key-operator/internal/loop"
	"coder-key-operator/internal/record"
	"coder-key-operator/internal/timing"
)

const (
	// maxDecisions ends a pass that keeps finding work, so that other objects get the worker.
	maxDecisions = 200
	// A wait for a list or a turn is worth a write of status only if it lasts this long.
	quietWait = 10 * time.Second
	// A new key waits this long for its roll to be sent, so that one write of status can show both.
	quietRoll = 3 * time.Second
)

// errGone ends a pass whose object no longer exists.
var errGone = errors.New("the object is gone")

// pass is one reconcile of one object.
type pass struct {
	*reconciler
	access
	name   types.NamespacedName
	memory *memory

	object *v1alpha1.CoderAIGatewayKey
	secret *corev1.Secret
	fresh  freshness
	caller *connection.Caller
	// turn is for the step that prepare has found ready.
	turn *connection.Turn
	// isExpected is true once the rollouts know that an order may come of this pass.
	isExpected bool

	// What has come of this pass's steps.
	write        writeTrouble
	dryRunPassed bool
	queued       bool
	records      []*record.Record

	// view, part and facts are what the latest decision rested on.
	view  connection.View
	part  connection.Part
	facts lifecycle.Facts
}

// outcome says whether a pass has ended, and if so when the next is due.
type outcome struct {
	ended bool
	wake  time.Time
}

func endAt(times ...time.Time) outcome { return outcome{true, timing.Earliest(times...)} }

// run decides and acts until nothing is left to do.
func (p *pass) run(stopping context.Context) (time.Time, error) {
	// Shutdown interrupts no call, and lets an attempt that has stored its marker finish.
	ctx := context.WithoutCancel(stopping)
	for range maxDecisions {
		if stopping.Err() != nil && p.object.Status.PendingKey == nil {
			return time.Time{}, nil
		}
		result, err := p.advance(ctx, stopping.Err() != nil)
		if controller.Outdated(err) {
			err = p.readBoth(ctx) // A write is never replayed: we decide again.
		}
		if errors.Is(err, errGone) {
			return time.Time{}, nil
		}
		if err != nil || result.ended {
			return result.wake, err
		}
	}
	return p.now().Add(time.Second), nil
}

// end gives back what the pass holds.
func (p *pass) end() {
	if p.isExpected {
		p.rollouts.StopExpecting()
	}
}

// advance makes one decision, and does the one thing that comes next.
func (p *pass) advance(ctx context.Context, stopping bool) (outcome, error) {
	secret := keysecret.Inspect(p.secret, p.object, keysecret.Listing{})
	if !p.fresh.secretEver && !p.cacheIsEnough(secret) {
		return outcome{}, p.readSecret(ctx)
	}
	if known, err := p.observe(ctx, secret); !known {
		return endAt(), err // The connection wakes us. Until then, what status says is the best that is known.
	}
	plan := lifecycle.Decide(p.facts)
	if stopping {
		return endAt(), p.store(ctx, plan.Status, plan.Events)
	}
	if news, err := p.placeOrder(ctx, plan.Order); news {
		return outcome{}, err
	}
	if plan.Step.Action == "" {
		return p.rest(ctx, plan)
	}

	switch state, err := p.prepare(ctx, plan.Step); {
	case state == decideAgain:
		return outcome{}, err
	case state != isReady:
		return p.waitFor(ctx, plan, state)
	case plan.Step.Action != lifecycle.Delete && p.isBraked():
		return endAt(p.now().Add(writeInterval)), nil
	case restsOnStatus(plan.Step.Action) && p.changesSubstance(plan.Status):
		return p.storePlan(ctx, plan)
	}
	return outcome{}, p.take(ctx, plan)
}

// restsOnStatus reports whether what led to an action must be stored before it. A create stores it with its marker.
func restsOnStatus(action lifecycle.Action) bool {
	return action != lifecycle.Create && action != lifecycle.AddFinalizer && action != lifecycle.LetGo
}

// rest stores the status of a plan that has no step, and sets the alarms.
func (p *pass) rest(ctx context.Context, plan lifecycle.Plan) (outcome, error) {
	awaitsRoll := plan.Order != nil && plan.Order.Scope != consumers.RollOlder && p.memory.rollout.Report == nil
	if until := p.memory.orderedAt.Add(quietRoll); awaitsRoll && p.now().Before(until) {
		return endAt(plan.Wake, until), nil
	}
	if p.changes(plan.Status) {
		return p.storePlan(ctx, plan)
	}
	if !p.queued {
		p.memory.need, p.memory.waitingSince = nil, time.Time{}
	}
	return endAt(plan.Wake, p.awaitNews()), nil
}

// waitFor ends a pass whose step waits for a list or a turn, either of which wakes it.
func (p *pass) waitFor(ctx context.Context, plan lifecycle.Plan, state readiness) (outcome, error) {
	if p.memory.waitingSince.IsZero() {
		p.memory.waitingSince = p.now()
	}
	until := p.memory.waitingSince.Add(quietWait)
	isLong := !p.now().Before(until)
	switch {
	case state == awaitsTurn && plan.Step.Action == lifecycle.Create && (isLong || p.view.Rationed || plan.Step.Urgent):
		p.queued = true
		return outcome{}, nil
	case p.changesSubstance(plan.Status), isLong && p.changes(plan.Status):
		return p.storePlan(ctx, plan)
	case isLong:
		return endAt(plan.Wake), nil
	}
	return endAt(plan.Wake, until), nil
}

// storePlan stores a plan's status. Bad news of the key is not taken from a cache.
func (p *pass) storePlan(ctx context.Context, plan lifecycle.Plan) (outcome, error) {
	switch {
	case !p.fresh.secret && !meta.IsStatusConditionTrue(plan.Status.Conditions, v1alpha1.ConditionReady):
		return outcome{}, p.readSecret(ctx)
	case p.isBraked():
		return endAt(p.now().Add(writeInterval)), nil
	}
	return outcome{}, p.store(ctx, plan.Status, plan.Events)
}

func (p *pass) changes(status v1alpha1.CoderAIGatewayKeyStatus) bool {
	return !equality.Semantic.DeepEqual(&status, &p.object.Status)
}

// changesSubstance ignores what only describes progress, which is not worth a write at each step.
func (p *pass) changesSubstance(status v1alpha1.CoderAIGatewayKeyStatus) bool {
	stored := &p.object.Status
	for _, kind := range []string{v1alpha1.ConditionReady, v1alpha1.ConditionStalled} {
		if meta.IsStatusConditionTrue(stored.Conditions, kind) != meta.IsStatusConditionTrue(status.Conditions, kind) {
			return true
		}
	}
	status.Conditions, status.NextRotationTime = stored.Conditions, stored.NextRotationTime
	status.ObservedGeneration, status.AppliedGeneration = stored.ObservedGeneration, stored.AppliedGeneration
	return p.changes(status)
}

func (p *pass) isBraked() bool {
	return p.object.Status.PendingKey == nil && !p.memory.brake.allows(p.object.Generation, p.now())
}

func (p *pass) owner() keyname.Owner { return keyname.OwnerOf(p.object.UID) }

func (p *pass) target() loop.Target { return loop.Target{Loop: loop.GatewayKeys, Name: p.name} }

func (p *pass) secretName() types.NamespacedName {
	return types.NamespacedName{Namespace: p.name.Namespace, Name: p.object.Spec.SecretName}
}
