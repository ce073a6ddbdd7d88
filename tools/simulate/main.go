// Command simulate runs the whole simulation and reports what it reached.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"iter"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"coder-key-operator/test/simulation"
)

func main() {
	histories := flag.Int("histories", 100_000, "number of random histories")
	seed := flag.Uint64("seed", 1, "seed of the first random history")
	depth := flag.Int("faults", 2, "on each path, try every combination of up to this many faults")
	flag.Parse()
	debug.SetGCPercent(1600) // The live heap is tiny, and all else is garbage.

	var report simulation.Report
	search := func(name string, histories iter.Seq[simulation.History]) {
		before, begun := report.Histories, time.Now()
		fmt.Printf("%-36s", name)
		report.Search(histories)
		fmt.Printf("%8d histories in %s\n", report.Histories-before, time.Since(begun).Round(100*time.Millisecond))
		if report.Violation != nil {
			fmt.Printf("\n%s\n", simulation.Explain(report.Failed, report.Violation))
			os.Exit(1)
		}
	}
	for faults := 1; faults <= *depth; faults++ {
		for _, path := range simulation.Paths {
			search(fmt.Sprintf("%s, %d at a time", path.Name, faults), path.Strikes(faults))
		}
	}
	search("random", simulation.Random(*seed, *histories))

	classes := simulation.Catalogue()
	fmt.Println("\nHistories that reached each fault:")
	byClass := func(a, b string) int { return cmp.Or(cmp.Compare(classes[a], classes[b]), cmp.Compare(a, b)) }
	for _, name := range slices.SortedFunc(maps.Keys(classes), byClass) {
		fmt.Printf("%8d  %-19s %s\n", report.Faults[name], classes[name], name)
	}
	fmt.Println("\nHistories that reached each reason:")
	for _, reason := range slices.Sorted(maps.Keys(report.Reasons)) {
		fmt.Printf("%8d  %s\n", report.Reasons[reason], reason)
	}
	fmt.Printf("\n%d histories, no violation\n", report.Histories)
}
