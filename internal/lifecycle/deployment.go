package lifecycle

import (
	"slices"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/history"
	"coder-key-operator/internal/keylist"
)

// followDeployment stalls an object whose control plane now reaches another Coder, until a spec change accepts that.
func followDeployment(f Facts) (r result) {
	if held := f.Secret.Key; held != nil && f.status.DeploymentID == "" {
		r.edit(f).DeploymentID = held.DeploymentID // Status was lost.
		f.status = r.status
	}
	list, was := f.Coder.List, f.status
	if list == nil ||
		(list.DeploymentID == was.DeploymentID && list.URL == was.URL && was.DeploymentChangedGeneration == 0) {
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
		former := formerDeployment{DeploymentID: was.DeploymentID, URL: was.URL, BelowSerial: was.NextSerial}
		s.FormerDeployments = append(s.FormerDeployments, former)
		r.announce(f.says().DeploymentAccepted(former, list.URL, list.DeploymentID))
	}
	if was.DeploymentID != "" || len(list.Keys) > 0 {
		s.DeploymentID, s.URL = list.DeploymentID, list.URL
	}
	return r
}

func (f Facts) deploymentVerdict() condition.Verdict {
	switch s, list := f.status, f.Coder.List; {
	case s.DeploymentChangedGeneration == 0:
		return condition.Verdict{}
	case list != nil && list.DeploymentID == s.DeploymentID:
		return f.says().AtACopy(list.URL, s.URL)
	default:
		return f.says().AtAnotherCoder(s.DeploymentID)
	}
}

// mayBeCopy is true if the list is from a new URL, and lacks the newest live key that was created at the old one.
// A copy of Coder's database, such as staging, has the same deployment ID, and the key is then alive in the original.
func (f Facts) mayBeCopy(oldURL string, wasCreatedThere func(identity) bool) bool {
	newest, keys := int64(-1), LiveKeys(f.status)
	if held := f.Secret.Key; held != nil && (f.status.CurrentKey == nil || held.Serial > f.status.CurrentKey.Serial) {
		keys = append(keys, held.Identity()) // The move came in the middle of an attempt.
	}
	for _, key := range keys {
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
// Secret, or inside its grace period. Revoked keys do not wait for that.
func leaveFormerDeployments(f Facts) (r result) {
	for _, former := range f.status.FormerDeployments {
		below, stays := former.BelowSerial, f.stillNeeds(former)
		if stays {
			below = min(below, f.status.RevokedBelowSerial)
		}
		isDue := func(key retiring) bool { return isIn(f.status, former, key.Identity()) && key.Serial < below }
		switch asked := f.record(former.URL, former.DeploymentID, &below); {
		case stays && !slices.ContainsFunc(f.status.RetiringKeys, isDue):
		case asked.step.Action == Record:
			r = r.then(asked)
		default:
			s := r.edit(f)
			for _, key := range s.RetiringKeys {
				if isDue(key) {
					history.Open(s, key.Name).End = v1alpha1.EndLeftToRecord
				}
			}
			isLeft := func(other formerDeployment) bool { return other == former && !stays }
			s.FormerDeployments = slices.DeleteFunc(s.FormerDeployments, isLeft)
			s.RetiringKeys = slices.DeleteFunc(s.RetiringKeys, isDue)
			r.announce(f.says().CleanupRecorded(former.DeploymentID))
		}
	}
	return r
}

func (f Facts) stillNeeds(former formerDeployment) bool {
	s, held, isOnHold := f.status, f.Secret.Key, f.spec().Suspend || !f.hasReached(f.rollPatienceEnd())
	return (s.CurrentKey != nil && isIn(s, former, s.CurrentKey.Identity())) ||
		(held != nil && isIn(s, former, held.Identity())) ||
		slices.ContainsFunc(s.RetiringKeys, func(key retiring) bool {
			return isIn(s, former, key.Identity()) && !f.isRevoked(key.Serial) &&
				(isOnHold || !f.hasReached(f.spec().Rotation.GraceEnd(key)))
		})
}
