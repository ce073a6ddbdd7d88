package cli

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/presence"
)

// scene is an object in which all is well, until a case changes it.
type scene struct {
	*keyObject
	around   *surroundings
	plane    *controlPlane
	operator *presence.Operator
}

func (c scene) changed(fromNoon time.Duration) {
	c.Generation++
	c.ManagedFields = []metav1.ManagedFieldsEntry{{Time: at(fromNoon)}}
}

func (c scene) refused() {
	c.Status.ConsumerRestart = &v1alpha1.CoderAIGatewayKeyRestart{
		Round: 1, Finished: true, Refusals: []string{"listing Pods: forbidden"},
	}
}

func (c scene) consumer(state v1alpha1.ConsumerState) {
	c.Status.Consumers = []v1alpha1.CoderConsumer{{Kind: "Deployment", Name: "gateway", State: state}}
}

func (c scene) handedOver(use v1alpha1.KeyUse) {
	c.Status.HandedOverKey = &v1alpha1.CoderAIGatewayKeyHandedOver{Name: "by-hand", Use: use}
}

func (c scene) inherited(use v1alpha1.KeyUse, fromNoon time.Duration) {
	c.handedOver(use)
	c.Status.HandedOverKey.Inherited = true
	c.Status.InheritedKeys = []v1alpha1.CoderAIGatewayKeyInherited{
		{Name: "by-hand", Use: use, InheritedAt: *at(fromNoon)},
	}
}

func (c scene) oldKeyInUseAfterGrace() {
	c.Status.RetiringKeys[0].ReplacedAt, c.Status.RetiringKeys[0].Use = *at(-2 * time.Hour), v1alpha1.UseInUse
}

func (c scene) reason(ready bool, reason v1alpha1.Reason) {
	setReason(c.keyObject, ready, reason, -time.Minute)
}

const deleteByHand = "`coder ai-gateway keys delete by-hand`"

