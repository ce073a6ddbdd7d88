package main

import (
	"fmt"
	"log"
	"slices"
	"time"
)

// A result is a line of the table.
type result struct {
	row, path, figure, target string
	holds                     bool
}

// report keeps a result if its row was asked for.
func (b *bench) report(r result) {
	if b.wants(r.row) {
		b.results = append(b.results, r)
		log.Printf("%s: %s [%s]", r.path, r.figure, r.verdict())
	}
}

func (r result) verdict() string {
	if r.holds {
		return "holds"
	}
	return "MISSED"
}

// printTable prints Markdown.
func (b *bench) printTable() {
	fmt.Println("\n| Row | Path | Figure | Target | |\n|---|---|---|---|---|")
	for _, r := range b.results {
		fmt.Printf("| %s | %s | %s | %s | %s |\n", r.row, r.path, r.figure, r.target, r.verdict())
	}
}

// A race is the timings of one path, by the floor and by the operator. Both clocks stop at the last Secret.
type race struct{ floor, operator []time.Duration }

// The targets, as multiples of the floor.
const burstTarget, otherTarget = 1.1, 1.25

func (b *bench) reportRace(row, path string, r race, target float64) {
	took, floor := median(r.operator), median(r.floor)
	b.report(result{
		row, path,
		fmt.Sprintf("%s, %.2f times the floor of %s", spread(r.operator), ratio(took, floor), spread(r.floor)),
		fmt.Sprint(target, " times"), ratio(took, floor) <= target,
	})
}

// spread gives the median, and then the least and the most.
func spread(times []time.Duration) string {
	return fmt.Sprintf("%s (%s to %s)", short(median(times)), short(slices.Min(times)), short(slices.Max(times)))
}

// reportTwice reports a time that may be twice another.
func (b *bench) reportTwice(row, path string, took time.Duration, otherName string, other time.Duration) {
	b.report(result{
		row, path, fmt.Sprintf("%s, %.2f times %s of %s", short(took), ratio(took, other), otherName, short(other)),
		"2 times", took <= 2*other,
	})
}

type number interface{ ~int | ~int64 | ~float64 }

func median[N number](values []N) N {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func medianOf[T any, N number](items []T, value func(T) N) N {
	values := make([]N, len(items))
	for i, item := range items {
		values[i] = value(item)
	}
	return median(values)
}

// sample returns n measurements.
func sample[N number](n int, measure func(i int) N) []N {
	values := make([]N, n)
	for i := range values {
		values[i] = measure(i)
	}
	return values
}

func ratio[N number](a, b N) float64 { return float64(a) / float64(b) }

func short(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}

type mebibytes float64

func (m mebibytes) String() string { return fmt.Sprintf("%.1f MiB", float64(m)) }
