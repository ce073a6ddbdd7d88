package gatewaykey

import (
	"context"
	"fmt"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/connection"
	"coder-key-operator/internal/controller"
	"coder-key-operator/internal/keysecret"
	"coder-key-operator/internal/lifecycle"
	"coder-key-operator/internal/record"
	"coder-key-operator/internal/redact"
)

// act stores the plan's status if that comes first, and takes its step.
func (p *pass) act(ctx context.Context, plan lifecycle.Plan) error {
	if plan.Store {
		if err := p.store(ctx, plan); err != nil {
			return err
		}
	}
	switch step := plan.Step; step.Action {
	case lifecycle.None:
	case lifecycle.ReadSecret:
		return p.readSecret(ctx)
	case lifecycle.ReadBoth:
		return p.readBoth(ctx)
	case lifecycle.TakeTurn:
		p.takeTurn(step.Lane)
	case lifecycle.NoteNeed:
		p.memory.NoteNeed(p.object.Generation, plan.Status.NextSerial, p.connections.Tick())
	case lifecycle.DryRun:
		return p.dryRun(ctx)
	case lifecycle.AddFinalizer:
		return p.changeFinalizer(ctx, controllerutil.AddFinalizer)
	case lifecycle.RemoveFinalizer:
		return p.changeFinalizer(ctx, controllerutil.RemoveFinalizer)
	case lifecycle.Restart:
		p.restart(ctx, &plan.Status)
	case lifecycle.Create:
		p.issue(ctx, step.Lane)
	case lifecycle.Delete:
		p.delete(ctx, step)
	case lifecycle.Tidy:
		return p.writeMetadata(ctx, keysecret.Tidied(p.secret, p.object, p.world.Secret.Key))
	case lifecycle.Fence:
		return p.writeMetadata(ctx, keysecret.Fenced(p.secret, p.object, p.world.Secret.Key))
	case lifecycle.Record:
		return p.record(ctx, step.Record)
	}
	return nil
}

func (p *pass) store(ctx context.Context, plan lifecycle.Plan) error {
	next := p.object.DeepCopy()
	next.Status = plan.Status
	if err := p.cluster.UpdateStatus(ctx, next); err != nil {
		return fmt.Errorf("storing status: %w", err)
	}
	p.sawLive(next)
	for _, event := range plan.Events {
		p.announce(ctx, event)
	}
	return nil
}

func (p *pass) changeFinalizer(ctx context.Context, change func(client.Object, string) bool) error {
	next := p.object.DeepCopy()
	change(next, v1alpha1.KeyFinalizer)
	if err := p.cluster.PatchFinalizers(ctx, next); err != nil {
		return fmt.Errorf("storing finalizers: %w", err)
	}
	if next.DeletionTimestamp != nil {
		return errGone
	}
	p.sawLive(next)
	return nil
}

// sawLive takes in a live read, or the answer to a conditional write, which is as good.
func (p *pass) sawLive(object *v1alpha1.CoderAIGatewayKey) {
	p.object, p.memory.latest, p.done.ObjectLive = object, object, true
}

// expireReads makes the next step that needs a live read ask for a new one.
func (p *pass) expireReads() { p.done.ObjectLive, p.done.SecretLive = false, false }

func (p *pass) announce(ctx context.Context, event lifecycle.Event) {
	logr.FromContextOrDiscard(ctx).Info(event.Message, "event", event.Reason)
	p.cluster.Event(p.object, event.Warning, event.Reason, event.Message)
}

func (p *pass) readBoth(ctx context.Context) error {
	if err := p.readObject(ctx); err != nil {
		return err
	}
	return p.readSecret(ctx)
}

func (p *pass) readObject(ctx context.Context) error {
	object, err := p.cluster.Key(ctx, p.name)
	if err != nil {
		return fmt.Errorf("reading the object: %w", err)
	}
	if object == nil || object.UID != p.object.UID {
		return errGone
	}
	p.sawLive(object)
	return nil
}

func (p *pass) readSecret(ctx context.Context) error {
	secret, err := p.cluster.Secret(ctx, p.secretName())
	if err != nil {
		return fmt.Errorf("reading Secret %s: %w", p.object.Spec.SecretName, err)
	}
	p.secret, p.done.SecretLive = secret, true
	return nil
}

