package lifecycle

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/dump"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/consumers"
	"coder-key-operator/internal/keylist"
	"coder-key-operator/internal/keyname"
)

const (
	uid        = "01234567-89ab-cdef-0123-456789abcdef"
	deployment = "here"
	day        = 24 * time.Hour
)

// start is when the current key was issued.
var start = metav1.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// A world is Facts with ways to set a scene.
type world struct {
	Facts
	spec   *v1alpha1.CoderAIGatewayKeySpec
	status *v1alpha1.CoderAIGatewayKeyStatus
	list   *keylist.List
	// sighting is that of every key in status.
	sighting Sighting
}

// steady has key 20 current and all well, some time after start. The list is fresh.
func steady(after time.Duration) *world {
	object := &v1alpha1.CoderAIGatewayKey{
		ObjectMeta: metav1.ObjectMeta{UID: uid, Generation: 1, Finalizers: []string{v1alpha1.KeyFinalizer}},
	}
	object.Status = v1alpha1.CoderAIGatewayKeyStatus{
		ObservedGeneration: 1, NextSerial: 21, DeploymentID: deployment, LastCreateAttemptTime: new(start),
		CurrentKey: &v1alpha1.CoderAIGatewayKeyCurrent{
			CoderAIGatewayKeyIdentity: keyOf(20), IssuedAt: start, Use: v1alpha1.UseNever,
		},
		ConsumerRestart: &round{Round: 1, Finished: true},
	}
	condition.Set(&object.Status.Conditions, true, condition.New(v1alpha1.ReasonReady, "All is well."), 1, start.Time)
	w := &world{
		spec: &object.Spec, status: &object.Status, list: &keylist.List{
			DeploymentID: deployment, Tick: 2, Begun: start.Add(after),
		},
	}
	w.Facts = Facts{
		Now: start.Add(after), Object: object, Secret: Secret{Exists: true, Owned: true, HasValue: true, Tidy: true},
		Coder: Coder{Connected: true, List: w.list, ListsOthers: true, Deletes: map[string]DeleteResult{}},
	}
	w.sighting = Sighting{ListIsNewer: true, EverListed: true}
	w.hold(20)
	w.listKey(20)
	return w
}

func keyOf(serial int64) identity {
	return identity{
		Serial: serial, ID: fmt.Sprint("id-", serial), Name: keyname.OwnerOf(uid).Name(serial),
		DeploymentID: deployment,
	}
}

func (w *world) hold(serial int64) {
	w.Secret.Key = &HeldKey{CoderAIGatewayKeyIdentity: keyOf(serial), Intact: true}
}

func (w *world) listKey(serial int64) *keylist.Key {
	key := keyOf(serial)
	w.list.Keys = append(w.list.Keys, keylist.Key{Serial: serial, ID: key.ID, Name: key.Name})
	return &w.list.Keys[len(w.list.Keys)-1]
}

// replacedKey adds key 19, replaced at start.
func (w *world) replacedKey() *keylist.Key {
	w.status.RetiringKeys = append(w.status.RetiringKeys, retiring{
		CoderAIGatewayKeyIdentity: keyOf(19), ReplacedAt: start,
	})
	return w.listKey(19)
}

// attempted leaves the marker of a triggered attempt at key 21.
func (w *world) attempted() {
	w.spec.Rotation.Trigger, w.status.NextSerial = "a", 22
	w.status.PendingKey = &v1alpha1.CoderAIGatewayKeyPending{
		Serial: 21, Name: keyOf(21).Name, CreateAttemptTime: start, Trigger: "a",
	}
}

func (w *world) orphan() {
	w.listKey(19)
	w.Secret.Fence = w.status.NextSerial
}

// remove has Coder confirm the delete of a key.
func (w *world) remove(id string) {
	key, _ := keylist.Find(w.list.Keys, id)
	w.Coder.Deletes[id] = DeleteResult{Serial: key.Serial}
	w.list.Keys = slices.DeleteFunc(w.list.Keys, func(key keylist.Key) bool { return key.ID == id })
}

func (w *world) keyDeleted() { w.remove(keyOf(20).ID) }

func (w *world) deleted() { w.Object.DeletionTimestamp = new(start) }

func (w *world) coderDown() {
	w.Coder.Problem, w.Coder.ProblemSince = condition.New(v1alpha1.ReasonCoderUnavailable, "Down."), start.Time
}

func (w *world) sight() {
	w.Coder.Sightings = map[int64]Sighting{}
	keys := LiveKeys(w.status)
	if current := w.status.CurrentKey; current != nil {
		keys = append(keys, current.CoderAIGatewayKeyIdentity)
	}
	for _, key := range keys {
		w.sighting.ID = key.ID
		w.Coder.Sightings[key.Serial] = w.sighting
	}
}

// decide also checks that deciding changes nothing.
func (w *world) decide(t *testing.T) Plan {
	t.Helper()
	w.sight()
	before := dump.ForHash(w.Facts)
	plan := Decide(w.Facts)
	if dump.ForHash(w.Facts) != before {
		t.Fatal("Decide changed its Facts")
	}
	return plan
}

// store decides, and stores the status as the controller would.
func (w *world) store(t *testing.T) Plan {
	t.Helper()
	plan := w.decide(t)
	*w.status = plan.Status
	return plan
}

// pass moves the clock on, with a fresh list.
func (w *world) pass(d time.Duration) {
	w.Now = w.Now.Add(d)
	w.list.Begun = w.Now
}

// gist is a plan's step, or else its roll, or else its reason.
func gist(plan Plan) string {
	switch step := plan.Step; {
	case step.Action == Create:
		text := fmt.Sprintf("create %d (%s)", step.Marked.PendingKey.Serial, step.Marked.PendingKey.Cause)
		if step.DryRun {
			text = "dry run, " + text
		}
		return text
	case step.Action == Delete:
		return "delete " + strings.TrimPrefix(step.Key.ID, "id-")
	case step.Action != "":
		return string(step.Action)
	case plan.Order != nil && plan.Order.Scope == consumers.RollAll:
		return "restart"
	}
	return string(condition.Of(plan.Status.Conditions).Reason)
}

// warnings are the reasons of a plan's Warnings.
func warnings(plan Plan) string {
	var reasons []string
	for _, event := range plan.Events {
		if event.Warning {
			reasons = append(reasons, event.Reason)
		}
	}
	return strings.Join(reasons, " ")
}
