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

// A race is the laps of one path, by the floor and by the operator.
type race struct{ floor, operator []lap }

// The targets, as multiples of the floor.
const burstTarget, otherTarget = 1.1, 1.25

// ratios compare each of the operator's laps with the floor's just before it, because a machine's speed drifts.
func (r race) ratios(of func(lap) time.Duration) []float64 {
	return sample(len(r.floor), func(i int) float64 { return ratio(of(r.operator[i]), of(r.floor[i])) })
}

// reportRace stops both clocks at status, and also says how the two compare at the Secret.
func (b *bench) reportRace(row, path string, r race, target float64) {
	times := r.ratios(lap.toStatus)
	figure := fmt.Sprintf("%s, %.2f times (%.2f to %.2f) the floor of %s; %.2f times at the Secret",
		short(medianOf(r.operator, lap.toStatus)), median(times), slices.Min(times), slices.Max(times),
		short(medianOf(r.floor, lap.toStatus)), median(r.ratios(lap.toSecret)))
	if r.floor[0].serverCPU >= 50*clockTick { // Less is too coarse to compare.
		figure += fmt.Sprintf("; the API server's CPU is %s, %.2f times the floor's",
			short(medianOf(r.operator, lap.ofServer)), median(r.ratios(lap.ofServer)))
	}
	b.report(result{row, path, figure, fmt.Sprint(target, " times"), median(times) <= target})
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

func medianOf[T any, N number](items []T, value func(T) N) N { return median(each(items, value)) }

func each[T any, N number](items []T, value func(T) N) []N {
	return sample(len(items), func(i int) N { return value(items[i]) })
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
