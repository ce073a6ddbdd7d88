package main

import (
	"fmt"
	"log"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/harness"
	"coder-key-operator/test/harness/cluster"
)

// countedRequests has the only clusters with an audit log, which would slow the timed paths.
func (b *bench) countedRequests() {
	log.Printf("Counting requests, with one key and with %d...", b.keys)
	small := b.operatorSite(cluster.Options{Audit: true}).newTenant(shape{})
	large := b.operatorSite(cluster.Options{Audit: true}).newTenant(shape{})
	defer small.site.close()
	defer large.site.close()
	one, many := b.firstKeyCost(small, 1), b.firstKeyCost(large, b.keys)
	if b.wants("idle") {
		b.idle(small, large)
	}
	if b.wants("restart") {
		b.takeOver(large, "Restart", func() {
			large.operator.shutDown()
			large.operator = large.startOperator()
		})
		standby := large.startOperator()
		standby.awaitQuiet()
		b.takeOver(large, "Failover", func() {
			large.operator.kill()
			large.operator = standby
		})
	}
	if b.wants("cli") {
		b.commands(small.runCommands(one[0]), large.runCommands(many[0]))
	}
}

// traffic is a part of the audit log.
type traffic []cluster.Request

// trafficSince returns the operator's requests apart from leader election, which is the lease and an Event about it.
func (s *site) trafficSince(begun time.Time) traffic {
	return traffic(must(s.Requests(s.identity.Name))).without(func(r cluster.Request) bool {
		return r.Time.Before(begun) || (r.Object.Namespace == operatorNamespace && r.Object.Resource != "configmaps")
	})
}

func (t traffic) without(unwanted func(cluster.Request) bool) traffic {
	return slices.DeleteFunc(slices.Clone(t), unwanted)
}

func (t traffic) reads() traffic { return t.without(cluster.Request.Writes) }

func (t traffic) writes() traffic {
	return t.without(func(r cluster.Request) bool { return !r.Writes() })
}

func (t traffic) String() string {
	counts := map[string]int{}
	for _, r := range t {
		counts[fmt.Sprintf("%s %s (%d)", r.Verb, path.Join(r.Object.Resource, r.Object.Subresource), r.Response.Code)]++
	}
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[kind], " ", kind))
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

func (b *bench) firstKeyCost(t *tenant, n int) []*object {
	t.operator.awaitQuiet()
	begun := time.Now()
	keys := t.populate(n)
	t.operator.awaitQuiet()
	// The control plane rereads its Secrets whether or not keys are issued. The idle row counts that.
	seen := t.trafficSince(begun).without(func(r cluster.Request) bool {
		return !r.Writes() && strings.HasPrefix(r.Object.Name, harness.ControlPlaneName)
	})
	log.Print("API requests: ", seen)
	writes, reads, creates := ratio(len(seen.writes()), n), ratio(len(seen.reads()), n), ratio(t.coder.Count(codersim.CreateKey), n)
	b.report(result{
		"cost", fmt.Sprintf("A first key, among %d", n), fmt.Sprintf("%.4g API writes, %.4g live reads, %.4g Coder creates", writes, reads, creates),
		"5, 2 and 1", writes <= 5 && reads <= 2 && creates == 1,
	})
	return keys
}

func (b *bench) idle(small, large *tenant) {
	// The window is a multiple of both of the operator's polls, so their phase does not matter.
	const window = 75 * time.Second
	log.Printf("Idling for %s...", window)
	begun := time.Now()
	smallBefore, largeBefore := small.coder.Count(codersim.AnyCall), large.coder.Count(codersim.AnyCall)
	time.Sleep(window)
	smallCoder, largeCoder := small.coder.Count(codersim.AnyCall)-smallBefore, large.coder.Count(codersim.AnyCall)-largeBefore
	smallAPI, largeAPI := small.trafficSince(begun), large.trafficSince(begun)
	log.Print("API requests: ", smallAPI, " and ", largeAPI)

	report := func(keys int, api traffic, coder int, target string, holds bool) {
		b.report(result{
			"idle", fmt.Sprintf("Idle, %d in all", keys),
			fmt.Sprintf("%d API writes but the lease; %.1f API and %.1f Coder requests a minute", len(api.writes()), float64(len(api))/window.Minutes(), float64(coder)/window.Minutes()),
			target, holds && len(api.writes()) == 0,
		})
	}
	report(1, smallAPI, smallCoder, "no write", true)
	// A poll, of two requests, may fall just inside one window and just outside the other.
	report(b.keys, largeAPI, largeCoder, "no write, the same requests", len(largeAPI) <= len(smallAPI)+2 && largeCoder <= smallCoder+2)
}

// takeOver replaces the leader. The successor counts as serving once it has issued a key that was applied as it won.
func (b *bench) takeOver(t *tenant, what string, replace func()) {
	lease := func() coordinationv1.LeaseSpec {
		var lease coordinationv1.Lease
		check(t.Client.Get(t.ctx, client.ObjectKey{Namespace: operatorNamespace, Name: v1alpha1.Manager}, &lease))
		return lease.Spec
	}
	begun, createsBefore := time.Now(), t.coder.Count(codersim.CreateKey)
	replace()
	await("a successor has the lease", 20*time.Millisecond, func() bool {
		spec := lease()
		return *spec.HolderIdentity != "" && spec.AcquireTime.After(begun)
	})
	probe, applied := t.newObjects(1), time.Now()
	serving := applied.Add(t.apply(probe).inSecret).Sub(lease().AcquireTime.Time)
	t.operator.awaitQuiet()

	seen := t.trafficSince(begun).without(func(r cluster.Request) bool { return strings.HasPrefix(r.Object.Name, probe[0].Name) })
	log.Print("API requests: ", seen)
	// The audit log has no name for the probe's Event, because the API server makes it up.
	writes, creates := len(seen.writes())-len(probe), t.coder.Count(codersim.CreateKey)-createsBefore-len(probe)
	b.report(result{
		"restart", fmt.Sprintf("%s with %d keys", what, b.keys),
		fmt.Sprintf("%d writes, %d creates, serving %s after winning the lease", writes, creates, short(serving)),
		"none, none, 2 s", writes == 0 && creates == 0 && serving <= 2*time.Second,
	})
	t.delete(probe[0])
	t.operator.awaitQuiet()
}