func (p *pass) writeSecret(ctx context.Context, next *corev1.Secret) error {
	sent := &corev1.Secret{Data: next.Data}
	if err := p.cluster.WriteSecret(ctx, next, false); err != nil {
		return controller.Scrub(err, v1alpha1.KeyData, sent, p.secret)
	}
	p.secret, p.done.SecretLive = next, true
	return nil
}

// writeMetadata notes a write that an admission policy undoes, which would otherwise be asked for again and again.
func (p *pass) writeMetadata(ctx context.Context, next *corev1.Secret) error {
	fence := next.Annotations[v1alpha1.FenceAnnotation]
	if err := p.writeSecret(ctx, next); err != nil {
		return p.noteFailure(ctx, err)
	}
	p.done.WriteUndone = !keysecret.IsTidy(p.secret, p.object, p.world.Secret.Key) || p.secret.Annotations[v1alpha1.FenceAnnotation] != fence
	return nil
}

// dryRun tries the Secret write with a stand-in of a key's shape.
func (p *pass) dryRun(ctx context.Context) error {
	standIn := lifecycle.HeldKey{CoderAIGatewayKeyIdentity: v1alpha1.CoderAIGatewayKeyIdentity{ID: "dry-run", Name: p.owner().Name(p.object.Status.NextSerial)}}
	err := p.cluster.WriteSecret(ctx, keysecret.WithKey(p.secret, p.object, standIn, redact.Secret(strings.Repeat("0", coder.KeyLength))), true)
	p.done.DryRunPassed = err == nil
	return p.noteFailure(ctx, controller.Scrub(err, v1alpha1.KeyData, p.secret))
}

// noteFailure turns a failed Secret write into a fact for the next decision. Ending the pass instead would let
// a write that keeps failing hold up a revocation.
func (p *pass) noteFailure(ctx context.Context, err error) error {
	switch {
	case err == nil || controller.Outdated(err):
		return err
	case controller.Refused(err):
		p.done.WriteRefused = err.Error()
	default:
		logr.FromContextOrDiscard(ctx).Error(err, "Could not write the Secret.")
		p.done.WriteFailed = true
	}
	return nil
}

func (p *pass) delete(ctx context.Context, step lifecycle.Step) {
	err := p.view.Client.DeleteKey(ctx, step.Key.ID)
	p.endTurns()
	var problem condition.Verdict
	if err != nil {
		problem = p.explain(err)
	} else if step.Orphan {
		p.announce(ctx, lifecycle.Event{Reason: lifecycle.EventOrphanDeleted, Message: fmt.Sprintf("Orphaned key %s is deleted in Coder.", step.Key.Name)})
	}
	p.memory.Deletes.Note(step.Key, problem, coder.Classify(err).RetryAfter, p.connections.Tick(), p.now())
	if p.object.DeletionTimestamp != nil {
		p.memory.ForgetNeed() // The list that lets the object go must follow its last delete.
	}
	// Time has passed, and the next delete must not rest on what we read before.
	p.expireReads()
}

func (p *pass) explain(err error) condition.Verdict {
	if coder.Classify(err).Kind == coder.Unauthorized && p.connection.View().Client != p.view.Client {
		return condition.New(v1alpha1.ReasonOperatorAccessNotReady, "The token was renewed during the call. The operator tries again; no action is needed.")
	}
	return connection.ForKey(connection.Explain(p.view.Client.Endpoint().URL, err))
}

func (p *pass) record(ctx context.Context, r *record.Record) error {
	p.complete(r)
	configMap, err := r.ConfigMap(p.recordNamespace)
	if err != nil {
		return err
	}
	if err := p.cluster.CreateRecord(ctx, configMap); err != nil && !apierrors.IsAlreadyExists(err) {
		// Not wrapped: a missing namespace must not pass for an outdated view of the object.
		return fmt.Errorf("writing a cleanup record in namespace %s: %s", p.recordNamespace, err.Error())
	}
	logr.FromContextOrDiscard(ctx).Info("Wrote a cleanup record.", "record", configMap.Name)
	p.done.Recorded = append(p.done.Recorded, r)
	return nil
}
