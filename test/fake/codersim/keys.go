package codersim

import (
	"container/list"
	"net/http"
	"regexp"
	"slices"
	"time"

	"github.com/google/uuid"
)

const (
	keyLength    = 43
	prefixLength = 11
)

var keyNamePattern = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`)

// Key is a gateway key. Its JSON is an entry of Coder's list.
type Key struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	Prefix    string    `json:"key_prefix"`
	CreatedAt time.Time `json:"created_at"`
	// LastHeartbeatAt is zero until a gateway has connected with the key.
	LastHeartbeatAt time.Time `json:"last_heartbeat_at,omitzero"`
	Secret          string    `json:"-"`
	// HandMade is true for the keys of AddKey.
	HandMade bool `json:"-"`
}

type storedKey struct {
	Key
	place    *list.Element // nil once deleted
	gateways []*Gateway
}

// Keys returns every key, oldest first.
func (s *Server) Keys() []Key {
	s.lock()
	defer s.unlock()
	return s.allKeys()
}

// KeyBySecret returns the live key with this value.
func (s *Server) KeyBySecret(secret string) (Key, bool) {
	s.lock()
	defer s.unlock()
	key, ok := s.keysBySecret[secret]
	if !ok {
		return Key{}, false
	}
	return key.current(), true
}

// AddKey makes a key as an administrator would by hand. It panics if Coder would refuse the name.
func (s *Server) AddKey(name string) Key {
	s.lock()
	defer s.unlock()
	if !validKeyName(name) || s.keysByName[name] != nil {
		panic("codersim: key name is invalid or taken: " + name)
	}
	return s.insertKey(name, false)
}

// DeleteKey deletes a key as an administrator would, and reports whether it existed.
func (s *Server) DeleteKey(id string) bool {
	s.lock()
	defer s.unlock()
	return s.removeKey(id, false)
}

func validKeyName(name string) bool { return len(name) <= 64 && keyNamePattern.MatchString(name) }

// current returns the key with its heartbeat brought up to date.
func (k *storedKey) current() Key {
	k.gateways = slices.DeleteFunc(k.gateways, (*Gateway).catchUp)
	return k.Key
}

func (k *storedKey) beat(at time.Time) {
	if at.After(k.LastHeartbeatAt) {
		k.LastHeartbeatAt = at
	}
}

func (s *Server) allKeys() []Key {
	keys := make([]Key, 0, s.keys.Len())
	for e := s.keys.Front(); e != nil; e = e.Next() {
		keys = append(keys, e.Value.(*storedKey).current())
	}
	// They are in order already, unless the clock was set back.
	slices.SortStableFunc(keys, byAge)
	return keys
}

func byAge(a, b Key) int { return a.CreatedAt.Compare(b.CreatedAt) }

func (s *Server) insertKey(name string, viaAPI bool) Key {
	secret := s.newSecret(keyLength)
	key := Key{
		ID: s.newUUID(), Name: name, Prefix: secret[:prefixLength], CreatedAt: s.now, Secret: secret, HandMade: !viaAPI,
	}
	s.storeKey(key)
	s.emit(Event{Kind: KeyCreated, Key: key, ViaAPI: viaAPI})
	return key
}

func (s *Server) storeKey(key Key) {
	stored := &storedKey{Key: key}
	stored.place = s.keys.PushBack(stored)
	s.keysByID[key.ID], s.keysByName[key.Name], s.keysBySecret[key.Secret] = stored, stored, stored
}

func (s *Server) removeKey(id string, viaAPI bool) bool {
	key, ok := s.keysByID[id]
	if !ok {
		return false
	}
	s.emit(Event{Kind: KeyDeleted, Key: key.current(), ViaAPI: viaAPI})
	if s.listLag > 0 {
		s.deleted = append(s.deleted, deletedKey{key.Key, s.now})
	}
	s.keys.Remove(key.place)
	key.place = nil
	delete(s.keysByID, id)
	delete(s.keysByName, key.Name)
	delete(s.keysBySecret, key.Secret)
	return true
}

func (s *Server) createKey(r *request) answer {
	switch {
	case r.bodyErr != nil:
		return invalidJSON(r.bodyErr)
	case r.Name == "":
		return invalid(http.StatusBadRequest, "Validation failed.",
			`Validation failed for tag "required" with value: ""`)
	case !r.mayManageKeys():
		return forbidden
	case !validKeyName(r.Name):
		return invalidKeyName
	case s.keysByName[r.Name] != nil:
		return keyNameTaken
	}
	key := s.falsify(s.insertKey(r.Name, true), r.fault)
	return encode(http.StatusCreated, struct {
		Key
		Value string `json:"key"`
	}{key, key.Secret})
}

func (s *Server) listKeys(r *request) answer {
	if !r.mayManageKeys() {
		return forbidden
	}
	return encode(http.StatusOK, s.listedKeys())
}

func (s *Server) deleteKey(r *request) answer {
	id, err := uuid.Parse(r.ID)
	switch {
	case err != nil:
		return refuse(http.StatusBadRequest, "Invalid key ID.", err.Error())
	case !r.mayManageKeys():
		return forbidden
	case !s.removeKey(id.String(), true):
		return notFound
	}
	return noContent
}
