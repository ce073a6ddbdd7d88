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
	audited := func() *site { return b.operatorSite(cluster.Options{Audit: true}) }
	small, large := audited().newTenant(), audited().newTenant()
	defer small.site.close()
	defer large.site.close()
	one, many := small.newObjects(1), large.newObjects(b.keys)
	b.cost(small, "A first key", one, small.apply)
	b.cost(large, "A first key", many, large.apply)
	if b.wants("idle") {
		teams := audited().newTenant(b.aTeamForEachKey)
		b.cost(teams, "A first key in a namespace of its own", teams.newObjects(b.keys), teams.apply)
		b.idle(small, large, teams)
		teams.site.close()
	}
	if b.wants("restart") {
		b.takeOver(large, "Restart", large.restartOperator)
		standby := large.startOperator()
		standby.awaitQuiet()
		b.takeOver(large, "Failover", func() {
			large.operator.kill()
			large.operator = standby
		})
	}
	if b.wants("cost") {
		b.cost(small, "A rotation", one, small.rotate)
		b.cost(large, "A rotation", many, large.rotate)
	}
	if b.wants("cli") {
		b.commands(small.runCommands(one), large.runCommands(many))
	}
}

// traffic is a part of the audit log.
type traffic []cluster.Request

// trafficSince returns the operator's requests apart from leader election, which is the lease and an Event about it.
func (s *site) trafficSince(begun time.Time) traffic {
	return traffic(must(s.Requests(s.identity.Name))).without(func(r cluster.Request) bool {
		isElection := r.Object.Namespace == operatorNamespace &&
			(r.Object.Resource == "leases" || r.Object.Resource == "events")
		return r.Time.Before(begun) || isElection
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
		resource := path.Join(r.Object.Resource, r.Object.Subresource)
		counts[fmt.Sprintf("%s %s (%d)", r.Verb, resource, r.Response.Code)]++
	}
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[kind], " ", kind))
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

// cost counts the requests for a new key, which should be the marker, the Secret, status, an Event and a live read.
func (b *bench) cost(t *tenant, what string, keys []*object, issue func([]*object) lap) {
	t.operator.awaitQuiet()
	begun, createsBefore := time.Now(), t.coder.Count(codersim.CreateKey)
	issue(keys)
	time.Sleep(afterwork)
	// Events trail a burst, and cost too little CPU to keep the operator from looking quiet.
	await("each key has its Event", time.Second, func() bool {
		events := t.trafficSince(begun).without(func(r cluster.Request) bool { return r.Object.Resource != "events" })
		return len(events) >= len(keys)
	})
	t.operator.awaitQuiet()
	// A control plane rereads its Secrets whether or not keys are issued. The idle row counts that.
	seen := t.trafficSince(begun).without(func(r cluster.Request) bool {
		return !r.Writes() &&
			(r.Object.Namespace == operatorNamespace || strings.HasPrefix(r.Object.Name, harness.ControlPlaneName))
	})
	log.Print("API requests: ", seen)
	gets := seen.without(func(r cluster.Request) bool { return r.Verb != "get" })
	writes, reads := ratio(len(seen.writes()), len(keys)), ratio(len(gets), len(keys))
	creates := ratio(t.coder.Count(codersim.CreateKey)-createsBefore, len(keys))
	b.report(result{
		"cost", fmt.Sprintf("%s, among %d", what, len(keys)),
		fmt.Sprintf("%.3g API writes, %.3g live reads, %.3g Coder creates; %d lists in all",
			writes, reads, creates, len(seen.reads())-len(gets)),
		"4, 1 and 1", writes <= 4 && reads <= 1 && creates == 1,
	})
}

// afterwork is how long after a first key the operator has looked for pods that are older than it.
const afterwork = 3 * time.Second

// idle compares tenants with the first, which has one key.
func (b *bench) idle(tenants ...*tenant) {
	// The window is a multiple of both of the operator's polls, so their phase does not matter.
	const window = 75 * time.Second
	log.Printf("Idling for %s...", window)
	coderCalls := func(i int) int { return tenants[i].coder.Count(codersim.AnyCall) }
	begun, before := time.Now(), sample(len(tenants), coderCalls)
	time.Sleep(window)
	ended, after := time.Now(), sample(len(tenants), coderCalls)

	var leastAPI, leastCoder int
	for i, t := range tenants {
		api := t.trafficSince(begun).without(func(r cluster.Request) bool { return r.Time.After(ended) })
		coder, memory := after[i]-before[i], t.operator.memory()
		log.Print("API requests: ", api)
		if i == 0 {
			leastAPI, leastCoder = len(api), coder
		}
		b.report(result{
			"idle", fmt.Sprintf("Idle, %d keys in %d namespaces", t.created.Load(), len(t.namespaces)),
			fmt.Sprintf("%d API writes but the lease; %.1f API and %.1f Coder requests a minute; %s", len(api.writes()),
				float64(len(api))/window.Minutes(), float64(coder)/window.Minutes(), memory),
			"no write, the requests of one key, under 60 MiB",
			// A poll, of two requests, may fall just inside one window and just outside another.
			len(api.writes()) == 0 && len(api) <= leastAPI+2 && coder <= leastCoder+2 && memory < 60,
		})
	}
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

	seen := t.trafficSince(begun).without(func(r cluster.Request) bool {
		name, _, _ := strings.Cut(r.Object.Name, ".") // An Event's name has a suffix.
		return name == probe[0].Name
	})
	log.Print("API requests: ", seen)
	writes, creates := len(seen.writes()), t.coder.Count(codersim.CreateKey)-createsBefore-len(probe)
	b.report(result{
		"restart", fmt.Sprintf("%s with %d keys", what, b.keys),
		fmt.Sprintf("%d writes, %d creates, serving %s after winning the lease", writes, creates, short(serving)),
		"none, none, 2 s", writes == 0 && creates == 0 && serving <= 2*time.Second,
	})
	t.delete(probe[0])
	t.operator.awaitQuiet()
}
