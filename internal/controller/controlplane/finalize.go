package controlplane

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/controller"
	"coder-key-operator/internal/lifecycle"
)

// namespaceLag is how long we allow for a namespace's deletion to reach its other objects, which it does in no set order.
const namespaceLag = 30 * time.Second

var beingDeleted = condition.New(v1alpha1.ReasonDeletingKeys,
	"The control plane goes when the objects in deletion have revoked their keys, and it has deleted its tokens. With Coder down, that takes a few minutes.")

// finalize keeps the control plane while keys need it, and last of all deletes the tokens that it minted.
func (p *pass) finalize(ctx context.Context) error {
	if p.object.Status.DeletionStartTime == nil {
		p.object.Status.DeletionStartTime = new(metav1.NewTime(p.now.Truncate(time.Second)))
		if err := p.cluster.UpdateStatus(ctx, p.object); err != nil {
			return fmt.Errorf("storing status: %w", err)
		}
	}
	held, err := p.isHeld(ctx)
	if err != nil {
		return err
	}
	if held || !p.tokensAreDealtWith(ctx) {
		return p.report(ctx)
	}
	if err := p.releaseTokenSecret(ctx, client.ObjectKeyFromObject(p.object)); controller.Refused(err) {
		p.verdict = p.writeRejected(err)
		return p.report(ctx)
	} else if err != nil {
		return err
	}
	controllerutil.RemoveFinalizer(p.object, v1alpha1.ControlPlaneFinalizer)
	if err := p.cluster.PatchFinalizers(ctx, p.object); err != nil {
		return fmt.Errorf("storing finalizers: %w", err)
	}
	p.wake = p.now // The next pass ends the connection, also where another finalizer keeps the object.
	return nil
}

// isHeld is true while an object in deletion needs the token, or a live one may be about to.
func (p *pass) isHeld(ctx context.Context) (bool, error) {
	keys, err := p.cluster.CachedKeys(ctx, p.object.Namespace)
	if err != nil {
		return false, fmt.Errorf("reading keys: %w", err)
	}
	for i := range keys {
		key := &keys[i]
		if key.Spec.ControlPlaneRef.Name == p.object.Name && slices.Contains(key.Finalizers, v1alpha1.KeyFinalizer) &&
			(key.DeletionTimestamp != nil || !p.reached(p.object.Status.DeletionStartTime.Add(namespaceLag))) {
			return true, nil
		}
	}
	return false, nil
}

// tokensAreDealtWith is true once our tokens are deleted, or must be left to expire.
func (p *pass) tokensAreDealtWith(ctx context.Context) bool {
	p.dropFormer(ctx)
	if !p.hasUsableToken() {
		return true
	}
	err := p.working.Sweep(ctx, p.owner(), math.MaxInt64, p.supplied.Token)
	logFailure(ctx, err)
	if kind := coder.Classify(err).Kind; err == nil || kind == coder.Unauthorized || kind == coder.Forbidden {
		return true
	}
	return p.reached(p.object.Status.DeletionStartTime.Add(lifecycle.DeletionPatience))
}
