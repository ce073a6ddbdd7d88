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
	// interleavings is how many seeds a history is run with, at least.
	interleavings = 30
)

const (
	pausePastSettling = "leader pauses past the settle window"
	slowAnswer        = "the answer takes 10 s, and the Secret is rolled back meanwhile"
	oldView           = "crash, and restart on an old view"
	wrongID           = "Coder answers with another key's ID"
	// atOnce is the time that a revocation may take.
	atOnce = time.Second - time.Millisecond
)

func do(action string, wait time.Duration, faults ...Strike) Episode {
	return Episode{Action: action, Wait: wait, Faults: faults}
}

// they is an episode in the other team's namespace.
func they(action string, wait time.Duration) Episode {
	return Episode{Action: action, Object: theirs, Wait: wait}
}

var (
	inUse    = do("create", 20*time.Second)
	rotated  = do("trigger", 7*time.Minute)
	finished = do("trigger", 70*time.Minute)
	killedBy = do("delete the key in Coder", time.Minute)
	shared   = do("share", time.Second)
	webhook  = do("for 3 hours, a webhook on workloads hangs", 0)
)

// corners are where one safeguard alone keeps a promise. Random histories seldom get there.
var corners = map[string][]Episode{
	"a paused leader rolls a workload after the next rotation": {
		issued, do("trigger", time.Minute, Strike{anywhere, pausePastSettling}), rotated,
	},
	"a paused leader lets go of a token that is newer than its view of the control plane": {
		they("share", time.Second), do("share", 0, Strike{anywhere, "leader pauses for 20 s"}),
		do("connect locally", time.Minute),
	},
	"a paused leader writes a key that has been swept": {
		issued, do("trigger", time.Second, Strike{anywhere, pausePastSettling}), do("suspend or resume", 7*time.Minute),
	},
	"a paused leader sweeps tokens during the next renewal": {
		do("the token falls due", pastSettling-5*time.Second, Strike{anywhere, pausePastSettling}),
		do("connect", time.Minute, Strike{anywhere, "Coder hangs"}),
	},
	"the Secret is rolled back behind a stale cache": {
		inUse, rotated, do("every cache stops for an hour", 0), do("roll the Secret back", 70*time.Minute),
	},
	"a trigger follows a deletion in Coder before any list": {inUse, do("delete the key in Coder", 0), rotated},
	"a key is deleted in Coder while all is quiet":          {inUse, killedBy},
	"an outage freezes the heartbeat of a replaced key": {
		inUse, do("restart no consumers", 0), finished, do("Coder is down for 4 minutes", 7*time.Minute),
	},
	"a proxy answers the delete of a stolen key": {
		inUse, do("revoke", time.Minute, Strike{anywhere, "a proxy answers 404"}),
	},
	"the control plane moves to another Coder": {inUse, do("connect to another Coder", time.Minute)},
	"a move to another Coder is undone": {
		inUse, do("the token falls due", time.Minute), do("connect to another Coder", time.Minute),
		do("put the previous connection Secret back", time.Minute,
			Strike{anywhere, "Coder applies, and the answer is lost"}),
	},
	"an object is suspended before a trigger":   {issued, do("suspend or resume", 0), rotated},
	"an object loses its status and is deleted": {inUse, do("lose the status", time.Minute), do("delete", time.Minute)},
	"hand-made keys have names like ours":       {issued, do("make keys with names like ours", 7*time.Minute)},
	"keys are forbidden before a trigger":       {issued, do("turn allowKeys off or on", time.Second), rotated},
	"an object is deleted under Retain":         {issued, do("retain", 0), do("delete", time.Minute)},
	"an object outlasts its control plane": {
		issued, do("delete the control plane", 7*time.Minute), do("delete", atOnce), do("expect no revoked key", 0),
	},
	"an object outlasts its token": {
		issued, do("delete the control plane", time.Minute), do("delete the token Secret", time.Minute),
		do("delete", 0),
	},
	"a replaced key is put back, and the object is deleted under Retain": {
		issued, do("retain", time.Second), do("trigger", 0),
		do("roll the Secret back", time.Second, Strike{1, "delete"}),
	},
	"a create lands after its object has gone": {
		do("create", 20*time.Second, Strike{0, "Coder applies after the settle window"}), do("delete", 0),
	},
	"a revocation fails": {inUse, do("for 3 hours, every delete fails", 0), do("revoke", time.Minute)},
	"objects wait behind the rate limit": {
		do("connect to another Coder", time.Second), do("create 30 objects", 10*time.Second),
		do("expect conditions on every object", 0),
	},
}

