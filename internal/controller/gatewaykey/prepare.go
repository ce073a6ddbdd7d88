package gatewaykey

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/connection"
	"coder-key-operator/internal/consumers"
	"coder-key-operator/internal/keylist"
	"coder-key-operator/internal/lifecycle"
)

// freshness says what the API server has shown since the pass last did anything that may be slow.
type freshness struct {
	object, secret bool
	// secretEver is true once the pass has seen the Secret live at all.
	secretEver bool
}

// expire comes before every call that is not a read. Invariant (P1): a delete rests on reads made after all of them.
func (f *freshness) expire() { f.object, f.secret = false, false }

// readiness says whether a step may be taken.
type readiness int

const (
	isReady readiness = iota
	// decideAgain: something has been fetched, and the step may no longer be the right one.
	decideAgain
	awaitsList
	awaitsTurn
)

// prepare is the one place that fetches what a step must rest on. The reads come last, so nothing makes them old.
func (p *pass) prepare(ctx context.Context, step lifecycle.Step) (readiness, error) {
	isCreate := step.Action == lifecycle.Create
	switch {
	case step.Action == lifecycle.AddFinalizer:
		return isReady, nil // It can be undone, and its write is conditional.
	case step.DryRun && !p.dryRunPassed:
		if !p.fresh.secret {
			return decideAgain, p.readSecret(ctx)
		}
		return decideAgain, p.dryRun(ctx)
	case !p.listServes(step):
		p.requestList()
		return awaitsList, nil
	case (isCreate || step.Action == lifecycle.Delete) && !p.takeTurn(step):
		return awaitsTurn, nil
	case isCreate && p.secret != nil && p.object.Status.Retry == nil:
		// The marker and the key are written on condition of the versions that we saw, which is as good as a read.
		// After a failed attempt a read may save a key, because that attempt's write may have landed late.
	case !p.fresh.object && !isCreate:
		return decideAgain, p.readBoth(ctx)
	case !p.fresh.secret:
		return decideAgain, p.readSecret(ctx)
	}
	return isReady, nil
}

// requestList has a list begin, which wakes the object. For a revocation, it does not wait behind other requests.
func (p *pass) requestList() {
	if p.connection.AwaitList(p.target(), p.view.List, true); lifecycle.IsRevoking(p.object) {
		p.connection.Hurry(p.target())
	}
}

// need is the moment at which an object was seen to need a new list.
type need struct {
	generation, nextSerial int64
	since                  keylist.Tick
}

// listServes reports whether the latest list is new enough for a step, and notes the need for a newer one.
func (p *pass) listServes(step lifecycle.Step) bool {
	if step.Action == lifecycle.Create && !step.Urgent && !p.part.Complete {
		return false // It cannot say whose key the Secret holds.
	}
	if !step.NewList && step.ListSince.IsZero() {
		return true
	}
	generation, nextSerial := p.object.Generation, p.object.Status.NextSerial
	if n := p.memory.need; step.NewList && (n == nil || n.generation != generation || n.nextSerial != nextSerial) {
		p.memory.need = &need{generation, nextSerial, p.connections.Tick()}
	}
	list := p.part.List
	return (!step.NewList || (list.Tick > p.memory.need.since && !p.memory.hasOldList())) &&
		!list.Begun.Before(step.ListSince) && p.now().Sub(list.Begun) <= keylist.MaxAge
}

// takeTurn keeps the urgent lane for revocations. Their passes wait for no worker, so its turns do not lie idle.
func (p *pass) takeTurn(step lifecycle.Step) bool {
	lane := connection.Routine
	if step.Action == lifecycle.Create && !step.Urgent {
		lane = connection.Paced
	} else if step.Urgent || lifecycle.IsRevoking(p.object) {
		lane = connection.Urgent
	}
	p.turn = p.caller.TakeTurn(p.connection, lane)
	return p.turn != nil
}

// placeOrder keeps the rollout loops on the plan's order, and reports whether there is news for a decision.
func (p *pass) placeOrder(ctx context.Context, order *consumers.Order) (news bool, err error) {
	m := p.memory
	if order == nil {
		p.rollouts.Drop(p.name)
		m.rollout, m.orderedAt = lifecycle.Rollout{}, time.Time{}
		return false, nil
	}
	if m.rollout.KeyName != order.KeyName || m.rollout.Round != order.Round {
		if order.Scope != consumers.RollNone && !p.fresh.secret {
			return true, p.readSecret(ctx)
		}
		m.rollout, m.orderedAt = lifecycle.Rollout{KeyName: order.KeyName, Round: order.Round}, p.now()
	}
	seen := m.rollout.Report
	m.rollout.Report = p.rollouts.Ask(p.name, *order)
	return m.rollout.Report != seen, nil
}

func (p *pass) readBoth(ctx context.Context) error {
	if err := p.readObject(ctx); err != nil {
		return err
	}
	return p.readSecret(ctx)
}

func (p *pass) readObject(ctx context.Context) error {
	object, err := p.cluster.Key(ctx, p.name)
	if err != nil {
		return fmt.Errorf("reading the object: %w", err)
	}
	if object == nil || object.UID != p.object.UID || isLetGo(object) {
		return errGone
	}
	p.sawObject(object)
	return nil
}

func (p *pass) readSecret(ctx context.Context) error {
	secret, err := p.cluster.Secret(ctx, p.secretName())
	if err != nil {
		return fmt.Errorf("reading Secret %s: %w", p.object.Spec.SecretName, err)
	}
	p.sawSecret(secret)
	return nil
}

// sawObject and sawSecret take in a live read, or the answer to a conditional write, which is as good.
func (p *pass) sawObject(object *v1alpha1.CoderAIGatewayKey) {
	p.object, p.fresh.object = object, true
	p.objects.put(p.name, object)
}

func (p *pass) sawSecret(secret *corev1.Secret) {
	p.secret, p.memory.secretVersion = secret, new(versionOf(secret))
	p.fresh.secret, p.fresh.secretEver = true, true
}
