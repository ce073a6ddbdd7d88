package cli

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/lifecycle"
	"coder-key-operator/internal/presence"
)

// Findings are pure: they follow from objects as they were read, and the time.
// Invariant (P8): all is well only if there is none, so what could not be seen is a finding too.

const (
	// answerPatience is how long a running operator may take to see a change, or to start a rotation that is due.
	answerPatience = 2 * time.Minute
	// reconcilingPatience is how long a state that can end by itself gets to do so.
	reconcilingPatience = 15 * time.Minute
	// expiryNotice is how long before its end a token that nothing renews needs a person.
	expiryNotice = 24 * time.Hour
)

// finding is something that a person should know.
type finding struct {
	// Kind is one word, such as the reason of the conditions.
	Kind string `json:"kind"`
	// Urgent means that a person is needed, and makes the exit code 3.
	Urgent bool `json:"urgent"`
	// Text says what is the matter, and what to do.
	Text string `json:"text"`
}

func found(kind string, urgent bool, format string, args ...any) []finding {
	return []finding{{kind, urgent, fmt.Sprintf(format, args...)}}
}

func (f finding) tone() tone {
	if f.Urgent {
		return urgent
	}
	return caution
}

func isUrgent(f finding) bool { return f.Urgent }

// urgentFirst keeps the order otherwise.
func urgentFirst(findings ...[]finding) []finding {
	var first, rest []finding
	for _, f := range slices.Concat(findings...) {
		if f.Urgent {
			first = append(first, f)
		} else {
			rest = append(rest, f)
		}
	}
	return append(first, rest...)
}

// keyFindings is all that a key object shows by itself, the gravest first.
func (s *session) keyFindings(key *keyObject, operator presence.Answer) []finding {
	s = s.within(key.Namespace)
	var former []finding
	if operator.State == presence.Alive { // An old report that a key is unused is no ground to delete it.
		former = s.formerKeyFindings(key)
	}
	return urgentFirst(s.revocationFindings(key), s.conditionFindings(key, operator), s.rolloutFindings(key),
		s.overdueFindings(key), former, s.suspensionFindings(key))
}

func (s *session) operatorFindings(operator presence.Answer) []finding {
	look := "Check that it is installed, and look at its pods."
	if operator.Namespace != "" {
		look = "Whoever runs it can look with " +
			s.within(operator.Namespace).commandLine("kubectl", "get", "pods") + "."
	}
	const meanwhile = "No key is rotated or revoked meanwhile, and status may be out of date."
	switch operator.State {
	case presence.Alive:
		return nil
	case presence.Dead:
		return found("OperatorDown", true, "%s %s %s", operator.Why, meanwhile, look)
	case presence.NotServing:
		return found("NotServed", true, "%s %s Have the namespace added to the chart's watchNamespaces.",
			operator.Why, meanwhile)
	default:
		return found("OperatorUnknown", true, "%s So status may be out of date. %s", operator.Why, look)
	}
}

func (s *session) planeFindings(plane *controlPlane) []finding {
	s = s.within(plane.Namespace)
	state, expiry := controlPlaneState(plane), plane.Status.TokenExpiryTime
	var findings []finding
	if state.needsAttention() || state.Exists() && !state.Settled() {
		findings = found("ControlPlaneNotReady", state.needsAttention(), "Control plane %s: %s", plane.Name, state)
	}
	supply := "Supply a fresh one with " + s.suggestConnect(plane.Name) + "."
	if source := plane.Spec.SharedFrom; source != nil {
		supply = fmt.Sprintf("Whoever runs its source, %s/%s, has to supply a fresh one.",
			source.Namespace, source.Name)
	}
	switch {
	case expiry == nil:
	case !expiry.After(s.now()):
		findings = append(findings, found("TokenExpired", true, "The token of control plane %s expired at %s, "+
			"so no key can be rotated or revoked. %s", plane.Name, s.when(expiry.Time), supply)...)
	case expiry.Sub(s.now()) < expiryNotice && (!plane.Spec.RenewsToken() || !state.Settled()):
		findings = append(findings, found("TokenExpiring", true, "The token of control plane %s expires at %s, "+
			"and is not being renewed. %s", plane.Name, s.when(expiry.Time), supply)...)
	}
	return urgentFirst(findings)
}

