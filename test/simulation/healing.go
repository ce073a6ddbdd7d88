package simulation

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/fake/memkube"
)

// P6: once faults stop, all comes to rest, or is Stalled for a reason that is true and that only a person can mend.

// settling are the waits after which the world is looked at. They add up to a grace period, the consumer wait
// and a cleanup record's day, with room to spare.
var settling = []time.Duration{
	0, 20 * time.Second, 6 * time.Minute, 65 * time.Minute, 65 * time.Minute,
	day, 10 * time.Minute, 2 * time.Hour, day, 2 * time.Hour, 5 * time.Hour,
}

// quietFor outlasts every retry but the hourly one. If a true deadline falls within it, the next look decides.
const quietFor = 10 * time.Minute

func (w *world) healAndSettle() {
	w.episode.Faults = nil
	for len(w.agenda) > 0 && w.result.Violation == nil {
		w.runUntil(w.agenda[len(w.agenda)-1].at)
	}
	w.tracef("** the faults have stopped")

	var unrest error
	for _, wait := range settling {
		w.resupplyLostTokens()
		w.runUntil(w.now.Add(wait))
		if unrest = w.unrest(); unrest == nil && !w.staysQuiet() && !w.staysQuietWithEveryPoll() {
			unrest = errors.New("the operator does not go quiet")
		}
		if unrest == nil || w.result.Violation != nil {
			return
		}
	}
	w.violate("P6", "%v", unrest)
}

func (w *world) staysQuiet() bool {
	changes := w.changes
	w.runUntil(w.now.Add(quietFor))
	return w.changes == changes
}

// staysQuietWithEveryPoll is slower. To the operator, skipped polls are an outage, after which a key's use is unknown.
func (w *world) staysQuietWithEveryPoll() bool {
	w.everyPoll = true
	defer func() { w.everyPoll = false }()
	w.runUntil(w.now.Add(unbrokenPolls))
	return w.staysQuiet() && w.unrest() == nil
}

var (
	// tokenThefts are how a person or an outage leaves the operator with no token, even to revoke.
	tokenThefts = []string{
		"delete the token in Coder", "delete the token Secret", "Coder is down for 3 days",
		"restore a backup with new UIDs", "restore etcd",
	}
	// disconnections are how a person leaves it with none to create.
	disconnections = []string{"delete the control plane", "delete the connection Secret", "delete the source"}
)

func (w *world) happened(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return w.result.Faults[name] > 0 })
}

// resupplyLostTokens is the one thing that a person does meanwhile, and only if the token was taken.
func (w *world) resupplyLostTokens() {
	if !w.happened(tokenThefts...) && !w.happened(disconnections...) && w.result.Faults["the token falls due"] <= 1 {
		return
	}
	for _, object := range w.api.List(memkube.ControlPlanes, "") {
		name := nameOf(object)
		onlyRevokes := func() bool {
			owner, _, _ := w.workingToken(name).mintedBy()
			return owner != ownerOf(object) && w.secret(w.connectionName(name)) == nil
		}
		if name == w.sourceName(name) && (w.workingToken(name) == nil || onlyRevokes()) {
			w.tracef("** a person supplies a token")
			w.supply(name, w.coders[0])
		}
	}
}

// heldToken is the token in the token Secret that serves the namespace of the given name.
func (w *world) heldToken(name string) *tokenFacts {
	return w.tokensByValue[w.value(w.tokenSecretName(name), v1alpha1.TokenData)]
}

// workingToken is the held token, if Coder accepts it.
func (w *world) workingToken(name string) *tokenFacts {
	if held := w.heldToken(name); held != nil && w.works(held) {
		return held
	}
	return nil
}

func (w *world) works(token *tokenFacts) bool {
	return slices.ContainsFunc(token.coder.Tokens(), func(listed codersim.Token) bool {
		return listed.ID == token.ID && listed.ExpiresAt.After(w.now.Add(token.coder.skew))
	})
}

