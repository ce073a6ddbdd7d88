package connection

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/keylist"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/internal/loop"
	"coder-key-operator/internal/redact"
)

// Interest says which of Coder's keys an object or a cleanup record needs to hear of.
type Interest struct {
	Owner keyname.Owner
	// Value is what the object's Secret holds, while that is not known to be a key of its own.
	Value redact.Secret
	// Others name keys that were handed to the object. With a name of our form come all keys of that owner.
	Others []string
}

// otherFamilies returns the families of Others, each once.
func (i Interest) otherFamilies() []family {
	var families []family
	for _, name := range i.Others {
		if f := familyOf(name); !slices.Contains(families, f) {
			families = append(families, f)
		}
	}
	return families
}

// stem returns the start of Value, by which its key is found, or "" if it is too short to be one.
func (i Interest) stem() redact.Secret {
	return coder.Stem(redact.Secret(strings.TrimSpace(string(i.Value))))
}

// Follow has lists keep an object's keys, and has it woken whenever they change. It replaces what the object followed
// before, on any connection. Call it before View, and no change is missed.
func (c *Connection) Follow(object types.NamespacedName, interest Interest) {
	c.registry.follow(loop.Target{Loop: loop.GatewayKeys, Name: object}, c, interest)
}

// FollowRecord is Follow for a cleanup record.
func (c *Connection) FollowRecord(record types.NamespacedName, interest Interest) {
	c.registry.follow(loop.Target{Loop: loop.CleanupRecords, Name: record}, c, interest)
}

// Unfollow forgets an object that is gone.
func (r *Registry) Unfollow(object types.NamespacedName) {
	r.follow(loop.Target{Loop: loop.GatewayKeys, Name: object}, nil, Interest{})
}

// UnfollowRecord forgets a cleanup record that is gone.
func (r *Registry) UnfollowRecord(record types.NamespacedName) {
	r.follow(loop.Target{Loop: loop.CleanupRecords, Name: record}, nil, Interest{})
}

// follow moves a follower to a connection, or to none. Only the follower's own reconcile calls it.
func (r *Registry) follow(target loop.Target, to *Connection, interest Interest) {
	r.mu.Lock()
	from := r.followed[target]
	if r.followed[target] = to; to == nil {
		delete(r.followed, target)
	}
	r.mu.Unlock()

	if from != nil && from != to {
		from.mu.Lock()
		delete(from.followers, target)
		from.mu.Unlock()
	}
	if to != nil {
		// Only the stem is kept, because a Secret may hold a megabyte.
		interest.Value = redact.Secret(strings.Clone(string(interest.stem())))
		to.mu.Lock()
		to.followers[target] = interest
		to.mu.Unlock()
	}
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
	own := family{owner: interest.Owner}
	if l == nil || !l.covers(own) {
		return Part{}
	}
	list := &keylist.List{URL: l.URL, DeploymentID: l.DeploymentID, Tick: l.Tick, Begun: l.Begun, Garbled: l.garbled}
	part := Part{List: list, Complete: true}
	for _, e := range l.families[own] {
		list.Keys, part.Own = append(list.Keys, l.describe(e)), append(part.Own, e.Key)
	}
	for _, f := range interest.otherFamilies() {
		part.Complete = part.Complete && l.covers(f)
		for _, e := range l.families[f] {
			list.Others = append(list.Others, l.describe(e))
		}
	}
	if slices.ContainsFunc(append(interest.otherFamilies(), own), func(f family) bool { return l.damaged[f] }) {
		list.Garbled = []string{""}
	}
	if stem := interest.stem(); stem != "" {
		part.Match = l.match(redact.Secret(strings.TrimSpace(string(interest.Value))))
		_, wanted := l.stems[stem]
		part.Complete = part.Complete && (part.Match != nil || wanted || l.dropped.isEmpty())
	}
	return part
}
