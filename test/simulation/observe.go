package simulation

import (
	"bytes"
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/loop"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/fake/memkube"
)

// Each change in Coder or in the cluster passes through here, to be checked and added to the facts.

func (w *world) observeCoder(coder *deployment, event codersim.Event) {
	w.changes, w.lastActivity = w.changes+1, w.now
	w.tell("%s: %s %s%s", coder.host, event.Kind, event.Key.Name, event.Token.Name)
	switch event.Kind {
	case codersim.KeyCreated:
		// A key is an object's because that object asked for it, whatever the operator makes of its name.
		marker := w.markers[event.Key.Name]
		key := &keyFacts{Key: event.Key, coder: coder, object: marker.object, serial: marker.serial, alive: true}
		key.createdAt = w.step
		w.keys, w.keysByID[key.ID], w.keysByValue[key.Secret] = append(w.keys, key), key, key
		w.confidential = append(w.confidential, key.Prefix)
		w.checkNoLeak()
	case codersim.KeyDeleted:
		if key := w.keysByID[event.Key.ID]; key.coder == coder {
			key.alive = false
		} else if key.twinDeleted = true; key.object == nil && key.heir == "" {
			w.violate("P3", "the copy of key %s is not ours, and is deleted", key.Name)
		}
	case codersim.TokenCreated:
		token := &tokenFacts{Token: event.Token, coder: coder}
		w.tokensByID[token.ID], w.tokensByValue[token.Value] = token, token
		w.confidential = append(w.confidential, token.ID, token.Value[len(token.ID)+1:])
	case codersim.TokenDeleted:
	}
}

func (w *world) observeList(coder *deployment) {
	p, by := w.actor.process, w.actor.slot.Name
	p.lists, p.listed[nameIn(by.Namespace, by.Name)] = append(p.lists, w.step), coder
	for _, key := range w.keys {
		if key.coder == coder && w.now.Before(key.killed.Add(coder.lag)) {
			key.killedAt = w.step
		}
		key.seenInUse = key.seenInUse || (key.alive && w.inUse(key))
		switch {
		case key.coder != coder || key.object == nil:
		case w.now.Add(coder.skew).Before(key.CreatedAt.Add(coder.lag)):
			isOld := !w.now.Before(key.CreatedAt.Add(listPatience - coder.skew).Truncate(time.Second))
			key.lookedGone = key.lookedGone || key.shownAt > 0 || isOld
		case key.alive && key.shownAt <= key.object.amnesiaAt && !w.actor.slot.struck:
			key.shownAt = w.step
		}
	}
}

func (w *world) observeChange(change memkube.Change) {
	w.changes, w.lastActivity = w.changes+1, w.now
	subject := loop.Subject(change.Before, change.After)
	if memkube.KindOf(subject) == memkube.Pods {
		return
	}
	if change.After == nil {
		w.gone[subject.GetUID()] = true
		w.tell("%s %s is gone", memkube.KindOf(subject), nameOf(subject))
	}
	if memkube.KindOf(subject) <= memkube.ControlPlanes && change.Before == nil {
		w.noteOwner(subject)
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
		before := memkube.As[*plane](change.Before)
		if w.actor != nil && !reflect.DeepEqual(before.Status, subject.Status) {
			w.checkStatus(subject, subject.Status, subject.Status.Conditions)
			w.result.Reasons["control plane: "+string(condition.Of(subject.Status.Conditions).Reason)]++
		}
	case *corev1.Secret:
		before, after := memkube.As[*corev1.Secret](change.Before), memkube.As[*corev1.Secret](change.After)
		w.observeSecret(before, after, nameOf(subject))
	case *corev1.ConfigMap:
		if change.Before == nil {
			w.recordedAt[subject.Name] = w.step
			w.tell("record %s is written", nameOf(subject))
		}
		for _, text := range subject.Data {
			w.checkOutput("a cleanup record", text)
		}
	case *appsv1.Deployment:
		if w.actor != nil {
			w.observeRoll(memkube.As[*appsv1.Deployment](change.Before), subject)
		}
	}
	w.noteKeysHeldInDeletion()
	if change.After == nil {
		w.checkNoLeak()
	}
}

// noteOwner tells an object from an earlier one of the same name by a prime.
func (w *world) noteOwner(object client.Object) {
	name := nameOf(object)
	for slices.Contains(slices.Collect(maps.Values(w.owners)), name) {
		name += "'"
	}
	w.owners[ownerOf(object)] = name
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
		o = &objectFacts{secretName: nameIn(after.Namespace, after.Spec.SecretName), consumerWait: day}
		w.objects[after.UID] = o
	}
	o.latest = after
	w.observeSpec(o, before, after)
	if w.actor == nil {
		return
	}
	w.checkFinalizers(before, after)
	if !reflect.DeepEqual(&before.Status, &after.Status) {
		w.observeStatus(o, before, after)
	}
}

func (w *world) observeSpec(o *objectFacts, before, after *key) {
	spec := &after.Spec
	retains := spec.DeletionPolicy == v1alpha1.DeletionPolicyRetain
	o.retainedTooLate = o.retainedTooLate || (after.DeletionTimestamp != nil && !retains)
	o.everRetained, o.consumerWait = o.everRetained || retains, min(o.consumerWait, spec.Rotation.ConsumerWait())
	if before == nil || before.Generation != after.Generation {
		o.needsListAfter, o.specChangedAt = w.step, w.step
	}
	if o.suspensionSeen && !spec.Suspend {
		o.resumed, o.suspensionSeen = w.now, false
	}
	if !spec.RestartsConsumers() {
		for _, key := range w.keys {
			key.awaitsRoll = key.awaitsRoll && key.object != o
		}
	}

	below := spec.Rotation.RevokeBelowSerial
	if below > o.issuedBelow+farAhead {
		isNew := before == nil || before.Spec.Rotation.RevokeBelowSerial != below
		if isNew && after.Status.LastHandledRevocation != below {
			o.revokedAllAt = w.step
		}
		if before != nil && before.Status.LastHandledRevocation == below && !o.absurd {
			return
		}
		below = o.issuedBelow
	}
	o.revokedBelow = max(o.revokedBelow, below)
}

