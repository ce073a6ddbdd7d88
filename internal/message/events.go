package message

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
)

// Event becomes a Kubernetes Event and a log line.
type Event struct {
	Warning         bool
	Reason, Message string
	// Key is the name of the key concerned, and Cause says why it was issued or how it ended.
	Key, Cause string
}

func normal(reason, key, format string, args ...any) Event {
	return Event{Reason: reason, Key: key, Message: fmt.Sprintf(format, args...)}
}

func warning(reason, key, format string, args ...any) Event {
	return Event{Warning: true, Reason: reason, Key: key, Message: fmt.Sprintf(format, args...)}
}

// Stalled announces a stall under its own reason.
func (About) Stalled(stall condition.Verdict) Event {
	return warning(string(stall.Reason), "", "%s", stall.Message)
}

// KeyIssued announces a new current key. Its cause is empty if status had lost that.
func (a About) KeyIssued(key string, cause v1alpha1.IssueCause) Event {
	event := normal("KeyIssued", key, "Secret %s now holds key %s (%s).",
		a.secret(), key, cmp.Or(cause, "found in the Secret"))
	event.Cause = string(cause)
	return event
}

// IssueFailed announces an attempt that may have left an orphan.
func (About) IssueFailed(key, why string) Event {
	return warning("IssueFailed", key, "Key %s did not reach the Secret: %s.", key, why)
}

// KeyEnded announces that a key is gone from Coder.
func (About) KeyEnded(key string, end v1alpha1.KeyEnd) Event {
	event := normal("KeyRetired", key, "Key %s is deleted in Coder.", key)
	switch event.Cause = string(end); end {
	case v1alpha1.EndRevoked:
		event.Reason = "KeyRevoked"
	case v1alpha1.EndInUseAtDeadline:
		event.Warning, event.Reason = true, "KeyDeletedInUse"
		event.Message = "Gateways that are still on the replaced key exit now, at its deadline. " + event.Message
	case v1alpha1.EndDeletedInCoder:
		event.Message = "Coder no longer lists replaced key " + key + "."
	case v1alpha1.EndLeftToRecord:
		event.Message = "This Coder no longer has key " + key + ". In the one that the object left, that is a " +
			"cleanup record's job."
	default:
	}
	return event
}

// InheritedKeyEnded says that a key is deleted only if Coder has confirmed that.
func (a About) InheritedKeyEnded(key string, confirmed bool) Event {
	if confirmed {
		return a.KeyEnded(key, v1alpha1.EndUnused)
	}
	return a.KeyEnded(key, v1alpha1.EndDeletedInCoder)
}

// KeyNotListed is KeyEnded for a condemned key whose end Coder has not confirmed. Invariant (P8): a list may lag.
func (About) KeyNotListed(key string) Event {
	event := normal("KeyRevoked", key,
		"Coder does not list key %s. If a later list shows it, the operator deletes it then.", key)
	event.Cause = string(v1alpha1.EndRevoked)
	return event
}

// OrphanDeleted announces the end of a key that status does not name.
func (About) OrphanDeleted(key string) Event {
	return normal("OrphanDeleted", key, "Orphaned key %s is deleted in Coder.", key)
}

// OldKeyInUse announces the deadline of a key that has outlasted its grace period.
func (About) OldKeyInUse(key string, deadline time.Time) Event {
	return warning("OldKeyInUse", key, "Replaced key %s is still in use after its grace period. It is deleted at %s, "+
		"and gateways that still use it then exit.", key, at(deadline))
}

// DeadlineMoved announces a later deadline.
func (About) DeadlineMoved(key string, deadline time.Time) Event {
	return warning("DeadlineMoved", key, "Replaced key %s now stays valid until %s if it is in use, so that its "+
		"gateways have a whole grace period from their roll, and from the end of a suspension.", key, at(deadline))
}

// KillSwitchLifted announces that a person has changed the rotation fields.
func (About) KillSwitchLifted() Event {
	return warning("KillSwitchLifted", "", "spec.rotation changed, so the kill switch is off and a new key is created.")
}

// KeyIsBack announces that the kill switch has ended by itself.
func (a About) KeyIsBack(key string) Event {
	return warning("KillSwitchLifted", key, "Coder lists key %s again, so the kill switch is off. "+
		"If that key was meant to stay deleted, run %s.", key, a.command("revoke"))
}

// KeyHandedOver names a key that is the user's to delete.
func (a About) KeyHandedOver(key v1alpha1.CoderAIGatewayKeyHandedOver) Event {
	return warning("KeyHandedOver", key.Name, "Secret %s held key %q (ID %s), which is not the operator's and stays "+
		"valid. %s says when nothing uses it any more.", a.secret(), key.Name, key.ID, a.command("status"))
}

// KeyNotInherited refuses the keys of an object that lives.
func (About) KeyNotInherited(key string) Event {
	return warning("KeyNotInherited", key, "Key %q belongs to an object that is still alive, here or in another "+
		"cluster, so the operator deletes none of that object's keys.", key)
}

// ConsumersRestarted names the workloads that a round has set rolling.
func (About) ConsumersRestarted(key string, workloads []string) Event {
	return normal("ConsumersRestarted", key, "Restarted for key %s: %s.", key, strings.Join(workloads, ", "))
}

// ConsumerAtRisk passes on that a roll will not move a consumer, or will interrupt it.
func (About) ConsumerAtRisk(key string, consumer v1alpha1.CoderConsumer) Event {
	if consumer.State == v1alpha1.ConsumerManual {
		return warning("RestartRefused", key, "%s: %s", consumer, consumer.Message)
	}
	return warning("ConsumerInterrupted", key, "%s: %s", consumer, consumer.Message)
}

// RestartRefused passes on what the API server did not let a round do.
func (a About) RestartRefused(key string, refusals []string) Event {
	return warning("RestartRefused", key, "Restart the workloads that use Secret %s yourself, because the operator "+
		"cannot: %s.", a.secret(), strings.Join(refusals, "; "))
}

// DeploymentAccepted announces a move to another Coder.
func (About) DeploymentAccepted(from v1alpha1.CoderFormerDeployment, url, deploymentID string) Event {
	return normal("DeploymentAccepted", "", "Moving from %s (Coder deployment %s) to %s (%s).",
		from.URL, from.DeploymentID, url, deploymentID)
}

// CleanupRecorded announces that a former deployment's keys have left status.
func (About) CleanupRecorded(deploymentID string) Event {
	return normal("CleanupRecorded", "", "The keys in Coder deployment %s are left to a cleanup record.", deploymentID)
}
