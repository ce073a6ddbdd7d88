package simulation

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/loop"
	"coder-key-operator/internal/timing"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/fake/memkube"
)

// facts are what really happened. The checks go by them, not by what the operator believes.
// An int named ...At is a step, and 0 means never.
type facts struct {
	objects map[types.UID]*objectFacts
	gone    map[types.UID]bool
	// abandoned owners live on in the cluster that a backup was taken from.
	abandoned map[string]bool
	markers   map[string]markerFacts

	keys          []*keyFacts
	keysByID      map[string]*keyFacts
	keysByValue   map[string]*keyFacts
	tokensByID    map[string]*tokenFacts
	tokensByValue map[string]*tokenFacts
	// confidential holds the start of every key and both parts of every token.
	confidential []string

	// formerSecrets hold the version before each Secret's latest key, and tamperedAt when a person last tampered with each.
	formerSecrets   map[string]*corev1.Secret
	tamperedAt      map[string]int
	rolled          map[string]bool
	secretRefusedAt int
	recordedAt      map[string]int
	// formerConnections are what each connection Secret held before it was last supplied.
	formerConnections map[string]map[string][]byte
	// tokenSecrets name the token Secret that each control plane's status last gave.
	tokenSecrets map[string]string
	// mismatchedAt is when Coder last answered a create with another key, and movedAt when another Coder was first supplied.
	mismatchedAt, movedAt int
}

func newFacts() facts {
	return facts{
		objects: map[types.UID]*objectFacts{}, gone: map[types.UID]bool{},
		abandoned: map[string]bool{}, markers: map[string]markerFacts{},
		keysByID: map[string]*keyFacts{}, keysByValue: map[string]*keyFacts{},
		tokensByID: map[string]*tokenFacts{}, tokensByValue: map[string]*tokenFacts{},
		formerSecrets: map[string]*corev1.Secret{}, tamperedAt: map[string]int{}, rolled: map[string]bool{},
		recordedAt: map[string]int{}, formerConnections: map[string]map[string][]byte{},
		tokenSecrets: map[string]string{},
	}
}

type objectFacts struct {
	// latest is the last version stored.
	latest       *key
	secretName   string
	formerStatus v1alpha1.CoderAIGatewayKeyStatus
	revokedBelow int64
	everRetained bool
	// retainedTooLate is true if its deletion has been under Revoke, so that a delete may be on its way.
	retainedTooLate bool
	// needsListAfter is the latest spec change or marker. No earlier list rules out the kill switch.
	needsListAfter int
	specChangedAt  int
	// amnesiaAt is when a person last destroyed its status.
	amnesiaAt int
	// lastPassAt is when the task that let it go began, and lastCoder the Coder that this task had to ask, if any.
	lastPassAt int
	lastCoder  *deployment
}

type markerFacts struct {
	// firstAt is before at if the name was used again after a person destroyed status.
	at, firstAt int
	time        time.Time
	object      *objectFacts
	serial      int64
}

type keyFacts struct {
	codersim.Key
	coder *deployment
	// object is nil for a hand-made key.
	object *objectFacts
	serial int64
	alive  bool
	// replaced is when the operator wrote its successor to the Secret. A person can put it back, to be replaced again.
	replaced, firstReplaced       time.Time
	storedAt, killedAt, deletedAt int
	// shownAt is the first unspoilt list that showed it since its object's status was last destroyed.
	shownAt int
	// seenInUse is true if a gateway was connected with it while a list was served.
	seenInUse                 bool
	reachedSecret, wasCurrent bool
	// heldInDeletion is true if the Secret held it at some time while its object was being deleted.
	heldInDeletion bool
}

func (k *keyFacts) replace(now time.Time) {
	k.replaced, k.firstReplaced = now, timing.Earliest(k.firstReplaced, now)
}

type tokenFacts struct {
	codersim.Token
	coder     *deployment
	deletedAt int
}

// ownerOf is the part of a key's or a token's name that says whose it is.
func ownerOf(object client.Object) string {
	return strings.ReplaceAll(string(object.GetUID()), "-", "")
}

// mintedBy returns the owner and the serial in the name of a token that an operator minted.
func (t *tokenFacts) mintedBy() (owner string, serial int, minted bool) {
	_, err := fmt.Sscanf(t.Name, "ck8s-%32s-%d", &owner, &serial)
	return owner, serial, err == nil
}

func (w *world) observeCoder(coder *deployment, event codersim.Event) {
	w.changes, w.lastActivity = w.changes+1, w.now
	w.tracef("   %s: %s %s%s", coder.host, event.Kind, event.Key.Name, event.Token.Name)
	switch event.Kind {
	case codersim.KeyCreated:
		// A key is an object's because that object asked for it, whatever the operator makes of its name.
		marker := w.markers[event.Key.Name]
		key := &keyFacts{Key: event.Key, coder: coder, object: marker.object, serial: marker.serial, alive: true}
		w.keys, w.keysByID[key.ID], w.keysByValue[key.Secret] = append(w.keys, key), key, key
		w.confidential = append(w.confidential, key.Prefix)
		w.checkNoLeak()
	case codersim.KeyDeleted:
		w.keysByID[event.Key.ID].alive = false
	case codersim.TokenCreated:
		token := &tokenFacts{Token: event.Token, coder: coder}
		w.tokensByID[token.ID], w.tokensByValue[token.Value] = token, token
		w.confidential = append(w.confidential, token.ID, token.Value[len(token.ID)+1:])
	case codersim.TokenDeleted:
	}
}

func (w *world) observeList(coder *deployment) {
	p := w.actor.process
	p.lists, p.listed = append(p.lists, w.step), coder
	for _, key := range w.keys {
		if !key.alive || key.object == nil {
			continue
		}
		key.seenInUse = key.seenInUse || w.inUse(key)
		if key.coder == coder && key.shownAt <= key.object.amnesiaAt && !w.actor.slot.struck {
			key.shownAt = w.step
		}
	}
}

