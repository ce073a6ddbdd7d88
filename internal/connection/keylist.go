package connection

import (
	"slices"
	"time"

	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/keylist"
	"coder-key-operator/internal/keyname"
)

// KeyList is one successful list. It never changes once it is published.
type KeyList struct {
	coder.BuildInfo
	URL   string
	Tick  keylist.Tick
	Begun time.Time
	// All holds every key of the deployment, whoever made it.
	All []coder.Key

	byOwner map[keyname.Owner][]entry
}

// entry is a key with one of our names, and what successive lists have shown of its heartbeat.
type entry struct {
	*coder.Key
	serial int64
	// stillSince is when a list first showed this heartbeat, with no list failed or missed since.
	stillSince time.Time
	movedAt    time.Time
}

// index groups the keys by owner. Unbroken is the list just before, or nil if there was a failure or a gap between
// the two: an outage freezes heartbeats, so a still heartbeat means something only while Coder is seen to be up.
func (l *KeyList) index(unbroken *KeyList, ended time.Time) {
	l.byOwner = make(map[keyname.Owner][]entry, len(l.All))
	for i := range l.All {
		key := &l.All[i]
		owner, serial, ok := keyname.Parse(key.Name)
		if !ok {
			continue
		}
		now := entry{Key: key, serial: serial, stillSince: ended}
		if before, ok := unbroken.find(owner, key.ID); ok {
			now.movedAt = l.Begun
			if before.LastHeartbeat.Equal(key.LastHeartbeat) {
				now.stillSince, now.movedAt = before.stillSince, before.movedAt
			}
		}
		l.byOwner[owner] = append(l.byOwner[owner], now)
	}
}

func (l *KeyList) find(owner keyname.Owner, id string) (entry, bool) {
	if l != nil {
		for _, e := range l.byOwner[owner] {
			if e.ID == id {
				return e, true
			}
		}
	}
	return entry{}, false
}

// Of returns an owner's part of the list, with nothing derived from a key in it.
func (l *KeyList) Of(owner keyname.Owner) *keylist.List {
	list := &keylist.List{URL: l.URL, DeploymentID: l.DeploymentID, Tick: l.Tick, Begun: l.Begun}
	for _, e := range l.byOwner[owner] {
		list.Keys = append(list.Keys, l.describe(e))
	}
	return list
}

func (l *KeyList) describe(e entry) keylist.Key {
	return keylist.Key{
		Serial: e.serial, ID: e.ID, Name: e.Name, CreatedAt: e.CreatedAt,
		EverUsed: !e.LastHeartbeat.IsZero(), StillFor: l.Begun.Sub(e.stillSince), MovedAt: e.movedAt,
	}
}

// KeysOf returns an owner's keys as Coder listed them. A nil list has none.
func (l *KeyList) KeysOf(owner keyname.Owner) []coder.Key {
	if l == nil {
		return nil
	}
	var keys []coder.Key
	for _, e := range l.byOwner[owner] {
		keys = append(keys, *e.Key)
	}
	return keys
}

// sameKeys reports whether an owner has nothing new to learn. A heartbeat that merely moves is no news.
func (l *KeyList) sameKeys(other *KeyList, owner keyname.Owner) bool {
	mine := l.byOwner[owner]
	return len(mine) == len(other.byOwner[owner]) && !slices.ContainsFunc(mine, func(e entry) bool {
		before, ok := other.find(owner, e.ID)
		return !ok || other.describe(before).Use() != l.describe(e).Use()
	})
}

// continuedBy reports whether keys include one known to be in this list's deployment. IDs are random,
// so that proves that they come from the same one.
func (l *KeyList) continuedBy(keys []coder.Key, lastCreated string) bool {
	return l != nil && slices.ContainsFunc(keys, func(key coder.Key) bool {
		owner, _, _ := keyname.Parse(key.Name)
		_, known := l.find(owner, key.ID)
		return known || key.ID == lastCreated
	})
}
