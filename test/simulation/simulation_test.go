package simulation

import (
	"iter"
	"slices"
	"testing"
	"time"
)

func search(t *testing.T, histories iter.Seq[History]) Report {
	t.Helper()
	var report Report
	if report.Search(histories); report.Violation != nil {
		t.Fatal(Explain(report.Failed, report.Violation))
	}
	if report.Histories == 0 {
		t.Fatal("no history was run")
	}
	return report
}

func TestEveryFaultAtEveryCall(t *testing.T) {
	for _, path := range Paths {
		t.Run(path.Name, func(t *testing.T) { search(t, path.Strikes(1)) })
	}
}

func TestRandomHistoriesReachEveryFaultAndKeepEveryPromise(t *testing.T) {
	report := search(t, Random(1, 4000))
	for name := range Catalogue() {
		if report.Faults[name] == 0 {
			t.Errorf("no history reached %q", name)
		}
	}
}

func TestASeedAlwaysGivesTheSameRun(t *testing.T) {
	for history := range Random(1, 50) {
		first, second := Trace(history).Trace, Trace(history).Trace
		if len(first) == 0 || !slices.Equal(first, second) {
			t.Fatalf("seed %d gave traces of %d and %d lines that differ", history.Seed, len(first), len(second))
		}
	}
}

// regressions once broke a promise. Each runs under many interleavings, since a change to the operator reorders its calls.
var regressions = map[string][]Episode{
	"two leaders with different lists do not fight over status at full speed": {
		issued, {Action: "delete the Secret", Wait: 7 * time.Minute, Faults: []Strike{{7, "leader pauses for 20 s"}}},
	},
	"a wrong ID in the answer to a create does not make the Secret's key an orphan": {
		{Action: "create", Wait: 7 * time.Minute, Faults: []Strike{{0, "Coder answers with another key's ID"}}}, {Action: "trigger"},
	},
	"a cache that is behind a live read does not ask for list after list": {
		{Action: "create", Wait: 20 * time.Second},
		{Action: "trigger", Wait: time.Second, Faults: []Strike{{1, "Coder answers 409"}, {4, "crash, and restart on an old view"}}},
		{Action: "retain"},
	},
}

func TestRegressions(t *testing.T) {
	for name, episodes := range regressions {
		t.Run(name, func(t *testing.T) {
			search(t, func(yield func(History) bool) {
				for seed := uint64(1); seed <= 30 && yield(History{seed, episodes}); seed++ {
				}
			})
		})
	}
}
