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
	switch {
	case f.Secret.Reserved:
		return f.says().SecretReserved()
	case f.Secret.Exists && !f.Secret.Owned:
		return f.says().SecretNotOwned(f.Secret.Controller)
	case f.Secret.Immutable:
		return f.says().SecretImmutable()
	}
	return condition.Verdict{}
}

// secretTrouble says why a write of the Secret has just not succeeded. It also sets an alarm, because no watch shows
// a Secret without our label, or that a write would succeed now.
func (f Facts) secretTrouble() result {
	switch recheck := f.Now.Add(timing.Recheck); {
	case f.Secret.WriteRefused != "":
		return waiting(recheck, f.says().WriteRefused(f.Secret.WriteRefused))
	case f.Secret.WriteFailed:
		return waiting(f.Now.Add(5*time.Second), f.says().WriteFailed())
	case f.Secret.WriteUndone:
		return waiting(recheck, f.says().WriteUndone())
	case f.secretObstacle().Exists() || (f.status.CurrentKey != nil && !f.Secret.Exists):
		return result{wake: recheck}
	}
	return result{}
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