var slowRolls = map[string][]Episode{
	"the replaced key is put back during a slow call, as it falls due": {
		inUse, do("restart no consumers", 0), do("wait for no consumer", 0), rotated,
		do("wait until the replaced key is due", time.Minute, Strike{anywhere, slowAnswer}),
	},
	"the replaced key is put back during a roll that hangs": {
		inUse, do("add five consumers", time.Second), do("wait for no consumer", 0), webhook, rotated,
		do("stop the operator for an hour", time.Hour+30*time.Second), do("roll the Secret back", 7*time.Minute),
	},
	"a key is revoked during a roll that hangs": {
		inUse, do("add five consumers", time.Second), webhook, do("trigger", 2*time.Second),
		do("revoke", atOnce), do("expect no revoked key", 0),
	},
	"the roll that follows a revocation hangs": {
		inUse, do("add five consumers", time.Second), webhook, do("revoke", atOnce), do("expect no revoked key", 0),
	},
	"the first roll fails, and the operator is away past the deadline": {
		inUse, webhook, do("trigger", time.Minute), do("stop the operator for 26 hours", 0),
	},
	"the operator is away past the deadline, and then its roll is slow to fail": {
		inUse, webhook, do("trigger", time.Minute), do("stop the operator for 26 hours", 25*time.Hour), webhook,
	},
	"an object is resumed after the deadline": {
		inUse, do("restart no consumers", 0), rotated,
		do("suspend or resume", 26*time.Hour), do("suspend or resume", 0),
	},
	"a rollout is stuck": {inUse, do("for 3 hours, "+podsCannotStart, 0), finished},
}

var laggingLists = map[string][]Episode{
	"an object is deleted before the list shows its key": {
		do("the key list lags by 3 s", 0), issued, do("delete", time.Minute),
	},
	"an object is deleted before a list far behind shows its key": {
		do("the key list lags by 2 minutes", 0), do("create", 90*time.Second), do("delete", time.Minute),
	},
	"a key is revoked before the list shows it": {
		do("the key list lags by 3 s", 0), issued, do("revoke", 20*time.Second), do("expect no revoked key", 0),
	},
	"a list goes back to before a key, and the object is deleted under that kill switch": {
		inUse, do("the key list lags by 2 minutes", 20*time.Second), do("delete", time.Minute),
	},
	"a key is replaced before the list shows it": {do("the key list lags by 3 s", 0), issued, rotated},
	"the list is far behind a new key": {
		do("the key list lags by 2 minutes", 0), do("create", 3*time.Minute), do("expect a working key", 0),
	},
}

var killSwitches = map[string][]Episode{
	"the manifest is applied again": {inUse, rotated, killedBy, do("revert the spec", time.Minute)},
	"the object is suspended and resumed": {
		inUse, rotated, killedBy, do("suspend or resume", time.Minute), do("suspend or resume", time.Minute),
	},
	"the key is revoked too":  {inUse, killedBy, do("revoke", time.Minute)},
	"a trigger lifts it":      {inUse, killedBy, rotated, do("expect a working key", 0)},
	"a new interval lifts it": {inUse, killedBy, do("rotate daily", time.Minute), do("expect a working key", 0)},
}

var absurdValues = map[string][]Episode{
	"a revocation follows one below the highest serial": {
		inUse, do("revoke below the highest serial", time.Minute), do("expect no revoked key", 0),
		do("revoke", time.Minute), do("expect no revoked key", 0), do("expect a working key", 0),
	},
	"a revocation follows an absurd status": {
		inUse, do("put an absurd serial in the status", time.Minute), do("revoke", time.Minute),
		do("expect no revoked key", 0), do("expect a working key", 0),
	},
}

var restores = map[string][]Episode{
	"etcd goes back to before a finished rotation": {inUse, finished, do("restore etcd", 26*time.Hour)},
	"a trigger mends a cluster that has gone back": {
		inUse, finished, do("restore etcd", time.Minute), rotated, do("expect a working key", 0),
	},
	"etcd goes back to before a rotation in its grace period": {inUse, rotated, do("restore etcd", 0)},
	"etcd goes back to before the token's renewal": {
		inUse, do("the token falls due", time.Minute), do("restore etcd", time.Minute),
	},
	"the control plane moves to a copy of Coder": {
		inUse, do("copy Coder", 0), rotated, do("connect to the copy", time.Minute),
	},
	"a move to a copy of Coder is accepted": {
		inUse, do("copy Coder", 0), rotated, do("connect to the copy", time.Minute), finished, do("connect", 0),
	},
	"an object is deleted while the control plane is at a copy of Coder": {
		inUse, do("copy Coder", 0), rotated, do("connect to the copy", time.Minute), do("delete", 7*time.Minute),
	},
}

