package codersim

import (
	"slices"
	"time"
)

// deletedKey is a key that a lagging list may still show.
type deletedKey struct {
	Key
	at time.Time
}

// SetListLag makes the key list show which keys there were that long ago, as a cache or a read replica does.
// A key that was deleted before this call does not come back. All other calls, and Keys, see the present.
func (s *Server) SetListLag(lag time.Duration) { s.reconfigure(func() { s.listLag = lag }) }

// listedKeys returns the keys that the list shows.
func (s *Server) listedKeys() []Key {
	keys := s.allKeys()
	if s.listLag == 0 {
		return keys
	}
	then := s.now.Add(-s.listLag)
	s.deleted = slices.DeleteFunc(s.deleted, func(key deletedKey) bool { return !key.at.After(then) })
	for _, key := range s.deleted {
		keys = append(keys, key.Key)
	}
	slices.SortStableFunc(keys, byAge)
	return slices.DeleteFunc(keys, func(key Key) bool { return key.CreatedAt.After(then) })
}
