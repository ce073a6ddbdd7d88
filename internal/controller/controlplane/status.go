package controlplane

import (
	"context"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/connection"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/internal/redact"
)

const maxUntrackedKeys = 100

// report stores the status, if it has changed.
func (p *pass) report(ctx context.Context) error {
	if p.working == nil {
		p.note(condition.New(v1alpha1.ReasonConnectionSecretMissing, "%s", p.missingMessage()))
		p.connection.Fail(p.verdict)
	}
	view := p.connection.View()
	if err := ctx.Err(); err != nil {
		return err // Calls cut short by shutdown say nothing about Coder.
	}
	if !view.Settled() {
		return nil // The first list wakes us. Until then, what status says is the best that is known.
	}

	next := p.object.DeepCopy()
	status := &next.Status
	status.ObservedGeneration, status.ObservedConnectionVersion = p.object.Generation, p.suppliedVersion
	p.describeAccess(status, view)
	if view.List != nil {
		status.Version, status.DeploymentID = view.List.Version, view.List.DeploymentID
		if err := p.describeUntracked(ctx, status, view.List); err != nil {
			return err
		}
	}
	verdict := p.conclude(view)
	condition.Set(&status.Conditions, !view.Problem.Exists(), verdict, p.object.Generation, p.now)
	if equality.Semantic.DeepEqual(status, &p.object.Status) {
		return nil
	}

	if err := p.cluster.UpdateStatus(ctx, next); err != nil {
		return fmt.Errorf("storing status: %w", err)
	}
	before := condition.Of(p.object.Status.Conditions)
	p.object = next
	if verdict.Reason != before.Reason {
		p.announce(ctx, verdict.Stalls(), string(verdict.Reason), verdict.Message)
	}
	return nil
}

func (p *pass) missingMessage() string {
	return fmt.Sprintf(`Secret %s does not exist. Create it with the data keys "url" and "token", or run `+"`coder-keys connect -n %s`.",
		p.object.Spec.ConnectionSecretName, p.object.Namespace)
}

// conclude puts what is wrong with the supplied connection before what is wrong with the one in use:
// it is the newer, and the one that a person is waiting to hear about.
func (p *pass) conclude(view connection.View) condition.Verdict {
	verdict := p.verdict
	if p.object.DeletionTimestamp != nil {
		if verdict.Reason == v1alpha1.ReasonSecretWriteRejected {
			return verdict // Nothing else holds up a deletion for good.
		}
		return beingDeleted
	}
	if verdict.Exists() && !view.Problem.Exists() {
		verdict.Message += " Meanwhile the operator goes on with the token that it has."
	}
	if verdict = verdict.Or(view.Problem); verdict.Exists() {
		return verdict
	}
	if p.working.Problem.Exists() {
		return p.working.Problem
	}
	verdict = condition.New(v1alpha1.ReasonReady, "Connected to %s as %s.", p.working.Endpoint().URL, p.working.User.Name)
	if p.suppliedVersion == "" {
		verdict.Message += fmt.Sprintf(" Secret %s is gone, and the operator goes on with its own copy.", p.object.Spec.ConnectionSecretName)
	}
	return verdict
}

func (p *pass) describeAccess(status *v1alpha1.CoderControlPlaneStatus, view connection.View) {
	url := p.supplied.URL
	if p.working != nil {
		url = p.working.Endpoint().URL
	}
	if url != status.URL || p.working == nil {
		*status = v1alpha1.CoderControlPlaneStatus{
			URL: url, ObservedGeneration: status.ObservedGeneration, ObservedConnectionVersion: status.ObservedConnectionVersion,
			DeletionStartTime: status.DeletionStartTime, Conditions: status.Conditions,
		}
	}
	status.OperatorAccessReady, status.OperatorTokenSecretRef = false, nil
	if p.secret != nil {
		status.OperatorTokenSecretRef = &v1alpha1.SecretKeyReference{Name: p.secret.Name, Key: v1alpha1.TokenData}
	}
	if p.working == nil || !p.working.Verified {
		return // What was last known of the token stands, so that its expiry can still raise an alert.
	}

	status.Username, status.Version, status.DeploymentID = p.working.User.Name, p.working.Build.Version, p.working.Build.DeploymentID
	status.TokenExpiryTime = nil
	if expiry := p.working.Token.ExpiresAt; !expiry.IsZero() {
		status.TokenExpiryTime = new(metav1.NewTime(expiry.Truncate(time.Second)))
	}
	// Coder checks the token before the licence.
	reason := view.Problem.Reason
	accepted := reason == "" || reason == v1alpha1.ReasonLicenseRequired || reason == v1alpha1.ReasonGatewayDisabled
	status.OperatorAccessReady = accepted && p.working.User.Owner
}

func (p *pass) describeUntracked(ctx context.Context, status *v1alpha1.CoderControlPlaneStatus, list *connection.KeyList) error {
	objects, err := p.cluster.CachedKeys(ctx, "")
	if err != nil {
		return fmt.Errorf("reading keys: %w", err)
	}
	tracked := make(map[keyname.Owner]bool, len(objects))
	for i := range objects {
		tracked[keyname.OwnerOf(objects[i].UID)] = true
	}
	status.UntrackedKeys, status.UntrackedKeyCount = nil, 0
	for _, key := range list.All {
		if owner, _, _ := keyname.Parse(key.Name); tracked[owner] {
			continue
		}
		if status.UntrackedKeyCount++; len(status.UntrackedKeys) < maxUntrackedKeys {
			status.UntrackedKeys = append(status.UntrackedKeys, v1alpha1.CoderUntrackedKey{
				ID: key.ID, Name: redact.Text(key.Name, key.Prefix, p.working.Endpoint().Token),
				CreatedAt: metav1.NewTime(key.CreatedAt.Truncate(time.Second)), EverUsed: !key.LastHeartbeat.IsZero(),
			})
		}
	}
	return nil
}

func (p *pass) announce(ctx context.Context, warning bool, reason, message string) {
	logr.FromContextOrDiscard(ctx).Info(message, "event", reason)
	p.cluster.Event(p.object, warning, reason, message)
}
