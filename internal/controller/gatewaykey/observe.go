package gatewaykey

import (
	"context"
	"fmt"
	"slices"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/connection"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/internal/keysecret"
	"coder-key-operator/internal/lifecycle"
	"coder-key-operator/internal/redact"
	"coder-key-operator/internal/route"
)

// relistAfter paces the lists for an object that waits for Coder to show a key.
const relistAfter = time.Second

// observe gathers the facts. It returns false while nothing is known of Coder, so that a restart writes nothing.
func (p *pass) observe(ctx context.Context, secret lifecycle.Secret) (known bool, err error) {
	m := p.memory
	coder := lifecycle.Coder{Connected: p.connection != nil, Leaving: p.leaving, Refusal: p.refusal, Queued: p.queued}
	if p.connection != nil {
		interest := p.interest(secret)
		p.connection.Follow(p.name, interest)
		if p.view = p.connection.View(); !p.view.Settled() {
			return false, nil
		}
		if p.part = p.view.List.Select(interest); p.part.List == nil && !p.view.Problem.Exists() {
			p.requestList()
			return false, nil
		}
		coder.Problem, coder.ProblemSince = p.restate(p.view.Problem), p.view.ProblemSince
		coder.Exhausted, coder.ListsOthers = p.view.Exhausted, p.part.Complete
		if p.view.OnlyRevokes {
			coder.Refusal = coder.Refusal.Or(route.NoTokenYet(p.object.Spec.ControlPlaneRef.Name))
		}
	}
	if list := p.part.List; list != nil {
		listing := keysecret.Listing{DeploymentID: list.DeploymentID, Ours: p.part.Own, Match: p.part.Match}
		secret = keysecret.Inspect(p.secret, p.object, listing)
		m.deletes.check(list, p.part.Complete, p.now())
		coder.List = m.deletes.without(list)
	}
	coder.Sightings, coder.Deletes = m.sight(&p.object.Status, p.part.List, p.connections.Tick()), m.deletes.results
	if coder.FormerOwnerLives, err = p.formerOwnerLives(ctx, secret); err != nil {
		return false, err
	}
	secret.Reserved = p.reserved
	secret.WriteRefused, secret.WriteFailed, secret.WriteUndone = p.write.refused, p.write.failed, p.write.undone
	p.facts = lifecycle.Facts{
		Now: p.now(), Object: p.object, Secret: secret, Coder: coder,
		Attempt: m.attempt, Rollout: m.rollout, Records: p.records,
	}
	return true, nil
}

func (p *pass) interest(secret lifecycle.Secret) connection.Interest {
	interest := connection.Interest{Owner: p.owner()}
	if secret.HasValue && secret.Key == nil {
		interest.Value = redact.Secret(p.secret.Data[v1alpha1.KeyData])
	}
	if handed := p.object.Status.HandedOverKey; handed != nil && handed.Name != "" {
		interest.Others = append(interest.Others, handed.Name)
	}
	for _, key := range p.object.Status.InheritedKeys {
		interest.Others = append(interest.Others, key.Name)
	}
	return interest
}

// formerOwnerLives looks through every object, and so only while a former object's keys are at stake.
func (p *pass) formerOwnerLives(ctx context.Context, secret lifecycle.Secret) (bool, error) {
	status := &p.object.Status
	handed := status.HandedOverKey
	if handed == nil || (len(status.InheritedKeys) == 0 && (handed.Inherited || !secret.RetireOldKey)) {
		return false, nil
	}
	former, _, wasIssued := keyname.Parse(handed.Name)
	if !wasIssued {
		return false, nil
	}
	objects, err := p.cluster.CachedKeys(ctx, "")
	if err != nil {
		return false, fmt.Errorf("reading the key objects: %w", err)
	}
	for i := range objects {
		if uid := objects[i].UID; len(uid) > 0 && uid[0] == former[0] && keyname.OwnerOf(uid) == former {
			return true, nil
		}
	}
	return false, nil
}

// cacheIsEnough is true if the cached Secret shows that all is well, or there is nothing to compare it with.
// The cache may be behind, and lacks any Secret without our label.
func (p *pass) cacheIsEnough(secret lifecycle.Secret) bool {
	status := &p.object.Status
	isSound := secret.Key != nil && secret.Key.Intact && secret.Owned && secret.Tidy
	switch {
	case p.memory.knowsNewerSecret(p.secret):
		return false
	case status.PendingKey != nil:
		return isSound && secret.Key.Serial == status.PendingKey.Serial
	case status.CurrentKey != nil:
		return isSound && secret.Key.ID == status.CurrentKey.ID
	}
	return !secret.Exists && !condition.Of(status.Conditions).Stalls()
}

// awaitNews has the next list wake an object for which it may matter, though the object's keys are as before:
// a key that is deleted before any list shows it changes nothing, nor does a heartbeat that goes on moving,
// or a key that stays although Coder has reported it deleted.
// It returns when to ask for a list, if that is not now.
func (p *pass) awaitNews() time.Time {
	list, status := p.part.List, &p.object.Status
	if list == nil {
		return time.Time{}
	}
	isUnseen := slices.ContainsFunc(lifecycle.LiveKeys(status), func(key v1alpha1.CoderAIGatewayKeyIdentity) bool {
		sighting := p.facts.Coder.Sightings[key.Serial]
		return !sighting.EverListed && key.DeploymentID == list.DeploymentID &&
			!lifecycle.IsInFormerDeployment(status, key)
	})
	isPastGrace := slices.ContainsFunc(status.RetiringKeys, func(key v1alpha1.CoderAIGatewayKeyRetiring) bool {
		rotation := p.object.Spec.Rotation
		return !p.now().Before(rotation.GraceEnd(key)) && p.now().Before(rotation.Deadline(key))
	})
	isHeldUp := isUnseen && !condition.Of(status.Conditions).Settled() && status.DeploymentChangedGeneration == 0
	askAt := list.Begun.Add(relistAfter)
	switch last := status.LastCreateAttemptTime; {
	case !p.part.Complete, isHeldUp && p.memory.hasOldList():
		p.requestList()
	case isHeldUp && last != nil && list.Begun.Before(last.Add(lifecycle.ListLag+relistAfter)): // The list lags.
		if p.now().Before(askAt) {
			return askAt
		}
		p.requestList()
	case isUnseen || isPastGrace || p.memory.hasOldList() || len(p.memory.deletes.results) > 0:
		p.connection.AwaitList(p.target(), p.view.List, false)
	}
	return time.Time{}
}
