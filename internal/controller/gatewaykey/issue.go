package gatewaykey

import (
	"bytes"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/controller"
	"coder-key-operator/internal/keysecret"
	"coder-key-operator/internal/lifecycle"
)

const (
	// urgentCreateTimeout bounds how long status is silent on a revocation while Coder hangs on the create.
	urgentCreateTimeout = 5 * time.Second
	maxSecretWrites     = 5
)

var (
	errTooLate    = errors.New("the attempt took too long")
	errSuperseded = errors.New("the Secret or the object changed during the attempt")
)

// issue takes steps 2 to 4 of the protocol. What a crash after each step leaves behind:
//
//  1. Store the finalizer, see the Secret.   Nothing.
//  2. Store the marker.                      A marker, which counts as an uncertain create.
//  3. Create the key in Coder.               The same, and a key that its name shows to be an orphan.
//  4. Write the Secret as step 1 saw it.     A Secret with a newer key than status.
//  5. Make that key the current one.         That is the next decision, as it would be after a crash.
func (p *pass) issue(ctx context.Context, plan lifecycle.Plan) error {
	if !p.isExpected {
		p.isExpected = true
		p.rollouts.Expect()
	}
	deadline := p.facts.Now.Add(lifecycle.IssueTimeout)
	if err := p.store(ctx, *plan.Step.Marked, plan.Events); err != nil {
		return err
	}
	marker := *p.object.Status.PendingKey
	attempt := &lifecycle.Attempt{Serial: marker.Serial}
	p.memory.attempt, p.dryRunPassed = attempt, false

	key, err := p.create(ctx, marker.Name, deadline, plan.Step.Urgent)
	if err != nil {
		p.describeFailedCreate(attempt, err)
		return nil
	}
	switch err := p.writeKey(ctx, marker, key, deadline); {
	case controller.Refused(err):
		attempt.Outcome, attempt.Message = lifecycle.WriteRefused, err.Error()
	case err != nil:
		attempt.Message = "writing the Secret failed: " + err.Error()
	default: // This counts only if the Secret turns out not to hold the key, as when a webhook has rewritten it.
		attempt.Message = "the Secret did not keep the value that was written"
	}
	return nil
}

func (p *pass) create(ctx context.Context, name string, deadline time.Time, urgent bool) (coder.CreatedKey, error) {
	defer p.turn.End()
	p.fresh = freshness{}
	timeout := deadline.Sub(p.now())
	if timeout <= 0 {
		return coder.CreatedKey{}, &coder.Error{Kind: coder.Unreachable, Text: errTooLate.Error()}
	}
	if urgent {
		timeout = min(timeout, urgentCreateTimeout)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return p.turn.CreateKey(ctx, p.view.Client, name)
}

func (p *pass) describeFailedCreate(attempt *lifecycle.Attempt, err error) {
	failure := coder.Classify(err)
	attempt.Outcome, attempt.Message, attempt.RetryAfter = lifecycle.Uncertain, failure.Text, failure.RetryAfter
	switch {
	case failure.Kind == coder.Mismatch:
		attempt.Outcome = lifecycle.Mismatched
	case failure.Kind == coder.NameTaken:
		attempt.Outcome, attempt.Reason = lifecycle.Refused, v1alpha1.ReasonIssuingKey
		attempt.Message = "Coder already has a key of that name. The operator tries the next serial."
	case failure.Certain():
		verdict := p.explain(err)
		attempt.Outcome, attempt.Reason = lifecycle.Refused, verdict.Reason
		attempt.Message = "No key was created. " + verdict.Message
	}
}

// writeKey is step 4. If someone has only relabelled the Secret since step 1, it tries again and saves the key.
func (p *pass) writeKey(
	ctx context.Context, marker v1alpha1.CoderAIGatewayKeyPending, key coder.CreatedKey, deadline time.Time,
) error {
	held := lifecycle.HeldKey{Trigger: marker.Trigger}
	held.ID, held.Name, held.DeploymentID = key.ID, key.Name, p.object.Status.DeploymentID
	seen := p.secret
	for range maxSecretWrites {
		if !p.now().Before(deadline) {
			return errTooLate
		}
		if err := p.writeSecret(ctx,
			keysecret.WithKey(p.secret, p.object, held, key.Value)); !controller.Outdated(err) {
			return err
		}
		// The Secret first. A successor clears our marker before it fences, so if the marker is still there
		// afterwards, any fence is yet to come, and will defeat this version too.
		if err := p.readSecret(ctx); err != nil {
			return err
		}
		if err := p.readObject(ctx); err != nil {
			return err
		}
		pending := p.object.Status.PendingKey
		if pending == nil || pending.Serial != marker.Serial || !sameValue(seen, p.secret) ||
			!keysecret.Inspect(p.secret, p.object, keysecret.Listing{}).Owned {
			break
		}
	}
	return errSuperseded
}

func sameValue(a, b *corev1.Secret) bool {
	return a != nil && b != nil && a.UID == b.UID && bytes.Equal(a.Data[v1alpha1.KeyData], b.Data[v1alpha1.KeyData])
}
