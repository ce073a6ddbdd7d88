package main

import (
	"fmt"
	"log"
	"strings"
	"time"

	"coder-key-operator/test/harness/cluster"
)

// A variant is a set-up other than the usual one.
type variant struct {
	name   string
	change func(*shape)
}

// shapes holds the operator to the same floor in other set-ups.
func (b *bench) shapes() {
	log.Print("Timing other shapes...")
	many := max(b.keys/20, 2)
	for _, v := range []variant{
		{name: "the longest names", change: func(s *shape) { s.longNames = true }},
		{name: "Coder at 200 ms", change: func(s *shape) { s.latency = 200 * time.Millisecond }},
		{name: fmt.Sprint(many, " namespaces"), change: func(s *shape) { s.namespaces = many }},
		{name: "a consumer each", change: func(s *shape) { s.consumers = 1 }},
		{name: "a consumer each, which the floor rolls too", change: func(s *shape) {
			s.consumers, s.floorRolls = 1, true
		}},
		{name: fmt.Sprint(many, " connections"), change: func(s *shape) { s.namespaces, s.local = many, true }},
		{name: fmt.Sprint(many, " connections and ", b.keys, " keys of others"), change: func(s *shape) {
			s.namespaces, s.local, s.foreignKeys = many, true, b.keys
		}},
	} {
		b.raceVariant(b.floorSite(cluster.Options{}), b.operatorSite(cluster.Options{}), v)
	}

	bare, served := b.floorSite(withMutatingPolicies), b.operatorSite(withMutatingPolicies)
	bare.installPolicy(validatingPolicy)
	served.installPolicy(validatingPolicy)
	served.installPolicy(finalizerPolicy)
	b.raceVariant(bare, served, variant{name: "plain manifests under the chart's policies", change: withoutFinalizer})
}

// raceVariant closes both sites, whose control planes would go on polling.
func (b *bench) raceVariant(bare, served *site, v variant) {
	defer bare.close()
	defer served.close()
	n := b.keys / 5
	var floor, operator *tenant
	var first, rotation race
	for range b.rounds {
		// Each round has a Coder of its own, or its lists would grow from round to round.
		floor, operator = bare.newTenant(v.change), served.newTenant(v.change)
		applied, rotated := floor.applyAndRotate(n)
		first.floor, rotation.floor = append(first.floor, applied), append(rotation.floor, rotated)
		served.operator.measure(strings.ReplaceAll(v.name, " ", "-"), func() {
			applied, rotated = operator.applyAndRotate(n)
		})
		first.operator, rotation.operator = append(first.operator, applied), append(rotation.operator, rotated)
	}
	b.reportRace("shapes", fmt.Sprintf("Apply, %d keys, %s", n, v.name), first, otherTarget)
	b.reportRace("shapes", fmt.Sprintf("Trigger, %d keys, %s", n, v.name), rotation, otherTarget)

	floor.consumers = 0 // These keys have none.
	first, rotation = raceSingly(floor, operator, fewSamples)
	b.reportRace("shapes", "Apply, one key more, "+v.name, first, otherTarget)
	b.reportRace("shapes", "Trigger, one key more, "+v.name, rotation, otherTarget)
}

// applyAndRotate times two bursts. It leaves no consumer, whose rollout the operator would follow for ever.
func (t *tenant) applyAndRotate(n int) (first, rotation lap) {
	keys := t.newObjects(n)
	consumers := t.addConsumers(keys, t.consumers)
	first = t.apply(keys)
	if t.operator != nil {
		t.operator.awaitQuiet()
	}
	rotation = t.rotate(keys)
	if t.operator != nil || t.floorRolls {
		inParallel(consumers, t.verifyRolledOnce)
	}
	inParallel(consumers, t.removeConsumer)
	return first, rotation
}
