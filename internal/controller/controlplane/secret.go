package controlplane

import (
	"context"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/controller"
	"coder-key-operator/internal/token"
)

// The writes to the token Secret.

// repairInterval slows a fight with another writer, each of whose writes wakes us.
const repairInterval = 5 * time.Second

// repairSecret puts back the metadata that someone has changed.
func (p *pass) repairSecret(ctx context.Context) {
	if p.secret == nil {
		return
	}
	claimed := p.stored.Claim(p.secret, p.object)
	if equality.Semantic.DeepEqual(claimed, p.secret) {
		p.repairFailure = condition.Verdict{}
	} else if p.reached(p.repaired.Add(repairInterval)) {
		p.repaired, p.repairFailure = p.now, p.write(ctx, claimed, false)
	}
	p.note(p.repairFailure)
}

// dryRun tries to store a stand-in of a token's shape, so that no Owner's token is minted for nothing.
func (p *pass) dryRun(ctx context.Context, minter *token.Credential) condition.Verdict {
	standIn := p.stored
	standIn.Endpoint = minter.WithToken("0000000000-0000000000000000000000").Endpoint()
	return p.write(ctx, standIn.Into(p.secret, p.object), true)
}

func (p *pass) write(ctx context.Context, next *corev1.Secret, dryRun bool) condition.Verdict {
	sent := &corev1.Secret{Data: next.Data}
	switch err := controller.Scrub(p.cluster.WriteSecret(ctx, next, dryRun), v1alpha1.TokenData, sent, p.secret); {
	case controller.Refused(err):
		return p.writeRejected(err)
	case err != nil:
		logr.FromContextOrDiscard(ctx).Error(err, "Could not write the token Secret.")
		return condition.New(v1alpha1.ReasonOperatorAccessNotReady, "Secret %s could not be written. The operator tries again.", next.Name)
	case !dryRun:
		p.secret = next
	}
	return condition.Verdict{}
}

func (p *pass) writeRejected(err error) condition.Verdict {
	return condition.New(v1alpha1.ReasonSecretWriteRejected,
		"The API server refuses to write Secret %s: %s. Allow that write, or delete the Secret if it is immutable.", p.object.TokenSecretName(), err)
}

// letSecretGo handles a token Secret in deletion while the control plane is not. If the namespace is going, the
// control plane follows in a moment. If not, a person wants the Secret gone, and we make a new one afterwards.
func (p *pass) letSecretGo(ctx context.Context) error {
	if p.secretDeleted.IsZero() {
		p.secretDeleted = p.now
	}
	if !p.reached(p.secretDeleted.Add(namespaceLag)) {
		return nil
	}
	err := p.releaseTokenSecret(ctx, client.ObjectKeyFromObject(p.object))
	if controller.Refused(err) {
		p.note(p.writeRejected(err))
		return nil
	}
	return err
}

// releaseTokenSecret removes our finalizer from a control plane's token Secret.
func (r *reconciler) releaseTokenSecret(ctx context.Context, controlPlane types.NamespacedName) error {
	name := types.NamespacedName{Namespace: controlPlane.Namespace, Name: controlPlane.Name + v1alpha1.TokenSecretSuffix}
	secret, err := r.cluster.Secret(ctx, name)
	if err == nil && secret != nil && controllerutil.RemoveFinalizer(secret, v1alpha1.ControlPlaneFinalizer) {
		err = controller.Scrub(r.cluster.WriteSecret(ctx, secret, false), v1alpha1.TokenData, secret)
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("releasing Secret %s: %w", name.Name, err)
	}
	return nil
}
