package controlplane

import (
	"context"
	"fmt"
	"math"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/controller"
	"coder-key-operator/internal/plane"
	"coder-key-operator/internal/token"
)

// take takes a step. A failure is a fact for the next decision, unless it is one to write the object itself.
func (p *pass) take(ctx context.Context, step plane.Step) (err error) {
	var failure condition.Verdict
	serial := p.content.NextSerial
	switch step {
	case plane.Wait:
	case plane.AddFinalizer:
		err = p.changeFinalizer(ctx, controllerutil.AddFinalizer)
	case plane.Store:
		failure = p.store(ctx, p.held, p.content)
	case plane.RemoveOldSecret:
		failure = p.removeOldSecret(ctx)
	case plane.GoBack:
		failure = p.switchTo(ctx, p.former.Credential)
	case plane.Reconnect:
		failure = p.switchTo(ctx, p.credential(p.supplied.WithToken(p.held.Endpoint().Token)))
	case plane.MintFromSupply, plane.TakeSupplied:
		failure = p.takeSupplied(ctx, step == plane.MintFromSupply)
	case plane.Renew:
		failure = p.mint(ctx, p.held, p.content)
	case plane.Sweep:
		failure = p.sweep(ctx)
	case plane.DropFormer:
		p.dropFormer(ctx)
	case plane.Retire:
		failure = p.retire(ctx)
	case plane.RemoveFinalizer:
		err = p.changeFinalizer(ctx, controllerutil.RemoveFinalizer)
	}
	if failure.Exists() && failure != p.attempts[step].Failure && ctx.Err() == nil {
		logr.FromContextOrDiscard(ctx).Info("Could not "+string(step)+" yet.", "cause", failure.Message)
	}
	p.attempts.Note(step, failure, p.content.NextSerial != serial, p.now)
	return err
}

func (p *pass) changeFinalizer(ctx context.Context, change func(client.Object, string) bool) error {
	change(p.object, v1alpha1.ControlPlaneFinalizer)
	if err := p.cluster.PatchFinalizers(ctx, p.object); err != nil {
		return fmt.Errorf("storing finalizers: %w", err)
	}
	return nil
}

// removeOldSecret only frees the Secret of a control plane that does not exist, which a restore may be about to bring.
func (p *pass) removeOldSecret(ctx context.Context) condition.Verdict {
	old := p.oldSecret.DeepCopy()
	var failure condition.Verdict
	if controllerutil.RemoveFinalizer(old, v1alpha1.ControlPlaneFinalizer) {
		failure = p.write(ctx, old, false)
	}
	if !failure.Exists() && p.object != nil {
		failure = p.delete(ctx, old)
	}
	if !failure.Exists() {
		p.oldSecret = nil
	}
	return failure
}

// retire deletes all the tokens that the control plane minted, and then the Secret, which is the only note of that job.
func (p *pass) retire(ctx context.Context) condition.Verdict {
	if p.held != nil && p.content.Outlives != "" && !p.held.Rejected() && !p.world().HasLapsed() {
		below := int64(math.MaxInt64)
		if p.object != nil && p.object.DeletionTimestamp == nil {
			if failure := p.fence(ctx); failure.Exists() {
				return failure
			}
			below = p.content.NextSerial // It may connect again, and mint, before this call arrives.
		}
		if _, failure := p.held.Sweep(ctx, p.content.Outlives, below, p.supplied.Token); failure.Exists() {
			return failure
		}
	}
	if p.secret != nil {
		if failure := p.delete(ctx, p.secret); failure.Exists() {
			return failure
		}
		p.secret, p.secretState = nil, plane.Missing
	}
	if p.held != nil {
		logr.FromContextOrDiscard(ctx).Info("The token is no longer needed, and its Secret is deleted.")
	}
	p.held, p.content = nil, token.Stored{Shared: plane.SharedWith(p.object)}
	return condition.Verdict{}
}

// fence moves the serial on, so that a mint which another process has begun can no longer store its token (P1).
func (p *pass) fence(ctx context.Context) condition.Verdict {
	if p.secret == nil || p.fenced == p.content.NextSerial {
		return condition.Verdict{}
	}
	next := p.content
	next.NextSerial++
	failure := p.store(ctx, p.held, next)
	if !failure.Exists() {
		p.fenced = next.NextSerial
	}
	return failure
}

func (p *pass) write(ctx context.Context, secret *corev1.Secret, dryRun bool) condition.Verdict {
	sent := &corev1.Secret{Data: secret.Data}
	return p.explainWrite(ctx, secret, p.cluster.WriteSecret(ctx, secret, dryRun), sent, p.secret)
}

func (p *pass) delete(ctx context.Context, secret *corev1.Secret) condition.Verdict {
	return p.explainWrite(ctx, secret, client.IgnoreNotFound(p.cluster.DeleteSecret(ctx, secret)), secret)
}

func (p *pass) explainWrite(
	ctx context.Context, secret *corev1.Secret, err error, versions ...*corev1.Secret,
) condition.Verdict {
	for _, dataKey := range []string{v1alpha1.TokenData, v1alpha1.HeadersData, v1alpha1.CertKeyData} {
		err = controller.Scrub(err, dataKey, versions...)
	}
	switch name := client.ObjectKeyFromObject(secret); {
	case err == nil:
		return condition.Verdict{}
	case controller.Refused(err):
		return condition.New(v1alpha1.ReasonSecretWriteRejected,
			"The API server refuses to write Secret %s: %s. Allow that write, or delete the Secret if it is immutable.",
			name, err)
	default:
		logr.FromContextOrDiscard(ctx).Error(err, "Could not write a token Secret.")
		return condition.New(v1alpha1.ReasonOperatorAccessNotReady,
			"Secret %s could not be written. The operator tries again.", name)
	}
}
