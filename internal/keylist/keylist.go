// Package keylist describes what Coder's key list says about one object.
// It holds no key and nothing derived from one.
package keylist

import (
	"slices"
	"time"

	"coder-key-operator/api/v1alpha1"
)

const (
	// UnusedAfter is how long a heartbeat must stand still. Coder moves it each minute.
	UnusedAfter = 3 * time.Minute
	// MaxAge is the age at which a list no longer describes the present.
	MaxAge = 45 * time.Second
)

// Tick orders lists against what the process has seen. Unlike a clock, it neither stands still nor jumps.
type Tick uint64

// List is one object's part of a key list.
type List struct {
	URL, DeploymentID string
	Tick              Tick
	Begun             time.Time
	// Keys have the object's own names.
	Keys []Key
	// Others are those that were handed to the object, and their siblings.
	Others []Key
	// Garbled are the IDs of entries that may be the object's, but could not be read. "" stands for any ID.
	Garbled []string
}

// MayHide reports whether a key that is not among Keys may exist all the same. An empty ID asks about any key.
func (l *List) MayHide(id string) bool {
	return slices.Contains(l.Garbled, id) || slices.Contains(l.Garbled, "")
}

// Key is a key that Coder lists.
type Key struct {
	// Serial is 0 for a key whose name is not of our form.
	Serial    int64
	ID, Name  string
	CreatedAt time.Time
	// EverUsed is true if the key has a heartbeat.
	EverUsed bool
	// StillFor is how long the heartbeat has not moved while lists kept succeeding.
	StillFor time.Duration
	// MovedAt is when the heartbeat was last seen to move.
	MovedAt time.Time
}

// IsUnused reports whether no gateway is connected with the key. Until lists have shown that, one may be.
func (k Key) IsUnused() bool { return !k.EverUsed || k.StillFor >= UnusedAfter }

// IsUsedSince reports whether a gateway has been seen to use the key at or after t, and still may.
func (k Key) IsUsedSince(t time.Time) bool { return !k.MovedAt.Before(t) && !k.IsUnused() }

// Use is what the heartbeat shows. It is empty until the heartbeat has been seen to move, or to stand still for long.
func (k Key) Use() v1alpha1.KeyUse {
	switch {
	case !k.EverUsed:
		return v1alpha1.UseNever
	case k.IsUnused():
		return v1alpha1.UseUnused
	case !k.MovedAt.IsZero():
		return v1alpha1.UseInUse
	}
	return ""
}

// Find returns the key with an ID.
func Find(keys []Key, id string) (Key, bool) {
	if i := slices.IndexFunc(keys, func(key Key) bool { return key.ID == id }); i >= 0 {
		return keys[i], true
	}
	return Key{}, false
}

// UseOf returns the use of the key with an ID. It keeps what was known until the lists show better,
// so that a restart of the operator writes nothing.
func UseOf(keys []Key, id string, known v1alpha1.KeyUse) v1alpha1.KeyUse {
	switch key, listed := Find(keys, id); {
	case listed && key.Use() != "":
		return key.Use()
	case listed && known == v1alpha1.UseNever:
		return v1alpha1.UseInUse
	case listed && known == v1alpha1.UseGone:
		return ""
	}
	return known
}

// UseOfOther is UseOf for a key among Others. One that the list lacks, and cannot hide, is gone.
func (l *List) UseOfOther(id string, known v1alpha1.KeyUse) v1alpha1.KeyUse {
	if _, listed := Find(l.Others, id); !listed && !l.MayHide(id) {
		return v1alpha1.UseGone
	}
	return UseOf(l.Others, id, known)
}
