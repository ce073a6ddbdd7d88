package simulation

import (
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/record"
	"coder-key-operator/test/fake/memkube"
)

// P6: once faults stop, all comes to rest, or is Stalled for a reason that is true and that only a person can mend.

// settling are the waits after which the world is looked at. They add up to a grace period, the consumer wait
// and a cleanup record's day, with room to spare.
var settling = []time.Duration{0, 20 * time.Second, 6 * time.Minute, 65 * time.Minute, 65 * time.Minute, day, 10 * time.Minute, 2 * time.Hour, day, 2 * time.Hour, 5 * time.Hour}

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
		w.resupplyLostToken()
		w.runUntil(w.now.Add(wait))
		if unrest = w.unrest(); unrest == nil {
			changes := w.changes
			if w.runUntil(w.now.Add(quietFor)); w.changes != changes {
				unrest = errors.New("the operator does not go quiet")
			}
		}
		if unrest == nil || w.result.Violation != nil {
			return
		}
	}
	w.violate("P6", "%v", unrest)
}

// resupplyLostToken is the one thing that a person does meanwhile, and only if a person or an outage took the token.
func (w *world) resupplyLostToken() {
	if w.controlPlane() == nil || w.workingToken() != nil {
		return
	}
	if w.result.Faults["delete the token in Coder"]+w.result.Faults["delete the token Secret"]+w.result.Faults["delete the control plane"]+
		w.result.Faults["Coder is down for 3 days"]+w.result.Faults["restore a backup, with new UIDs"]+w.result.Faults["delete the connection Secret"] > 0 ||
		w.result.Faults["the token falls due"] > 1 {
		w.tracef("** a person supplies a token")
		w.supply(w.coders[0])
	}
}

// workingToken is the token in the token Secret, if Coder accepts it.
func (w *world) workingToken() *tokenFacts {
	if held := w.tokensByValue[w.value(tokenSecretName, v1alpha1.TokenData)]; held != nil {
		for _, token := range held.coder.Tokens() {
			if token.ID == held.ID && token.ExpiresAt.After(w.now.Add(held.coder.skew)) {
				return held
			}
		}
	}
	return nil
}

// unrest returns what is not yet as it should be.
func (w *world) unrest() error {
	reachable, err := w.controlPlaneAtRest()
	if err != nil {
		return err
	}
	if w.api.Terminating[namespace] {
		return errors.New("the namespace hangs")
	}
	for _, object := range w.api.List(memkube.Keys, namespace) {
		if err := w.objectAtRest(memkube.As[*key](object), reachable); err != nil {
			return fmt.Errorf("%s (%s): %w", object.GetName(), describe(&memkube.As[*key](object).Status), err)
		}
	}
	for _, object := range w.api.List(memkube.Records, operatorNamespace) {
		r, err := record.Parse(memkube.As[*corev1.ConfigMap](object))
		if err != nil || (reachable != nil && r.IsFor(reachable.url(), reachable.DeploymentID())) {
			return fmt.Errorf("cleanup record %s is not finished", object.GetName())
		}
	}
	return nil
}

// controlPlaneAtRest returns the Coder that the operator reaches, if any.
func (w *world) controlPlaneAtRest() (*deployment, error) {
	controlPlane, secret, token := w.controlPlane(), w.secret(tokenSecretName), w.workingToken()
	switch {
	case controlPlane == nil && secret != nil && len(secret.Finalizers) > 0:
		return nil, errors.New("the token Secret's finalizer has outlived the control plane")
	case controlPlane == nil:
		return nil, nil
	case controlPlane.DeletionTimestamp != nil:
		return nil, errors.New("the control plane hangs in deletion")
	case !meta.IsStatusConditionTrue(controlPlane.Status.Conditions, v1alpha1.ConditionReady) || token == nil:
		return nil, fmt.Errorf("the control plane has no working token: %v", condition.Of(controlPlane.Status.Conditions))
	case token.ExpiresAt.Before(w.now.Add(4 * day)):
		return nil, errors.New("the token is not renewed")
	}
	held, ours := ownerOf(controlPlane).Serial(token.Name)
	if !ours {
		return nil, errors.New("the operator has minted no token")
	}
	for _, other := range token.coder.Tokens() {
		// A mint that lands after the sweep is taken by the next renewal's.
		if serial, ours := ownerOf(controlPlane).Serial(other.Name); ours && serial < held && other.CreatedAt.Before(token.CreatedAt) {
			return nil, fmt.Errorf("token %s is not swept", other.Name)
		}
	}
	return token.coder, nil
}

