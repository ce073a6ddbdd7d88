package simulation

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/internal/connection"
	"coder-key-operator/internal/keylist"
	"coder-key-operator/internal/timing"
	"coder-key-operator/test/fake/memkube"
)

const (
	// maxStepsAtOnce is far more than any instant needs, so reaching it means a hot loop.
	maxStepsAtOnce = 3000
	// maxJump is short enough that no jump alone lets a token expire.
	maxJump       = 2 * day
	unbrokenPolls = keylist.UnusedAfter + 2*connection.PollInterval
)

// move is one thing that can happen next: a watch event if slot is nil, and else a step of a reconcile.
type move struct {
	process *process
	slot    *slot
	kind    memkube.Kind
}

// runUntil runs all that is due up to a time.
func (w *world) runUntil(end time.Time) {
	for w.runInstant(); w.now.Before(end) && w.result.Violation == nil; w.runInstant() {
		w.now = w.nextInstant(end)
	}
}

// runInstant makes moves in a seeded order until none is left.
func (w *world) runInstant() {
	var moves []move
	for range maxStepsAtOnce {
		for len(w.agenda) > 0 && !w.agenda[0].at.After(w.now) {
			due := w.agenda[0]
			w.agenda, w.lastActivity = w.agenda[1:], w.now
			w.step++
			due.do()
		}
		if moves = w.possibleMoves(moves[:0]); len(moves) == 0 && !w.runKubernetes() {
			return
		}
		if w.result.Violation != nil {
			return
		}
		if len(moves) > 0 && w.telling {
			w.make(moves[0])
		} else if len(moves) > 0 {
			w.make(moves[w.random.IntN(len(moves))])
		}
	}
	w.violate("P6", "the operator is in a hot loop")
}

func (w *world) possibleMoves(moves []move) []move {
	w.processes = slices.DeleteFunc(w.processes, func(p *process) bool {
		return p.dead && !slices.ContainsFunc(p.slots, func(s *slot) bool { return s.task != nil })
	})
	for _, p := range w.processes {
		if p.paused {
			continue
		}
		for kind := range memkube.Workloads {
			if !p.dead && p.cache.Behind(kind) > 0 && !w.now.Before(p.frozen[kind]) {
				moves = append(moves, move{process: p, kind: kind})
			}
		}
		for _, s := range p.slots {
			running := s.task != nil && (p.dead || !w.now.Before(s.task.sleepUntil))
			due := s.task == nil && !p.dead && (s.queued || (!s.alarm.IsZero() && !w.now.Before(s.alarm)))
			if running || due {
				moves = append(moves, move{process: p, slot: s})
			}
		}
	}
	return moves
}

func (w *world) make(m move) {
	w.step++
	s := m.slot
	if s == nil {
		if change, seen := m.process.cache.Advance(m.kind); seen {
			m.process.notify(change, w.step)
		}
		return
	}
	if s.task == nil {
		s.task = &task{process: m.process, slot: s, worker: w.takeWorker(), begunAt: w.step}
		s.task.routine = !s.queued && !s.distant && !s.struck && s.failures == 0
		s.task.worker.task, s.queued, s.struck, s.alarm = s.task, false, false, time.Time{}
	}
	w.actor = s.task
	s.task.worker.resume()
	w.actor = nil
	if s.task.done {
		w.idle, s.task = append(w.idle, s.task.worker), nil
	}
}

// nextInstant is the next alarm. Once polls have long shown nothing new, it skips them, up to the next deadline.
func (w *world) nextInstant(end time.Time) time.Time {
	poll, deadline := end, timing.Earliest(end, w.now.Add(maxJump))
	if len(w.agenda) > 0 {
		deadline = timing.Earliest(deadline, w.agenda[0].at)
	}
	for _, p := range w.processes {
		for _, s := range p.slots {
			switch {
			case p.paused || p.dead:
			case s.task != nil:
				deadline = timing.Earliest(deadline, s.task.sleepUntil)
			case s.distant:
				deadline = timing.Earliest(deadline, s.alarm)
			default:
				poll = timing.Earliest(poll, s.alarm)
			}
		}
	}
	if !poll.Before(deadline) {
		return deadline
	}
	if w.everyPoll || poll.Sub(w.lastActivity) <= w.patience() {
		return poll
	}
	w.lastActivity = deadline
	return deadline
}

// patience is how long polls are run one by one. It takes an unbroken run of them to show a key unused.
func (w *world) patience() time.Duration {
	for _, object := range w.api.List(memkube.Keys, "") {
		k := memkube.As[*key](object)
		pastGrace := func(since metav1.Time) bool { return !k.Spec.Suspend && !w.now.Before(since.Add(gracePeriod)) }
		for _, retiring := range k.Status.RetiringKeys {
			if pastGrace(retiring.ReplacedAt) {
				return unbrokenPolls
			}
		}
		for _, inherited := range k.Status.InheritedKeys {
			if pastGrace(inherited.InheritedAt) {
				return unbrokenPolls
			}
		}
	}
	return connection.PollInterval
}
