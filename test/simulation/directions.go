package simulation

import (
	"strconv"
	"time"

	"coder-key-operator/test/fake/memkube"
)

// directions are for directed histories only: scenes too large for a random one, and what must be true at one moment.
var directions = []*action{
	{"create 30 objects", Use, false, func(w *world, name string) {
		for i := range 30 {
			w.createKey(name+strconv.Itoa(i), name+strconv.Itoa(i))
		}
	}},
	{"revoke the first key", People, false, editSpec(func(s *keySpec) { s.Rotation.RevokeBelowSerial = 1 })},
	{"wait until the replaced key is due", Clock, false, func(w *world, name string) {
		if object := w.key(name); object != nil && len(object.Status.RetiringKeys) > 0 {
			w.runUntil(object.Status.RetiringKeys[0].ReplacedAt.Add(time.Hour - time.Second))
		}
	}},
	{"expect no revoked key", Use, false, expectNoKey("P4", "is revoked", (*world).isOrdered)},
	{"expect no revoked key beside the other team", Use, false, expectNoKey("P7", "is revoked", (*world).isOrdered)},
	{"expect no handed-over key", Use, false, expectNoKey("P2", "is handed over", func(_ *world, key *keyFacts) bool {
		return key.heir != ""
	})},
	{"expect a working key", Use, false, func(w *world, name string) {
		if held := w.heldBy(name); held == nil || !held.alive || w.key(name).Status.KillSwitchGeneration != 0 {
			w.violate("P6", "%s has no working key: %s", name, describe(&w.key(name).Status))
		}
	}},
	{"expect conditions on every object", Use, false, func(w *world, _ string) {
		for _, object := range w.api.List(memkube.Keys, "") {
			if len(memkube.As[*key](object).Status.Conditions) == 0 {
				w.violate("P6", "%s has no conditions", nameOf(object))
			}
		}
	}},
	{"expect nothing left", Use, false, (*world).expectNothingLeft},
}

func expectNoKey(promise, what string, is func(*world, *keyFacts) bool) func(*world, string) {
	return func(w *world, _ string) {
		for _, key := range w.keys {
			if key.alive && is(w, key) {
				w.violate(promise, "key %s %s, and is still in Coder", key.Name, what)
			}
		}
	}
}

func (w *world) expectNothingLeft(string) {
	expectNoKey("P2", "is ours", func(_ *world, key *keyFacts) bool { return key.object != nil })(w, "")
	for _, token := range w.coders[0].Tokens() {
		if _, _, minted := w.tokensByID[token.ID].mintedBy(); minted {
			w.violate("P2", "token %s is still in Coder", token.Name)
		}
	}
	for kind := range memkube.Workloads {
		for _, object := range w.api.List(kind, "") {
			w.violate("P6", "%s %s is left", kind, nameOf(object))
		}
	}
}