func (w *world) observeStatus(o *objectFacts, before, after *key) {
	was, is := &before.Status, &after.Status
	if w.tracing && (!w.telling || describe(was) != describe(is)) {
		w.tell("%s: %s", nameOf(after), describe(is))
	}
	w.checkStatus(after, is, is.Conditions)
	w.checkKeyStatus(o, before, after)
	marker := is.PendingKey
	if marker != nil && (was.PendingKey == nil || was.PendingKey.Serial != marker.Serial || o.absurd) {
		w.checkMarker(o, before, after)
		w.checkKeyIsNeeded(o, after)
		firstAt := cmp.Or(w.markers[marker.Name].firstAt, w.step)
		w.markers[marker.Name] = markerFacts{w.step, firstAt, marker.CreateAttemptTime.Time, o, marker.Serial}
		w.actor.marker, o.needsListAfter = marker.Name, w.step
		if !o.absurd {
			o.formerStatus = *was
		}
	}

	o.absurd, o.issuedBelow = false, max(o.issuedBelow, is.NextSerial)
	o.suspensionSeen = after.Spec.Suspend
	if is.CurrentKey != nil && w.keysByID[is.CurrentKey.ID] != nil {
		w.keysByID[is.CurrentKey.ID].wasCurrent = true
	}
	if is.KillSwitchGeneration == 0 {
		o.pulled = nil
	} else if is.KillSwitchGeneration != was.KillSwitchGeneration {
		o.pulled, o.pulledAt = &after.Spec.Rotation, w.step
	}
	if reason := condition.Of(is.Conditions).Reason; reason != condition.Of(was.Conditions).Reason {
		w.result.Reasons[string(reason)]++
	}
}

func (w *world) observeLastPass(o *objectFacts) {
	o.lastPassAt = w.actor.begunAt
	if own := w.actor.controlPlane(o.latest.Namespace); own != nil && own.DeletionTimestamp == nil {
		o.lastCoder = w.actor.process.listed[w.sourceName(nameOf(o.latest))]
	}
}

// isTampering is false for a change that leaves all that the operator relies on, as a new label does.
func isTampering(before, after *corev1.Secret) bool {
	return before == nil || after == nil || !maps.EqualFunc(before.Data, after.Data, bytes.Equal) ||
		!maps.Equal(before.Annotations, after.Annotations) ||
		!reflect.DeepEqual(before.OwnerReferences, after.OwnerReferences) ||
		!before.DeletionTimestamp.Equal(after.DeletionTimestamp)
}

func (w *world) observeSecret(before, after *corev1.Secret, name string) {
	if w.actor == nil {
		if isTampering(before, after) {
			w.tamperedAt[name] = w.step
		}
		w.noteHandover(after)
		return
	}
	w.checkSecretWrite(before, after)
	written := w.keysByValue[valueOf(after, v1alpha1.KeyData)]
	if written == nil || written.object == nil || valueOf(before, v1alpha1.KeyData) == written.Secret {
		return
	}
	w.tell("Secret %s holds %s", name, written.Name)
	w.formerSecrets[name], written.reachedSecret, written.storedAt = before, true, w.step
	if held := w.keysByValue[valueOf(before, v1alpha1.KeyData)]; held != nil {
		held.replace(w.now)
	}
	if current := written.object.latest.Status.CurrentKey; current != nil && w.keysByID[current.ID] != nil {
		replaced := w.keysByID[current.ID]
		if replaced.firstReplaced.IsZero() || replaced.firstReplaced.Equal(w.now) {
			replaced.awaitsRoll = replaced.object == written.object && written.object.latest.Spec.RestartsConsumers()
		}
		replaced.replace(w.now)
	}
}

// noteHandover marks the key in a Secret that a person offers with its key, and its siblings if their object has gone.
func (w *world) noteHandover(secret *corev1.Secret) {
	held := w.keysByValue[valueOf(secret, v1alpha1.KeyData)]
	if held == nil || secret.Annotations[v1alpha1.RetireOldKeyAnnotation] != "true" {
		return
	}
	if held.object != nil && !w.gone[held.object.latest.UID] {
		return
	}
	for _, key := range w.keys {
		if key.heir == "" && (key == held || (key.object != nil && key.object == held.object)) {
			key.heir, key.handedOver = nameOf(secret), w.now
		}
	}
}

func (w *world) observeRoll(before, after *appsv1.Deployment) {
	w.tell("workload %s is rolled", nameOf(after))
	w.checkRoll(before, after)
	for _, key := range w.keys {
		consumer := w.pods[nameOf(after)]
		if key.awaitsRoll && key.rolled.IsZero() && consumer != nil && consumer.secret == key.object.secretName {
			key.rolled = w.now
		}
	}
}

func (w *world) observeEvent(object client.Object, warning bool, reason, message string) {
	kind := "Event"
	if warning {
		kind = "Warning"
	}
	w.tell("%s on %s, %s: %s", kind, nameOf(object), reason, message)
	w.checkEvent(object, message)
}
