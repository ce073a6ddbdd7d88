package connection

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/keylist"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/internal/loop"
	"coder-key-operator/internal/redact"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/harness/fixture"
)

func nthOwner(n int) keyname.Owner { return keyname.Owner(fmt.Sprintf("%032x", n)) }

func named(name string) types.NamespacedName { return types.NamespacedName{Name: name} }

// addStrangers adds a key for each of the first n owners, who are another cluster's.
func addStrangers(server *codersim.Server, n int) {
	for i := range n {
		server.AddKey(nthOwner(i).Name(0))
	}
}

func keyObject(owner keyname.Owner) *v1alpha1.CoderAIGatewayKey {
	return &v1alpha1.CoderAIGatewayKey{ObjectMeta: metav1.ObjectMeta{UID: types.UID(owner)}}
}

func namesOf(keys []keylist.Key) (names []string) {
	for _, key := range keys {
		names = append(names, key.Name)
	}
	return names
}

func TestACompletePartHasAllThatCoderLists(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	p := newPolled(t)
	for i := range 1000 {
		p.server.AddKey([]string{nthOwner(random.IntN(400)).Name(int64(i)), fmt.Sprint("hand-", i)}[random.IntN(2)])
	}
	p.runFor(PollInterval)
	all := p.server.Keys()
	inFamily := func(f family) (names []string) {
		for _, key := range all {
			if familyOf(key.Name) == f {
				names = append(names, key.Name)
			}
		}
		return names
	}
	var incomplete int
	for range 100 {
		held, other := all[random.IntN(len(all))], all[random.IntN(len(all))]
		interest := Interest{Owner: nthOwner(random.IntN(800)), Others: []string{other.Name, other.Name}}
		interest.Value = redact.Secret(" " + held.Secret + "\n")
		part := p.View().List.Select(interest)
		if !part.Complete {
			incomplete++
			p.Follow(named("carol"), interest)
			p.runFor(PollInterval)
			part = p.View().List.Select(interest)
		}
		fixture.Same(t, part.Complete, true)
		fixture.Same(t, namesOf(part.List.Keys), inFamily(family{owner: interest.Owner}))
		fixture.Same(t, namesOf(part.List.Others), inFamily(familyOf(other.Name)))
		fixture.Same(t, part.Match.ID, held.ID)
	}
	if incomplete < 50 {
		t.Errorf("only %d of 100 interests needed a new list, so little was dropped", incomplete)
	}
}

func TestAValueThatIsNoKeyNeedsOneListAtMost(t *testing.T) {
	p := newPolled(t)
	addStrangers(p.server, 2*maxUntracked)
	for _, value := range []string{"short", "abcdefg h", strings.Repeat("x", 1<<20)} {
		interest := Interest{Owner: alice, Value: redact.Secret(value)}
		p.Follow(named("alice"), interest)
		p.runFor(PollInterval)
		part := p.View().List.Select(interest)
		fixture.Same(t, []bool{part.Complete, part.Match == nil}, []bool{true, true})
	}
}

func TestANewObjectNeedsNoNewList(t *testing.T) {
	p := newPolled(t)
	addStrangers(p.server, 10_000)
	p.runFor(PollInterval)
	list, unproven := p.View().List, 0
	for i := range 10_000 {
		if part := list.Select(Interest{Owner: nthOwner(i)}); part.List != nil && len(part.Own) != 1 {
			t.Fatalf("owner %d reads as having no key", i)
		}
		if !list.Select(Interest{Owner: nthOwner(10_000 + i)}).Complete {
			unproven++
		}
	}
	if unproven > 20 {
		t.Errorf("%d of 10,000 new objects need a list", unproven)
	}
}

func TestAfterARestartObjectsShareAListThatBeganBeforeTheyFollowed(t *testing.T) {
	p := newPolled(t)
	addStrangers(p.server, 3000)
	for i := 2000; i < 3000; i++ {
		p.registry.Loop().Affected(t.Context(), nil, keyObject(nthOwner(i)))
	}
	p.runFor(PollInterval)
	for i := 2000; i < 3000; i++ {
		part := p.View().List.Select(Interest{Owner: nthOwner(i)})
		fixture.Same(t, []any{part.Complete, len(part.Own)}, []any{true, 1})
	}
}

