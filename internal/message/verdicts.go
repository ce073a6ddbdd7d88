// Package message holds every sentence that the operator says about a key object, each with its reason.
// A sentence says what is the case, and what a person should do about it.
package message

import (
	"fmt"
	"strings"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
)

// About makes the messages about one object.
type About struct{ Object *v1alpha1.CoderAIGatewayKey }

var (
	say = condition.New
	at  = condition.Time
)

// command is a command line that can be pasted from any namespace.
func (a About) command(verb string) string {
	return fmt.Sprintf("`coder-keys %s %s -n %s`", verb, a.Object.Name, a.Object.Namespace)
}

func (a About) secret() string { return a.Object.Spec.SecretName }

// Ready says that nothing is left to do.
func (a About) Ready(key string) condition.Verdict {
	return say(v1alpha1.ReasonReady, "Secret %s holds key %s.", a.secret(), key)
}

// Suspended says that spec.suspend is set.
func (a About) Suspended() condition.Verdict {
	return say(v1alpha1.ReasonSuspended, "No key is created or retired. To go on, run %s.", a.command("resume"))
}

// ControlPlaneProblem passes on why the latest list failed, if it did.
func (a About) ControlPlaneProblem(problem condition.Verdict) condition.Verdict {
	if problem.Exists() {
		problem.Message = "CoderControlPlane " + a.Object.Spec.ControlPlaneRef.Name + ": " + problem.Message
	}
	return problem
}

// Issuing says that a key is on its way.
func (About) Issuing(cause v1alpha1.IssueCause) condition.Verdict {
	return say(v1alpha1.ReasonIssuingKey, "Issuing a key (%s). No action is needed.", cause)
}

// Queued says that a create waits its turn.
func (About) Queued(cause v1alpha1.IssueCause) condition.Verdict {
	return say(v1alpha1.ReasonQueued,
		"The key (%s) is queued behind others, to stay within Coder's rate limit. No action is needed.", cause)
}

// AwaitingList says that a key cannot be replaced before a list has ruled out the kill switch.
func (About) AwaitingList(key string) condition.Verdict {
	return say(v1alpha1.ReasonIssuingKey,
		"Waiting for Coder to list key %s, before it is replaced. No action is needed.", key)
}

// AttemptFailed says why the latest attempt did not reach the Secret.
func (About) AttemptFailed(why string) condition.Verdict {
	return say(v1alpha1.ReasonIssuingKey, "The last attempt to issue a key failed: %s. The operator tries again.", why)
}

// AttemptsKeepFailing says that the retries have slowed to one an hour.
func (a About) AttemptsKeepFailing(count int, why string) condition.Verdict {
	return say(v1alpha1.ReasonIssueFailing, "%d or more attempts in a row failed, the last because %s. "+
		"The operator tries once an hour; mend the cause and run %s to try now.", count, why, a.command("rotate"))
}

// AnswerMismatch says that Coder answered a create with another key.
func (a About) AnswerMismatch() condition.Verdict {
	return say(v1alpha1.ReasonCoderAnswerMismatch, "Coder answered a create with a key other than the one requested. "+
		"Check what sits in front of Coder, then change the spec or run %s.", a.command("rotate"))
}

// InvalidWindow passes on what is wrong with the rotation window.
func (About) InvalidWindow(err error) condition.Verdict {
	return say(v1alpha1.ReasonInvalidWindow,
		"No scheduled rotation can start, because rotation.window.%s. Correct or remove the window.", err)
}

// TooManyRetiring says that a rotation waits for a retiring key to go.
func (a About) TooManyRetiring(count int) condition.Verdict {
	return say(v1alpha1.ReasonRotationBlocked, "The rotation waits while %d keys retire. It starts when one has gone; "+
		"%s ends them all now.", count, a.command("revoke --keep-current"))
}

// SweepComesFirst says that a create waits for orphans to go.
func (About) SweepComesFirst(settleEnd time.Time) condition.Verdict {
	return say(v1alpha1.ReasonRotationBlocked,
		"The next key waits until orphaned keys are deleted, at %s. No action is needed.", at(settleEnd))
}

