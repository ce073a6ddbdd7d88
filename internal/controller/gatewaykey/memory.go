package gatewaykey

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/keylist"
	"coder-key-operator/internal/lifecycle"
	"coder-key-operator/internal/timing"
)

// memory is what this process has seen of one object and status does not hold. Losing it costs time, never safety.
type memory struct {
	attempt *lifecycle.Attempt
	known   []knownKey
	deletes deletes
	rollout lifecycle.Rollout
	// orderedAt is when the rollout was ordered, and waitingSince when a step first had to wait.
	orderedAt, waitingSince time.Time
	// secretVersion is the Secret's as the API server last showed it, or nil until it has.
	secretVersion *string
	need          *need
	brake         brake
}

// knowsNewerSecret reports whether a live read has outdated a Secret from the cache. Deciding from each in turn
// would never end.
func (m *memory) knowsNewerSecret(cached *corev1.Secret) bool {
	version := versionOf(cached)
	return m.secretVersion != nil && *m.secretVersion != version && !isNewer(version, *m.secretVersion)
}

// knownKey is a key that status names.
type knownKey struct {
	lifecycle.Sighting
	serial int64
	// revoked is part of what we know, because a list counts only if it is newer than that.
	revoked bool
	since   keylist.Tick
}

// sight notes what status and a list, which may be nil, say of the keys, and returns what that adds up to.
func (m *memory) sight(
	status *v1alpha1.CoderAIGatewayKeyStatus, list *keylist.List, tick keylist.Tick,
) map[int64]lifecycle.Sighting {
	before, sightings := m.known, map[int64]lifecycle.Sighting{}
	m.known = nil
	note := func(key v1alpha1.CoderAIGatewayKeyIdentity, revoked bool) {
		known := knownKey{Sighting: lifecycle.Sighting{ID: key.ID}, serial: key.Serial, revoked: revoked, since: tick}
		for _, old := range before {
			if old.ID != key.ID || old.serial != key.Serial {
				continue
			}
			if known.EverListed = old.EverListed; old.revoked == revoked {
				known.since = old.since
			}
		}
		if list != nil {
			isIt := func(listed keylist.Key) bool { return listed.ID == key.ID && listed.Serial == key.Serial }
			known.ListIsNewer = list.Tick > known.since
			known.EverListed = known.EverListed || slices.ContainsFunc(list.Keys, isIt)
		}
		m.known, sightings[key.Serial] = append(m.known, known), known.Sighting
	}
	for _, key := range status.RetiringKeys {
		note(key.Identity(), false)
	}
	if current := status.CurrentKey; current != nil {
		note(current.Identity(), current.Gone)
	}
	return sightings
}

// hasOldList reports whether the latest list began too early to say anything of some key.
func (m *memory) hasOldList() bool {
	return slices.ContainsFunc(m.known, func(key knownKey) bool { return !key.ListIsNewer })
}

// deletes remembers, by key ID, the deletes that no list has confirmed yet.
type deletes struct {
	results map[string]lifecycle.DeleteResult
	tries   map[string]try
}

type try struct {
	count int
	tick  keylist.Tick
}

var stillListed = condition.New(v1alpha1.ReasonCoderUnavailable,
	"Coder still lists a key that it reported as deleted. The operator keeps trying; check any proxy in between.")

// note records an answer. An empty problem means that the key is gone.
func (d *deletes) note(
	key keylist.Key, problem condition.Verdict, notBefore time.Time, tick keylist.Tick, now time.Time,
) {
	if d.results == nil {
		d.results, d.tries = map[string]lifecycle.DeleteResult{}, map[string]try{}
	}
	count := d.tries[key.ID].count + 1
	retryAt := timing.Latest(now.Add(timing.Backoff(count, time.Minute)), notBefore)
	d.results[key.ID] = lifecycle.DeleteResult{Serial: key.Serial, Problem: problem, RetryAt: retryAt}
	d.tries[key.ID] = try{count, tick}
}

// check holds the deletes against a list that began after them.
func (d *deletes) check(list *keylist.List, isComplete bool, now time.Time) {
	for id, result := range d.results {
		isIt := func(key keylist.Key) bool { return key.ID == id }
		switch isListed := slices.ContainsFunc(list.Keys, isIt) || slices.ContainsFunc(list.Others, isIt); {
		case list.Tick <= d.tries[id].tick:
		case isListed && !result.Problem.Exists():
			result.RetryAt = now.Add(timing.Backoff(d.tries[id].count, time.Minute))
			result.Problem = stillListed
			d.results[id] = result
		case !isListed && isComplete && !now.Before(result.RetryAt):
			delete(d.results, id)
			delete(d.tries, id)
		}
	}
}

// without returns a list less the keys that Coder has said since that it deleted.
func (d *deletes) without(list *keylist.List) *keylist.List {
	if len(d.results) == 0 {
		return list
	}
	isGone := func(key keylist.Key) bool {
		result, tried := d.results[key.ID]
		return tried && !result.Problem.Exists()
	}
	shorter := *list
	shorter.Keys = slices.DeleteFunc(slices.Clone(list.Keys), isGone)
	shorter.Others = slices.DeleteFunc(slices.Clone(list.Others), isGone)
	return &shorter
}