func TestMemoryGoesWithOurOwnKeys(t *testing.T) {
	const connections, limit = 10, 128 << 10
	now := start
	server, client := simulated(&now, 0)
	addStrangers(server, 10_000)
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // The second empties the pools.
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	registry, before := NewRegistry(func() time.Time { return now }, func(loop.Target) {}), heap()
	for i := range connections {
		c := registry.For(named(fmt.Sprint(i)))
		c.Use(client, "")
		c.Follow(c.name, Interest{Owner: nthOwner(5000 + i)})
		c.poll(t.Context())
		fixture.Same(t, len(c.View().List.Select(Interest{Owner: nthOwner(5000 + i)}).Own), 1)
	}
	each := (heap() - before) / connections
	if t.Logf("each connection holds %d KiB", each>>10); each > limit {
		t.Errorf("want at most %d KiB", limit>>10)
	}
	runtime.KeepAlive(registry)
}

func TestOthersAreTrackedLikeOwnKeysWhateverTheirNames(t *testing.T) {
	for _, name := range []string{"by-hand", nthOwner(9999).Name(4)} {
		p := newPolled(t)
		addStrangers(p.server, 2*maxUntracked)
		key, interest := p.server.AddKey(name), Interest{Owner: alice, Others: []string{name}}
		p.Follow(named("alice"), interest)
		gateway := p.server.StartGateway(key.Secret)
		after := func(d time.Duration, use v1alpha1.KeyUse, woken ...string) {
			t.Helper()
			p.woken = nil
			p.runFor(d)
			p.wantWoken(string(use), woken...)
			fixture.Same(t, p.View().List.Select(interest).List.Others[0].Use(), use)
		}
		after(PollInterval, "", "alice")
		after(2*time.Minute, v1alpha1.UseInUse, "alice")
		after(5*time.Minute, v1alpha1.UseInUse)
		gateway.Stop(0)
		after(5*time.Minute, v1alpha1.UseUnused, "alice")
		p.server.DeleteKey(key.ID)
		p.runFor(PollInterval)
		p.wantWoken("its deletion", "alice")
	}
}

func TestAFollowerFollowsOneConnection(t *testing.T) {
	p := newPolled(t)
	p.registry.For(named("another")).Follow(named("alice"), Interest{Owner: alice})
	p.registry.Unfollow(named("bob"))
	p.woken = nil
	p.server.AddKey(alice.Name(0))
	p.server.AddKey(bob.Name(0))
	p.runFor(PollInterval)
	p.wantWoken("new keys of those who left")
}

func TestUntrackedKeysBelongToNoObject(t *testing.T) {
	p := newPolled(t)
	elsewhere, recorded := nthOwner(9998), nthOwner(9999)
	p.registry.Loop().Affected(t.Context(), nil, keyObject(elsewhere))
	p.FollowRecord(named("record"), Interest{Owner: recorded})
	p.Follow(named("alice"), Interest{Owner: alice, Others: []string{"handed-over"}})
	p.server.StartGateway(p.server.AddKey("a-busy").Secret)
	p.server.StartGateway(p.server.AddKey("b-idle").Secret).Stop(0)
	for _, name := range []string{alice.Name(0), elsewhere.Name(0), "handed-over", recorded.Name(0)} {
		p.server.AddKey(name)
	}
	p.runFor(time.Second)
	addStrangers(p.server, 2*maxUntracked)
	p.runFor(5 * time.Minute)

	keys, count := p.View().Untracked()
	fixture.Same(t, []int{len(keys), int(count)}, []int{maxUntracked, 3 + 2*maxUntracked})
	var got []string
	for _, key := range keys[:3] {
		got = append(got, fmt.Sprintf("%s %s %t", key.Name, key.Use, key.LastUsedAt != nil))
	}
	fixture.Same(t, got, []string{
		"a-busy InUse false", "b-idle Unused true", fmt.Sprintf("%s %s false", recorded.Name(0), v1alpha1.UseNever),
	})
	p.runFor(5 * time.Minute)
	later, _ := p.View().Untracked()
	fixture.Same(t, later, keys)

	p.registry.Loop().Affected(t.Context(), keyObject(elsewhere), nil)
	p.runFor(PollInterval)
	_, more := p.View().Untracked()
	fixture.Same(t, more, count+1)
}

// spoiling is a Coder whose list has one field of each entry with a given name replaced, or the entry if field is "".
type spoiling struct {
	*codersim.Server
	name, field string
	value       any
}