// reachable is the Coder in which the namespace of the given name has a control plane with a working token, or nil.
func (w *world) reachable(name string) *deployment {
	if token := w.workingToken(name); token != nil && w.controlPlane(w.sourceName(name)) != nil {
		return token.coder
	}
	return nil
}

// unrest returns what is not yet as it should be.
func (w *world) unrest() error {
	for _, object := range w.api.List(memkube.ControlPlanes, "") {
		if err := w.controlPlaneAtRest(memkube.As[*plane](object)); err != nil {
			return fmt.Errorf("control plane %s: %w", nameOf(object), err)
		}
	}
	for _, secret := range w.api.List(memkube.Secrets, "") {
		if secret.GetDeletionTimestamp() != nil && w.controlPlane(nameOf(secret)) == nil {
			return fmt.Errorf("the finalizer of Secret %s has outlived the control plane", nameOf(secret))
		}
	}
	if len(w.api.Terminating) > 0 {
		return errors.New("a namespace hangs")
	}
	for _, object := range w.api.List(memkube.Keys, "") {
		if err := w.objectAtRest(memkube.As[*key](object)); err != nil {
			return fmt.Errorf("%s (%s): %w", nameOf(object), describe(&memkube.As[*key](object).Status), err)
		}
	}
	return w.leftovers()
}

// leftovers returns what has outlived its use, in whatever order things were deleted.
func (w *world) leftovers() error {
	if len(w.api.List(memkube.Keys, ""))+len(w.api.List(memkube.ControlPlanes, ""))+len(w.records()) == 0 {
		for _, secret := range w.api.List(memkube.Secrets, operatorNamespace) {
			if secret.GetLabels()[v1alpha1.OperatorTokenLabel] != "" {
				return fmt.Errorf("token Secret %s serves nothing, and is left", nameOf(secret))
			}
		}
	}
	// A token that outlives its control plane is not renewed, and has four days left at least.
	if w.movedAt > 0 || w.happened(tokenThefts...) || w.now.After(start.Add(4*day)) {
		return nil
	}
	for _, key := range w.keys {
		if key.alive && w.isOwed(key) && !w.isExcused(key) && !w.isForgotten(key) {
			return fmt.Errorf("key %s is ordered deleted, and is still in Coder", key.Name)
		}
	}
	return nil
}

func (w *world) controlPlaneAtRest(controlPlane *plane) error {
	token, conditions := w.workingToken(nameOf(controlPlane)), controlPlane.Status.Conditions
	ready := meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionReady)
	switch {
	case controlPlane.DeletionTimestamp != nil:
		return errors.New("it hangs in deletion")
	case len(conditions) == 0 || controlPlane.Status.ObservedGeneration != controlPlane.Generation:
		return errors.New("its status is behind")
	case controlPlane.Spec.SharedFrom != nil:
		if ready == w.isUnshared(nameOf(controlPlane)) {
			return fmt.Errorf("its Ready condition is %t", ready)
		}
		return nil
	case !ready || token == nil:
		return fmt.Errorf("it has no working token: %v", condition.Of(conditions))
	case token.ExpiresAt.Before(w.now.Add(4 * day)):
		return errors.New("the token is not renewed")
	}
	owner, held, _ := token.mintedBy()
	if owner != ownerOf(controlPlane) {
		return errors.New("the operator has minted no token")
	}
	for _, other := range token.coder.Tokens() {
		// A mint that lands after the sweep is taken by the next renewal's.
		by, serial, _ := (&tokenFacts{Token: other}).mintedBy()
		if by == owner && serial < held && other.CreatedAt.Before(token.CreatedAt) {
			return fmt.Errorf("token %s is not swept", other.Name)
		}
	}
	for _, r := range w.records() {
		// A deployment ID alone, which any server can claim, counts only for the object's own control plane.
		if r.isFor(token.coder) && (r.URL != "" || w.sourceName(r.localName()) == nameOf(controlPlane)) {
			return fmt.Errorf("cleanup record %s is not finished", r.name)
		}
	}
	return nil
}

