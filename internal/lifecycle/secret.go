package lifecycle

import (
	"slices"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/timing"
)

// secretObstacle says why the Secret cannot take a key. Invariant (P3): one that is not ours is never written.
func (f Facts) secretObstacle() condition.Verdict {
	switch name, secret := f.spec().SecretName, f.Secret; {
	case secret.Reserved:
		return condition.New(v1alpha1.ReasonSecretNameReserved,
			"Secret %s belongs to a CoderControlPlane. Re-create this object with another secretName.", name)
	case secret.Exists && !secret.Owned && secret.Controller != "" && secret.Controller != v1alpha1.KindKey+"/"+f.Object.Name:
		return condition.New(v1alpha1.ReasonSecretNotOwned, "Secret %s belongs to %s, so it is left as it is. "+
			"Re-create this object with another secretName.", name, secret.Controller)
	case secret.Exists && !secret.Owned:
		return condition.New(v1alpha1.ReasonSecretNotOwned, "Secret %s exists and this object does not own it, so it is "+
			"left as it is. Hand it over with %s (also after a restore), or delete it.", name, f.command("adopt"))
	case secret.Immutable:
		return condition.New(v1alpha1.ReasonSecretWriteRejected,
			"Secret %s is immutable. Delete it, and the operator makes a new one.", name)
	}
	return condition.Verdict{}
}

// secretTrouble says why a write of the Secret has just not succeeded. It also sets an alarm, because no watch shows
// a Secret without our label, or that a write would succeed now.
func (f Facts) secretTrouble() result {
	switch name, recheck := f.spec().SecretName, f.Now.Add(timing.Recheck); {
	case f.Secret.WriteRefused != "":
		return result{verdict: f.writeRejected(f.Secret.WriteRefused), wake: recheck}
	case f.Secret.WriteFailed:
		return waiting(f.Now.Add(5*time.Second), v1alpha1.ReasonIssuingKey,
			"Secret %s cannot be written at the moment. The operator keeps trying; if this lasts, its log says why.", name)
	case f.Secret.WriteUndone:
		return waiting(recheck, v1alpha1.ReasonSecretWriteRejected, "An admission policy changes the label %s, the "+
			"coder.com annotations, the secretTemplate or the owner of Secret %s. Exempt that Secret from it.",
			v1alpha1.ManagedByLabel, name)
	case f.secretObstacle().Exists() || (f.status.CurrentKey != nil && !f.Secret.Exists):
		return result{wake: recheck}
	}
	return result{}
}

func (f Facts) writeRejected(cause string) condition.Verdict {
	return condition.New(v1alpha1.ReasonSecretWriteRejected,
		"The API server refuses to write Secret %s: %s. Allow that write, and the operator goes on.", f.spec().SecretName, cause)
}

// isWritable reports whether the Secret is ours to write, and the API server lets us.
func (f Facts) isWritable() bool {
	return !f.Secret.Reserved && (f.Secret.Owned || !f.Secret.Exists) && f.Secret.WriteRefused == ""
}

// mayWriteKey is true also where a policy changes only the metadata, since a stolen key must still be replaced.
func (f Facts) mayWriteKey() bool { return f.isWritable() && !f.Secret.WriteFailed }

// mayWriteMetadata is false after a write that did not take, so that what does not depend on the Secret goes on.
func (f Facts) mayWriteMetadata() bool { return f.mayWriteKey() && !f.Secret.WriteUndone }

func (f Facts) needsTidying() bool { return f.Secret.Exists && !f.Secret.Tidy && f.mayWriteMetadata() }

func (f Facts) hasFinalizer() bool {
	return slices.Contains(f.Object.Finalizers, v1alpha1.KeyFinalizer)
}

// keepMetadata puts back what someone has stripped from the object or its Secret.
func keepMetadata(f Facts) (r result) {
	if !f.hasFinalizer() && f.status.DeploymentID != "" {
		r.step.Action = AddFinalizer
	} else if f.needsTidying() {
		r.step.Action = Tidy
	}
	return r
}