// revocationFindings offers the way round an operator that cannot reach Coder, or does not run.
func (s *session) revocationFindings(key *keyObject) []finding {
	const kind = string(v1alpha1.ReasonRevocationPending)
	// Only the operator knows which key the Secret holds, so leave out each that would be retained if it were that one.
	_, doomed := condemnedKeys(key).split(func(k keyIdentity) bool {
		return key.DeletionTimestamp != nil && lifecycle.IsRetained(key, k, k.ID)
	})
	switch {
	case len(doomed) > 0:
		return found(kind, true, "Still to be deleted in Coder: %s. If that cannot wait, delete them by hand with %s.",
			doomed, deleteInCoder("NAME"))
	case lifecycle.IsRevoking(key):
		return found(kind, true, "The operator has not finished deleting keys in Coder.")
	}
	return nil
}

// conditionFindings quotes the operator as it is, and adds a command of ours where one helps.
func (s *session) conditionFindings(key *keyObject, operator presence.Answer) []finding {
	state := keyState(key)
	kind := cmp.Or(string(state.Reason), "NotSeen")
	switch {
	case state.Stalls():
		return found(kind, true, "%s%s", state.Message, s.remedy(key))
	case isAway(operator):
		// What it last said of its work is no longer true.
		if !state.ready {
			return found(kind, true, "Secret %s is not known to hold a working key.", key.Spec.SecretName)
		}
		return nil
	case !state.isCurrent():
		late := !state.ready || s.now().Sub(lastChange(key)) > answerPatience
		return found("NotSeen", late, "The operator has not seen the latest spec yet. If that lasts, read its log.")
	case state.Settled() && state.ready:
		return nil
	}
	remedy, lasting := s.remedy(key), false
	c := meta.FindStatusCondition(key.Status.Conditions, v1alpha1.ConditionReconciling)
	if c != nil && !state.Settled() {
		if lasting = s.now().Sub(c.LastTransitionTime.Time) > reconcilingPatience; lasting {
			remedy += " The operator has been at this since " + s.when(c.LastTransitionTime.Time) + "."
		}
	}
	return found(kind, !state.ready || lasting || remedy != "", "%s%s", state.Message, remedy)
}

// remedy is a sentence to follow the operator's message, or empty.
func (s *session) remedy(key *keyObject) string {
	plane := key.Spec.ControlPlaneRef.Name
	switch keyState(key).Reason {
	case v1alpha1.ReasonKeyDeletedExternally, v1alpha1.ReasonCoderAnswerMismatch:
		return " Coder's audit log shows what happened."
	case v1alpha1.ReasonCoderDeploymentChanged:
		return fmt.Sprintf(" %s points the control plane back.", s.suggestConnect(plane))
	case v1alpha1.ReasonNotAllowed:
		return fmt.Sprintf(" %s allows keys.", s.suggestConnect(plane, "--allow-keys"))
	case v1alpha1.ReasonControlPlaneNotReady, v1alpha1.ReasonOperatorAccessNotReady:
		return fmt.Sprintf(" %s creates the control plane, or supplies a fresh token.",
			s.suggestConnect(plane, "--allow-keys"))
	default:
		return ""
	}
}

// lastChange is when anything but the object's status was last written.
func lastChange(key *keyObject) time.Time {
	last := key.CreationTimestamp.Time
	for _, write := range key.ManagedFields {
		if write.Subresource == "" && write.Time != nil && write.Time.After(last) {
			last = write.Time.Time
		}
	}
	return last
}

func (s *session) overdueFindings(key *keyObject) []finding {
	due := nextRotation(key)
	if due == nil || s.now().Sub(due.Time) <= answerPatience {
		return nil
	}
	cause := "The key is still valid, and older than its interval allows."
	if key.Spec.Suspend {
		cause = "It is held by suspend."
	}
	return found("RotationOverdue", true, "The rotation was due at %s. %s", s.when(due.Time), cause)
}

func (s *session) suspensionFindings(key *keyObject) []finding {
	if !key.Spec.Suspend || key.DeletionTimestamp != nil {
		return nil
	}
	since := ""
	if at := key.Status.SuspendedAt; at != nil {
		since = " since " + s.when(at.Time)
	}
	return found(string(v1alpha1.ReasonSuspended), false,
		"The object is suspended%s. Run %s when keys may rotate again.", since, s.suggest("resume", key.Name))
}

// when returns a time both ways, such as "2027-01-02T08:00:00Z (in 59m)".
func (s *session) when(t time.Time) string {
	return fmt.Sprintf("%s (%s)", condition.Time(t), relative(t, s.now()))
}
