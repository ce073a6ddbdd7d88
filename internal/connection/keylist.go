package connection

import (
	"slices"
	"time"

	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/keylist"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/internal/redact"
)

// KeyList is what the sieve kept of one successful list. It never changes once it is published.
type KeyList struct {
	coder.BuildInfo
	URL   string
	Tick  keylist.Tick
	Begun time.Time

	// length counts all entries, also those that were dropped.
	length int
	// kept has the entries of families and of untracked, oldest first.
	kept     []*entry
	families map[family][]*entry
	// whole are the families of which nothing was dropped, as with all that were followed when the list began.
	// Of the rest, dropped can tell only that a family has no keys.
	whole   map[family]bool
	dropped filter
	// stems are those of the values that were followed, each with the room that is left for keys that start so.
	stems map[redact.Secret]int

	// garbled are the IDs of entries whose names could not be read, as in keylist.List.
	garbled []string
	// damaged are the followed families that lack a key, because it had no ID or was one too many.
	damaged map[family]bool

	// untracked are the oldest keys that belong to no object.
	untracked      []*entry
	untrackedCount int32
}

// family is the keys that are kept or dropped together: all of one owner, or the one with a name not of our form.
type family struct {
	owner keyname.Owner
	name  string
}

func familyOf(name string) family {
	if owner, _, ours := keyname.Parse(name); ours {
		return family{owner: owner}
	}
	return family{name: name}
}

// entry is a key, and what successive lists have shown of its heartbeat.
type entry struct {
	coder.Key
	// stillSince is when a list first showed this heartbeat, with no list failed or missed since.
	stillSince time.Time
	movedAt    time.Time
}

// covers reports whether the list kept every key of a family. For an owner with no keys, it nearly always did.
func (l *KeyList) covers(f family) bool { return l.whole[f] || !l.dropped.mayHave(f) }

func (l *KeyList) find(key coder.Key) *entry {
	if l != nil {
		for _, e := range l.families[familyOf(key.Name)] {
			if e.ID == key.ID {
				return e
			}
		}
	}
	return nil
}

func (l *KeyList) match(value redact.Secret) *coder.Key {
	for _, e := range l.kept {
		if e.ID != "" && e.Matches(value) {
			return new(e.Key)
		}
	}
	return nil
}

// trackHeartbeats compares with unbroken, the list just before. That is nil if there was a failure or a gap between
// the two: an outage freezes heartbeats, so a still heartbeat means something only while Coder is seen to be up.
func (l *KeyList) trackHeartbeats(unbroken *KeyList, ended time.Time) {
	for _, e := range l.kept {
		e.stillSince = ended
		// A heartbeat that cannot be read is seen neither to move nor to stand still.
		if before := unbroken.find(e.Key); before != nil && !e.OddHeartbeat && !before.OddHeartbeat {
			e.movedAt = l.Begun
			if before.LastHeartbeat.Equal(e.LastHeartbeat) {
				e.stillSince, e.movedAt = before.stillSince, before.movedAt
			}
		}
	}
}

// describe leaves out all that is derived from the key.
func (l *KeyList) describe(e *entry) keylist.Key {
	_, serial, _ := keyname.Parse(e.Name)
	return keylist.Key{
		Serial: serial, ID: e.ID, Name: e.Name, CreatedAt: e.CreatedAt,
		EverUsed: e.OddHeartbeat || !e.LastHeartbeat.IsZero(), StillFor: l.Begun.Sub(e.stillSince), MovedAt: e.movedAt,
	}
}

// sameKeys reports whether a follower has nothing new to learn.
func (l *KeyList) sameKeys(other *KeyList, interest Interest) bool {
	for _, f := range append(interest.otherFamilies(), family{owner: interest.Owner}) {
		if l.damaged[f] != other.damaged[f] || !l.sameEntries(other, l.families[f], other.families[f]) {
			return false
		}
	}
	// An entry that hid a key may have gone, which proves the key gone.
	return !slices.ContainsFunc(other.garbled, func(id string) bool { return !slices.Contains(l.garbled, id) })
}

// sameEntries compares presence and use. A heartbeat that merely moves is no news, nor is the order of the list.
func (l *KeyList) sameEntries(other *KeyList, mine, theirs []*entry) bool {
	return len(mine) == len(theirs) && !slices.ContainsFunc(mine, func(e *entry) bool {
		i := slices.IndexFunc(theirs, func(before *entry) bool { return before.ID == e.ID })
		return i < 0 || other.describe(theirs[i]).Use() != l.describe(e).Use()
	})
}
