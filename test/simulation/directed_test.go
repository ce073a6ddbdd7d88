package simulation

import (
	"maps"
	"slices"
	"testing"
	"time"
)

// anywhere, as the call of a Strike, stands for each of an episode's first calls in turn.
const (
	anywhere   = -1
	firstCalls = 20
)

const pausePastSettling = "leader pauses past the settle window"

var (
	inUse   = Episode{Action: "create", Wait: 20 * time.Second}
	rotated = Episode{Action: "trigger", Wait: 7 * time.Minute}
)

// corners are where one safeguard alone keeps a promise. Random histories seldom get there.
var corners = map[string][]Episode{
	"a paused leader rolls a workload after the next rotation": {
		issued, {Action: "trigger", Wait: time.Minute, Faults: []Strike{{anywhere, pausePastSettling}}}, rotated,
	},
	"a paused leader writes a key that has been swept": {
		issued, {Action: "trigger", Wait: time.Second, Faults: []Strike{{anywhere, pausePastSettling}}}, {Action: "suspend or resume", Wait: 7 * time.Minute},
	},
	"a paused leader sweeps tokens during the next renewal": {
		{Action: "the token falls due", Wait: pastSettling - 5*time.Second, Faults: []Strike{{anywhere, pausePastSettling}}},
		{Action: "connect", Wait: time.Minute, Faults: []Strike{{anywhere, "Coder hangs"}}},
	},
	"the Secret is rolled back behind a stale cache": {
		inUse, rotated, {Action: "every cache stops for an hour"}, {Action: "roll the Secret back", Wait: 70 * time.Minute},
	},
	"a trigger follows a deletion in Coder before any list": {inUse, {Action: "delete the key in Coder"}, rotated},
	"a key is deleted in Coder while all is quiet":          {inUse, {Action: "delete the key in Coder", Wait: time.Minute}},
	"an outage freezes the heartbeat of a replaced key": {
		inUse, {Action: "restart no consumers"}, {Action: "trigger", Wait: 70 * time.Minute}, {Action: "Coder is down for 4 minutes", Wait: 7 * time.Minute},
	},
	"a proxy answers the delete of a stolen key": {
		inUse, {Action: "revoke", Wait: time.Minute, Faults: []Strike{{anywhere, "a proxy answers 404"}}},
	},
	"the control plane moves to another Coder": {inUse, {Action: "connect to another Coder", Wait: time.Minute}},
	"a move to another Coder is undone": {
		inUse, {Action: "the token falls due", Wait: time.Minute}, {Action: "connect to another Coder", Wait: time.Minute},
		{Action: "put the previous connection Secret back", Wait: time.Minute, Faults: []Strike{{anywhere, "Coder applies, and the answer is lost"}}},
	},
	"an object is suspended before a trigger":   {issued, {Action: "suspend or resume"}, rotated},
	"an object loses its status and is deleted": {inUse, {Action: "lose the status", Wait: time.Minute}, {Action: "delete", Wait: time.Minute}},
	"hand-made keys have names like ours":       {issued, {Action: "make keys with names like ours", Wait: 7 * time.Minute}},
	"keys are forbidden before a trigger":       {issued, {Action: "turn allowKeys off or on", Wait: time.Second}, rotated},
	"an object is deleted under Retain":         {issued, {Action: "retain"}, {Action: "delete", Wait: time.Minute}},
	"an object outlasts its control plane":      {issued, {Action: "delete the control plane", Wait: 7 * time.Minute}, {Action: "delete"}},
	"a replaced key is put back, and the object is deleted under Retain": {
		issued, {Action: "retain", Wait: time.Second}, {Action: "trigger"},
		{Action: "roll the Secret back", Wait: time.Second, Faults: []Strike{{1, "delete"}}},
	},
	"a create lands after its object has gone": {
		{Action: "create", Wait: 20 * time.Second, Faults: []Strike{{0, "Coder applies after the settle window"}}}, {Action: "delete"},
	},
}

// regressions once broke a promise.
var regressions = map[string][]Episode{
	"a key that was given its predecessor's ID is not reported as deleted with it": {
		{Action: "create"}, {Action: "connect to another Coder"}, {Action: "rotate daily", Wait: 20 * time.Second},
		{Action: "revoke", Wait: 20 * time.Second, Faults: []Strike{{0, "Coder answers with another key's ID"}, {anywhere, "delete"}}},
	},
	"a retry that falls due inside a restarted settle window does not ask for list after list": {
		issued, {Action: "for 3 hours, every create's answer is lost"}, rotated, {Action: "roll the status back", Wait: time.Second},
	},
	"a wrong ID that a rolled-back status retires is not reported as deleted": {
		issued, {Action: "trigger", Faults: []Strike{{0, "Coder answers with another key's ID"}}}, {Action: "trigger"},
		{Action: "roll the status back", Wait: 20 * time.Second},
	},
	"two leaders with different lists do not fight over status at full speed": {
		issued, {Action: "delete the Secret", Wait: 7 * time.Minute, Faults: []Strike{{7, "leader pauses for 20 s"}}},
	},
	"a wrong ID in the answer to a create does not make the Secret's key an orphan": {
		{Action: "create", Wait: 7 * time.Minute, Faults: []Strike{{0, "Coder answers with another key's ID"}}}, {Action: "trigger"},
	},
	"a wrong ID in the answer to a create, and then a lost Secret, do not look like a deletion in Coder": {
		{Action: "create", Wait: time.Minute, Faults: []Strike{{0, "Coder answers with another key's ID"}, {anywhere, "replace the Secret with a hand-made one"}}},
	},
	"a cache that is behind a live read does not ask for list after list": {
		{Action: "create", Wait: 20 * time.Second},
		{Action: "trigger", Wait: time.Second, Faults: []Strike{{1, "Coder answers 409"}, {4, "crash, and restart on an old view"}}},
		{Action: "retain"},
	},
}

// Each history runs under many interleavings, since a change to the operator reorders its calls.
func TestDirectedHistories(t *testing.T) {
	for _, table := range []map[string][]Episode{corners, regressions} {
		for _, name := range slices.Sorted(maps.Keys(table)) {
			t.Run(name, func(t *testing.T) { search(t, slices.Values(variants(table[name]))) })
		}
	}
}

func variants(episodes []Episode) (histories []History) {
	placed := place(episodes)
	for i := range max(len(placed), 30) {
		histories = append(histories, History{Seed: uint64(i + 1), Episodes: placed[i%len(placed)]})
	}
	return histories
}

// place returns every way to give the strikes that may hit anywhere a call.
func place(episodes []Episode) (placed [][]Episode) {
	for i, episode := range episodes {
		j := slices.IndexFunc(episode.Faults, func(s Strike) bool { return s.Call == anywhere })
		if j < 0 {
			continue
		}
		for call := range firstCalls {
			next := slices.Clone(episodes)
			next[i].Faults = slices.Clone(episode.Faults)
			next[i].Faults[j].Call = call
			placed = append(placed, place(next)...)
		}
		return placed
	}
	return [][]Episode{episodes}
}
