package lifecycle

import "slices"

// maxSerial is far above any serial that use can reach, and far below what spec.rotation.revokeBelowSerial can say.
const maxSerial = 1 << 50

// dropImpossibleStatus treats as lost a status that cannot be this object's. A restore may have brought it from an
// object with another UID, which may well be alive in another cluster. Or someone has written serials that would
// overflow.
func dropImpossibleStatus(f Facts) result {
	s := f.status
	wasRequested := func(name string, n int64) bool { return n < s.NextSerial && name == f.owner().Name(n) }
	if s.NextSerial < 0 || max(s.NextSerial, s.RevokedBelowSerial) > maxSerial ||
		(s.CurrentKey != nil && !wasRequested(s.CurrentKey.Name, s.CurrentKey.Serial)) ||
		(s.PendingKey != nil && !wasRequested(s.PendingKey.Name, s.PendingKey.Serial)) {
		return result{status: &status{}}
	}
	return result{}
}

// raiseSerials keeps nextSerial above every serial in use, and takes in a revocation.
// Invariant: no name is requested twice, and no new key is below revokedBelowSerial.
func raiseSerials(f Facts) (r result) {
	used := []int64{-1}
	for _, key := range f.listed() {
		used = append(used, key.Serial)
	}
	if held := f.Secret.Key; held != nil {
		used = append(used, held.Serial)
	}
	// A status that is rebuilt must not start next to the limit that ended the last one.
	used = slices.DeleteFunc(used, func(serial int64) bool { return serial > maxSerial/2 })
	s := r.edit(f)
	if highest := slices.Max(used); highest >= s.NextSerial {
		// Status was lost or rolled back. When its last create was sent is unknown, so the waits start now.
		s.NextSerial, s.LastCreateAttemptTime, s.LastUncertainCreateTime = highest+1, stampUp(f.Now), stampUp(f.Now)
	}

	s.RevokedBelowSerial = revokedBelow(f.spec(), s)
	if asked := f.spec().Rotation.RevokeBelowSerial; asked > s.RevokedBelowSerial {
		s.LastHandledRevocation = asked // It is too high to count from, and so counts only this once.
	}
	s.NextSerial = max(s.NextSerial, s.RevokedBelowSerial)
	s.SweptBelowSerial = min(s.SweptBelowSerial, s.NextSerial)
	return r
}
