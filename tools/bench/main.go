// Command bench measures the built operator on a real API server, with a simulated Coder that answers in 20 ms, and
// compares each path with its floor: a bare loop that does only what a key cannot avoid.
//
// A missed target is reported. A wrong result, such as an extra key or a Secret with no live key, ends the run with
// exit code 1. The servers go with this process however it ends, so nothing here unwinds after a failure.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

// An experiment is a set-up that several rows share.
type experiment struct {
	rows []string
	run  func(*bench)
}

var experiments = []experiment{
	{[]string{"first", "rotate", "delete", "lost", "limit"}, (*bench).singleKeys},
	{[]string{"hang"}, (*bench).revocations},
	{[]string{"first", "rotate", "footprint", "scale", "teams"}, (*bench).bursts},
	{[]string{"cost", "idle", "cli", "restart"}, (*bench).countedRequests},
	{[]string{"unrelated"}, (*bench).unrelatedObjects},
	{[]string{"planes"}, (*bench).manyControlPlanes},
	{[]string{"shapes"}, (*bench).shapes},
}

// bench is one run: its flags, and the results so far.
type bench struct {
	binary, profiles      string
	only                  []string
	keys, samples, rounds int
	// usual is the shape that every tenant starts from.
	usual   shape
	results []result
}

func main() {
	log.SetFlags(log.Ltime)
	b := parseFlags()
	begun := time.Now()
	for _, e := range experiments {
		if b.wants(e.rows...) {
			e.run(b)
		}
	}
	b.printTable()
	fmt.Printf("\n%d cores, %s/%s, %s; the run took %s.\n",
		runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version(), time.Since(begun).Round(time.Second))
}

func parseFlags() *bench {
	var rows []string
	for _, e := range experiments {
		rows = append(rows, e.rows...)
	}
	rows = slices.Compact(slices.Sorted(slices.Values(rows)))

	b := &bench{}
	only := flag.String("only", strings.Join(rows, ","), "the rows to measure")
	flag.StringVar(&b.binary, "binary", "bin/coder-keys", "the built coder-keys")
	flag.StringVar(&b.profiles, "profiles", "", "a folder for the operator's logs and profiles; profiling slows it")
	flag.IntVar(&b.keys, "keys", 1000, "the size of a burst, with which other sizes scale; targets are for the default")
	flag.IntVar(&b.samples, "samples", 21, "how often to time a single key")
	flag.IntVar(&b.rounds, "rounds", 3, "how often to time a burst")
	flag.IntVar(&b.usual.namespaces, "namespaces", 1, "how many namespaces the keys are spread over")
	flag.DurationVar(&b.usual.latency, "latency", 20*time.Millisecond, "how long Coder takes to answer")
	flag.IntVar(&b.usual.foreignKeys, "foreign-keys", 0, "how many keys of others Coder lists")
	flag.BoolVar(&b.usual.local, "local", false, "give each namespace a connection of its own, and share none")
	flag.Parse()

	b.only = strings.Fields(strings.ReplaceAll(*only, ",", " "))
	if len(b.only) == 0 || slices.ContainsFunc(b.only, func(row string) bool { return !slices.Contains(rows, row) }) {
		log.Fatalf("-only %q: choose from %s", *only, strings.Join(rows, ","))
	}
	if b.keys < 10 || min(b.samples, b.rounds, b.usual.namespaces) < 1 || flag.NArg() > 0 {
		log.Fatal("give only flags, with -keys at least 10, and -samples, -rounds and -namespaces at least 1")
	}
	if b.usual.latency < 0 || b.usual.foreignKeys < 0 {
		log.Fatal("-latency and -foreign-keys cannot be negative")
	}
	b.binary = must(filepath.Abs(b.binary))
	if _, err := os.Stat(b.binary); err != nil {
		log.Fatalf("%v; make bench builds it", err)
	}
	return b
}

func (b *bench) wants(rows ...string) bool {
	return slices.ContainsFunc(rows, func(row string) bool { return slices.Contains(b.only, row) })
}

func check(err error) {
	if err != nil {
		log.Fatalf("FAILED: %v", err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
