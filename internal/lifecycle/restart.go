package lifecycle

import (
	"slices"
	"strings"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/timing"
)

// restartConsumers rolls the workloads that use the Secret, because a gateway reads its key only at start.
func (d *decision) restartConsumers() {
	// A gateway that restarts without a working key in the Secret does not come back.
	if !d.holdsCurrent() || d.status.CurrentKey.Revoked || d.currentIsStolen() {
		return
	}
	d.considerSecondRound()
	restart := d.status.ConsumerRestart
	if restart == nil || restart.Finished {
		return
	}
	if !d.spec.RestartsConsumers() {
		*restart = v1alpha1.CoderAIGatewayKeyRestart{Round: restart.Round, Finished: true}
		return
	}

	progress := d.Memory.RestartOf(d.status.CurrentKey.Serial, restart.Round)
	restart.Restarted = slices.Compact(slices.Sorted(slices.Values(slices.Concat(restart.Restarted, progress.Restarted))))
	if progress.Finished {
		d.finishRestart(restart, progress.Refused)
		return
	}
	d.report(v1alpha1.ReasonIssuingKey, "Restarting the workloads that use Secret %s. If this lasts, the operator's log says why.", d.spec.SecretName)
	if d.reached(progress.RetryAt) {
		d.doLive(Step{Action: Restart})
	}
}

func (d *decision) finishRestart(restart *v1alpha1.CoderAIGatewayKeyRestart, refused []string) {
	if len(restart.Restarted) > 0 {
		d.inform(EventConsumersRestarted, "Restarted for key %s: %s.", d.status.CurrentKey.Name, strings.Join(restart.Restarted, ", "))
	}
	if len(refused) > 0 {
		d.warn(EventRestartRefused, "Restart the workloads that use Secret %s yourself, because the operator cannot: %s.", d.spec.SecretName, strings.Join(refused, "; "))
	}
	restart.Finished, restart.Restarted = true, nil
}

// considerSecondRound starts one more round if a replaced key's heartbeat moves after the grace period.
func (d *decision) considerSecondRound() {
	if restart := d.status.ConsumerRestart; restart != nil && (restart.Round > 1 || !restart.Finished) {
		return
	}
	// The first round gets a whole grace period, however long ago an older key's ended.
	firstRoundEnds := d.status.CurrentKey.IssuedAt.Add(d.spec.Rotation.GracePeriod())
	for _, key := range d.status.RetiringKeys {
		due := timing.Latest(firstRoundEnds, d.spec.Rotation.GraceEnd(key))
		listed, ok := d.find(key.ID)
		if !ok || !d.reached(due) {
			continue
		}
		d.awaitList(NextList)
		if listed.IsUsedSince(due) && d.Now.Before(d.spec.Rotation.Deadline(key)) {
			d.status.ConsumerRestart = &v1alpha1.CoderAIGatewayKeyRestart{Round: 2}
			return
		}
	}
}