var findingCases = map[string]struct {
	change func(scene)
	// kinds are those of the findings, with a "!" after each that needs a person.
	kinds       string
	says, hides string
}{
	"all is well": {change: func(scene) {}, says: "Next step: None."},

	"a dead operator": {
		func(c scene) { c.operator.Running, c.operator.Silence = false, 3*time.Hour },
		"OperatorDown!", "dates from 3h ago", "The message.",
	},
	"a dead operator's promise is not repeated": {
		func(c scene) { c.operator.Running = false; c.reason(true, v1alpha1.ReasonIssuingKey) },
		"OperatorDown!", "`kubectl get pods -n coder-keys --context 'prod eu'`", "The message.",
	},
	"an operator for other namespaces": {
		change: func(c scene) { c.operator.Namespaces = []string{"other"} },
		kinds:  "NotServed!", says: "watchNamespaces",
	},
	"no operator": {change: func(c scene) { c.around.operators = presence.Survey{} }, kinds: "OperatorDown!"},
	"a lease that cannot be read": {
		change: func(c scene) { c.around.operators = presence.Survey{Err: errors.New("forbidden")} },
		kinds:  "OperatorUnknown!", says: "forbidden", hides: "not found",
	},

	"a rollout that ended long ago": {
		change: func(c scene) {
			c.consumer(v1alpha1.ConsumerDone)
			c.Status.Consumers[0].LastProgressTime = at(-20 * 24 * time.Hour)
		},
		says: "on the new key. That is as of 20d ago.",
	},

	"a change just made": {
		change: func(c scene) { c.changed(-time.Second) },
		kinds:  "NotSeen", hides: "The message.",
	},
	"a change that a running operator ignores": {
		change: func(c scene) { c.changed(-time.Hour) },
		kinds:  "NotSeen!",
	},
	"a new object in the queue": {
		func(c scene) { c.Generation++; c.reason(false, v1alpha1.ReasonQueued) }, "Queued!", "The message.", "not seen",
	},
	"Coder is down for a moment": {
		change: func(c scene) { c.reason(true, v1alpha1.ReasonCoderUnavailable) }, kinds: "CoderUnavailable",
	},
	"Coder is down for an hour": {
		change: func(c scene) { setReason(c.keyObject, true, v1alpha1.ReasonCoderUnavailable, -time.Hour) },
		kinds:  "CoderUnavailable!", says: "(60m ago)",
	},
	"a stall is quoted": {
		change: func(c scene) { c.reason(true, v1alpha1.ReasonLicenseRequired) },
		kinds:  "LicenseRequired!", says: "Next step: The message.",
	},
	"keys are not allowed": {
		change: func(c scene) { c.reason(true, v1alpha1.ReasonNotAllowed) },
		kinds:  "NotAllowed!", says: "`coder-keys connect --allow-keys -n coder --context 'prod eu'`",
	},

	"a revocation that the operator has not seen": {
		func(c scene) { c.Spec.Rotation.RevokeBelowSerial = 4 }, "RevocationPending!", "to be revoked", "The message.",
	},
	"a revocation that Coder fails": {
		change: func(c scene) { c.Status.RevokedBelowSerial = 3; c.reason(true, v1alpha1.ReasonRevocationPending) },
		kinds:  "RevocationPending! RevocationPending", says: "The message.",
	},
	"a revocation of keys that status does not name": {
		change: func(c scene) { c.reason(true, v1alpha1.ReasonRevocationPending) },
		kinds:  "RevocationPending! RevocationPending",
	},

	"a rotation that is just due": {change: func(c scene) { c.Status.NextRotationTime = at(-time.Minute) }},
	"an overdue rotation": {
		change: func(c scene) { c.Status.NextRotationTime = at(-time.Hour) }, kinds: "RotationOverdue!",
	},
	"a suspension": {
		change: func(c scene) { c.Spec.Suspend, c.Status.SuspendedAt = true, at(-72*time.Hour) },
		kinds:  "Suspended", says: "`coder-keys resume gw -n coder --context 'prod eu'`",
	},
	"a forgotten suspension": {
		change: func(c scene) { c.Spec.Suspend, c.Status.NextRotationTime = true, at(-time.Hour) },
		kinds:  "RotationOverdue! Suspended",
	},

	"a rollout under way": {
		func(c scene) { c.consumer(v1alpha1.ConsumerRolling) },
		"RollingOut", "Wait for Deployment/gateway", "The message.",
	},
	"a rollout that is left to others": {
		func(c scene) { c.consumer(v1alpha1.ConsumerPending); c.Spec.RestartConsumers = new(false) },
		"RollingOut", "Restart Deployment/gateway", "Wait for",
	},
	"a finished rollout": {change: func(c scene) { c.consumer(v1alpha1.ConsumerDone) }},
	"a stuck rollout behind another reason": {
		change: func(c scene) { c.consumer(v1alpha1.ConsumerStuck) },
		kinds:  "RolloutStuck! OldKeyInUse!", says: "`coder-keys suspend gw -n coder --context 'prod eu'`",
	},
	"a consumer that no roll moves": {
		change: func(c scene) { c.consumer(v1alpha1.ConsumerManual) },
		kinds:  "ManualRestart! OldKeyInUse!", says: "2027-03-02T12:50:00Z (in 24h) it is deleted",
	},
	"an operator that may not roll": {
		change: scene.refused, kinds: "ManualRestart! OldKeyInUse!", says: "listing Pods: forbidden",
	},
	"the same once the old key is unused": {
		change: func(c scene) { c.refused(); c.Status.RetiringKeys[0].Use = v1alpha1.UseUnused },
	},
	"an old key in use inside its grace": {change: func(c scene) { c.Status.RetiringKeys[0].Use = v1alpha1.UseInUse }},
	"an old key in use after its grace": {
		change: scene.oldKeyInUseAfterGrace, kinds: "OldKeyInUse!", says: "consumerWaitSeconds",
	},
	"the same after a resume": {
		change: func(c scene) {
			c.oldKeyInUseAfterGrace()
			c.Spec.Rotation.ConsumerWaitSeconds, c.Status.RetiringKeys[0].ResumedAt = new(int64(0)), at(0)
		},
		kinds: "OldKeyInUse!", says: "At 2027-03-01T13:00:00Z",
	},
	"the same under suspend": {
		func(c scene) { c.oldKeyInUseAfterGrace(); c.Spec.Suspend = true },
		"OldKeyInUse! Suspended", "It is kept while", "exit",
	},

	"a handed-over key that is unused": {
		change: func(c scene) { c.handedOver(v1alpha1.UseUnused) }, kinds: "OldKeyLeft!", says: deleteByHand,
	},
	"a handed-over key that is in use": {
		change: func(c scene) { c.handedOver(v1alpha1.UseInUse) }, kinds: "OldKeyLeft", hides: deleteByHand,
	},
	"a handed-over key of unknown use": {
		change: func(c scene) { c.handedOver("") }, kinds: "OldKeyLeft", hides: deleteByHand,
	},
	"a handed-over key that pods may yet use": {
		change: func(c scene) { c.handedOver(v1alpha1.UseNever); c.consumer(v1alpha1.ConsumerRolling) },
		kinds:  "RollingOut OldKeyLeft", hides: deleteByHand,
	},
	"a handed-over key whose use is old news": {
		change: func(c scene) { c.handedOver(v1alpha1.UseUnused); c.operator.Running = false },
		kinds:  "OperatorDown!", hides: deleteByHand,
	},
	"a handed-over key that is gone": {change: func(c scene) { c.handedOver(v1alpha1.UseGone) }, hides: "by-hand"},
	"a handed-over value that was dead": {
		change: func(c scene) { c.Status.HandedOverKey = &v1alpha1.CoderAIGatewayKeyHandedOver{} },
		hides:  "Handed-over",
	},
	"an inherited key": {
		change: func(c scene) { c.inherited(v1alpha1.UseUnused, 0) },
		says:   "Inherited key by-hand: unused", hides: deleteByHand,
	},
	"an inherited key that stays in use": {
		change: func(c scene) { c.inherited(v1alpha1.UseInUse, -2*time.Hour) },
		kinds:  "OldKeyLeft!", hides: deleteByHand,
	},

	"no control plane": {change: func(c scene) { clear(c.around.byName) }, kinds: "ControlPlaneNotReady!"},
	"control planes that may not be listed": {
		change: func(c scene) { clear(c.around.byName); c.around.planesErr = errors.New("forbidden") },
		kinds:  "ControlPlaneUnknown",
	},
	"a source that is not shared": {
		change: func(c scene) {
			condition.Set(&c.plane.Status.Conditions, false, condition.New("NotShared", "Ask for it."), 0, noon)
		},
		kinds: "ControlPlaneNotReady!", says: "Ask for it.",
	},
	"an expired token": {
		change: func(c scene) { c.plane.Spec.SharedFrom, c.plane.Status.TokenExpiryTime = nil, at(-time.Hour) },
		kinds:  "TokenExpired!", says: "`coder-keys connect -n coder",
	},
	"a source's expired token": {
		func(c scene) { c.plane.Status.TokenExpiryTime = at(-time.Hour) },
		"TokenExpired!", "coder-keys/coder", "connect",
	},
	"a short token that is renewed": {change: func(c scene) { c.plane.Status.TokenExpiryTime = at(time.Hour) }},
	"a token that nothing renews": {
		change: func(c scene) { c.plane.Spec.RenewToken, c.plane.Status.TokenExpiryTime = new(false), at(time.Hour) },
		kinds:  "TokenExpiring!",
	},
}

