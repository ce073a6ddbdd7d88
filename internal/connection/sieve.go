package connection

import (
	"slices"

	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/internal/loop"
	"coder-key-operator/internal/redact"
)

const (
	// maxFamily bounds the keys that are kept for one owner or one stem. An object has a handful.
	maxFamily = 200
	// maxGarbled bounds the unreadable entries that are told apart.
	maxGarbled = 100
)

// sieve reads a list as it arrives, and keeps only what is followed and a bounded rest. So memory goes with the
// number of our own keys, and not with the number of Coder's.
type sieve struct {
	list *KeyList
	// followed is true for a family that an object follows, and false if only a cleanup record does.
	followed map[family]bool
	isLive   func(keyname.Owner) bool
	spare    int
}

func newSieve(followers map[loop.Target]Interest, isLive func(keyname.Owner) bool, spare int) *sieve {
	s := &sieve{followed: make(map[family]bool, len(followers)), isLive: isLive, spare: spare, list: &KeyList{
		families: make(map[family][]*entry, len(followers)), whole: make(map[family]bool, len(followers)),
		stems: map[redact.Secret]int{}, damaged: map[family]bool{},
	}}
	for target, interest := range followers {
		for _, f := range append(interest.otherFamilies(), family{owner: interest.Owner}) {
			s.list.whole[f] = true
			s.followed[f] = s.followed[f] || target.Loop == loop.GatewayKeys
		}
		if stem := interest.Value; stem != "" { // Follow has kept no more.
			s.list.stems[stem] = maxFamily
		}
	}
	return s
}

func (s *sieve) add(key coder.Key) {
	l, f := s.list, familyOf(key.Name)
	l.length++
	if f.owner == "" && key.HasOddName() {
		s.noteGarbled(key.ID)
	}
	isTracked, isFollowed := s.followed[f]
	isTracked = isTracked || (f.owner != "" && s.isLive(f.owner))
	if !isTracked {
		l.untrackedCount++
	}
	// A key with no ID can be neither recognised nor deleted.
	isUsable := key.ID != "" && len(l.families[f]) < maxFamily
	isShown := !isTracked && len(l.untracked) < maxUntracked
	isKept := isUsable && (isFollowed || isShown || s.takeRoom(key, isTracked))
	switch {
	case isFollowed && !isKept:
		l.damaged[f] = true
	case isKept && !l.whole[f] && !l.dropped.mayHave(f):
		l.whole[f] = true
	case !isKept:
		delete(l.whole, f)
		l.dropped.add(f)
	}
	if !isKept && !isShown {
		return
	}
	e := &entry{Key: key}
	if isShown {
		l.untracked = append(l.untracked, e)
	}
	if l.kept = append(l.kept, e); isKept {
		l.families[f] = append(l.families[f], e)
	}
}

// takeRoom finds room for a key of a family that nobody follows: a Secret may hold it, or its object may follow soon.
func (s *sieve) takeRoom(key coder.Key, isTracked bool) (found bool) {
	switch stem := coder.Stem(key.Prefix); {
	case s.list.stems[stem] > 0:
		s.list.stems[stem]--
	case isTracked && s.spare > 0:
		s.spare--
	default:
		return false
	}
	return true
}

func (s *sieve) noteGarbled(id string) {
	if len(s.list.garbled) >= maxGarbled {
		id = ""
	}
	if !slices.Contains(s.list.garbled, id) {
		s.list.garbled = append(s.list.garbled, id)
	}
}
