package memkube

import (
	"maps"
	"slices"
)

// Snapshot is a backup of etcd.
type Snapshot struct {
	stores [kinds]store
	log    [kinds][]Change
}

// Snapshot returns all objects as they are now.
func (a *API) Snapshot() (s Snapshot) {
	for kind := range kinds {
		s.stores[kind], s.log[kind] = maps.Clone(a.stores[kind]), slices.Clip(a.log[kind])
	}
	return s
}

// Restore puts all objects back as they were, with the same UIDs. No watch reports that, so every Cache must be
// given up. Later versions and UIDs are new ones, as after a restore that bumps etcd's revision.
func (a *API) Restore(s Snapshot) {
	for kind := range kinds {
		a.stores[kind], a.log[kind] = maps.Clone(s.stores[kind]), s.log[kind]
	}
}