func (w *world) objectAtRest(object *key) error {
	status, reason := &object.Status, condition.Of(object.Status.Conditions).Reason
	held, reachable := w.heldBy(w.objects[object.UID].secretName), w.reachable(nameOf(object))
	switch {
	case object.DeletionTimestamp != nil:
		return errors.New("it hangs in deletion")
	case status.ObservedGeneration != object.Generation || status.PendingKey != nil:
		return errors.New("its status is behind")
	case !w.isTruthful(object, reason, held, reachable):
		return errors.New("its reason is not true, or is one that should end by itself")
	case reachable == nil || !reachable.isNamedBy(status):
		return nil
	}

	works := held != nil && held.alive && status.CurrentKey != nil && held.ID == status.CurrentKey.ID
	ready := meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady)
	if ready != works && (held == nil || held.coder == reachable) {
		return fmt.Errorf("its Ready condition is %t", ready)
	}
	for _, key := range w.keys {
		if key.alive && key.coder == reachable && key.object == w.objects[object.UID] && !w.mayRemain(key, held) {
			return fmt.Errorf("key %s is still in Coder", key.Name)
		}
	}
	return nil
}

func (w *world) mayRemain(key, held *keyFacts) bool {
	object := key.object.latest
	current := object.Status.CurrentKey != nil && object.Status.CurrentKey.Name == key.Name
	retiring := slices.ContainsFunc(object.Status.RetiringKeys, func(r v1alpha1.CoderAIGatewayKeyRetiring) bool {
		return r.Name == key.Name
	})
	return !w.isOwed(key) && (current || key == held || (object.Spec.Suspend && retiring) ||
		w.isLastResort(key, held) || (retiring && w.isInOverlap(key)))
}

// isOwed is isOrdered, less an order that was taken back before the operator could note it.
func (w *world) isOwed(key *keyFacts) bool {
	o := key.object
	if o == nil {
		return false
	}
	asked := o.latest.Spec.Rotation.RevokeBelowSerial
	covers := key.serial < asked
	if asked > o.issuedBelow+farAhead {
		covers = w.markers[key.Name].at < o.revokedAllAt
	}
	return covers || key.serial < o.latest.Status.RevokedBelowSerial ||
		o.latest.DeletionTimestamp != nil || w.gone[o.latest.UID]
}

// isInOverlap reports whether a gateway that nobody restarts holds on to a key past the next rotation, so that its
// object is never without a retiring key.
func (w *world) isInOverlap(key *keyFacts) bool {
	spec := &key.object.latest.Spec
	wait := gracePeriod + spec.Rotation.ConsumerWait()
	return !spec.RestartsConsumers() && spec.Rotation.Interval() < wait && w.isNeeded(key) &&
		w.now.Before(key.replaced.Add(wait))
}

// isLastResort reports whether gateways run on a key that status has lost or never had as the current one, and the
// operator has no newer one for them.
func (w *world) isLastResort(key, held *keyFacts) bool {
	current := key.object.latest.Status.CurrentKey
	hasWorkingKey := current != nil && held != nil && held.alive && held.ID == current.ID
	return (w.isForgotten(key) || !key.wasCurrent) && w.isNeeded(key) && !hasWorkingKey &&
		(current == nil || key.serial > current.Serial)
}

