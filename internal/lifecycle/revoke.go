package lifecycle

import "time"

// revoke deletes every key below revokeBelowSerial, with no grace, also under suspend and while lists fail.
// It leaves only a current key whose replacement issue creates this very moment.
func revoke(f Facts) (r result) {
	var valid []string
	for _, key := range f.condemned() {
		valid = append(valid, key.Name)
		if current := f.status.CurrentKey; current == nil || current.ID != key.ID || !f.replacesAtOnce() {
			r = r.then(f.deleteKey(key, time.Time{}))
		}
	}
	for _, key := range LiveKeys(f.status) {
		if f.isRevoked(key.Serial) {
			valid = append(valid, key.Name) // Perhaps it waits for a list that shows it, or is in a former deployment.
		}
	}
	if len(valid) == 0 {
		return r
	}
	trouble := r.verdict.Or(f.coderProblem())
	if !f.Coder.Connected {
		trouble = f.Coder.Refusal
	}
	r.verdict = f.says().RevocationPending(valid[0], trouble)
	return r
}

// isRevoked reports whether revokeBelowSerial covers a serial. Any revocation covers one that is too high to count
// from.
func (f Facts) isRevoked(serial int64) bool {
	return serial < f.status.RevokedBelowSerial || (serial >= f.status.NextSerial && f.status.RevokedBelowSerial > 0)
}

func (f Facts) currentIsRevoked() bool {
	return f.status.CurrentKey != nil && f.isRevoked(f.status.CurrentKey.Serial)
}

// replacesAtOnce reports whether a stolen key that still works can be replaced with no wait at all.
func (f Facts) replacesAtOnce() bool {
	return f.currentIsRevoked() && !f.currentIsGone() && !f.Coder.Exhausted && !f.Coder.Queued &&
		f.mayCreate() && !f.waitToRetry().verdict.Exists()
}

// isCondemned reports whether a person has ordered a key's deletion: by revoking it, or by deleting its object.
func (f Facts) isCondemned(key identity) bool {
	return f.isRevoked(key.Serial) || (f.isDeleting() && !f.isRetained(key))
}
