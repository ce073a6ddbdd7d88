package lifecycle

import (
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/timing"
)

// blip is how long Coder may be unavailable before an idle object says so. One lost answer should not
// rewrite every object twice.
const blip = 30 * time.Second

// checkObstacles reports what would stop a create, whether or not one is due: people should hear of it before it matters.
func (d *decision) checkObstacles() {
	block := func(reason v1alpha1.Reason, format string, args ...any) {
		d.blocked = true
		d.report(reason, format, args...)
	}
	s, controlPlane := d.status, d.spec.ControlPlaneRef.Name

	if s.KillSwitchGeneration != 0 {
		block(v1alpha1.ReasonKeyDeletedExternally,
			"Someone deleted the current key in Coder, so no key is created. To issue a new one, change the spec or run %s.", d.command("rotate"))
	}
	if s.AnswerMismatchGeneration != 0 {
		block(v1alpha1.ReasonCoderAnswerMismatch,
			"Coder answered a create with a key other than the one requested. Check what sits in front of Coder, then change the spec or run %s.", d.command("rotate"))
	}
	if list := d.ControlPlane.List; s.DeploymentChangedGeneration != 0 && list != nil && list.DeploymentID == s.DeploymentID {
		block(v1alpha1.ReasonCoderDeploymentChanged,
			"Control plane %s now reaches %s, which lacks this object's newest key: it is a copy of the Coder at %s, or someone deleted the key. Point it back, or get a key there by changing this object's spec.",
			controlPlane, list.URL, s.URL)
	} else if s.DeploymentChangedGeneration != 0 {
		block(v1alpha1.ReasonCoderDeploymentChanged,
			"Control plane %s no longer reaches Coder deployment %s, which has this object's keys. Point it back, or accept the new deployment by changing this object's spec.",
			controlPlane, s.DeploymentID)
	}
	if obstacle := d.secretObstacle(); obstacle.Exists() {
		block(obstacle.Reason, "%s", obstacle.Message)
		d.recheckSecret()
	}
	if trouble := d.writeTrouble(); trouble.Exists() {
		d.report(trouble.Reason, "%s", trouble.Message)
		d.recheckSecret()
		// A policy that only changes the metadata lets a key through, and a stolen one must be replaced.
		d.blocked = d.blocked || d.Pass.WriteRefused != "" || d.Pass.WriteFailed
	}

	if refusal := d.ControlPlane.Refusal; refusal.Exists() {
		block(refusal.Reason, "%s", refusal.Message)
	}
	d.blocked = d.blocked || !d.coderWorks()
}

func (d *decision) secretObstacle() condition.Verdict {
	name := d.spec.SecretName
	switch {
	case d.Secret.Reserved:
		return condition.New(v1alpha1.ReasonSecretNameReserved,
			"Secret %s belongs to a CoderControlPlane. Re-create this object with another secretName.", name)
	case d.Secret.Exists && !d.Secret.Owned && d.Secret.Controller != "" && d.Secret.Controller != v1alpha1.KindKey+"/"+d.Object.Name:
		return condition.New(v1alpha1.ReasonSecretNotOwned,
			"Secret %s belongs to %s, so it is left as it is. Re-create this object with another secretName.", name, d.Secret.Controller)
	case d.Secret.Exists && !d.Secret.Owned:
		return condition.New(v1alpha1.ReasonSecretNotOwned,
			"Secret %s exists and this object does not own it, so it is left as it is. Hand it over with %s (also after a restore), or delete it.",
			name, d.command("adopt"))
	case d.Secret.Immutable:
		return condition.New(v1alpha1.ReasonSecretWriteRejected,
			"Secret %s is immutable. Delete it, and the operator makes a new one.", name)
	}
	return condition.Verdict{}
}

// writeTrouble says why a write of the Secret did not succeed in this pass.
func (d *decision) writeTrouble() condition.Verdict {
	switch {
	case d.Pass.WriteRefused != "":
		return d.writeRejected(d.Pass.WriteRefused)
	case d.Pass.WriteFailed:
		return condition.New(v1alpha1.ReasonIssuingKey,
			"Secret %s cannot be written at the moment. The operator keeps trying; if this lasts, its log says why.", d.spec.SecretName)
	case d.Pass.WriteUndone:
		return condition.New(v1alpha1.ReasonSecretWriteRejected,
			"An admission policy changes the label %s, the coder.com annotations or the owner of Secret %s. Exempt that Secret from it.",
			v1alpha1.ManagedByLabel, d.spec.SecretName)
	}
	return condition.Verdict{}
}

// recheckSecret sets an alarm, because no watch shows a Secret without our label, or that a write would succeed now.
func (d *decision) recheckSecret() {
	wait := timing.Recheck
	if d.Pass.WriteFailed {
		wait = 5 * time.Second
	}
	d.reached(d.Now.Add(wait))
}

func (d *decision) writeRejected(cause string) condition.Verdict {
	return condition.New(v1alpha1.ReasonSecretWriteRejected,
		"The API server refuses to write Secret %s: %s. Allow that write, and the operator goes on.", d.spec.SecretName, cause)
}

// mayWriteSecret reports whether the Secret is ours to write, and worth trying.
func (d *decision) mayWriteSecret() bool {
	return !d.Secret.Reserved && (d.Secret.Owned || !d.Secret.Exists) && d.Pass.WriteRefused == ""
}

// worthWriting is false after a write that did not take, so that what does not depend on the Secret goes on.
func (d *decision) worthWriting() bool { return !d.Pass.WriteFailed && !d.Pass.WriteUndone }

func (d *decision) needsTidying() bool {
	return d.Secret.Exists && !d.Secret.Tidy && d.mayWriteSecret() && d.worthWriting()
}

// reportConnection passes on the control plane's problem, unless it is a blip that affects nothing.
func (d *decision) reportConnection() {
	problem := d.ControlPlane.Problem
	if !problem.Exists() {
		return
	}
	alreadySaid := !condition.Of(d.Object.Status.Conditions).Settled()
	if d.wanted || d.needsCoder || problem.Stalls() || alreadySaid || d.reached(d.ControlPlane.ProblemSince.Add(blip)) {
		d.report(problem.Reason, "CoderControlPlane %s: %s", d.spec.ControlPlaneRef.Name, problem.Message)
	}
}