var handovers = map[string][]Episode{
	"a hand-made key is left alone": {
		do("replace the Secret with a hand-made one", 0), inUse, do("adopt", 26*time.Hour),
		do("expect a working key", 0),
	},
	"a hand-made key is retired": {
		do("replace the Secret with a hand-made one", 0), inUse, do("adopt and retire the old key", 2*time.Hour),
		do("expect no handed-over key", 0),
	},
	"a hand-made key stays in use": {
		do("replace the Secret with a hand-made one", 0), inUse, do("restart no consumers", 0),
		do("adopt and retire the old key", 26*time.Hour),
	},
	"a restored object retires the keys of its former self": {
		inUse, rotated, do("restore a backup with new UIDs", time.Minute),
		do("adopt and retire the old key", 2*time.Hour), do("expect no handed-over key", 0),
	},
}

var twoTeams = map[string][]Episode{
	"both teams share a source": {
		shared, they("share", 0), they("create", 0), inUse, they("retain", 0), they("delete", 0),
	},
	"a namespace is converted and back": {
		inUse, shared, do("connect locally", time.Minute), do("expect a working key", 0),
	},
	"a trigger follows the end of sharing": {shared, inUse, do("stop sharing", time.Second), rotated},
	"a revocation follows the end of sharing": {
		shared, inUse, do("stop sharing", time.Minute), do("revoke", atOnce), do("expect no revoked key", 0),
	},
	"a key is revoked while the other team's creates hang": {
		shared, they("share", 0), inUse, do("for 3 hours, the other team's creates hang", 0),
		they("create 30 objects", 2*time.Second), do("revoke", atOnce),
		do("expect no revoked key beside the other team", 0), they("delete the namespace", 0),
	},
	"a key is revoked while the other Coder hangs": {
		they("connect to another Coder", 0), inUse, do("for 3 hours, the other Coder hangs", 0),
		they("create 30 objects", 2*time.Second), do("revoke", atOnce),
		do("expect no revoked key beside the other team", 0), they("delete the namespace", 0),
	},
}