// Orphans says when the sweep starts.
func (About) Orphans(settleEnd time.Time) condition.Verdict {
	return say(v1alpha1.ReasonDeletingOrphans,
		"Keys that never reached the Secret are deleted from %s on. No action is needed.", at(settleEnd))
}

// KillSwitch says that the current key is gone from Coder.
func (a About) KillSwitch() condition.Verdict {
	return say(v1alpha1.ReasonKeyDeletedExternally,
		"Someone deleted the current key in Coder, so no key is created. To issue a new one, run %s.",
		a.command("rotate"))
}

// RolledBack is KillSwitch where a restore of the cluster is the likelier cause.
func (a About) RolledBack() condition.Verdict {
	return say(v1alpha1.ReasonKeyDeletedExternally, "The key in Secret %s is gone from Coder, which has a newer key "+
		"of this object, so the cluster may have been restored from a backup. A gateway that restarts now fails. "+
		"To issue a new key and roll the gateways, run %s.", a.secret(), a.command("rotate"))
}

// AtACopy says that a new URL has the same deployment ID, and lacks the newest key.
func (a About) AtACopy(url, formerURL string) condition.Verdict {
	return say(v1alpha1.ReasonCoderDeploymentChanged, "Control plane %s now reaches %s, which lacks this object's "+
		"newest key: it is a copy of the Coder at %s, or someone deleted the key. Point it back, or get a key there "+
		"by changing this object's spec.", a.Object.Spec.ControlPlaneRef.Name, url, formerURL)
}

// AtAnotherCoder says that the control plane has left the deployment with the object's keys.
func (a About) AtAnotherCoder(deploymentID string) condition.Verdict {
	return say(v1alpha1.ReasonCoderDeploymentChanged, "Control plane %s no longer reaches Coder deployment %s, which "+
		"has this object's keys. Point it back, or accept the new deployment by changing this object's spec.",
		a.Object.Spec.ControlPlaneRef.Name, deploymentID)
}

// SecretReserved says that a control plane uses the Secret's name.
func (a About) SecretReserved() condition.Verdict {
	return say(v1alpha1.ReasonSecretNameReserved,
		"Secret %s belongs to a CoderControlPlane. Re-create this object with another secretName.", a.secret())
}

// SecretNotOwned names the Secret's controller, as Kind/name, unless that is none or this object's former self.
func (a About) SecretNotOwned(controller string) condition.Verdict {
	if controller != "" && controller != v1alpha1.KindKey+"/"+a.Object.Name {
		return say(v1alpha1.ReasonSecretNotOwned, "Secret %s belongs to %s, so it is left as it is. "+
			"Re-create this object with another secretName.", a.secret(), controller)
	}
	return say(v1alpha1.ReasonSecretNotOwned, "Secret %s exists and this object does not own it, so it is left as it "+
		"is. Hand it over with %s (also after a restore), or delete it.", a.secret(), a.command("adopt"))
}

// SecretImmutable says that the Secret can take no new key.
func (a About) SecretImmutable() condition.Verdict {
	return say(v1alpha1.ReasonSecretWriteRejected,
		"Secret %s is immutable. Delete it, and the operator makes a new one.", a.secret())
}

// SecretConflict says that drift is not repaired twice in one grace period.
func (a About) SecretConflict(until time.Time) condition.Verdict {
	return say(v1alpha1.ReasonSecretConflict, "Secret %s lost its key again within one grace period, so something "+
		"else writes it. Stop that writer, then run %s, or wait until %s.", a.secret(), a.command("rotate"), at(until))
}

// WriteRefused passes on why the API server will not write the Secret.
func (a About) WriteRefused(why string) condition.Verdict {
	return say(v1alpha1.ReasonSecretWriteRejected,
		"The API server refuses to write Secret %s: %s. Allow that write, and the operator goes on.", a.secret(), why)
}

// WriteFailed is for a failure that may pass.
func (a About) WriteFailed() condition.Verdict {
	return say(v1alpha1.ReasonIssuingKey, "Secret %s cannot be written at the moment. The operator keeps trying; "+
		"if this lasts, its log says why.", a.secret())
}

