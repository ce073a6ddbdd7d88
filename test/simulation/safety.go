package simulation

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/controller"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/internal/record"
	"coder-key-operator/test/simulation/memkube"
)

// P1 to P5, checked at the step that could break each. The numbers here are the documented ones,
// written out so that a change to the operator's constants cannot move the checks with it.

const (
	settleWindow = 5 * time.Minute
	// maxKeys is more than the retiring keys and orphans that one object can have.
	maxKeys = 30
)

// checkRequest judges a request to Coder as it leaves.
func (w *world) checkRequest(c call, id string) {
	switch {
	case createsKey(c):
		if w.actor.marker == "" {
			w.violate("P2", "a key is requested with no marker stored")
		}
		w.actor.marker = ""
	case c.method != http.MethodDelete:
	case c.route == keysRoute:
		if key := w.keysByID[id]; key != nil && key.alive && key.coder == c.coder {
			w.checkKeyDelete(key)
			key.deletedAt = w.step
		}
		w.actor.secretRead = 0
	case w.tokensByID[id] != nil:
		w.checkTokenDelete(w.tokensByID[id])
		w.tokensByID[id].deletedAt = w.step
	}
}

func (w *world) checkKeyDelete(key *keyFacts) {
	o := key.object
	if o == nil || w.abandoned[ownerOf(o.latest)] {
		w.violate("P3", "key %s is not ours, and is deleted", key.Name)
		return
	}
	if w.isRetained(key) && o.amnesiaAt == 0 && !w.changedSinceRead(o) && w.value(o.secretName, v1alpha1.KeyData) == key.Secret {
		w.violate("P1", "key %s is retained, and is deleted", key.Name)
	}
	if w.isOrdered(key) {
		return
	}

	rotation, current := o.latest.Spec.Rotation, o.latest.Status.CurrentKey
	forgotten := o.amnesiaAt > w.markers[key.Name].at
	switch {
	case w.changedSinceRead(o):
		// No operator can know of a change between its last read and its call.
	case w.value(o.secretName, v1alpha1.KeyData) == key.Secret:
		w.violate("P1", "key %s is deleted while the Secret holds it", key.Name)
	case current != nil && current.ID == key.ID && !forgotten:
		w.violate("P1", "key %s is deleted while it is current", key.Name)
	case w.now.Before(key.replaced.Add(rotation.GracePeriod())) && (key.seenInUse || (key.wasCurrent && !forgotten)):
		// A key that no status names and no gateway has used is an orphan, and has no grace.
		w.violate("P1", "key %s is deleted %s after it was replaced", key.Name, w.now.Sub(key.replaced))
	case key.seenInUse && w.inUse(key) && w.now.Before(key.replaced.Add(rotation.GracePeriod()+day)):
		w.violate("P1", "key %s is deleted in use, before its deadline", key.Name)
	case w.now.Before(w.markers[key.Name].time.Add(settleWindow)):
		w.violate("P1", "key %s is deleted inside the settle window", key.Name)
	}
}

// changedSinceRead reports whether a person changed the Secret after the deleting task read it live.
// A cleanup record's task reads none: its object has given up the keys.
func (w *world) changedSinceRead(o *objectFacts) bool {
	if w.actor.slot.Loop == controller.CleanupRecords {
		return w.tamperedAt[o.secretName] > w.recordedAt
	}
	return w.actor.secretRead > 0 && max(w.tamperedAt[o.secretName], o.amnesiaAt) >= w.actor.secretRead
}

// isOrdered reports whether a person has ordered a key's deletion.
func (w *world) isOrdered(key *keyFacts) bool {
	return key.object.latest.DeletionTimestamp != nil || w.gone[key.object.latest.UID] || key.serial < key.object.revokedBelow
}

// isRetained reports whether a key is the one that a deleted object has left to the user.
func (w *world) isRetained(key *keyFacts) bool {
	latest := key.object.latest
	return latest.DeletionTimestamp != nil && latest.Spec.DeletionPolicy == v1alpha1.DeletionPolicyRetain && key.serial >= key.object.revokedBelow &&
		latest.Status.CurrentKey != nil && latest.Status.CurrentKey.Name == key.Name
}

