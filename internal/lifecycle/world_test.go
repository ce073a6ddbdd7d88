package lifecycle

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/dump"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/connection"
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

// A world is a World with ways to set a scene.
type world struct {
	World
	spec   *v1alpha1.CoderAIGatewayKeySpec
	status *v1alpha1.CoderAIGatewayKeyStatus
	list   *keylist.List
}

// steady has key 20 current and all well, some time after start. Every read is live, every turn granted, and the
// list is fresh, so a decision goes straight to its point.
func steady(after time.Duration) *world {
	object := &v1alpha1.CoderAIGatewayKey{ObjectMeta: metav1.ObjectMeta{UID: uid, Generation: 1, Finalizers: []string{v1alpha1.KeyFinalizer}}}
	object.Status = v1alpha1.CoderAIGatewayKeyStatus{
		ObservedGeneration: 1, NextSerial: 21, DeploymentID: deployment, LastCreateAttemptTime: new(start),
		CurrentKey: &v1alpha1.CoderAIGatewayKeyCurrent{CoderAIGatewayKeyIdentity: identity(20), IssuedAt: start},
	}
	condition.Set(&object.Status.Conditions, true, condition.New(v1alpha1.ReasonReady, "All is well."), 1, start.Time)
	w := &world{spec: &object.Spec, status: &object.Status, list: &keylist.List{DeploymentID: deployment, Tick: 2, Begun: start.Add(after)}}
	w.World = World{
		Now: start.Add(after), Object: object, Memory: &Memory{},
		Secret:       Secret{Exists: true, Owned: true, HasValue: true, Tidy: true},
		ControlPlane: ControlPlane{Exists: true, List: w.list},
		Pass:         Pass{ObjectLive: true, SecretLive: true, Turns: [connection.Lanes]Turn{Granted, Granted}},
	}
	w.hold(20)
	w.listKey(20)
	return w
}

func identity(serial int64) v1alpha1.CoderAIGatewayKeyIdentity {
	return v1alpha1.CoderAIGatewayKeyIdentity{Serial: serial, ID: fmt.Sprint("id-", serial), Name: keyname.OwnerOf(uid).Name(serial), DeploymentID: deployment}
}

func (w *world) hold(serial int64) {
	w.Secret.Key = &HeldKey{CoderAIGatewayKeyIdentity: identity(serial), Intact: true}
}

func (w *world) listKey(serial int64) *keylist.Key {
	key := identity(serial)
	w.list.Keys = append(w.list.Keys, keylist.Key{Serial: serial, ID: key.ID, Name: key.Name})
	return &w.list.Keys[len(w.list.Keys)-1]
}

// retiring adds key 19, replaced at start.
func (w *world) retiring() *keylist.Key {
	w.status.RetiringKeys = append(w.status.RetiringKeys, v1alpha1.CoderAIGatewayKeyRetiring{CoderAIGatewayKeyIdentity: identity(19), ReplacedAt: start})
	return w.listKey(19)
}

// marked leaves the marker of a triggered attempt at key 21.
func (w *world) marked() {
	w.spec.Rotation.Trigger, w.status.NextSerial = "a", 22
	w.status.PendingKey = &v1alpha1.CoderAIGatewayKeyPending{Serial: 21, Name: identity(21).Name, CreateAttemptTime: start, Trigger: "a"}
}

func (w *world) orphan() {
	w.listKey(19)
	w.Secret.Fence = w.status.NextSerial
}

func (w *world) deleted() { w.Object.DeletionTimestamp = new(start) }

func (w *world) coderDown() {
	w.ControlPlane.Problem, w.ControlPlane.ProblemSince = condition.New(v1alpha1.ReasonCoderUnavailable, "Down."), start.Time
}

// decide has the process know all that status says since tick 1, and checks that deciding changes nothing.
func (w *world) decide(t *testing.T) Plan {
	t.Helper()
	w.Memory.Observe(w.status, w.list, 1, w.Now)
	for {
		before := dump.ForHash(w.World)
		plan := Decide(w.World)
		if dump.ForHash(w.World) != before {
			t.Fatal("Decide changed its World")
		}
		if plan.Step.Action != NoteNeed {
			return plan
		}
		w.Memory.NoteNeed(w.Object.Generation, plan.Status.NextSerial, 1)
	}
}

// gist is a plan's step, or else its reason.
func gist(plan Plan) string {
	switch step := plan.Step; step.Action {
	case None:
		return string(condition.Of(plan.Status.Conditions).Reason)
	case Create:
		return fmt.Sprintf("create %d (%s)", plan.Status.PendingKey.Serial, plan.Status.PendingKey.Cause)
	case Delete:
		return fmt.Sprint("delete ", step.Key.Serial)
	default:
		return map[Action]string{
			ReadSecret: "read the Secret", ReadBoth: "read both", TakeTurn: "take a turn", DryRun: "dry run", AddFinalizer: "add the finalizer",
			RemoveFinalizer: "let go", Restart: "restart", Tidy: "tidy", Fence: "fence", Record: "record",
		}[step.Action]
	}
}
