package main

import (
	"fmt"
	"log"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/harness/cluster"
)

// fewSamples is for what takes too long to repeat as often as a single key.
const fewSamples = 5

// singleKeys times one key at a time, on its own and beside trouble.
func (b *bench) singleKeys() {
	log.Print("Timing single keys...")
	bare, served := b.floorSite(), b.operatorSite(cluster.Options{})
	defer served.close()
	floor, operator := bare.newTenant(shape{}), served.newTenant(shape{})
	first, rotation := raceSingly(floor, operator, b.samples)
	bare.close()
	b.reportRace("first", "Apply to Secret, one key", first)
	b.reportRace("rotate", "Trigger to Secret, one key", rotation)

	if b.wants("delete") {
		took := sample(b.samples, func(int) time.Duration { return operator.delete(operator.populate(1)[0]) })
		b.reportTwice("delete", "Delete to revoked in Coder", took, "one key's floor", first.floorTime())
	}
	if b.wants("lost") {
		b.lostAnswer(operator)
	}
	if b.wants("limit") {
		b.rateLimit(served, first.floorTime())
	}
	if b.wants("hang") {
		b.hangingCoder(operator)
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
	took := sample(fewSamples, func(int) time.Duration {
		t.coder.Inject(codersim.CreateKey, codersim.AnswerLost, 1)
		t.wanted.Add(1) // The orphan.
		return t.apply(t.newObjects(1)).inSecret
	})
	b.report(result{"lost", "Lost create answer to a working key", short(took), "under 2 s", took < 2*time.Second})
}

func (b *bench) hangingCoder(healthy *tenant) {
	oneKey := func(int) time.Duration { return healthy.apply(healthy.newObjects(1)).inSecret }
	usual := sample(b.samples, oneKey)

	hanging := healthy.newTenant(shape{namespaces: 4})
	var createHangs atomic.Bool
	hanging.coder.InjectFunc(func(request codersim.Request) codersim.Fault {
		if request.Call == codersim.CreateKey {
			createHangs.Store(true)
		}
		return codersim.Hang
	})
	waiting := hanging.newObjects(b.keys / 10)
	inParallel(waiting, func(key *object) { hanging.create(key) })
	await("a create hangs", 20*time.Millisecond, createHangs.Load)
	healthy.operator.awaitQuiet()

	path := fmt.Sprintf("One key, while another Coder hangs with %d objects waiting", len(waiting))
	b.reportTwice("hang", path, sample(b.samples, oneKey), "its usual time", usual)
}

// rateLimit sends a burst to a Coder with the default limit. While it is held up, people revoke and delete other keys.
func (b *bench) rateLimit(s *site, oneKeyFloor time.Duration) {
	const limit = codersim.DefaultRateLimit
	log.Printf("Issuing %d keys under a limit of %d a minute...", b.keys, limit)
	begun := time.Now() // Coder's windows count from its start.
	t := s.newTenant(shape{rateLimit: limit})
	victims, keys := t.populate(1+fewSamples), t.newObjects(b.keys)
	setUp := time.Since(begun)
	var burst sync.WaitGroup
	var took time.Duration
	burst.Go(func() { took = t.apply(keys).inSecret })

	await("the limit is near", 100*time.Millisecond, func() bool { return t.created.Load() >= int64(min(b.keys, limit*8/10)) })
	t.operator.awaitQuiet()
	deletion := sample(fewSamples, func(i int) time.Duration { return t.delete(victims[1+i]) })
	noticed := t.killSwitch(victims[0])
	meanwhile := fmt.Sprintf(", with %d keys still waiting", t.wanted.Load()-t.created.Load())
	burst.Wait()

	var requests, refused int
	for outcome, count := range t.coder.Counts() {
		if outcome.Status == http.StatusTooManyRequests {
			refused += count
		} else if outcome.Call == codersim.CreateKey || outcome.Call == codersim.ListKeys { // They share a path, and so a limit.
			requests += count
		}
	}
	used := float64(requests) / (limit * max((setUp+took).Minutes(), 1))
	b.report(result{
		"limit", fmt.Sprintf("%d keys under a limit of %d a minute", b.keys, limit),
		fmt.Sprintf("%s, %d answers of 429, %.0f%% of the limit used", short(took), refused, 100*used),
		"no 429, 85% used", refused == 0 && used >= 0.85,
	})
	b.reportTwice("limit", "Delete to revoked"+meanwhile, deletion, "one key's floor", oneKeyFloor)
	b.report(result{"limit", "Kill switch noticed" + meanwhile, short(noticed), "20 s, as ever", noticed <= 20*time.Second})
}

// killSwitch deletes an object's key in Coder, and returns how long the operator took to say so.
func (t *tenant) killSwitch(key *object) time.Duration {
	begun := time.Now()
	t.coder.DeleteKey(key.Status.CurrentKey.ID)
	await("the kill switch is on", 100*time.Millisecond, func() bool { return t.read(key).Status.KillSwitchGeneration != 0 })
	return time.Since(begun)
}
