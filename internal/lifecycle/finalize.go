package lifecycle

import (
	"coder-key-operator/api/v1alpha1"
)

// finalize lets a deleted object go once each of its keys is gone, retained, or covered by a cleanup record.
func (d *decision) finalize() {
	// Under Retain this releases the Secret, and with that fences off a paused leader.
	if d.needsTidying() {
		d.do(Step{Action: Tidy})
	}
	abandoned := d.givesUpOnCoder()
	if !abandoned && !d.keysAreGone() {
		if problem := d.ControlPlane.Problem; problem.Exists() {
			d.report(problem.Reason, "Deletion waits until the keys are deleted in Coder. CoderControlPlane %s: %s", d.spec.ControlPlaneRef.Name, problem.Message)
		}
		d.report(v1alpha1.ReasonDeletingKeys, "Deleting the object's keys in Coder. No action is needed.")
		if d.status.DeletionStartTime == nil && (d.ControlPlane.Deleting || d.verdict.Reason != v1alpha1.ReasonDeletingKeys) {
			d.status.DeletionStartTime = new(stampUp(d.Now))
		}
		return
	}

	// While we are its controller, the garbage collector would take a retained Secret along.
	// This hangs no namespace, whose deletion removes the Secret.
	if trouble := d.writeTrouble(); trouble.Exists() && d.Secret.Owned && d.Secret.Controller != "" && d.spec.DeletionPolicy == v1alpha1.DeletionPolicyRetain {
		d.report(trouble.Reason, "Deletion waits until the retained Secret is released. %s", trouble.Message)
		d.recheckSecret()
		return
	}

	d.report(v1alpha1.ReasonDeletingKeys, "Finishing the deletion. If this lasts, check that the operator may write ConfigMaps in its own namespace.")
	for _, former := range d.status.FormerDeployments {
		d.isRecorded(former.URL, former.DeploymentID, &former.BelowSerial)
	}
	if d.status.DeploymentID != "" && (abandoned || d.createMayStillLand()) {
		d.isRecorded(d.status.URL, d.status.DeploymentID, nil)
	}
	d.do(Step{Action: RemoveFinalizer})
}

// givesUpOnCoder is true when waiting could hang a namespace.
func (d *decision) givesUpOnCoder() bool {
	started := d.status.DeletionStartTime
	return !d.ControlPlane.Exists || (d.ControlPlane.Deleting && started != nil && d.reached(started.Add(DeletionPatience)))
}

// keysAreGone deletes the listed keys, and is true once a later list shows none.
func (d *decision) keysAreGone() bool {
	remain := false
	for _, key := range d.listed {
		if !d.retains(key.ID) {
			remain = true
			d.delete(key)
		}
	}
	return !remain && d.coderWorks() && d.hasListSinceNeed()
}

// retains reports whether a key is left to the user: the current one, or a replaced one that is back in the Secret.
func (d *decision) retains(id string) bool {
	current := d.status.CurrentKey
	wanted := (current != nil && current.ID == id && !d.currentIsStolen()) || (d.holds(id) && d.isNamed(id) && !d.isRevoked(d.Secret.Key.Serial))
	return wanted && d.deleting && d.spec.DeletionPolicy == v1alpha1.DeletionPolicyRetain
}
