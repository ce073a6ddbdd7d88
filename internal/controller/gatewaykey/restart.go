package gatewaykey

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/consumers"
	"coder-key-operator/internal/controller"
	"coder-key-operator/internal/lifecycle"
	"coder-key-operator/internal/redact"
	"coder-key-operator/internal/timing"
)

// quickRetries is how many conflicts in a row are retried at once. A workload that is rolling changes all the time.
const quickRetries = 3

// restart rolls each consumer that has not had this round yet. A failure holds up neither the others nor the key's work.
func (p *pass) restart(ctx context.Context, status *v1alpha1.CoderAIGatewayKeyStatus) {
	key, round := status.CurrentKey, status.ConsumerRestart
	progress := p.memory.RestartOf(key.Serial, round.Round)
	p.memory.Restart = progress
	progress.Restarted, progress.Refused = slices.Clone(round.Restarted), nil
	restart := consumers.Restart{SecretName: p.object.Spec.SecretName, KeyName: key.Name, Again: round.Round > 1}

	var failure error
	for _, kind := range consumers.Kinds {
		failure = errors.Join(failure, p.restartKind(ctx, kind, restart, progress))
	}
	if progress.Finished = failure == nil; progress.Finished {
		return
	}
	if progress.Failures++; !controller.Outdated(failure) || progress.Failures > quickRetries {
		logr.FromContextOrDiscard(ctx).Error(failure, "Could not restart every consumer yet.")
		progress.RetryAt = p.now().Add(timing.Backoff(progress.Failures, time.Minute))
	}
}

func (p *pass) restartKind(ctx context.Context, kind consumers.Kind, restart consumers.Restart, progress *lifecycle.RestartProgress) (failure error) {
	succeeded := func(what string, err error) bool {
		if controller.Refused(err) {
			progress.Refused = append(progress.Refused, what+": "+redact.Text(err.Error()))
		} else if err != nil {
			failure = errors.Join(failure, fmt.Errorf("%s: %w", what, err))
		}
		return err == nil
	}
	workloads, err := p.cluster.Workloads(ctx, p.name.Namespace, kind)
	if !succeeded("listing "+string(kind)+"s", err) {
		return failure
	}
	name, value := restart.Annotation()
	for _, workload := range workloads {
		if !workload.Uses(restart.SecretName) || slices.Contains(progress.Restarted, workload.String()) {
			continue
		}
		switch {
		case !restart.DoneFor(workload) && !succeeded("rolling "+workload.String(), p.cluster.AnnotateWorkload(ctx, workload, name, value)):
		case workload.Manual:
			progress.Refused = append(progress.Refused, workload.String()+" is paused or has the update strategy OnDelete")
		default:
			progress.Restarted = append(progress.Restarted, workload.String())
		}
	}
	return failure
}
