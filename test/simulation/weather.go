package simulation

import (
	"time"

	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/fake/memkube"
)

// weather is what happens with nobody's doing.
var weather = []*action{
	{"restart the operator", Crash, false, func(w *world, _ string) { w.stopOperator(time.Second) }},
	{"stop the operator for an hour", Crash, false, func(w *world, _ string) { w.stopOperator(time.Hour) }},
	{"stop the operator for 26 hours", Crash, false, func(w *world, _ string) { w.stopOperator(26 * time.Hour) }},
	{"run two leaders for 10 minutes", TwoActors, false, func(w *world, _ string) {
		w.startProcess(0)
		second := w.processes[len(w.processes)-1]
		w.after(10*time.Minute, func() {
			w.kill(second)
			w.elect(time.Second, 0)
		})
	}},
	{"every cache stops for an hour", Stale, false, func(w *world, _ string) {
		for _, p := range w.processes {
			for kind := range memkube.Workloads {
				w.freeze(p, kind, time.Hour)
			}
		}
	}},
	{"the key list lags by 3 s", Stale, false, lag(3 * time.Second)},
	{"the key list lags by 2 minutes", Stale, false, lag(2 * time.Minute)},
	{"Coder is down for 4 minutes", Misbehaves, false, lapse(4*time.Minute, (*codersim.Server).SetDown, true)},
	{"Coder is down for 3 days", Clock, false, lapse(3*day, (*codersim.Server).SetDown, true)},
	{"Coder's licence lapses for 10 minutes", Misbehaves, false,
		lapse(10*time.Minute, (*codersim.Server).SetLicensed, false)},
	{"Coder's key routes vanish for 10 minutes", Misbehaves, false,
		lapse(10*time.Minute, (*codersim.Server).SetKeyRoutes, false)},
	{"for 3 hours, " + podsCannotStart, Refuses, false, forThreeHours(podsCannotStart)},
	{"Coder's clock gains an hour", Clock, false, func(w *world, _ string) { w.coders[0].skew += time.Hour }},
	{"the clock jumps 3 minutes", Clock, true, func(w *world, _ string) { w.now = w.now.Add(3 * time.Minute) }},
	{"the token falls due", Clock, false, func(w *world, _ string) {
		w.now = w.now.Add(codersim.DefaultTokenLifetime / 3)
	}},
	{"run to a second before the next deadline", Clock, false, runToDeadline(-time.Second)},
	{"run to the next deadline", Clock, false, runToDeadline(0)},
	{"run to a second after the next deadline", Clock, false, runToDeadline(time.Second)},
}

func lastingTroubles() (all []*action) {
	for _, trouble := range troubles {
		all = append(all, &action{"for 3 hours, " + trouble.name, trouble.class, false, forThreeHours(trouble.name)})
	}
	return all
}

// forThreeHours is long enough to reach the stall that ten failures cause.
func forThreeHours(trouble string) func(*world, string) {
	return func(w *world, _ string) {
		w.troubles[trouble] = true
		w.after(3*time.Hour, func() { delete(w.troubles, trouble) })
	}
}

func lapse(length time.Duration, set func(*codersim.Server, bool), during bool) func(*world, string) {
	return func(w *world, _ string) {
		set(w.coders[0].Server, during)
		w.after(length, func() { set(w.coders[0].Server, !during) })
	}
}

// lag lasts for 10 minutes.
func lag(by time.Duration) func(*world, string) {
	return func(w *world, _ string) {
		w.coders[0].setLag(by)
		w.after(10*time.Minute, func() { w.coders[0].setLag(0) })
	}
}

func runToDeadline(offset time.Duration) func(*world, string) {
	return func(w *world, name string) {
		for _, p := range w.processes {
			for _, s := range p.slots {
				if s.Name == named(name) && s.distant && !s.alarm.IsZero() && s.alarm.Sub(w.now) <= 2*day {
					w.runUntil(s.alarm.Add(offset))
					return
				}
			}
		}
	}
}
