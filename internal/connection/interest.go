package connection

import (
	"slices"
	"strings"

	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/keylist"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/internal/redact"
)

// Interest says which of Coder's keys an object needs to hear of.
type Interest struct {
	Owner keyname.Owner
	// Value is what the object's Secret holds, while that is not known to be a key of its own.
	Value redact.Secret
	// Others name keys that were handed to the object. With a name of our form come all keys of that owner.
	Others []string
}

// Part is what a list says about an Interest.
type Part struct {
	// List is nil if the list says nothing about the owner, not even that it has no keys.
	List *keylist.List
	// Own are the owner's keys as Coder listed them, and Match is the key that Value starts like, or nil.
	Own   []coder.Key
	Match *coder.Key
	// Complete is false if the list began before the connection knew of the interest, and so may lack some of it.
	Complete bool
}

// Select returns the part that an interest asks for. A nil list has none.
func (l *KeyList) Select(interest Interest) Part {
	if l == nil {
		return Part{}
	}
	part := Part{List: l.Of(interest.Owner), Own: l.KeysOf(interest.Owner), Complete: true}
	value := redact.Secret(strings.TrimSpace(string(interest.Value)))
	for i := 0; i < len(l.All) && (value != "" || len(interest.Others) > 0); i++ {
		key := &l.All[i]
		if key.Matches(value) {
			part.Match = key
		}
		owner, serial, ours := keyname.Parse(key.Name)
		if slices.ContainsFunc(interest.Others, func(name string) bool {
			other, _, _ := keyname.Parse(name)
			return name == key.Name || (ours && other == owner)
		}) {
			e, ok := l.find(owner, key.ID)
			if !ok {
				e = entry{Key: key, serial: serial, stillSince: l.Begun}
			}
			part.List.Others = append(part.List.Others, l.describe(e))
		}
	}
	return part
}
