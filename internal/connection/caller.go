package connection

import "coder-key-operator/internal/loop"

// Caller has a target's turns during one pass.
//
// Invariant (P7): a turn outlives a pass only if that pass asked for it in vain. So nobody waits behind a target that
// no longer wants one, and the pass that a turn wakes either uses it or passes it on.
type Caller struct {
	registry  *Registry
	target    loop.Target
	turns     [Lanes]*Turn
	isRefused [Lanes]bool
}

// CallerFor begins a pass, with the places that the last one kept. Close must follow, whatever becomes of the pass.
func (r *Registry) CallerFor(target loop.Target) *Caller {
	r.mu.Lock()
	defer r.mu.Unlock()
	caller := &Caller{registry: r, target: target, turns: r.places[target]}
	delete(r.places, target)
	return caller
}

// TakeTurn returns nil if the rate limit or the target's share has no room. The target is woken when it has the turn.
func (k *Caller) TakeTurn(c *Connection, lane Lane) *Turn {
	t := k.turns[lane]
	if t != nil && (t.connection != c || t.isBlocked()) {
		t.End()
	}
	if t == nil || t.is(ended) {
		t = c.join(k.target, lane)
	}
	if k.turns[lane], k.isRefused[lane] = t, !t.is(held); k.isRefused[lane] {
		return nil
	}
	return t
}

// Close ends every turn but those that the target is to be woken for.
func (k *Caller) Close() {
	var places [Lanes]*Turn
	for lane, t := range k.turns {
		if k.isRefused[lane] {
			places[lane] = t
		} else if t != nil {
			t.End()
		}
	}
	if k.isRefused != [Lanes]bool{} {
		k.registry.mu.Lock()
		defer k.registry.mu.Unlock()
		k.registry.places[k.target] = places
	}
}
