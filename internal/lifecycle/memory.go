package lifecycle

import (
	"maps"
	"slices"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/keylist"
	"coder-key-operator/internal/timing"
)

// Memory is what this process has seen of one object and status does not hold. A decision only reads it.
// Every rule is safe with an empty memory.
type Memory struct {
	// Attempt is the outcome of the latest attempt to issue a key that did not reach the Secret.
	Attempt *Attempt
	Restart *RestartProgress
	Deletes Deletes

	// known says since when the process has known each key in status.
	known []knownKey
	need  *need
}

// knownKey includes revoked, because what a list says about a key counts only if it is newer than what we knew.
type knownKey struct {
	id      string
	serial  int64
	revoked bool
	since   keylist.Tick
}

// need is the moment at which the object was seen to need a list: before it replaces a key, or before it goes.
type need struct {
	generation, nextSerial int64
	since                  keylist.Tick
}

// Outcome classifies an attempt that did not reach the Secret.
type Outcome int

// The outcomes.
const (
	// Uncertain: the key may exist, or may yet appear.
	Uncertain Outcome = iota
	// Refused: certainly nothing was created.
	Refused
	Mismatched
	// WriteFailed and WriteRefused: the key exists, and its value is lost.
	WriteFailed
	WriteRefused
)

// Attempt describes an attempt that did not reach the Secret.
type Attempt struct {
	Serial  int64
	Outcome Outcome
	// Reason is set if the outcome is Refused.
	Reason     v1alpha1.Reason
	Message    string
	RetryAfter time.Duration
}

// RestartProgress is how far a round of restarts has come.
type RestartProgress struct {
	Serial int64
	Round  int32
	// Restarted names workloads, and Refused says why others could not be rolled.
	Restarted, Refused []string
	Finished           bool
	Failures           int
	RetryAt            time.Time
}

// Observe brings the memory up to date. It precedes every decision.
func (m *Memory) Observe(status *v1alpha1.CoderAIGatewayKeyStatus, list *keylist.List, tick keylist.Tick, now time.Time) {
	known := make([]knownKey, 0, 1+len(status.RetiringKeys))
	know := func(key v1alpha1.CoderAIGatewayKeyIdentity, revoked bool) {
		since, ok := m.knownSince(key, revoked)
		if !ok {
			since = tick
		}
		known = append(known, knownKey{key.ID, key.Serial, revoked, since})
	}
	if current := status.CurrentKey; current != nil {
		know(current.CoderAIGatewayKeyIdentity, current.Revoked)
	}
	for _, key := range status.RetiringKeys {
		know(key.CoderAIGatewayKeyIdentity, false)
	}
	m.known = known
	if list != nil {
		m.Deletes.Observe(list, now)
	}
}

func (m *Memory) knownSince(identity v1alpha1.CoderAIGatewayKeyIdentity, revoked bool) (keylist.Tick, bool) {
	for _, key := range m.known {
		if key.id == identity.ID && key.serial == identity.Serial && key.revoked == revoked {
			return key.since, true
		}
	}
	return 0, false
}

// RestartOf returns the progress of a key's round of restarts, or a fresh one if the memory is of another.
func (m *Memory) RestartOf(serial int64, round int32) *RestartProgress {
	if m.Restart != nil && m.Restart.Serial == serial && m.Restart.Round == round {
		return m.Restart
	}
	return &RestartProgress{Serial: serial, Round: round}
}

// NoteNeed carries out the step of that name.
func (m *Memory) NoteNeed(generation, nextSerial int64, tick keylist.Tick) {
	m.need = &need{generation, nextSerial, tick}
}

// ForgetNeed makes the next need wait for a list of its own.
func (m *Memory) ForgetNeed() { m.need = nil }

// Deletes remembers, by key ID, the deletes that no list has confirmed yet.
type Deletes map[string]DeleteResult

// DeleteResult is how the latest delete of a key went.
type DeleteResult struct {
	// Gone is true if Coder said that the key is gone.
	Gone    bool
	Problem condition.Verdict
	RetryAt time.Time

	serial   int64
	tick     keylist.Tick
	failures int
}

// Note records an answer. An empty problem means that the key is gone.
func (d *Deletes) Note(key keylist.Key, problem condition.Verdict, retryAfter time.Duration, tick keylist.Tick, now time.Time) {
	if *d == nil {
		*d = Deletes{}
	}
	failures := (*d)[key.ID].failures + 1
	wait := max(timing.Backoff(failures, time.Minute), retryAfter)
	(*d)[key.ID] = DeleteResult{Gone: !problem.Exists(), Problem: problem, RetryAt: now.Add(wait), serial: key.Serial, tick: tick, failures: failures}
}

// Observe checks the deletes against a list that began after them.
func (d Deletes) Observe(list *keylist.List, now time.Time) {
	maps.DeleteFunc(d, func(id string, result DeleteResult) bool {
		return list.Tick > result.tick && !slices.ContainsFunc(list.Keys, func(key keylist.Key) bool { return key.ID == id })
	})
	for id, result := range d {
		if result.Gone && list.Tick > result.tick {
			result.Gone, result.RetryAt = false, now.Add(timing.Backoff(result.failures, time.Minute))
			result.Problem = condition.New(v1alpha1.ReasonCoderUnavailable,
				"Coder still lists a key that it reported as deleted. The operator keeps trying; check any proxy in between.")
			d[id] = result
		}
	}
}