func (w *world) observeChange(change memkube.Change) {
	w.changes, w.lastActivity = w.changes+1, w.now
	subject := loop.Subject(change.Before, change.After)
	if change.After == nil {
		w.gone[subject.GetUID()] = true
		w.tracef("   %s %s is gone", memkube.KindOf(subject), nameOf(subject))
	}
	switch subject := subject.(type) {
	case *key:
		w.observeKey(memkube.As[*key](change.Before), subject)
		if w.actor != nil && change.After == nil {
			w.observeLastPass(w.objects[subject.UID])
		}
	case *plane:
		if ref := subject.Status.OperatorTokenSecretRef; ref != nil {
			w.tokenSecrets[nameOf(subject)] = nameIn(cmp.Or(ref.Namespace, subject.Namespace), ref.Name)
		}
		if w.actor != nil && change.After != nil && len(subject.Status.Conditions) > 0 {
			w.checkStatus(subject.Status, subject.Status.Conditions)
			w.result.Reasons["control plane: "+string(condition.Of(subject.Status.Conditions).Reason)]++
		}
	case *corev1.Secret:
		w.observeSecret(memkube.As[*corev1.Secret](change.Before), memkube.As[*corev1.Secret](change.After), nameOf(subject))
	case *corev1.ConfigMap:
		if change.Before == nil {
			w.recordedAt[subject.Name] = w.step
		}
		for _, text := range subject.Data {
			w.checkOutput("a cleanup record", text)
		}
	case *appsv1.Deployment:
		if w.actor != nil {
			w.checkRoll(memkube.As[*appsv1.Deployment](change.Before), subject)
		}
	}
	w.noteKeysHeldInDeletion()
	if change.After == nil {
		w.checkNoLeak()
	}
}

func (w *world) noteKeysHeldInDeletion() {
	for uid, o := range w.objects {
		if o.latest.DeletionTimestamp == nil || w.gone[uid] {
			continue
		}
		if key := w.heldBy(o.secretName); key != nil && key.object == o {
			key.heldInDeletion = true
		}
	}
}

func (w *world) observeKey(before, after *key) {
	o := w.objects[after.UID]
	if o == nil {
		o = &objectFacts{secretName: nameIn(after.Namespace, after.Spec.SecretName)}
		w.objects[after.UID] = o
	}
	o.latest, o.revokedBelow = after, max(o.revokedBelow, after.Spec.Rotation.RevokeBelowSerial)
	o.retainedTooLate = o.retainedTooLate || (after.DeletionTimestamp != nil && after.Spec.DeletionPolicy != v1alpha1.DeletionPolicyRetain)
	o.everRetained = o.everRetained || after.Spec.DeletionPolicy == v1alpha1.DeletionPolicyRetain
	if before == nil || before.Generation != after.Generation {
		o.needsListAfter, o.specChangedAt = w.step, w.step
	}
	if w.actor == nil || before == after {
		return
	}
	if w.tracing {
		w.tracef("   %s: %s", nameOf(after), describe(&after.Status))
	}
	w.checkStatus(after.Status, after.Status.Conditions)
	w.checkKeyStatus(o, before, after)
	w.checkFinalizers(before, after)
	if marker := after.Status.PendingKey; marker != nil && (before.Status.PendingKey == nil || before.Status.PendingKey.Serial != marker.Serial) {
		w.checkMarker(o, before, after)
		w.checkKeyIsNeeded(o, after)
		firstAt := cmp.Or(w.markers[marker.Name].firstAt, w.step)
		w.markers[marker.Name], w.actor.marker = markerFacts{w.step, firstAt, marker.CreateAttemptTime.Time, o, marker.Serial}, marker.Name
		o.needsListAfter, o.formerStatus = w.step, before.Status
	}
	if reason := condition.Of(after.Status.Conditions).Reason; reason != condition.Of(before.Status.Conditions).Reason {
		w.result.Reasons[string(reason)]++
	}
}

func (w *world) observeLastPass(o *objectFacts) {
	o.lastPassAt = w.actor.begunAt
	if controlPlane := w.actor.controlPlane(o.latest.Namespace); controlPlane != nil && controlPlane.DeletionTimestamp == nil {
		o.lastCoder = w.actor.process.listed
	}
}

// isTampering is false for a change that leaves all that the operator relies on, as a new label does.
func isTampering(before, after *corev1.Secret) bool {
	return before == nil || after == nil || !maps.EqualFunc(before.Data, after.Data, bytes.Equal) || !maps.Equal(before.Annotations, after.Annotations) ||
		!reflect.DeepEqual(before.OwnerReferences, after.OwnerReferences) || !before.DeletionTimestamp.Equal(after.DeletionTimestamp)
}

func (w *world) observeSecret(before, after *corev1.Secret, name string) {
	if w.actor == nil {
		if isTampering(before, after) {
			w.tamperedAt[name] = w.step
		}
		return
	}
	w.checkSecretWrite(before, after)
	written := w.keysByValue[valueOf(after, v1alpha1.KeyData)]
	if written == nil || written.object == nil || valueOf(before, v1alpha1.KeyData) == written.Secret {
		return
	}
	w.formerSecrets[name], written.reachedSecret, written.storedAt = before, true, w.step
	if held := w.keysByValue[valueOf(before, v1alpha1.KeyData)]; held != nil {
		held.replace(w.now)
	}
	if current := written.object.latest.Status.CurrentKey; current != nil && w.keysByID[current.ID] != nil {
		w.keysByID[current.ID].replace(w.now)
	}
}
