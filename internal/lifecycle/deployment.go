package lifecycle

import (
	"slices"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/record"
)

// followDeployment accepts the list as evidence only if it is from the deployment that has the object's keys.
// Another deployment lists none of them, which must not look like a revocation.
func (d *decision) followDeployment() {
	list, s := d.ControlPlane.List, d.status
	if list == nil {
		return
	}
	// An object that can have no key anywhere is free to follow its control plane.
	bound := s.DeploymentID != "" &&
		(s.CurrentKey != nil || s.PendingKey != nil || len(s.RetiringKeys) > 0 || s.LastUncertainCreateTime != nil || s.ConsecutiveIssueFailures > 0)
	if bound && s.DeploymentID != list.DeploymentID {
		accepted := s.DeploymentChangedGeneration != 0 && s.DeploymentChangedGeneration != d.Object.Generation
		if !accepted && !d.deleting {
			s.DeploymentChangedGeneration = d.Object.Generation
			return
		}
		d.inform(EventDeploymentAccepted, "Moving from Coder deployment %s to %s.", s.DeploymentID, list.DeploymentID)
		s.FormerDeployments = append(s.FormerDeployments, v1alpha1.CoderFormerDeployment{DeploymentID: s.DeploymentID, URL: s.URL, BelowSerial: s.NextSerial})
	}

	s.DeploymentChangedGeneration = 0
	s.FormerDeployments = slices.DeleteFunc(s.FormerDeployments, isDeployment(list.DeploymentID))
	if s.DeploymentID != "" || len(list.Keys) > 0 {
		s.DeploymentID, s.URL = list.DeploymentID, list.URL
	}
	d.list = list
	for _, key := range list.Keys {
		if !d.Memory.Deletes[key.ID].Gone {
			d.listed = append(d.listed, key)
		}
	}
}

// rememberFormerDeployments covers a key that was adopted from a deployment that status no longer names.
func (d *decision) rememberFormerDeployments() {
	for _, key := range d.namedKeys() {
		if !d.isHere(key) && !slices.ContainsFunc(d.status.FormerDeployments, isDeployment(key.DeploymentID)) {
			d.status.FormerDeployments = append(d.status.FormerDeployments,
				v1alpha1.CoderFormerDeployment{DeploymentID: key.DeploymentID, BelowSerial: d.status.NextSerial})
		}
	}
}

func isDeployment(id string) func(v1alpha1.CoderFormerDeployment) bool {
	return func(former v1alpha1.CoderFormerDeployment) bool { return former.DeploymentID == id }
}

// leaveFormerDeployments hands each former deployment to a cleanup record, once none of its keys is needed.
func (d *decision) leaveFormerDeployments() {
	d.status.FormerDeployments = slices.DeleteFunc(d.status.FormerDeployments, func(former v1alpha1.CoderFormerDeployment) bool {
		if d.stillNeeds(former.DeploymentID) || !d.isRecorded(former.URL, former.DeploymentID, &former.BelowSerial) {
			return false
		}
		d.status.RetiringKeys = slices.DeleteFunc(d.status.RetiringKeys, func(key v1alpha1.CoderAIGatewayKeyRetiring) bool {
			return key.DeploymentID == former.DeploymentID
		})
		d.inform(EventCleanupRecorded, "The keys in Coder deployment %s are left to a cleanup record.", former.DeploymentID)
		return true
	})
}

// stillNeeds reports whether a key of the given deployment is current, in the Secret, or inside its grace period.
func (d *decision) stillNeeds(deploymentID string) bool {
	current, held := d.status.CurrentKey, d.Secret.Key
	if (current != nil && current.DeploymentID == deploymentID) || (held != nil && held.DeploymentID == deploymentID) {
		return true
	}
	return slices.ContainsFunc(d.status.RetiringKeys, func(key v1alpha1.CoderAIGatewayKeyRetiring) bool {
		return key.DeploymentID == deploymentID && !d.isRevoked(key.Serial) && (d.spec.Suspend || !d.reached(d.spec.Rotation.GraceEnd(key)))
	})
}

// isRecorded reports whether a deployment's cleanup record is stored, and otherwise has it written.
func (d *decision) isRecorded(url, deploymentID string, belowSerial *int64) bool {
	if slices.Contains(d.Pass.Recorded, deploymentID) {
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
		default:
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
