package cli

import (
	"cmp"
	"slices"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/internal/record"
)

// How audit sorts the keys that no object tracks. Nothing here makes a request.

// origin says what a group of keys was issued for, as far as this cluster can tell.
type origin string

const (
	// originHand is a key that no operator named.
	originHand origin = "ByHand"
	// originFormerSelf is the object that one here was, before it was restored or re-created.
	originFormerSelf origin = "FormerSelf"
	// originElsewhere is an object in another cluster: a gateway is connected with one of its keys.
	originElsewhere origin = "Elsewhere"
	// originUnknown is an object that is gone, or that is in another cluster and has no gateway running.
	originUnknown origin = "Unknown"
)

// keyAction is what is to be done about a key.
type keyAction string

const (
	actionNone keyAction = "None"
	// actionWait is for a key whose use is not known yet.
	actionWait keyAction = "Wait"
	// actionRetiring is for a key that the operator is going to delete.
	actionRetiring keyAction = "Retiring"
	// actionAdopt is for a key that adopt --retire-old would hand to the operator.
	actionAdopt keyAction = "Adopt"
	// actionTrace is for a key that is or may be in use, by nobody who is known here.
	actionTrace  keyAction = "Trace"
	actionDelete keyAction = "Delete"
)

func (a keyAction) isFinding() bool { return a == actionAdopt || a == actionTrace || a == actionDelete }

// quietPeriod is how long a key must have lain idle before audit suggests deleting it. A shorter pause may be a
// gateway's restart, or the time between making a key and deploying it.
const quietPeriod = time.Hour

// untrackedKey is a key in Coder with audit's verdict on it.
type untrackedKey struct {
	URL string `json:"url"`
	v1alpha1.CoderUntrackedKey
	// IssuedFor is the UID, without dashes, of the object in the key's name.
	IssuedFor keyname.Owner `json:"issuedFor,omitempty"`
	Origin    origin        `json:"origin"`
	// Object is the namespace/name of the object here whose former self it was, or that it was handed to.
	Object string `json:"object,omitempty"`
	// Revived is true if a restore of Coder's database may have brought the key back.
	Revived bool      `json:"revived,omitempty"`
	Action  keyAction `json:"action"`
}

// heir is an object here whose Secret holds, or held, a key that is not the object's own.
type heir struct {
	key *keyObject
	// keyName is that key.
	keyName string
}

// hasMovedOn reports whether the object has a key of its own, and no consumer is known to be on another.
func (h heir) hasMovedOn() bool { return h.key.Status.HandedOverKey != nil && isRolloutOver(h.key) }

// keyFacts are what the cluster knows about the untracked keys of one Coder.
type keyFacts struct {
	url  string
	keys []v1alpha1.CoderUntrackedKey
	// fresh is true if the operator keeps the list up to date, and whole if the list is not cut short.
	fresh, whole bool
	heirs        []heir
	// records are the cleanup records for this Coder.
	records []record.Record
	// restoredTo is the time of a backup that Coder's database was restored from, or zero.
	restoredTo, now time.Time
}

// groups returns the keys by the object that they were issued for, oldest first. A hand-made key stands alone.
func (f keyFacts) groups() [][]untrackedKey {
	var groups [][]untrackedKey
	for _, listed := range f.keys {
		owner, _, _ := keyname.Parse(listed.Name)
		key := untrackedKey{URL: f.url, CoderUntrackedKey: listed, IssuedFor: owner}
		i := slices.IndexFunc(groups, func(group []untrackedKey) bool { return group[0].IssuedFor == owner })
		if owner == "" || i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], key)
	}
	for i, group := range groups {
		groups[i] = f.judged(group)
	}
	return groups
}

func (f keyFacts) judged(group []untrackedKey) []untrackedKey {
	heir := f.heirOf(group[0])
	judged := slices.Clone(group)
	for i := range judged {
		key := &judged[i]
		key.Origin, key.Revived = originOf(group, heir), !f.restoredTo.IsZero() && !key.CreatedAt.After(f.restoredTo)
		if heir != nil {
			key.Object = heir.key.Namespace + "/" + heir.key.Name
		}
		key.Action = f.actionFor(*key, group, heir)
	}
	return judged
}

// heirOf prefers an heir that still depends on the key, if there are several.
func (f keyFacts) heirOf(key untrackedKey) *heir {
	var best *heir
	for _, h := range f.heirs {
		_, sibling := key.IssuedFor.Serial(h.keyName)
		if (sibling || h.keyName == key.Name) && (best == nil || best.hasMovedOn()) {
			best = &h
		}
	}
	return best
}

func originOf(group []untrackedKey, heir *heir) origin {
	owner := group[0].IssuedFor
	inUseAbove := func(floor int64) bool {
		return slices.ContainsFunc(group, func(key untrackedKey) bool {
			serial, _ := owner.Serial(key.Name)
			return key.Use == v1alpha1.UseInUse && serial > floor
		})
	}
	switch {
	case owner == "":
		return originHand
	case heir == nil && inUseAbove(-1):
		return originElsewhere
	case heir == nil:
		return originUnknown
	}
	// A key in use that is newer than the restored one shows that the original lives on, and this is its copy.
	if restored, _ := owner.Serial(heir.keyName); heir.hasMovedOn() && inUseAbove(restored) {
		return originElsewhere
	}
	return originFormerSelf
}

// actionFor keeps the invariant (P1) that no key which is or may be in use gets actionDelete.
func (f keyFacts) actionFor(key untrackedKey, group []untrackedKey, heir *heir) keyAction {
	unknown := slices.ContainsFunc(group, func(key untrackedKey) bool { return key.Use == "" })
	// An idle key may be the next of an object whose gateways are on a sibling, also one beyond the end of the list.
	idle := f.fresh && (f.whole || key.Origin == originHand) && !slices.ContainsFunc(group, f.mayBeInUse)
	switch {
	case f.isRetiring(key, heir):
		return actionRetiring
	case key.Origin == originElsewhere && !key.Revived:
		return actionNone
	case heir != nil && heir.canRetire():
		return actionAdopt
	case key.Origin == originUnknown && unknown && !key.Revived:
		return actionWait
	case idle && (heir == nil || heir.hasMovedOn()):
		return actionDelete
	default:
		return actionTrace
	}
}

// canRetire reports whether adopt --retire-old is still to be done, and has a key to go by.
func (h heir) canRetire() bool {
	old := h.key.Status.HandedOverKey
	return old == nil || (!old.Inherited && old.Use != v1alpha1.UseGone)
}

func (f keyFacts) isRetiring(key untrackedKey, heir *heir) bool {
	inherited := heir != nil && slices.ContainsFunc(heir.key.Status.InheritedKeys,
		func(inherited v1alpha1.CoderAIGatewayKeyInherited) bool { return inherited.ID == key.ID })
	return inherited || slices.ContainsFunc(f.records, func(r record.Record) bool { return r.Covers(key.Name) })
}

func (f keyFacts) mayBeInUse(key untrackedKey) bool {
	var idleSince time.Time
	switch {
	case key.Use == v1alpha1.UseNever:
		idleSince = key.CreatedAt.Time
	case key.Use == v1alpha1.UseUnused && key.LastUsedAt != nil:
		idleSince = key.LastUsedAt.Time
	}
	return f.now.Sub(cmp.Or(idleSince, f.now)) < quietPeriod
}
