package main

import (
	"fmt"
	"log"
	"time"

	"coder-key-operator/test/harness/cluster"
)

// A burst is what the operator took for many first keys, and for their rotation if that was asked for.
type burst struct {
	first, rotation lap
	footprint
}

// bursts times many keys at once. Each burst has a fresh cluster, and the floor and the operator alternate.
func (b *bench) bursts() {
	var first, plain, rotation race
	var bursts []burst
	for round := range b.rounds {
		log.Printf("Timing %d keys at once, round %d of %d...", b.keys, round+1, b.rounds)
		if b.wants("first", "rotate") {
			t := b.floorSite(cluster.Options{}).newTenant()
			keys := t.newObjects(b.keys)
			first.floor = append(first.floor, t.apply(keys))
			if b.wants("rotate") {
				rotation.floor = append(rotation.floor, t.rotate(keys))
			}
			t.site.close()
		}
		usual := b.burst(fmt.Sprint("round-", round+1), b.keys, b.wants("rotate"))
		bursts = append(bursts, usual)
		first.operator = append(first.operator, usual.first)
		rotation.operator = append(rotation.operator, usual.rotation)
		if b.wants("first") {
			plain.operator = append(plain.operator, b.burst("plain", b.keys, false, withoutFinalizer).first)
		}
	}

	if b.wants("first") {
		plain.floor = first.floor
		b.reportRace("first", fmt.Sprintf("Apply, %d keys", b.keys), first, burstTarget)
		b.reportRace("first", fmt.Sprintf("Apply, %d keys without the finalizer", b.keys), plain, otherTarget)
	}
	if b.wants("rotate") {
		b.reportRace("rotate", fmt.Sprintf("Trigger, %d keys", b.keys), rotation, burstTarget)
	}
	used := footprint{
		cpu:   medianOf(bursts, func(b burst) time.Duration { return b.cpu }),
		peak:  medianOf(bursts, func(b burst) mebibytes { return b.peak }),
		after: medianOf(bursts, func(b burst) mebibytes { return b.after }),
	}
	b.report(result{
		"footprint", fmt.Sprintf("CPU, from start to %d keys", b.keys), short(used.cpu),
		"4 s", used.cpu <= 4*time.Second,
	})
	b.report(result{
		"footprint", fmt.Sprintf("Anonymous memory, %d keys", b.keys),
		fmt.Sprintf("%s at the peak, %s afterwards", used.peak, used.after), "40 MiB", used.peak <= 40,
	})
	if b.wants("teams") {
		b.teams(medianOf(first.operator, lap.toStatus))
	}
	if b.wants("scale") {
		b.tenfold(medianOf(first.operator, lap.toStatus), used)
	}
}

func withoutFinalizer(s *shape) { s.withoutFinalizer = true }

func (b *bench) aTeamForEachKey(s *shape) { s.namespaces = b.keys }

// burst runs one burst in a fresh cluster. Its footprint is that of the first keys.
func (b *bench) burst(name string, n int, rotate bool, changes ...func(*shape)) (took burst) {
	t := b.operatorSite(cluster.Options{}).newTenant(changes...)
	defer t.site.close()
	keys := t.newObjects(n)
	took.footprint = t.operator.measure(name+"-first", func() { took.first = t.apply(keys) })
	if rotate {
		t.operator.measure(name+"-rotate", func() { took.rotation = t.rotate(keys) })
	}
	return took
}

// teams compares a burst with one that has a namespace for each key.
func (b *bench) teams(base time.Duration) {
	log.Printf("Timing a key in each of %d namespaces...", b.keys)
	took := b.burst("teams", b.keys, false, b.aTeamForEachKey)
	b.report(result{
		"teams", fmt.Sprintf("Apply, a key in each of %d namespaces", b.keys),
		fmt.Sprintf("%s, %.2f times the usual burst; %s at the peak",
			short(took.first.inStatus), ratio(took.first.inStatus, base), took.peak),
		"1.5 times", ratio(took.first.inStatus, base) <= 1.5,
	})
}

// tenfold compares a burst with one of ten times the size.
func (b *bench) tenfold(baseTime time.Duration, base footprint) {
	// linear allows a fifth more than tenfold, for noise.
	const linear = 12
	log.Printf("Timing %d keys at once...", 10*b.keys)
	used := b.burst("scale", 10*b.keys, false)

	report := func(what, figure string, growth float64) {
		b.report(result{
			"scale", fmt.Sprintf("%s, %d keys", what, 10*b.keys),
			fmt.Sprintf("%s, %.1f times that of %d", figure, growth, b.keys),
			fmt.Sprint("linear: ", linear, " times"), growth <= linear,
		})
	}
	report("Apply", short(used.first.inStatus), ratio(used.first.inStatus, baseTime))
	report("CPU", short(used.cpu), ratio(used.cpu, base.cpu))
	report("Anonymous memory", used.peak.String(), ratio(used.peak, base.peak))
}
