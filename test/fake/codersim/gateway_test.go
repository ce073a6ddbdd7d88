package codersim_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"coder-key-operator/test/fake/codersim"
)

func state(g *codersim.Gateway) string {
	switch {
	case g.Request() == nil:
		return "ready"
	case g.Exited():
		return "exited"
	case g.Running():
		return "running"
	}
	return "stopped"
}

func withGateway() (*world, codersim.Key, *codersim.Gateway) {
	w := newWorld(codersim.Options{})
	key := w.AddKey("gateway")
	return w, key, w.StartGateway(key.Secret + "\n")
}

func (w *world) heartbeatAge() time.Duration { return w.now.Sub(w.Keys()[0].LastHeartbeatAt) }

func TestHeartbeatsFollowEachConnectionsOwnMinute(t *testing.T) {
	w, key, _ := withGateway()
	expect(t, "age at the start", w.heartbeatAge(), 0)
	w.get(keysPath).expect(t, 200, `"last_heartbeat_at":"2026-09-01T10:00:00Z"`)
	w.pass(300*day + 59*time.Second)
	expect(t, "age just before a tick", w.heartbeatAge(), 59*time.Second)
	w.pass(21 * time.Second)
	w.StartGateway(key.Secret)
	w.pass(50 * time.Second)
	expect(t, "age after the first gateway's tick", w.heartbeatAge(), 10*time.Second)
	w.pass(15 * time.Second)
	expect(t, "age after the second gateway's tick", w.heartbeatAge(), 5*time.Second)
}

func TestAGatewayExitsAtTheTickAfterItLosesItsKeyOrTheLicence(t *testing.T) {
	for name, lose := range map[string]func(*world, codersim.Key){
		"key":     func(w *world, key codersim.Key) { w.DeleteKey(key.ID) },
		"licence": func(w *world, _ codersim.Key) { w.SetLicensed(false) },
	} {
		t.Run(name, func(t *testing.T) {
			w, key, g := withGateway()
			w.pass(time.Hour + 10*time.Second)
			lose(w, key)
			expect(t, "a new gateway", state(w.StartGateway(key.Secret)), "exited")
			w.pass(49 * time.Second)
			expect(t, "before the tick", state(g), "ready")
			w.pass(time.Second)
			w.SetLicensed(true)
			expect(t, "at the tick", state(g), "exited")
		})
	}
}

func TestAGatewayOutlastsAnOutageWithoutAHeartbeat(t *testing.T) {
	w, _, g := withGateway()
	w.pass(90 * time.Second)
	w.SetDown(true)
	stranger := w.StartGateway("unknown")
	w.pass(30 * day)
	expect(t, "in the outage", []string{state(g), state(stranger)}, []string{"running", "running"})
	expect(t, "age", w.heartbeatAge(), 30*day+30*time.Second)
	w.SetDown(false)
	expect(t, "before the next dial", state(g), "running")
	w.pass(10 * time.Second)
	expect(t, "afterwards", []string{state(g), state(stranger)}, []string{"ready", "exited"})
	expect(t, "the heartbeat is fresh", w.heartbeatAge() < 10*time.Second, true)
}

func TestADrainKeepsTheHeartbeatGoing(t *testing.T) {
	w, key, g := withGateway()
	g.Stop(150 * time.Second)
	w.pass(149 * time.Second)
	expect(t, "in the drain", state(g), "running")
	w.pass(time.Hour)
	expect(t, "afterwards", state(g), "stopped")
	live, _ := w.KeyBySecret(g.Key())
	expect(t, "last heartbeat", live.LastHeartbeatAt, key.CreatedAt.Add(2*time.Minute))
}

// Gateways are worked out lazily, so it must not matter how often anyone looks.
func TestLookingAtAGatewayChangesNothing(t *testing.T) {
	history := func(seed uint64, watched bool) string {
		random := rand.New(rand.NewPCG(seed, 0))
		w, key, g := withGateway()
		gateways := []*codersim.Gateway{g}
		actions := []func(){
			func() { w.SetDown(random.IntN(2) == 0) },
			func() { w.SetLicensed(random.IntN(4) > 0) },
			func() { gateways = append(gateways, w.StartGateway(key.Secret)) },
			func() { gateways[random.IntN(len(gateways))].Stop(time.Duration(random.IntN(200)) * time.Second) },
			func() { key = w.AddKey(fmt.Sprint("key-", w.now.Unix())) },
			func() { w.DeleteKey(key.ID) },
		}
		states := func() (all string) {
			for _, g := range gateways {
				all += state(g) + " "
			}
			return all
		}
		for range 15 {
			actions[random.IntN(len(actions))]()
			for range 1 + random.IntN(100) {
				if w.pass(time.Second); watched {
					states()
				}
			}
		}
		return fmt.Sprint(states(), w.Keys())
	}
	for seed := range uint64(200) {
		expect(t, fmt.Sprint("seed ", seed), history(seed, false), history(seed, true))
	}
}