// isTruthful reports whether an object may rest for a reason.
func (w *world) isTruthful(object *key, reason v1alpha1.Reason, held *keyFacts, reachable *deployment) bool {
	spec, status, secret := &object.Spec, &object.Status, w.secret(w.objects[object.UID].secretName)
	controlPlane := w.controlPlane(nameOf(object))
	switch reason {
	case v1alpha1.ReasonReady:
		return w.isServed(object, held) && len(status.RetiringKeys) == 0 && held.coder == reachable &&
			!w.isUnshared(nameOf(object)) && controlPlane.Spec.AIGateway.AllowKeys
	case v1alpha1.ReasonWaitingForConsumers:
		inUse := func(key v1alpha1.CoderAIGatewayKeyInherited) bool { return w.isNeeded(w.keysByID[key.ID]) }
		return w.isServed(object, held) &&
			(len(status.RetiringKeys) > 0 || slices.ContainsFunc(status.InheritedKeys, inUse))
	case v1alpha1.ReasonSuspended:
		return spec.Suspend
	case v1alpha1.ReasonKeyDeletedExternally:
		return w.isRightlyStopped(object, reachable)
	case v1alpha1.ReasonCoderAnswerMismatch:
		return status.AnswerMismatchGeneration == object.Generation // Checked as it was set.
	case v1alpha1.ReasonCoderDeploymentChanged:
		return reachable == nil || !reachable.isNamedBy(status)
	case v1alpha1.ReasonControlPlaneNotReady:
		return controlPlane == nil || w.isUnshared(nameOf(object))
	case v1alpha1.ReasonRevocationPending:
		return w.isOutOfReach(object, reachable)
	case v1alpha1.ReasonNotAllowed:
		return controlPlane != nil && !controlPlane.Spec.AIGateway.AllowKeys
	case v1alpha1.ReasonSecretNotOwned:
		return secret != nil && !metav1.IsControlledBy(secret, object)
	case v1alpha1.ReasonSecretNameReserved:
		return strings.HasSuffix(spec.SecretName, "operator-token")
	case v1alpha1.ReasonSecretWriteRejected:
		return secret != nil && secret.Immutable != nil
	case v1alpha1.ReasonInvalidWindow:
		return spec.Rotation.Window != nil
	default:
		return false
	}
}

// isOutOfReach reports whether status has a revoked key for which a person has left the operator no token.
func (w *world) isOutOfReach(object *key, reachable *deployment) bool {
	status := &object.Status
	isStranded := func(id string, serial int64) bool {
		isElsewhere := w.keysByID[id] != nil && w.keysByID[id].coder != reachable && w.movedAt > 0
		return serial < status.RevokedBelowSerial &&
			(isElsewhere || (w.workingToken(nameOf(object)) == nil && w.happened(tokenThefts...)))
	}
	if current := status.CurrentKey; current != nil && !current.Gone && isStranded(current.ID, current.Serial) {
		return true
	}
	return reachable == nil && slices.ContainsFunc(status.RetiringKeys,
		func(old v1alpha1.CoderAIGatewayKeyRetiring) bool { return isStranded(old.ID, old.Serial) })
}

// isRightlyStopped reports whether the kill switch should still be on, and names a restore as the cause if it was.
func (w *world) isRightlyStopped(object *key, reachable *deployment) bool {
	o, status := w.objects[object.UID], &object.Status
	if status.KillSwitchGeneration == 0 || reachable == nil || !reachable.isNamedBy(status) {
		return status.KillSwitchGeneration != 0
	}
	restored := slices.ContainsFunc(w.keys, func(key *keyFacts) bool {
		return key.object == o && key.alive && key.coder == reachable && w.isLifeline(key)
	})
	isThere := slices.ContainsFunc(w.keys, func(key *keyFacts) bool {
		return key.Name == status.CurrentKey.Name && key.alive && key.coder == reachable
	})
	return !isThere && (o.pulled == nil || !o.asksForKey(object)) &&
		(!restored || (status.KillSwitch != nil && status.KillSwitch.RolledBack))
}

// isServed reports whether the Secret holds a live key that meets the spec.
func (w *world) isServed(object *key, held *keyFacts) bool {
	rotation, status := object.Spec.Rotation, &object.Status
	if held == nil || !held.alive {
		return false
	}
	isOverdue := func(old v1alpha1.CoderAIGatewayKeyRetiring) bool {
		return w.keysByID[old.ID] == nil || !w.isInOverlap(w.keysByID[old.ID])
	}
	return held.object == w.objects[object.UID] && status.AppliedGeneration == object.Generation &&
		len(status.FormerDeployments) == 0 && !slices.ContainsFunc(status.RetiringKeys, isOverdue) &&
		(rotation.Trigger == "" || rotation.Trigger == status.LastHandledTrigger) &&
		w.now.Before(status.CurrentKey.IssuedAt.Add(rotation.Interval()))
}
