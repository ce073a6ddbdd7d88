package lifecycle

import (
	"slices"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/record"
	"coder-key-operator/internal/timing"
)

// deleteObject deletes every key of an object in deletion, but for one that Retain leaves to the user.
// Invariant (P2): the object goes only when a new list shows none of the others, or a cleanup record covers them.
func deleteObject(f Facts) (r result) {
	givesUpAt := timeOf(f.status.DeletionStartTime).Add(DeletionPatience)
	isPatient := f.Coder.Leaving && f.status.DeletionStartTime != nil
	hasNeverAsked := f.status.DeploymentID == ""
	givesUp := !f.Coder.Connected || (isPatient && f.hasReached(givesUpAt)) || (hasNeverAsked && !f.coderWorks())
	if !givesUp && (!f.coderWorks() || f.hasCondemnedKey()) {
		if r = f.deleteCondemnedKeys(); isPatient {
			r.wake = timing.Earliest(r.wake, givesUpAt)
		}
		return r
	}

	// While we are its controller, the garbage collector would take a retained Secret along.
	// This hangs no namespace, whose deletion removes the Secret.
	trouble := f.secretTrouble()
	if trouble.verdict.Exists() && f.retains() && f.Secret.Owned && f.Secret.Controller != "" {
		return waiting(trouble.wake, f.says().ReleasingSecret(trouble.verdict))
	}
	r.say(f.says().LettingGo())
	if f.needsTidying() {
		r.step.Action = Tidy
	}
	for _, former := range f.status.FormerDeployments {
		r = r.then(f.record(former.URL, former.DeploymentID, &former.BelowSerial))
	}
	if !hasNeverAsked && (givesUp || f.createMayStillLand() || f.list().MayHide("")) {
		r = r.then(f.record(f.status.URL, f.status.DeploymentID, nil))
	}
	r = r.then(result{step: Step{Action: LetGo}})
	r.step.NewList = !givesUp
	return r
}

func (f Facts) deleteCondemnedKeys() (r result) {
	// Under Retain this releases the Secret, and with that fences off a paused leader whose key we are about to delete.
	if f.needsTidying() && f.retains() {
		r.step.Action = Tidy
	}
	for _, key := range f.condemned() {
		r = r.then(f.deleteKey(key, time.Time{}))
	}
	trouble := r.verdict.Or(f.coderProblem())
	if f.status.DeletionStartTime == nil && (f.Coder.Leaving || trouble.Exists()) {
		r.edit(f).DeletionStartTime = stampUp(f.Now)
	}
	r.verdict = f.says().DeletingKeys(trouble)
	return r
}

// hasCondemnedKey also counts a key that no list has shown yet, unless the list is too garbled ever to show it.
func (f Facts) hasCondemnedKey() bool {
	return len(f.condemned()) > 0 || slices.ContainsFunc(LiveKeys(f.status), func(key identity) bool {
		return f.isHere(key) && f.isCondemned(key) && !f.list().MayHide(key.ID)
	})
}

func (f Facts) retains() bool { return f.spec().DeletionPolicy == v1alpha1.DeletionPolicyRetain }

func (f Facts) isRetained(key identity) bool {
	var heldID string
	if held := f.Secret.Key; held != nil && f.isNamed(held.ID) {
		heldID = held.ID
	}
	return f.isDeleting() && isRetained(f.spec(), f.status, key, heldID)
}

// record asks for a deployment's cleanup record, unless that has just been written.
func (f Facts) record(url, deploymentID string, belowSerial *int64) result {
	r := &record.Record{
		Object: f.Object.Namespace + "/" + f.Object.Name, Owner: f.owner(),
		URL: url, DeploymentID: deploymentID, BelowSerial: belowSerial,
	}
	if slices.ContainsFunc(f.Records, r.HasJobOf) {
		return result{}
	}
	keys := LiveKeys(f.status)
	if current := f.status.CurrentKey; f.currentIsGone() && f.isRetained(current.Identity()) {
		keys = append(keys, current.Identity()) // It may only have been missing from a list that lagged.
	}
	for _, key := range keys {
		switch {
		case key.DeploymentID != deploymentID:
		case f.isRetained(key):
			r.RetainedKeyNames = append(r.RetainedKeyNames, key.Name)
		case r.Covers(key.Name):
			r.KeyNames = append(r.KeyNames, key.Name)
		}
	}
	for _, key := range f.status.RetiringKeys { // Invariant (P1): a replaced key takes its deadline along.
		if slices.Contains(r.KeyNames, key.Name) && !f.isCondemned(key.Identity()) {
			r.Deadline = timing.Latest(r.Deadline, f.spec().Rotation.Deadline(key).UTC())
		}
	}
	// A list that lags must not make the record look finished.
	if slices.ContainsFunc(keys, func(key identity) bool { return !f.Coder.Sightings[key.Serial].EverListed }) &&
		!f.hasReached(f.settleEnd()) {
		r.KeepUntil = f.settleEnd().UTC()
	}
	if f.createMayStillLand() {
		r.KeepUntil = timing.Latest(r.KeepUntil, f.status.LastUncertainCreateTime.Add(LateCreateWindow).UTC())
	}
	return result{step: Step{Action: Record, Record: r}}
}

func (f Facts) createMayStillLand() bool {
	return !f.hasReached(timeOf(f.status.LastUncertainCreateTime).Add(LateCreateWindow))
}
