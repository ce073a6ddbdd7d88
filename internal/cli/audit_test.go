package cli

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/internal/presence"
	"coder-key-operator/internal/record"
)

var (
	auditTime   = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)
	formerOwner = keyname.OwnerOf(formerUID)
	keyUses     = []string{"busy", "idle", "paused", "never", "new", "unknown"}
)

// listed returns a key whose use is one of keyUses.
func listed(name, use string) v1alpha1.CoderUntrackedKey {
	ago := func(d time.Duration) *metav1.Time { return new(metav1.NewTime(auditTime.Add(-d))) }
	key := v1alpha1.CoderUntrackedKey{ID: name, Name: name, CreatedAt: *ago(48 * time.Hour)}
	switch use {
	case "busy":
		key.Use = v1alpha1.UseInUse
	case "idle":
		key.Use, key.LastUsedAt = v1alpha1.UseUnused, ago(2*time.Hour)
	case "paused":
		key.Use, key.LastUsedAt = v1alpha1.UseUnused, ago(5*time.Minute)
	case "never":
		key.Use = v1alpha1.UseNever
	case "new":
		key.Use, key.CreatedAt = v1alpha1.UseNever, *ago(time.Minute)
	}
	return key
}

// formersKeys returns the keys of one object, from serial 0, with these uses.
func formersKeys(uses string) (keys []v1alpha1.CoderUntrackedKey) {
	for serial, use := range strings.Fields(uses) {
		keys = append(keys, listed(formerOwner.Name(int64(serial)), use))
	}
	return keys
}

// heirOfKey0 is a restored object, which has taken over if old is not nil.
func heirOfKey0(old *v1alpha1.CoderAIGatewayKeyHandedOver, consumers ...v1alpha1.CoderConsumer) func(*keyFacts) {
	key := objectFor("team", "gw", presentUID)
	key.Status.HandedOverKey, key.Status.Consumers = old, consumers
	if old != nil {
		old.ID, old.Name = formerOwner.Name(0), formerOwner.Name(0)
	}
	return func(f *keyFacts) { f.heirs = []heir{{key, formerOwner.Name(0)}} }
}