// WriteUndone says that a policy changes our part of the Secret's metadata.
func (a About) WriteUndone() condition.Verdict {
	return say(v1alpha1.ReasonSecretWriteRejected, "An admission policy changes the label %s, the coder.com "+
		"annotations, the secretTemplate or the owner of Secret %s. Exempt that Secret from it.",
		v1alpha1.ManagedByLabel, a.secret())
}

// Restarting says that a round has not been sent yet.
func (a About) Restarting() condition.Verdict {
	return say(v1alpha1.ReasonIssuingKey,
		"Restarting the workloads that use Secret %s. If this lasts, the operator's log says why.", a.secret())
}

// RolloutStuck gives the deadline, which is zero if no key is retiring. None holds under suspend.
func (a About) RolloutStuck(consumer v1alpha1.CoderConsumer, deadline time.Time) condition.Verdict {
	outlook := "Mend that, and it goes on by itself."
	if !deadline.IsZero() && !a.Object.Spec.Suspend {
		outlook = "Mend that before " + at(deadline) +
			", when the replaced key is deleted and the gateways that still use it exit."
	}
	return say(v1alpha1.ReasonRolloutStuck, "The rollout of %s is stuck: %s. %s",
		consumer, strings.TrimSuffix(consumer.Message, "."), outlook)
}

// InGrace is for a replaced key inside its grace period.
func (About) InGrace(key string, end time.Time) condition.Verdict {
	return say(v1alpha1.ReasonWaitingForGracePeriod,
		"Replaced key %s stays valid until %s at least. No action is needed.", key, at(end))
}

// PastGrace is for a replaced key that waits for its consumers.
func (About) PastGrace(key string, deadline time.Time) condition.Verdict {
	return say(v1alpha1.ReasonWaitingForConsumers, "Replaced key %s may still be in use. It is deleted once it is "+
		"not, and at %s at the latest. Restart any gateway that still has it.", key, at(deadline))
}

// WithoutDeadline is for a key that goes only when it is unused.
func (About) WithoutDeadline(key string) condition.Verdict {
	return say(v1alpha1.ReasonWaitingForConsumers,
		"Key %s may still be in use. It is deleted once it is not. Restart any gateway that still has it.", key)
}

// DeleteFailed passes on why Coder has not deleted a key, if a delete has failed.
func (About) DeleteFailed(key string, problem condition.Verdict) condition.Verdict {
	if problem.Exists() {
		problem.Message = "Key " + key + " could not be deleted yet. " + problem.Message
	}
	return problem
}

// RevocationPending keeps the reason of a trouble that needs a person. Invariant (P8): it never reads as well.
func (About) RevocationPending(key string, trouble condition.Verdict) condition.Verdict {
	if !trouble.Exists() {
		trouble.Message = "The operator is deleting it; if this lasts, delete it in Coder yourself."
	}
	if !trouble.Stalls() {
		trouble.Reason = v1alpha1.ReasonRevocationPending
	}
	return say(trouble.Reason, "Revoked key %s is still valid in Coder. %s", key, trouble.Message)
}

// DeletingKeys is for an object in deletion that still has keys.
func (About) DeletingKeys(trouble condition.Verdict) condition.Verdict {
	if trouble.Exists() {
		return say(trouble.Reason, "Deletion waits until the keys are deleted in Coder. %s", trouble.Message)
	}
	return say(v1alpha1.ReasonDeletingKeys, "Deleting the object's keys in Coder. Until that is done, they are valid.")
}

// ReleasingSecret is for an object in deletion whose retained Secret cannot be written.
func (About) ReleasingSecret(trouble condition.Verdict) condition.Verdict {
	return say(trouble.Reason, "Deletion waits until the retained Secret is released. %s", trouble.Message)
}

// LettingGo is for the last steps of a deletion.
func (About) LettingGo() condition.Verdict {
	return say(v1alpha1.ReasonDeletingKeys,
		"Finishing the deletion. If this lasts, check that the operator may write ConfigMaps in its own namespace.")
}