// regressions once broke a promise.
var regressions = map[string][]Episode{
	"a replaced key that a list loses and finds again keeps its grace period": {
		do("create", 7*time.Minute), do("trigger", 20*time.Second, Strike{anywhere, "edit the Secret"}),
		do("the key list lags by 2 minutes", 0),
	},
	"a cached Secret that differs from the live one does not ask for list after list": {
		inUse, do("replace the Secret with a hand-made one", 0), do("the key list lags by 2 minutes", 20*time.Second),
		do("trigger", 0, Strike{0, oldView}), do("trigger", time.Minute),
	},
	"a key that was given its predecessor's ID is not reported as deleted with it": {
		do("create", 0), do("connect to another Coder", 0), do("rotate daily", 20*time.Second),
		do("revoke", 20*time.Second, Strike{0, wrongID}, Strike{anywhere, "delete"}),
	},
	"a retry that falls due inside a restarted settle window does not ask for list after list": {
		issued, do("for 3 hours, every create's answer is lost", 0), rotated, do("roll the status back", time.Second),
	},
	"a wrong ID that a rolled-back status retires is not reported as deleted": {
		issued, do("trigger", 0, Strike{0, wrongID}), do("trigger", 0), do("roll the status back", 20*time.Second),
	},
	"two leaders with different lists do not fight over status at full speed": {
		issued, do("delete the Secret", 7*time.Minute, Strike{7, "leader pauses for 20 s"}),
	},
	"a wrong ID in the answer to a create does not make the Secret's key an orphan": {
		do("create", 7*time.Minute, Strike{0, wrongID}), do("trigger", 0),
	},
	"a wrong ID in the answer to a create, and then a lost Secret, do not look like a deletion in Coder": {
		do("create", time.Minute, Strike{0, wrongID}, Strike{anywhere, "replace the Secret with a hand-made one"}),
	},
	"a cache that is behind a live read does not ask for list after list": {
		inUse,
		do("trigger", time.Second, Strike{1, "Coder answers 409"}, Strike{4, oldView}),
		do("retain", 0),
	},
	"a cached Secret that a live one has outdated does not ask for list after list": {
		do("create", 7*time.Minute), do("for 3 hours, every create's answer is lost", 20*time.Second),
		do("revoke", time.Second, Strike{anywhere, "the Secret's cache stops"}),
		do("make the Secret immutable", 20*time.Second),
	},
	"a write that lands late, behind a stale cache, is found before the next attempt": {
		do("create", 7*time.Minute),
		do("trigger", time.Second, Strike{4, "the Secret's cache stops"}, Strike{3, "Kubernetes applies late"},
			Strike{3, "delete the key in Coder"}),
	},
	"a cache that is behind an object does not end its namespace's cleanup": {
		shared, do("create", 0, Strike{anywhere, oldView}), do("stop sharing", 70*time.Minute),
	},
	"a cache that is behind an object does not cost it the token": {
		do("create", 0, Strike{anywhere, oldView}), do("delete the control plane", time.Minute), do("delete", 0),
	},
	"a kill switch that comes back with an older status ends, since the newer key works": {
		inUse, killedBy, do("trigger", 20*time.Second), do("roll the status back", 20*time.Second),
	},
	"a kill switch that a wrong ID and a lagging list have pulled ends with the lag": {
		do("the key list lags by 2 minutes", 0),
		do("create", 7*time.Minute, Strike{0, wrongID}, Strike{anywhere, "crash after the call"}),
	},
	"a move to a copy of Coder in the middle of an attempt is not taken for a new address": {
		do("create", 0, Strike{anywhere, slowAnswer}), do("connect to the copy", time.Minute),
	},
	"the history does not take the end of a key's twin for its own": {
		inUse, do("copy Coder", 0), do("trigger", time.Second), do("connect to the copy", 20*time.Second), rotated,
	},
	"a token's twin is deleted in a copy of Coder, and the move is undone": {
		do("connect to the copy", time.Second), do("put the previous connection Secret back", time.Minute),
	},
	"an inherited key that a list loses and finds again is still deleted": {
		do("replace the Secret with a hand-made one", 0), inUse, do("adopt and retire the old key", 20*time.Second),
		do("the key list lags by 2 minutes", 2*time.Hour), do("expect no handed-over key", 0),
	},
	"a key in use in a former Coder keeps its deadline, though another team reaches that Coder": {
		they("connect", 0), inUse, do("connect to another Coder", time.Second), do("restart no consumers", 2*time.Hour),
	},
	"a key in use in a former Coder is revoked after it has gone to a record": {
		they("connect", 0), inUse, do("connect to another Coder", time.Second), do("restart no consumers", 2*time.Hour),
		do("revoke", time.Minute), do("expect no revoked key", 0),
	},
	"a revoked key in a former Coder does not wait for the others there": {
		they("connect", 0), inUse, rotated, do("connect to another Coder", time.Second), rotated,
		do("revoke the first key", time.Minute), do("expect no revoked key", 0),
	},
	"an object whose key is in a former Coder is not Ready on a hand-made Secret": {
		do("connect to another Coder", 0), inUse, do("turn allowKeys off or on", 0), do("connect", time.Second),
		rotated, do("replace the Secret with a hand-made one", time.Minute),
	},
}

var directed = map[string]map[string][]Episode{
	"corner": corners, "slow roll": slowRolls, "lagging list": laggingLists, "kill switch": killSwitches,
	"absurd value": absurdValues, "restore": restores, "handover": handovers, "teams": twoTeams,
	"regression": regressions,
}

// Each history runs under many interleavings, since a change to the operator reorders its calls.
func TestDirectedHistories(t *testing.T) {
	for _, group := range slices.Sorted(maps.Keys(directed)) {
		for _, name := range slices.Sorted(maps.Keys(directed[group])) {
			t.Run(group+"/"+name, func(t *testing.T) { search(t, slices.Values(variants(directed[group][name]))) })
		}
	}
}

func TestEveryOrderOfDeletionLeavesNothing(t *testing.T) {
	deletions := []Episode{
		do("delete", 0), do("delete the control plane", 0), do("delete the source", 0), do("delete the namespace", 0),
		{Action: "delete the connection Secret", Object: source},
	}
	search(t, func(yield func(History) bool) {
		for i, order := range orders(deletions) {
			for _, wait := range []time.Duration{0, time.Minute} {
				episodes := []Episode{shared, inUse, do("trigger", time.Second)}
				for _, deletion := range order {
					deletion.Wait = wait
					episodes = append(episodes, deletion)
				}
				episodes = append(episodes, do("wait", 7*time.Minute), do("expect nothing left", 0))
				if !yield(History{Seed: uint64(i + 1), Episodes: episodes}) {
					return
				}
			}
		}
	})
}

func orders(episodes []Episode) (all [][]Episode) {
	if len(episodes) == 0 {
		return [][]Episode{nil}
	}
	for i, last := range episodes {
		for _, order := range orders(slices.Delete(slices.Clone(episodes), i, i+1)) {
			all = append(all, append(order, last))
		}
	}
	return all
}

func variants(episodes []Episode) (histories []History) {
	placed := place(episodes)
	for i := range max(len(placed), interleavings) {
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
