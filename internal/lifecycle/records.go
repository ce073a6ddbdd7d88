package lifecycle

import (
	"slices"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/record"
)

// leaveFormerDeployments hands each former deployment to a cleanup record, once none of its keys is needed.
func (d *decision) leaveFormerDeployments() {
	d.status.FormerDeployments = slices.DeleteFunc(d.status.FormerDeployments, func(former v1alpha1.CoderFormerDeployment) bool {
		if d.stillNeeds(former) || !d.isRecorded(former.URL, former.DeploymentID, &former.BelowSerial) {
			return false
		}
		d.status.RetiringKeys = slices.DeleteFunc(d.status.RetiringKeys, func(key v1alpha1.CoderAIGatewayKeyRetiring) bool {
			return d.isIn(former, key.CoderAIGatewayKeyIdentity)
		})
		d.inform(EventCleanupRecorded, "The keys in Coder deployment %s are left to a cleanup record.", former.DeploymentID)
		return true
	})
}

// stillNeeds reports whether a key of the given deployment is current, in the Secret, or inside its grace period.
func (d *decision) stillNeeds(former v1alpha1.CoderFormerDeployment) bool {
	current, held := d.status.CurrentKey, d.Secret.Key
	if (current != nil && d.isIn(former, current.CoderAIGatewayKeyIdentity)) || (held != nil && d.isIn(former, held.CoderAIGatewayKeyIdentity)) {
		return true
	}
	return slices.ContainsFunc(d.status.RetiringKeys, func(key v1alpha1.CoderAIGatewayKeyRetiring) bool {
		return d.isIn(former, key.CoderAIGatewayKeyIdentity) && !d.isRevoked(key.Serial) && (d.spec.Suspend || !d.reached(d.spec.Rotation.GraceEnd(key)))
	})
}

// isRecorded reports whether a deployment's cleanup record is stored, and otherwise has it written.
func (d *decision) isRecorded(url, deploymentID string, belowSerial *int64) bool {
	if slices.ContainsFunc(d.Pass.Recorded, func(r *record.Record) bool { return r.URL == url && r.DeploymentID == deploymentID }) {
		return true
	}
	r := &record.Record{Object: d.Object.Namespace + "/" + d.Object.Name, Owner: d.owner, URL: url, DeploymentID: deploymentID}
	if belowSerial != nil {
		r.BelowSerial = new(*belowSerial)
	}
	for _, key := range d.namedKeys() {
		switch {
		case key.DeploymentID != deploymentID:
		case d.retains(key.ID):
			r.RetainedKeyNames = append(r.RetainedKeyNames, key.Name)
		case r.Covers(key.Name):
			r.KeyNames = append(r.KeyNames, key.Name)
		}
	}
	if d.createMayStillLand() {
		r.KeepUntil = d.status.LastUncertainCreateTime.Add(LateCreateWindow).UTC()
	}
	d.doLive(Step{Action: Record, Record: r})
	return false
}

func (d *decision) createMayStillLand() bool {
	last := d.status.LastUncertainCreateTime
	return last != nil && d.Now.Before(last.Add(LateCreateWindow))
}