func TestAPersonIsCalledExactlyWhenNeeded(t *testing.T) {
	for name, c := range findingCases {
		t.Run(name, func(t *testing.T) {
			s, out := sessionAtNoon()
			*s.kubectl.Context = "prod eu"
			key, around := rotatedKey(v1alpha1.ReasonWaitingForGracePeriod), calmSurroundings()
			c.change(scene{key, &around, around.planes.items[0], &around.operators.Operators[0]})

			d := s.descriptionOf(key, around, gatewayReads)
			var kinds []string
			for _, f := range d.Findings {
				kinds = append(kinds, f.Kind+map[bool]string{true: "!"}[f.Urgent])
			}
			if got := strings.Join(kinds, " "); got != c.kinds {
				t.Errorf("got findings %q, want %q", got, c.kinds)
			}
			s.printDescription(d)
			text := strings.Join(strings.Fields(out.String()), " ")
			if !strings.Contains(text, c.says) || c.hides != "" && strings.Contains(text, c.hides) {
				t.Errorf("want %q and no %q in\n%s", c.says, c.hides, out)
			}

			err := s.showKeys(listing[keyObject]{items: []*keyObject{key}}, around)
			if needed := strings.Contains(c.kinds, "!"); (err != nil) != needed {
				t.Errorf("the list ends with %v", err)
			}
			lines := strings.Split(out.String(), "\n")
			if i := slices.IndexFunc(lines, func(line string) bool { return width(line) > pageWidth }); i >= 0 {
				t.Errorf("too wide: %s", lines[i])
			}
		})
	}
}
