package main

import (
	"fmt"
	"log"
	"time"

	"coder-key-operator/test/harness/cluster"
)

// bursts times many keys at once. Each burst has a fresh cluster, and the floor and the operator alternate.
func (b *bench) bursts() {
	var first, rotation race
	var footprints []footprint
	for round := range b.rounds {
		log.Printf("Timing %d keys at once, round %d of %d...", b.keys, round+1, b.rounds)
		if b.wants("first", "rotate") {
			t := b.floorSite().newTenant(shape{})
			keys := t.newObjects(b.keys)
			first.floor = append(first.floor, t.apply(keys))
			if b.wants("rotate") {
				rotation.floor = append(rotation.floor, t.rotate(keys))
			}
			t.site.close()
		}

		t := b.operatorSite(cluster.Options{}).newTenant(shape{})
		keys := t.newObjects(b.keys)
		footprints = append(footprints, t.operator.measure(fmt.Sprint("first-", round+1), func() { first.operator = append(first.operator, t.apply(keys)) }))
		if b.wants("rotate") {
			t.operator.measure(fmt.Sprint("rotate-", round+1), func() { rotation.operator = append(rotation.operator, t.rotate(keys)) })
		}
		t.site.close()
	}

	if b.wants("first") {
		b.reportRace("first", fmt.Sprintf("Apply to Secret, %d keys", b.keys), first)
	}
	if b.wants("rotate") {
		b.reportRace("rotate", fmt.Sprintf("Trigger to Secret, %d keys", b.keys), rotation)
	}
	used := footprint{
		cpu:   medianOf(footprints, func(f footprint) time.Duration { return f.cpu }),
		peak:  medianOf(footprints, func(f footprint) mebibytes { return f.peak }),
		after: medianOf(footprints, func(f footprint) mebibytes { return f.after }),
	}
	b.report(result{"footprint", fmt.Sprintf("CPU, from start to %d keys", b.keys), short(used.cpu), "4 s", used.cpu <= 4*time.Second})
	b.report(result{
		"footprint", fmt.Sprintf("Anonymous memory, %d keys", b.keys),
		fmt.Sprintf("%s at the peak, %s afterwards", used.peak, used.after), "25 MiB", used.peak <= 25,
	})
	if b.wants("scale") {
		b.tenfold(medianOf(first.operator, timing.toSecret), used)
	}
}

// tenfold compares a burst with one of ten times the size.
func (b *bench) tenfold(baseTime time.Duration, base footprint) {
	// linear allows a fifth more than tenfold, for noise.
	const linear = 12
	log.Printf("Timing %d keys at once...", 10*b.keys)
	t := b.operatorSite(cluster.Options{}).newTenant(shape{})
	defer t.site.close()
	var took time.Duration
	used := t.operator.measure("scale", func() { took = t.apply(t.newObjects(10 * b.keys)).inSecret })

	report := func(what, figure string, growth float64) {
		b.report(result{
			"scale", fmt.Sprintf("%s, %d keys", what, 10*b.keys), fmt.Sprintf("%s, %.1f times that of %d", figure, growth, b.keys),
			fmt.Sprint("linear: ", linear, " times"), growth <= linear,
		})
	}
	report("Apply to Secret", short(took), ratio(took, baseTime))
	report("CPU", short(used.cpu), ratio(used.cpu, base.cpu))
	report("Anonymous memory", used.peak.String(), ratio(used.peak, base.peak))
}
