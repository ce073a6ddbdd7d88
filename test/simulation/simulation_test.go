package simulation

import (
	"flag"
	"iter"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"testing"
)

var shrink = flag.Bool("shrink", true, "shrink a failing history, and print its trace")

func TestMain(m *testing.M) {
	debug.SetGCPercent(1600) // The live heap is tiny, and all else is garbage.
	m.Run()
}

func search(t *testing.T, histories iter.Seq[History]) Report {
	t.Helper()
	var report Report
	if report.Search(histories); report.Violation != nil {
		if !*shrink {
			t.Fatalf("%v\n%s", report.Violation, report.Failed)
		}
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

func TestRandomHistoriesReachEveryFaultAndReasonAndKeepEveryPromise(t *testing.T) {
	report := search(t, Random(1, 4000))
	// It takes a crowd to use up a rate limit, and no random history has one.
	report.Search(slices.Values(variants(corners["objects wait behind the rate limit"])))
	for name := range Catalogue() {
		if report.Faults[name] == 0 {
			t.Errorf("no history reached %q", name)
		}
	}
	for _, reason := range keyReasons(t) {
		if report.Reasons[reason] == 0 {
			t.Errorf("no history reached the reason %s", reason)
		}
	}
}

// keyReasons reads the API's source, so that a new reason needs a history that reaches it.
func keyReasons(t *testing.T) (reasons []string) {
	t.Helper()
	source, err := os.ReadFile("../../api/v1alpha1/conditions.go")
	if err != nil {
		t.Fatal(err)
	}
	ofKeys := regexp.MustCompile(`// Of a control plane only[^)]*`).ReplaceAllString(string(source), "")
	for _, match := range regexp.MustCompile(`Reason = "(\w+)"`).FindAllStringSubmatch(ofKeys, -1) {
		reasons = append(reasons, match[1])
	}
	if len(reasons) == 0 {
		t.Fatal("found no reason in the API's source")
	}
	return reasons
}

func TestASeedAlwaysGivesTheSameRun(t *testing.T) {
	for history := range Random(1, 50) {
		first, second := Trace(history).Trace, Trace(history).Trace
		if len(first) == 0 || !slices.Equal(first, second) {
			t.Fatalf("seed %d gave traces of %d and %d lines that differ", history.Seed, len(first), len(second))
		}
	}
}