func TestWhatAuditMakesOfAnObjectsKeys(t *testing.T) {
	type handedOver = v1alpha1.CoderAIGatewayKeyHandedOver
	rolling := v1alpha1.CoderConsumer{State: v1alpha1.ConsumerRolling}
	for name, c := range map[string]struct {
		uses   string
		change func(*keyFacts)
		want   string
	}{
		"another cluster's, with its retiring key": {"idle busy", nil, "Elsewhere None None"},
		"a gone object's":                          {"idle never", nil, "Unknown Delete Delete"},
		"one whose gateway has just stopped":       {"idle paused", nil, "Unknown Trace Trace"},
		"one that is about to be deployed":         {"idle new", nil, "Unknown Trace Trace"},
		"one of unknown use":                       {"idle unknown", nil, "Unknown Wait Wait"},
		"from an old list":                         {"idle", func(f *keyFacts) { f.fresh = false }, "Unknown Trace"},
		"from a list cut short":                    {"idle", func(f *keyFacts) { f.whole = false }, "Unknown Trace"},
		"in a cleanup record": {"idle", func(f *keyFacts) {
			f.records = []record.Record{{Owner: formerOwner}}
		}, "Unknown Retiring"},
		"in use, after a restore of Coder": {"busy", func(f *keyFacts) { f.restoredTo = auditTime }, "Elsewhere Trace"},
		"made since that restore": {"busy", func(f *keyFacts) {
			f.restoredTo = auditTime.AddDate(0, 0, -3)
		}, "Elsewhere None"},

		"restored, and in use":         {"busy idle", heirOfKey0(nil), "FormerSelf Adopt Adopt"},
		"restored, and idle":           {"idle", heirOfKey0(nil), "FormerSelf Adopt"},
		"adopted without --retire-old": {"idle", heirOfKey0(&handedOver{}), "FormerSelf Adopt"},
		"adopted from a live original": {"idle busy", heirOfKey0(&handedOver{}), "Elsewhere None None"},
		"deleted, and listed again":    {"busy", heirOfKey0(&handedOver{Use: v1alpha1.UseGone}), "FormerSelf Trace"},
		"left over":                    {"idle", heirOfKey0(&handedOver{Inherited: true}), "FormerSelf Delete"},
		"left over, during a rollout":  {"idle", heirOfKey0(&handedOver{Inherited: true}, rolling), "FormerSelf Trace"},
	} {
		facts := keyFacts{keys: formersKeys(c.uses), fresh: true, whole: true, now: auditTime}
		if c.change != nil {
			c.change(&facts)
		}
		groups := facts.groups()
		got := string(groups[0][0].Origin)
		for _, key := range groups[0] {
			got += " " + string(key.Action)
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestAuditNeverSuggestsDeletingAKeyThatMayBeInUse(t *testing.T) {
	random, suggested := rand.New(rand.NewPCG(1, 2)), 0
	for range 2000 {
		facts := keyFacts{fresh: random.IntN(4) > 0, whole: random.IntN(4) > 0, now: auditTime}
		mayBeInUse := map[string]bool{}
		for serial := range random.Int64N(6) {
			owner := []keyname.Owner{formerOwner, keyname.OwnerOf(otherUID), "by-hand"}[random.IntN(3)]
			name, use := owner.Name(serial), keyUses[random.IntN(len(keyUses))]
			facts.keys = append(facts.keys, listed(name, use))
			if use != "idle" && use != "never" {
				mayBeInUse[name], mayBeInUse[string(owner)] = true, true
			}
		}
		if random.IntN(2) == 0 {
			facts.restoredTo = auditTime
		}
		for _, key := range slices.Concat(facts.groups()...) {
			if key.Action != actionDelete {
				continue
			}
			if suggested++; !facts.fresh || mayBeInUse[key.Name] || mayBeInUse[string(key.IssuedFor)] {
				t.Fatalf("%s is to be deleted, among %+v", key.Name, facts)
			}
		}
	}
	if suggested == 0 {
		t.Error("no deletion was ever suggested")
	}
}

func TestAuditsVerdict(t *testing.T) {
	const allClear, finding, incomplete = "<nil>", "see above", "the audit is incomplete"
	withToken := func(f auditFacts) {
		f.planes[0].Status.UntrackedTokens = []v1alpha1.CoderUntrackedToken{{Name: formerOwner.Name(0)}}
	}
	for name, c := range map[string]struct {
		uses   string
		change func(auditFacts)
		want   string
	}{
		"nothing":           {"", nil, allClear},
		"another cluster":   {"busy", nil, allClear},
		"an idle key":       {"idle", nil, finding},
		"an unknown use":    {"unknown", nil, incomplete},
		"a token":           {"", withToken, finding},
		"another's token":   {"busy", withToken, allClear},
		"a list cut short":  {"busy", func(f auditFacts) { f.planes[0].Status.UntrackedKeyCount++ }, incomplete},
		"no Ready plane":    {"", func(f auditFacts) { f.planes[0].Status.Conditions = nil }, incomplete},
		"an older operator": {"", func(f auditFacts) { f.operators.Operators[0].Description = nil }, incomplete},
	} {
		plane := fromYAML[controlPlane](t, "{status: {url: u, conditions: [{type: Ready, status: 'True'}]}}")
		plane.Status.UntrackedKeys = formersKeys(c.uses)
		plane.Status.UntrackedKeyCount = int32(len(plane.Status.UntrackedKeys))
		facts := auditFacts{planes: []*controlPlane{plane, plane}, now: auditTime}
		facts.operators.Operators = []presence.Operator{{Running: true, Description: &presence.Description{}}}
		if c.change != nil {
			c.change(facts)
		}
		report := facts.report()
		if got := fmt.Sprint(report.verdict()); got != c.want || len(report.Coders) != 1 {
			t.Errorf("%s: got %s, for %d Coders", name, got, len(report.Coders))
		}
	}
}

func TestTheTimeOfABackupIsCompleteAndPast(t *testing.T) {
	for text, refusal := range map[string]string{
		auditTime.Format(time.RFC3339):                "",
		auditTime.Add(time.Hour).Format(time.RFC3339): "in the future",
		auditTime.Format(time.DateOnly):               "a date, a time and a zone",
		"":                                            "a date, a time and a zone",
	} {
		_, err := parseBackupTime(text, auditTime)
		wantError(t, text, err, refusal)
	}
}

func TestAnIdleKeyIsNotSaidToBeInUse(t *testing.T) {
	for use, want := range map[string]string{"new": "An idle key", "paused": "An idle key", "busy": "in use"} {
		key := untrackedKey{CoderUntrackedKey: listed("key", use), Action: actionTrace}
		if advice := (&session{}).adviceOn(key); !strings.Contains(advice, want) {
			t.Errorf("%s: got %q", use, advice)
		}
	}
}
