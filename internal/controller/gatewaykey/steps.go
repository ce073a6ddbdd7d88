package gatewaykey

import (
	"context"
	"fmt"
	"strings"
	"time"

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
	"coder-key-operator/internal/message"
	"coder-key-operator/internal/record"
	"coder-key-operator/internal/redact"
)

// take takes a step that prepare has found ready.
func (p *pass) take(ctx context.Context, plan lifecycle.Plan) error {
	p.fresh.expire()
	p.memory.waitingSince = time.Time{}
	switch step := plan.Step; step.Action {
	case lifecycle.Create:
		return p.issue(ctx, plan)
	case lifecycle.Delete:
		p.delete(ctx, step)
	case lifecycle.Tidy:
		return p.writeMetadata(ctx, keysecret.Tidied(p.secret, p.object, p.facts.Secret.Key))
	case lifecycle.Fence:
		return p.writeMetadata(ctx, keysecret.Fenced(p.secret, p.object, p.facts.Secret.Key))
	case lifecycle.Record:
		return p.record(ctx, step.Record)
	case lifecycle.AddFinalizer:
		return p.changeFinalizer(ctx, controllerutil.AddFinalizer)
	case lifecycle.LetGo:
		return p.changeFinalizer(ctx, controllerutil.RemoveFinalizer)
	}
	return nil
}

func (p *pass) store(ctx context.Context, status v1alpha1.CoderAIGatewayKeyStatus, events []message.Event) error {
	p.fresh.expire()
	next := p.object.DeepCopy()
	next.Status = status
	if err := p.cluster.UpdateStatus(ctx, next); err != nil {
		return fmt.Errorf("storing status: %w", err)
	}
	p.sawObject(next)
	for _, event := range events {
		p.announce(ctx, p.object, event)
	}
	return nil
}

func (r *reconciler) announce(ctx context.Context, object client.Object, event message.Event) {
	fields := []any{"event", event.Reason}
	if event.Key != "" {
		fields = append(fields, "key", event.Key)
	}
	if event.Cause != "" {
		fields = append(fields, "cause", event.Cause)
	}
	logr.FromContextOrDiscard(ctx).Info(event.Message, fields...)
	r.cluster.Event(object, event.Warning, event.Reason, event.Message)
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
	p.sawObject(next)
	return nil
}

// writeTrouble says why a write of the Secret did not succeed.
type writeTrouble struct {
	refused        string
	failed, undone bool
}

func (p *pass) writeSecret(ctx context.Context, next *corev1.Secret) error {
	p.fresh.expire()
	sent := &corev1.Secret{Data: next.Data}
	if err := p.cluster.WriteSecret(ctx, next, false); err != nil {
		p.fresh.secretEver = false // The write may have been applied all the same.
		return controller.Scrub(err, v1alpha1.KeyData, sent, p.secret)
	}
	p.sawSecret(next)
	p.secrets.put(p.name, next)
	return nil
}

// writeMetadata notes a write that an admission policy undoes, which would otherwise be asked for again and again.
func (p *pass) writeMetadata(ctx context.Context, next *corev1.Secret) error {
	fence := next.Annotations[v1alpha1.FenceAnnotation]
	if err := p.writeSecret(ctx, next); err != nil {
		return p.noteFailure(ctx, err)
	}
	p.write.undone = !keysecret.IsTidy(p.secret, p.object, p.facts.Secret.Key) ||
		p.secret.Annotations[v1alpha1.FenceAnnotation] != fence
	return nil
}

// dryRun tries the Secret write with a stand-in of a key's shape.
func (p *pass) dryRun(ctx context.Context) error {
	p.fresh.expire()
	var standIn lifecycle.HeldKey
	standIn.ID, standIn.Name = "dry-run", p.owner().Name(p.object.Status.NextSerial)
	value := redact.Secret(strings.Repeat("0", coder.KeyLength))
	err := p.cluster.WriteSecret(ctx, keysecret.WithKey(p.secret, p.object, standIn, value), true)
	p.dryRunPassed = err == nil
	return p.noteFailure(ctx, controller.Scrub(err, v1alpha1.KeyData, p.secret))
}

// noteFailure turns a failed Secret write into a fact for the next decision. Ending the pass instead would let
// a write that keeps failing hold up a revocation.
func (p *pass) noteFailure(ctx context.Context, err error) error {
	switch {
	case err == nil || controller.Outdated(err):
		return err
	case controller.Refused(err):
		p.write.refused = err.Error()
	default:
		logr.FromContextOrDiscard(ctx).Error(err, "Could not write the Secret.")
		p.write.failed = true
	}
	return nil
}

func (p *pass) delete(ctx context.Context, step lifecycle.Step) {
	err := p.view.Client.DeleteKey(ctx, step.Key.ID)
	p.turn.End()
	var problem condition.Verdict
	switch {
	case err != nil:
		problem = p.explain(err)
	case p.memory.deletes.results[step.Key.ID].Problem == stillListed && p.object.DeletionTimestamp == nil:
		problem = stillListed // Invariant (P8): after one such answer, only a list shows that the key is gone.
	case step.Unnamed:
		p.announce(ctx, p.object, message.About{Object: p.object}.OrphanDeleted(step.Key.Name))
	}
	now := p.now()
	p.memory.deletes.note(step.Key, problem, now.Add(coder.Classify(err).RetryAfter), p.connections.Tick(), now)
	if p.object.DeletionTimestamp != nil {
		p.memory.need = nil // The list that lets the object go must follow its last delete.
	}
}

func (p *pass) explain(err error) condition.Verdict {
	if coder.Classify(err).Kind == coder.Unauthorized && p.connection.View().Client != p.view.Client {
		return condition.New(v1alpha1.ReasonOperatorAccessNotReady,
			"The token was renewed during the call, and the operator tries again.")
	}
	return p.restate(connection.Explain(p.view.Client.Endpoint().URL, err))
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
	p.records = append(p.records, r)
	return nil
}