func (w *world) objectAtRest(object *key, reachable *deployment) error {
	status, reason := &object.Status, condition.Of(object.Status.Conditions).Reason
	held := w.keysByValue[w.value(object.Spec.SecretName, v1alpha1.KeyData)]
	switch {
	case object.DeletionTimestamp != nil:
		return errors.New("it hangs in deletion")
	case status.ObservedGeneration != object.Generation || status.PendingKey != nil:
		return errors.New("its status is behind")
	case !w.isTruthful(object, reason, held, reachable):
		return errors.New("its reason is not true, or is one that should end by itself")
	case reachable == nil || status.DeploymentID != reachable.DeploymentID():
		return nil
	}

	works := held != nil && held.alive && status.CurrentKey != nil && held.ID == status.CurrentKey.ID
	if ready := meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady); ready != works && (held == nil || held.coder == reachable) {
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
	retiring := slices.ContainsFunc(object.Status.RetiringKeys, func(r v1alpha1.CoderAIGatewayKeyRetiring) bool { return r.Name == key.Name })
	return key.serial >= max(object.Spec.Rotation.RevokeBelowSerial, object.Status.RevokedBelowSerial) &&
		(current || key == held || (object.Spec.Suspend && retiring))
}

// isTruthful reports whether an object may rest for a reason.
func (w *world) isTruthful(object *key, reason v1alpha1.Reason, held *keyFacts, reachable *deployment) bool {
	spec, status, secret := &object.Spec, &object.Status, w.secret(object.Spec.SecretName)
	switch reason {
	case v1alpha1.ReasonReady:
		return w.isServed(object, held) && held.coder == reachable && w.controlPlane().Spec.AIGateway.AllowKeys
	case v1alpha1.ReasonSuspended:
		return spec.Suspend
	case v1alpha1.ReasonKeyDeletedExternally, v1alpha1.ReasonCoderAnswerMismatch:
		return max(status.KillSwitchGeneration, status.AnswerMismatchGeneration) == object.Generation // Checked as it was set.
	case v1alpha1.ReasonCoderDeploymentChanged:
		return reachable == nil || reachable.DeploymentID() != status.DeploymentID
	case v1alpha1.ReasonControlPlaneNotReady:
		return w.controlPlane() == nil
	case v1alpha1.ReasonNotAllowed:
		return w.controlPlane() != nil && !w.controlPlane().Spec.AIGateway.AllowKeys
	case v1alpha1.ReasonSecretNotOwned:
		return secret != nil && !metav1.IsControlledBy(secret, object)
	case v1alpha1.ReasonSecretNameReserved:
		return spec.SecretName == tokenSecretName
	case v1alpha1.ReasonSecretWriteRejected:
		return secret != nil && secret.Immutable != nil
	case v1alpha1.ReasonInvalidWindow:
		return spec.Rotation.Window != nil
	default:
		return false
	}
}

// isServed reports whether the Secret holds a live key that meets the spec.
func (w *world) isServed(object *key, held *keyFacts) bool {
	rotation, status := object.Spec.Rotation, &object.Status
	if held == nil || !held.alive {
		return false
	}
	return held.object == w.objects[object.UID] && status.AppliedGeneration == object.Generation && len(status.RetiringKeys)+len(status.FormerDeployments) == 0 &&
		(rotation.Trigger == "" || rotation.Trigger == status.LastHandledTrigger) && w.now.Before(status.CurrentKey.IssuedAt.Add(rotation.Interval()))
}