func (s spoiling) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := s.Server.RoundTrip(r)
	if err != nil || !strings.HasSuffix(r.URL.Path, "/keys") {
		return response, err
	}
	var entries []map[string]any
	if err := json.NewDecoder(response.Body).Decode(&entries); err != nil {
		return nil, err
	}
	i := slices.IndexFunc(entries, func(entry map[string]any) bool { return entry["name"] == s.name })
	if entries[i][s.field] = s.value; s.field == "" {
		entries[i] = nil
	}
	body, err := json.Marshal(entries)
	response.Body = io.NopCloser(strings.NewReader(string(body)))
	return response, err
}

func TestAnOddEntryCostsOnlyItselfAndNeverReadsAsGone(t *testing.T) {
	fields := []string{"", "id", "name", "key_prefix", "created_at", "last_heartbeat_at"}
	values := []any{nil, "", "A", 7, []int{1}, "0000-01-01T00:00:00+01:00", strings.Repeat("\x1b<é", 5000)}
	for _, spoiled := range []string{"by-hand", bob.Name(0)} {
		for i := range len(fields) * len(values) {
			field, value := fields[i%len(fields)], values[i/len(fields)]
			p := newPolled(t)
			mine, odd := p.server.AddKey(alice.Name(0)), p.server.AddKey(spoiled)
			p.server.StartGateway(odd.Secret)
			interest := Interest{Owner: bob, Others: []string{"by-hand"}}
			p.Follow(named("bob"), interest)
			options := coder.Options{Now: time.Now, Transport: spoiling{p.server, spoiled, field, value}}
			p.Use(coder.New(p.View().Client.Endpoint(), options), p.server.DeploymentID())
			p.runFor(keylist.UnusedAfter + time.Minute)

			view, title := p.View(), fmt.Sprintf("%s with %s=%.20v", spoiled, field, fmt.Sprint(value))
			part := view.List.Select(Interest{Owner: alice, Value: redact.Secret("A" + mine.Secret)})
			if view.Problem.Exists() || len(part.Own) != 1 || part.Match != nil {
				t.Fatalf("%s: another object sees %+v, %+v", title, view.Problem, part)
			}
			if part.List.MayHide(mine.ID) != (field == "") {
				t.Errorf("%s: only an entry with no name and no ID may be anyone's", title)
			}
			theirs := view.List.Select(interest).List
			keys := slices.Concat(theirs.Keys, theirs.Others)
			if len(keys) == 0 && !theirs.MayHide(odd.ID) {
				t.Errorf("%s: the key reads as gone", title)
			}
			if len(keys) > 0 && keys[0].IsUnused() && (field != "last_heartbeat_at" || value != nil) {
				t.Errorf("%s: the key reads as unused", title)
			}
			untracked, _ := view.Untracked()
			var again []v1alpha1.CoderUntrackedKey
			text, err := json.Marshal(untracked)
			if err != nil || json.Unmarshal(text, &again) != nil || len(text) > 1000 ||
				strings.Contains(string(text), "u001b") {
				t.Errorf("%s: not fit for a status: %.300s, %v", title, text, err)
			}
		}
	}
}

func TestAnOwnerWithTooManyKeysCostsOnlyItself(t *testing.T) {
	p := newPolled(t)
	for serial := range int64(2 * maxFamily) {
		p.server.AddKey(bob.Name(serial))
	}
	p.runFor(PollInterval)
	theirs, mine := p.View().List.Select(Interest{Owner: bob}).List, p.View().List.Select(Interest{Owner: alice}).List
	fixture.Same(t, []any{len(theirs.Keys), theirs.MayHide(""), mine.MayHide("")}, []any{maxFamily, true, false})
}

func TestATokenThatMayNotListKeysIsToldFromAUserWhoMayNot(t *testing.T) {
	for reason, allowList := range map[v1alpha1.Reason][]string{
		v1alpha1.ReasonNotOwner: nil, v1alpha1.ReasonTokenTooNarrow: {"user:*", "api_key:*"},
	} {
		p := newPolled(t)
		token := p.server.AddNarrowToken("admin", "next", time.Hour, codersim.Grant{AllowList: allowList})
		if allowList == nil {
			p.server.SetRole("admin", codersim.Member)
		}
		p.Use(p.View().Client.WithToken(redact.Secret(token.Value)), "")
		p.runFor(0)
		fixture.Same(t, p.View().Problem.Reason, reason)
	}
}
