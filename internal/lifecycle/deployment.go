package lifecycle

import (
	"slices"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/keylist"
)

type formerDeployment = v1alpha1.CoderFormerDeployment

// followDeployment stalls an object whose control plane now reaches another Coder, until a spec change accepts that.
func followDeployment(f Facts) (r result) {
	if held := f.Secret.Key; held != nil && f.status.DeploymentID == "" {
		r.edit(f).DeploymentID = held.DeploymentID // Status was lost.
		f.status = r.status
	}
	list, was := f.Coder.List, f.status
	if list == nil || (list.DeploymentID == was.DeploymentID && list.URL == was.URL && was.DeploymentChangedGeneration == 0) {
		return r
	}
	// An object that can have no key anywhere is free to follow its control plane.
	isBound := was.DeploymentID != "" && (was.CurrentKey != nil || was.PendingKey != nil || len(was.RetiringKeys) > 0 ||
		was.LastUncertainCreateTime != nil || was.ConsecutiveIssueFailures > 0)
	hasMoved := isBound && (was.DeploymentID != list.DeploymentID || f.mayBeCopy(was.URL, f.isHere))
	isAccepted := f.isDeleting() ||
		(was.DeploymentChangedGeneration != 0 && was.DeploymentChangedGeneration != f.Object.Generation) ||
		(was.CurrentKey != nil && was.CurrentKey.DeploymentID == list.DeploymentID && has(list, was.CurrentKey.Serial))
	s := r.edit(f)
	if hasMoved && !isAccepted {
		s.DeploymentChangedGeneration = f.Object.Generation
		return r
	}

	s.DeploymentChangedGeneration, s.FormerDeployments = 0, slices.DeleteFunc(s.FormerDeployments, f.isBackAt)
	if hasMoved {
		r.inform(EventDeploymentAccepted, "", "Moving from %s (Coder deployment %s) to %s (%s).",
			was.URL, was.DeploymentID, list.URL, list.DeploymentID)
		s.FormerDeployments = append(s.FormerDeployments,
			formerDeployment{DeploymentID: was.DeploymentID, URL: was.URL, BelowSerial: was.NextSerial})
	}
	if was.DeploymentID != "" || len(list.Keys) > 0 {
		s.DeploymentID, s.URL = list.DeploymentID, list.URL
	}
	return r
}

func (f Facts) deploymentVerdict() condition.Verdict {
	switch s, list, name := f.status, f.Coder.List, f.spec().ControlPlaneRef.Name; {
	case s.DeploymentChangedGeneration == 0:
		return condition.Verdict{}
	case list != nil && list.DeploymentID == s.DeploymentID:
		return condition.New(v1alpha1.ReasonCoderDeploymentChanged, "Control plane %s now reaches %s, which lacks this "+
			"object's newest key: it is a copy of the Coder at %s, or someone deleted the key. Point it back, or get a key "+
			"there by changing this object's spec.", name, list.URL, s.URL)
	default:
		return condition.New(v1alpha1.ReasonCoderDeploymentChanged, "Control plane %s no longer reaches Coder deployment "+
			"%s, which has this object's keys. Point it back, or accept the new deployment by changing this object's spec.",
			name, s.DeploymentID)
	}
}

// mayBeCopy is true if the list is from a new URL, and lacks the newest live key that was created at the old one.
// A copy of Coder's database, such as staging, has the same deployment ID, and the key is then alive in the original.
func (f Facts) mayBeCopy(oldURL string, wasCreatedThere func(identity) bool) bool {
	newest := int64(-1)
	for _, key := range LiveKeys(f.status) {
		if wasCreatedThere(key) {
			newest = max(newest, key.Serial)
		}
	}
	return oldURL != "" && oldURL != f.Coder.List.URL && newest >= 0 && !has(f.Coder.List, newest)
}

func has(list *keylist.List, serial int64) bool {
	return slices.ContainsFunc(list.Keys, func(key keylist.Key) bool { return key.Serial == serial })
}

// isBackAt reports whether the list comes from a former deployment.
func (f Facts) isBackAt(former formerDeployment) bool {
	list := f.Coder.List
	if former.DeploymentID == f.status.DeploymentID { // We left it for its copy.
		return former.DeploymentID == list.DeploymentID && former.URL == list.URL
	}
	return former.DeploymentID == list.DeploymentID &&
		!f.mayBeCopy(former.URL, func(key identity) bool { return isIn(f.status, former, key) })
}

// isHere reports whether a key was created in the object's present deployment.
func (f Facts) isHere(key identity) bool {
	return key.DeploymentID == f.status.DeploymentID && !IsInFormerDeployment(f.status, key)
}

// rememberFormerDeployments covers a key that was found in the Secret, from a deployment that status no longer names.
func rememberFormerDeployments(f Facts) (r result) {
	for _, key := range LiveKeys(f.status) {
		if !f.isHere(key) && !IsInFormerDeployment(f.status, key) {
			f.status = r.edit(f)
			f.status.FormerDeployments = append(f.status.FormerDeployments,
				formerDeployment{DeploymentID: key.DeploymentID, BelowSerial: f.status.NextSerial})
		}
	}
	return r
}

// leaveFormerDeployments hands each former deployment to a cleanup record, once none of its keys is current, in the
// Secret, or inside its grace period. We have no token there, and so cannot see whether they are in use.
func leaveFormerDeployments(f Facts) (r result) {
	for _, former := range f.status.FormerDeployments {
		isThere := func(key identity) bool { return isIn(f.status, former, key) }
		isNeeded := func(key retiring) bool {
			return isThere(key.Identity()) && !f.isStolen(key.Serial) &&
				(f.spec().Suspend || !f.hasReached(f.spec().Rotation.GraceEnd(key)))
		}
		current, held := f.status.CurrentKey, f.Secret.Key
		switch {
		case current != nil && isThere(current.Identity()), held != nil && isThere(held.Identity()):
		case slices.ContainsFunc(f.status.RetiringKeys, isNeeded):
		case !f.isRecorded(former.URL, former.DeploymentID):
			r = r.then(f.record(former.URL, former.DeploymentID, &former.BelowSerial))
		default:
			s := r.edit(f)
			s.FormerDeployments = slices.DeleteFunc(s.FormerDeployments, func(other formerDeployment) bool { return other == former })
			s.RetiringKeys = slices.DeleteFunc(s.RetiringKeys, func(key retiring) bool { return isThere(key.Identity()) })
			for _, key := range slices.DeleteFunc(LiveKeys(f.status), func(key identity) bool { return !isThere(key) }) {
				historyOf(s, key.Name).End = v1alpha1.EndLeftToRecord
			}
			r.inform(EventCleanupRecorded, "", "The keys in Coder deployment %s are left to a cleanup record.", former.DeploymentID)
		}
	}
	return r
}
