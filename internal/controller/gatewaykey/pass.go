package gatewaykey

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/connection"
	"coder-key-operator/internal/controller"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/internal/keysecret"
	"coder-key-operator/internal/lifecycle"
	"coder-key-operator/internal/loop"
	"coder-key-operator/internal/redact"
)

// maxSteps ends a pass that keeps finding work, so that other objects get the worker.
const maxSteps = 100

// errGone ends a pass whose object no longer exists.
var errGone = errors.New("the object is gone")

// pass is one reconcile of one object.
type pass struct {
	*reconciler
	name   types.NamespacedName
	memory *memory

	object *v1alpha1.CoderAIGatewayKey
	secret *corev1.Secret
	access

	// view and world are what the latest decision rested on.
	view  connection.View
	world lifecycle.World
	done  lifecycle.Pass
	turns [connection.Lanes]*connection.Turn
}

// run decides and acts until nothing is left to do.
func (p *pass) run(stopping context.Context) (time.Time, error) {
	// Shutdown interrupts no call, and lets an attempt that has stored its marker finish.
	ctx := context.WithoutCancel(stopping)
	for range maxSteps {
		if !p.observe() {
			return time.Time{}, nil // The connection wakes us when it has settled.
		}
		plan := lifecycle.Decide(p.world)
		if stopping.Err() != nil && (p.object.Status.PendingKey == nil || plan.Step.Action == lifecycle.Create) {
			return time.Time{}, nil
		}
		if !plan.Store && plan.Step.Action == lifecycle.None {
			p.wait(plan)
			return plan.Wake, nil
		}
		if p.object.Status.PendingKey == nil && plan.Writes() && !p.memory.brake.allows(p.object.Generation, p.world.Now) {
			return p.world.Now.Add(writeInterval), nil
		}

		err := p.act(ctx, plan)
		if controller.Outdated(err) {
			err = p.readBoth(ctx) // A write is never replayed: we decide again.
		}
		if errors.Is(err, errGone) {
			return time.Time{}, nil
		}
		if err != nil {
			return time.Time{}, err
		}
	}
	return p.now().Add(time.Second), nil
}

func (p *pass) readCache(ctx context.Context) error {
	var err error
	if p.access, err = p.accessOf(ctx, p.object); err != nil {
		return err
	}
	if p.connection != nil {
		p.connection.Follow(p.name, connection.Interest{Owner: p.owner()})
	}
	if p.secret, err = p.cluster.CachedSecret(ctx, p.secretName()); err != nil {
		return fmt.Errorf("reading Secret %s: %w", p.object.Spec.SecretName, err)
	}
	return nil
}

// observe gathers the world. It returns false while nothing is known of Coder, so that a restart writes nothing.
func (p *pass) observe() bool {
	controlPlane := lifecycle.ControlPlane{Refusal: p.refusal}
	var listing keysecret.Listing
	if p.connection != nil {
		if p.view = p.connection.View(); !p.view.Settled() {
			return false
		}
		controlPlane = lifecycle.ControlPlane{
			Exists: true, Deleting: p.leaving, Refusal: p.refusal,
			Problem: connection.ForKey(p.view.Problem), ProblemSince: p.view.ProblemSince, Exhausted: p.view.Exhausted,
		}
		if list := p.view.List; list != nil {
			interest := connection.Interest{Owner: p.owner()}
			if p.secret != nil && keysecret.Inspect(p.secret, p.object, listing).Key == nil {
				interest.Value = redact.Secret(p.secret.Data[v1alpha1.KeyData])
			}
			p.connection.Follow(p.name, interest)
			part := list.Select(interest)
			if !part.Complete && !p.view.Problem.Exists() {
				p.connection.AwaitList(p.target(), list, true)
				return false
			}
			controlPlane.List = part.List
			listing = keysecret.Listing{DeploymentID: list.DeploymentID, Ours: part.Own}
			if part.Match != nil {
				listing.All = []coder.Key{*part.Match}
			}
		}
	}
	secret := keysecret.Inspect(p.secret, p.object, listing)
	secret.Reserved = p.reserved
	p.world = lifecycle.World{Now: p.now(), Object: p.object, Secret: secret, ControlPlane: controlPlane, Memory: &p.memory.Memory, Pass: p.done}
	p.memory.Observe(&p.object.Status, controlPlane.List, p.connections.Tick(), p.world.Now)
	return true
}

func (p *pass) wait(plan lifecycle.Plan) {
	if !plan.Brief {
		p.memory.ForgetNeed()
	}
	if plan.List != lifecycle.NoList && p.connection != nil {
		p.connection.AwaitList(p.target(), p.view.List, plan.List == lifecycle.FreshList)
	}
}

func (p *pass) takeTurn(lane connection.Lane) {
	p.done.Turns[lane] = lifecycle.Queued
	if p.turns[lane] = p.connection.TakeTurn(p.target(), lane); p.turns[lane] != nil {
		p.done.Turns[lane] = lifecycle.Granted
	}
}

func (p *pass) endTurns() {
	for lane, turn := range p.turns {
		if turn != nil {
			turn.End()
			p.turns[lane], p.done.Turns[lane] = nil, lifecycle.NotAsked
		}
	}
}

func (p *pass) owner() keyname.Owner { return keyname.OwnerOf(p.object.UID) }

func (p *pass) target() loop.Target {
	return loop.Target{Loop: loop.GatewayKeys, Name: p.name}
}

func (p *pass) secretName() types.NamespacedName {
	return types.NamespacedName{Namespace: p.name.Namespace, Name: p.object.Spec.SecretName}
}