func (w *world) checkTokenDelete(token *tokenFacts) {
	owner, _, minted := keyname.Parse(token.Name)
	controlPlane := w.controlPlane()
	switch {
	case !minted || w.abandoned[owner]:
		w.violate("P3", "token %s is not ours, and is deleted", token.Name)
	case controlPlane != nil && controlPlane.DeletionTimestamp == nil && ownerOf(controlPlane) == owner && w.value(tokenSecretName, v1alpha1.TokenData) == token.Value:
		w.violate("P1", "token %s is deleted while the Secret holds it", token.Name)
	}
}

func (w *world) checkTokenStaysHome(coder *deployment, value string) {
	if token := w.tokensByValue[value]; token != nil && token.coder != coder {
		w.violate("P5", "token %s is sent to %s", token.Name, coder.host)
	}
}

func (w *world) checkSecretWrite(before, after *corev1.Secret) {
	if w.actor.slot.Loop == controller.ControlPlanes {
		if before != nil && before.Name != tokenSecretName || before != nil && before.Labels[v1alpha1.OperatorTokenLabel] == "" {
			w.violate("P3", "Secret %s is not the token Secret, and is written", before.Name)
		}
		written := w.tokensByValue[valueOf(after, v1alpha1.TokenData)]
		if written != nil && written.deletedAt > w.tamperedAt[tokenSecretName] && valueOf(before, v1alpha1.TokenData) != written.Value && before != nil {
			w.violate("P1", "token %s is stored after we deleted it", written.Name)
		}
		return
	}
	if before != nil && !w.mayWrite(w.actor.slot.Name.Name, before) {
		w.violate("P3", "Secret %s is not the object's, and is written", before.Name)
	}
	// The fence fails only where a person removes it, or where it was refused.
	key := w.keysByValue[valueOf(after, v1alpha1.KeyData)]
	if key != nil && key.deletedAt > 0 && valueOf(before, v1alpha1.KeyData) != key.Secret && !w.isOrdered(key) && key.object.amnesiaAt == 0 &&
		max(w.tamperedAt[after.Name], w.secretRefusedAt) < w.markers[key.Name].at {
		w.violate("P1", "key %s is written to the Secret after we deleted it", key.Name)
	}
}

// mayWrite reports whether a Secret belongs to an object of the given name, past or present.
func (w *world) mayWrite(objectName string, secret *corev1.Secret) bool {
	if owner := metav1.GetControllerOfNoCopy(secret); owner != nil {
		return owner.Kind == v1alpha1.KindKey && owner.Name == objectName
	}
	for _, o := range w.objects {
		held := w.keysByValue[valueOf(secret, v1alpha1.KeyData)]
		if o.latest.Name == objectName && (secret.Annotations[v1alpha1.RetainedByAnnotation] == string(o.latest.UID) || (o.everRetained && held != nil && held.object == o)) {
			return true
		}
	}
	return false
}

// checkMarker judges the decision to create.
func (w *world) checkMarker(o *objectFacts, before, after *key) {
	name := after.Status.PendingKey.Name
	if _, used := w.markers[name]; used && o.amnesiaAt == 0 {
		w.violate("P2", "the name %s is used twice", name)
	}
	if !slices.Contains(after.Finalizers, v1alpha1.KeyFinalizer) || after.DeletionTimestamp != nil {
		w.violate("P2", "%s is requested for an object that has no finalizer or is in deletion", name)
	}
	if before.Status.KillSwitchGeneration == after.Generation || before.Status.AnswerMismatchGeneration == after.Generation {
		w.violate("P4", "%s is requested under a stall", name)
	}

	// The operator may miss a revocation only if it came after a list that followed the need.
	current := after.Status.CurrentKey
	if current == nil || current.Serial < o.revokedBelow || current.DeploymentID != after.Status.DeploymentID || w.keysByID[current.ID] == nil {
		return
	}
	killedAt := w.keysByID[current.ID].killedAt
	lifted := before.Status.CurrentKey != nil && before.Status.CurrentKey.Revoked
	if killedAt > 0 && !lifted && !slices.ContainsFunc(w.actor.process.lists, func(at int) bool { return at > o.needsListAfter && at <= killedAt }) {
		w.violate("P4", "%s is requested although a person deleted %s", name, current.Name)
	}
}

