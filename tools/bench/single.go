package main

import (
	"fmt"
	"log"
	"net/http"
	"sync"
	"time"

	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/harness/cluster"
)

// fewSamples is for what takes too long to repeat as often as a single key.
const fewSamples = 5

// singleKeys times one key at a time, on its own and beside trouble.
func (b *bench) singleKeys() {
	log.Print("Timing single keys...")
	bare, served := b.floorSite(cluster.Options{}), b.operatorSite(cluster.Options{})
	defer served.close()
	floor, operator := bare.newTenant(), served.newTenant()
	first, rotation := raceSingly(floor, operator, b.samples)
	bare.close()
	b.reportRace("first", "Apply, one key", first, otherTarget)
	b.reportRace("rotate", "Trigger, one key", rotation, otherTarget)

	oneKeyFloor := medianOf(first.floor, lap.toStatus)
	if b.wants("delete") {
		took := sample(b.samples, func(int) time.Duration { return operator.delete(operator.populate(1)[0]) })
		b.reportTwice("delete", "Delete to revoked in Coder", median(took), "one key's floor", oneKeyFloor)
	}
	if b.wants("lost") {
		b.lostAnswer(operator)
	}
	if b.wants("limit") {
		b.rateLimit(served, oneKeyFloor)
	}
}

// raceSingly lets the floor and the operator take turns, so that both meet the same noise.
func raceSingly(floor, operator *tenant, samples int) (first, rotation race) {
	for range samples {
		floorKey, operatorKey := floor.newObjects(1), operator.newObjects(1)
		first.floor = append(first.floor, floor.apply(floorKey))
		first.operator = append(first.operator, operator.apply(operatorKey))
		rotation.floor = append(rotation.floor, floor.rotate(floorKey))
		rotation.operator = append(rotation.operator, operator.rotate(operatorKey))
	}
	return first, rotation
}

func (b *bench) lostAnswer(t *tenant) {
	took := median(sample(fewSamples, func(int) time.Duration {
		t.coder.Inject(codersim.CreateKey, codersim.AnswerLost, 1)
		t.wanted.Add(1) // The orphan.
		return t.apply(t.newObjects(1)).inSecret
	}))
	b.report(result{"lost", "Lost create answer to a working key", short(took), "under 2 s", took < 2*time.Second})
}

// rateLimit sends a burst to a Coder with the default limit. While it is held up, people revoke and delete other keys.
func (b *bench) rateLimit(s *site, oneKeyFloor time.Duration) {
	const limit = codersim.DefaultRateLimit
	log.Printf("Issuing %d keys under a limit of %d a minute...", b.keys, limit)
	begun := time.Now() // Coder's windows count from its start.
	t := s.newTenant(func(s *shape) { s.rateLimit = limit })
	victims, keys := t.populate(1+fewSamples), t.newObjects(b.keys)
	setUp := time.Since(begun)
	var burst sync.WaitGroup
	var took time.Duration
	burst.Go(func() { took = t.apply(keys).inSecret })

	near := int64(min(b.keys, limit*8/10))
	await("the limit is near", 100*time.Millisecond, func() bool { return t.created.Load() >= near })
	t.operator.awaitQuiet()
	deletion := sample(fewSamples, func(i int) time.Duration { return t.delete(victims[1+i]) })
	noticed := t.killSwitch(victims[0])
	meanwhile := fmt.Sprintf(", with %d keys still waiting", t.wanted.Load()-t.created.Load())
	burst.Wait()

	var requests, refused int
	for outcome, count := range t.coder.Counts() {
		if outcome.Status == http.StatusTooManyRequests {
			refused += count
		} else if outcome.Call == codersim.CreateKey || outcome.Call == codersim.ListKeys {
			requests += count // They share a path, and so a limit.
		}
	}
	used := float64(requests) / (limit * max((setUp+took).Minutes(), 1))
	b.report(result{
		"limit", fmt.Sprintf("%d keys under a limit of %d a minute", b.keys, limit),
		fmt.Sprintf("%s, %d answers of 429, %.0f%% of the limit used", short(took), refused, 100*used),
		"no 429, 85% used", refused == 0 && used >= 0.85,
	})
	b.reportTwice("limit", "Delete to revoked"+meanwhile, median(deletion), "one key's floor", oneKeyFloor)
	b.report(result{"limit", "Kill switch noticed" + meanwhile, short(noticed), "20 s", noticed <= 20*time.Second})
}

// killSwitch deletes an object's key in Coder, and returns how long the operator took to say so.
func (t *tenant) killSwitch(key *object) time.Duration {
	begun := time.Now()
	t.coder.DeleteKey(key.Status.CurrentKey.ID)
	await("the kill switch is on", 100*time.Millisecond, func() bool {
		return t.read(key).Status.KillSwitchGeneration != 0
	})
	return time.Since(begun)
}
