//go:build chaos

// Package chaos runs the built operator under fire, on the real clock. Two replicas serve objects that people keep
// rotating, revoking and re-creating, while the leader is killed or paused and Coder loses answers.
//
// The seed fixes what people do, the strikes, and which answers are lost. How they interleave is up to the machine.
package chaos

import (
	"context"
	"flag"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"coder-key-operator/internal/lifecycle"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/harness"
	"coder-key-operator/test/harness/cluster"
)

var (
	seed    = flag.Uint64("seed", 1, "seed of every random choice")
	objects = flag.Int("objects", 50, "number of key objects")
	strikes = flag.Int("strikes", 100, "number of kills and pauses")
	lease   = flag.Duration("lease", 2*time.Second, "the operator's lease duration")
)

const (
	coderLatency = 20 * time.Millisecond
	// healingLimit gives the orphans of the last strike their settle window, and the operator time to delete them.
	healingLimit = lifecycle.SettleWindow + 2*time.Minute
)

func TestUnderFire(t *testing.T) {
	begun := time.Now()
	ledger := newLedger(t)
	env := harness.New(t, harness.Options{
		Cluster:   harness.SharedCluster(t, cluster.Options{ControllerManager: true}),
		RealClock: true,
		Stopped:   true,
		Coder:     codersim.Options{Latency: coderLatency, Observe: ledger.observeCoder},
	})
	ledger.watch(env)
	replicas := startReplicas(t, env)
	env.ConnectShared()
	people := newPeople(t, env, ledger)

	env.Coder.InjectFunc(func(request codersim.Request) codersim.Fault {
		replicas.notice(request)
		if rand.New(rand.NewPCG(*seed, uint64(request.Number))).IntN(10) == 0 {
			return codersim.AnswerLost
		}
		return codersim.NoFault
	})
	storm(t, replicas, people)
	env.Coder.ClearFaults()
	calm := time.Now()
	t.Logf("The faults have stopped. Orphans now get their settle window, %s.", lifecycle.SettleWindow)

	end := heal(t, replicas, people, ledger)
	t.Logf("seed %d: %s of faults, %s to heal",
		*seed, calm.Sub(begun).Round(time.Second), time.Since(calm).Round(time.Second))
	t.Logf("leaders: %v", replicas.counts)
	t.Logf("people: %v", people.counts)
	t.Logf("Coder: %d requests, %d answers lost", env.Coder.Count(codersim.AnyCall), lostAnswers(env.Coder))
	ledger.report()
	t.Logf("keys left in Coder: %v", end.keys)
}

// storm keeps people busy until the last strike.
func storm(t *testing.T, replicas *replicas, people *people) {
	ctx, stop := context.WithCancel(t.Context())
	var busy sync.WaitGroup
	defer busy.Wait()
	defer stop()
	busy.Go(func() { wait.Until(people.act, 200*time.Millisecond, ctx.Done()) })

	for i := 1; i <= *strikes; i++ {
		replicas.strike()
		if i%10 == 0 {
			t.Logf("%d strikes: %v", i, replicas.counts)
		}
	}
}

// heal waits until nothing is amiss, and returns that state.
func heal(t *testing.T, replicas *replicas, people *people, ledger *ledger) (end audit) {
	healed := func(context.Context) (bool, error) {
		replicas.replaceExited()
		people.createMissing()
		end = ledger.audit()
		return len(end.amiss) == 0, nil
	}
	if wait.PollUntilContextTimeout(t.Context(), 2*time.Second, healingLimit, true, healed) != nil {
		t.Errorf("P2, P6: %s after the last fault:\n%s", healingLimit, strings.Join(end.amiss, "\n"))
	}
	return end
}

func lostAnswers(coder *harness.Coder) (lost int) {
	for outcome, count := range coder.Counts() {
		if outcome.Status == 0 {
			lost += count
		}
	}
	return lost
}
