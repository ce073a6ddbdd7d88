package simulation

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/loop"
)

// The checks on what the operator writes to Kubernetes.

func (w *world) checkSecretWrite(before, after *corev1.Secret) {
	w.checkSecretStaysApart(after)
	if w.actor.slot.Loop != loop.GatewayKeys {
		w.checkTokenSecretWrite(before, after)
		return
	}
	if before != nil && !w.mayWrite(w.actor.slot.Name, before) {
		w.violate("P3", "Secret %s is not the object's, and is written", before.Name)
	}
	value := valueOf(after, v1alpha1.KeyData)
	if value == valueOf(before, v1alpha1.KeyData) {
		return
	}
	key := w.keysByValue[value]
	if key == nil || key.object == nil || key.Name != after.Annotations[v1alpha1.KeyNameAnnotation] {
		w.violate("P3", "Secret %s is given something other than the key that was requested", after.Name)
		return
	}
	// The fence fails only where a person removes it, or where it was refused.
	unfencedAt := max(w.tamperedAt[nameOf(after)], w.secretRefusedAt, key.object.amnesiaAt)
	if key.deletedAt > 0 && !w.isOrdered(key) && unfencedAt < w.markers[key.Name].at {
		w.violate("P1", "key %s is written to the Secret after we deleted it", key.Name)
	}
}

func (w *world) checkTokenSecretWrite(before, after *corev1.Secret) {
	if before == nil {
		return
	}
	if before.Labels[v1alpha1.OperatorTokenLabel] == "" {
		w.violate("P3", "Secret %s is no token Secret, and is written", before.Name)
	}
	written := w.tokensByValue[valueOf(after, v1alpha1.TokenData)]
	if written != nil && written.deletedAt > w.tamperedAt[nameOf(before)] &&
		valueOf(before, v1alpha1.TokenData) != written.Value {
		w.violate("P1", "token %s is stored after we deleted it", written.Name)
	}
}

// mayWrite reports whether a Secret belongs to an object of the given name, past or present.
func (w *world) mayWrite(object types.NamespacedName, secret *corev1.Secret) bool {
	if secret.Namespace != object.Namespace {
		return false
	}
	if owner := metav1.GetControllerOfNoCopy(secret); owner != nil {
		return owner.Kind == v1alpha1.KindKey && owner.Name == object.Name
	}
	if secret.Annotations[v1alpha1.AdoptByAnnotation] == object.Name {
		return true
	}
	held := w.keysByValue[valueOf(secret, v1alpha1.KeyData)]
	retainedBy := secret.Annotations[v1alpha1.RetainedByAnnotation]
	for uid, o := range w.objects {
		retains := retainedBy == string(uid) || (o.everRetained && held != nil && held.object == o)
		if retains && client.ObjectKeyFromObject(o.latest) == object {
			return true
		}
	}
	return false
}

// checkMarker judges the decision to create.
func (w *world) checkMarker(o *objectFacts, before, after *key) {
	name := after.Status.PendingKey.Name
	if earlier, used := w.markers[name]; used && o.amnesiaAt < earlier.at {
		w.violate("P2", "the name %s is used twice", name)
	}
	if !slices.Contains(after.Finalizers, v1alpha1.KeyFinalizer) || after.DeletionTimestamp != nil {
		w.violate("P2", "%s is requested for an object that has no finalizer or is in deletion", name)
	}
	mismatched := before.Status.AnswerMismatchGeneration == after.Generation && !o.absurd
	if after.Status.KillSwitchGeneration != 0 || mismatched {
		w.violate("P4", "%s is requested under a stall", name)
	}
	w.checkCreateIsAllowed(o, after)
	w.checkIsShared(after)
	w.checkReplacement(o, before, after)
}

// checkReplacement judges the decision to create where there is a current key.
func (w *world) checkReplacement(o *objectFacts, before, after *key) {
	name, current := after.Status.PendingKey.Name, after.Status.CurrentKey
	if current == nil || w.keysByID[current.ID] == nil {
		return
	}
	replaced := w.keysByID[current.ID]
	// Unless it lacks a key that status takes to be valid, nothing tells a copy of Coder from a new address.
	isLacking := func(old v1alpha1.CoderAIGatewayKeyRetiring) bool {
		key := w.keysByID[old.ID]
		return key != nil && key.alive && key.coder == replaced.coder && !key.copied
	}
	looksTheSame := current.Gone && replaced.coder.DeploymentID() == after.Status.DeploymentID &&
		!slices.ContainsFunc(after.Status.RetiringKeys, isLacking)
	if !replaced.coder.isNamedBy(&after.Status) && !looksTheSame {
		if o.specChangedAt < w.movedAt && o.amnesiaAt == 0 {
			w.violate("P4", "%s is requested from another Coder, which nobody has accepted", name)
		}
		return
	}

	// The operator may miss a revocation only if it came after a list that followed the need.
	killedAt := replaced.killedAt
	lifted := before.Status.CurrentKey != nil && before.Status.CurrentKey.Gone && o.specChangedAt > killedAt
	missed := slices.ContainsFunc(w.actor.process.lists, func(at int) bool {
		return at > o.needsListAfter && at <= killedAt
	})
	if killedAt > 0 && current.Serial >= o.revokedBelow && !lifted && !missed {
		w.violate("P4", "%s is requested although a person deleted %s", name, current.Name)
	}
}

// checkCreateIsAllowed holds unless a person has said no. Only the replacement of a stolen key overrides a suspension.
func (w *world) checkCreateIsAllowed(o *objectFacts, after *key) {
	name, current := after.Status.PendingKey.Name, after.Status.CurrentKey
	if after.Spec.Suspend && (current == nil || current.Serial >= o.revokedBelow) {
		w.violate("P4", "%s is requested for a suspended object", name)
	}
	if own := w.actor.controlPlane(after.Namespace); own != nil && !own.Spec.AIGateway.AllowKeys {
		w.violate("P4", "%s is requested although allowKeys is false", name)
	}
}

// checkKeyIsNeeded holds unless the Secret that the task read had a newer working key than status, as the
// operator left it.
func (w *world) checkKeyIsNeeded(o *objectFacts, after *key) {
	held, current := w.heldBy(o.secretName), after.Status.CurrentKey
	if held == nil || held.object != o || !held.alive || held.storedAt >= w.actor.secretRead ||
		w.tamperedAt[o.secretName] > held.storedAt {
		return
	}
	if held.serial >= after.Status.SweptBelowSerial && (current == nil || current.Serial < held.serial) {
		w.violate("P2", "%s is requested although %s is in the Secret, waiting to be adopted",
			after.Status.PendingKey.Name, held.Name)
	}
}

func (w *world) checkFinalizers(before, after *key) {
	if slices.Contains(before.Finalizers, otherFinalizer) != slices.Contains(after.Finalizers, otherFinalizer) {
		w.violate("P3", "another controller's finalizer on %s is changed", after.Name)
	}
}

func (w *world) checkRoll(before, after *appsv1.Deployment) {
	if w.pods[nameOf(after)] == nil {
		w.violate("P3", "workload %s does not use the Secret, and is rolled", after.Name)
	}
	for name, value := range after.Spec.Template.Annotations {
		if before.Spec.Template.Annotations[name] == value {
			continue
		}
		if w.rolled[after.Name+value] {
			w.violate("P6", "workload %s is rolled twice for %s", after.Name, value)
		}
		w.rolled[after.Name+value] = true
	}
}
