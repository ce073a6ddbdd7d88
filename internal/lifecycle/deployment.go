package lifecycle

import (
	"slices"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/keylist"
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
	moved := bound && (s.DeploymentID != list.DeploymentID || d.mayBeCopy(list, s.URL, d.isHere))
	specChanged := s.DeploymentChangedGeneration != 0 && s.DeploymentChangedGeneration != d.Object.Generation
	if accepted := specChanged || d.hasCurrentKey(list); moved && !accepted && !d.deleting {
		s.DeploymentChangedGeneration = d.Object.Generation
		return
	}

	s.DeploymentChangedGeneration = 0
	s.FormerDeployments = slices.DeleteFunc(s.FormerDeployments, func(former v1alpha1.CoderFormerDeployment) bool { return d.isBackAt(former, list) })
	if moved {
		d.inform(EventDeploymentAccepted, "Moving from Coder deployment %s to %s, at %s.", s.DeploymentID, list.DeploymentID, list.URL)
		s.FormerDeployments = append(s.FormerDeployments, v1alpha1.CoderFormerDeployment{DeploymentID: s.DeploymentID, URL: s.URL, BelowSerial: s.NextSerial})
	}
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

// mayBeCopy is true if a list from a new URL lacks the newest live key that was created at the old one.
// A copy of Coder's database, such as staging, has the same deployment ID, and the key is then alive in the original.
func (d *decision) mayBeCopy(list *keylist.List, oldURL string, wasCreatedThere func(v1alpha1.CoderAIGatewayKeyIdentity) bool) bool {
	if oldURL == "" || oldURL == list.URL {
		return false
	}
	current, newest := d.status.CurrentKey, int64(-1)
	for _, key := range d.namedKeys() {
		if revoked := current != nil && current.Revoked && current.Serial == key.Serial; !revoked && wasCreatedThere(key) {
			newest = max(newest, key.Serial)
		}
	}
	return newest >= 0 && !has(list, newest)
}

func (d *decision) hasCurrentKey(list *keylist.List) bool {
	current := d.status.CurrentKey
	return current != nil && current.DeploymentID == list.DeploymentID && has(list, current.Serial)
}

func has(l *keylist.List, serial int64) bool {
	return slices.ContainsFunc(l.Keys, func(key keylist.Key) bool { return key.Serial == serial })
}

// isBackAt reports whether a list comes from a former deployment.
func (d *decision) isBackAt(former v1alpha1.CoderFormerDeployment, list *keylist.List) bool {
	switch former.DeploymentID {
	case d.status.DeploymentID: // We left it for its copy.
		return former.DeploymentID == list.DeploymentID && former.URL == list.URL
	case list.DeploymentID:
		return !d.mayBeCopy(list, former.URL, func(key v1alpha1.CoderAIGatewayKeyIdentity) bool { return d.isIn(former, key) })
	default:
		return false
	}
}

// isIn reports whether a key was created in a former deployment. If we have moved to a copy of it, only the serial tells.
func (d *decision) isIn(former v1alpha1.CoderFormerDeployment, key v1alpha1.CoderAIGatewayKeyIdentity) bool {
	return key.DeploymentID == former.DeploymentID && (former.DeploymentID != d.status.DeploymentID || key.Serial < former.BelowSerial)
}

func (d *decision) isInFormerDeployment(key v1alpha1.CoderAIGatewayKeyIdentity) bool {
	return slices.ContainsFunc(d.status.FormerDeployments, func(former v1alpha1.CoderFormerDeployment) bool { return d.isIn(former, key) })
}

// rememberFormerDeployments covers a key that was adopted from a deployment that status no longer names.
func (d *decision) rememberFormerDeployments() {
	for _, key := range d.namedKeys() {
		if !d.isHere(key) && !d.isInFormerDeployment(key) {
			d.status.FormerDeployments = append(d.status.FormerDeployments,
				v1alpha1.CoderFormerDeployment{DeploymentID: key.DeploymentID, BelowSerial: d.status.NextSerial})
		}
	}
}