func (w *world) checkKeyStatus(o *objectFacts, before, after *key) {
	if after.Status.NextSerial < before.Status.NextSerial {
		w.violate("P2", "nextSerial falls from %d to %d", before.Status.NextSerial, after.Status.NextSerial)
	}
	current := after.Status.CurrentKey
	if current != nil && w.keysByID[current.ID] != nil {
		w.keysByID[current.ID].wasCurrent = true
	}
	if after.Status.KillSwitchGeneration == 0 || after.Status.KillSwitchGeneration == before.Status.KillSwitchGeneration || w.misanswered {
		return
	}
	if key := w.keysByID[current.ID]; key.alive || (key.killedAt == 0 && o.amnesiaAt == 0) {
		w.violate("P6", "the kill switch is on although nobody deleted %s", current.Name)
	}
}

// checkNoLeak holds if every key of a vanished object is gone, retained or in a cleanup record.
func (w *world) checkNoLeak() {
	counts := map[*objectFacts]int{}
	for _, key := range w.keys {
		o := key.object
		if !key.alive || o == nil || w.isExcused(key) {
			continue
		}
		if counts[o]++; counts[o] > maxKeys {
			w.violate("P2", "%s has more than %d keys", o.latest.Name, maxKeys)
		}
		if w.gone[o.latest.UID] && !w.isRecorded(key) {
			w.violate("P2", "key %s has outlived its object, and no record names it", key.Name)
		}
	}
}

// isExcused reports whether a key may outlive its object with no record: it is another cluster's, the user keeps it,
// or a person destroyed the only knowledge of it while Coder could not show it.
func (w *world) isExcused(key *keyFacts) bool {
	o := key.object
	retains := o.latest.Spec.DeletionPolicy == v1alpha1.DeletionPolicyRetain && o.latest.DeletionTimestamp != nil
	return w.abandoned[ownerOf(o.latest)] || w.isRetained(key) || (retains && key.wasHeldInDeletion()) ||
		(o.amnesiaAt > w.markers[key.Name].at && (w.gone[o.latest.UID] || key.coder.DeploymentID() != o.latest.Status.DeploymentID))
}

// wasHeldInDeletion covers a key that was adopted in the pass that let its object go, and so never stored as current.
func (k *keyFacts) wasHeldInDeletion() bool {
	return k.reachedSecret && k.replaced.IsZero() && k.serial >= k.object.revokedBelow
}

func (w *world) isRecorded(key *keyFacts) bool {
	for _, object := range w.api.List(memkube.Records, operatorNamespace) {
		r, err := record.Parse(memkube.As[*corev1.ConfigMap](object))
		if err == nil && r.IsFor(key.coder.url(), key.coder.DeploymentID()) && r.Covers(key.Name) {
			return true
		}
	}
	return false
}

func (w *world) checkRoll(before, after *appsv1.Deployment) {
	if w.pods[after.Name] == nil {
		w.violate("P3", "workload %s does not use the Secret, and is rolled", after.Name)
	}
	for name, value := range after.Spec.Template.Annotations {
		if before.Spec.Template.Annotations[name] == value {
			continue
		}
		if w.rolled[value] {
			w.violate("P6", "workload %s is rolled twice for %s", after.Name, value)
		}
		w.rolled[value] = true
	}
}

func (w *world) checkStatus(status any, conditions []metav1.Condition) {
	encoded, err := json.Marshal(status)
	if err != nil {
		w.violate("P6", "status cannot be encoded: %v", err)
	}
	w.checkOutput("status", string(encoded))
	reconciling, stalled := meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionReconciling), meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionStalled)
	if (len(conditions) != 0 && len(conditions) != 3) || (reconciling && stalled) {
		w.violate("P6", "the conditions disagree: %v", conditions)
	}
}

func (w *world) checkOutput(where, text string) {
	for _, part := range w.confidential {
		if strings.Contains(text, part) {
			w.violate("P5", "%s holds part of a key or token: %s", where, text)
		}
	}
}

// describe is a status in one line of a trace.
func describe(s *v1alpha1.CoderAIGatewayKeyStatus) string {
	text := fmt.Sprintf("%s, next %d", condition.Of(s.Conditions).Reason, s.NextSerial)
	if s.PendingKey != nil {
		text += fmt.Sprintf(", pending %d", s.PendingKey.Serial)
	}
	if s.CurrentKey != nil {
		text += fmt.Sprintf(", current %d", s.CurrentKey.Serial)
	}
	for _, key := range s.RetiringKeys {
		text += fmt.Sprintf(", retiring %d", key.Serial)
	}
	return text
}
