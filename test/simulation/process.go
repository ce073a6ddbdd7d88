package simulation

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"

	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/controller/loops"
	"coder-key-operator/internal/loop"
	"coder-key-operator/internal/timing"
	"coder-key-operator/test/fake/memkube"
)

// process is one run of the operator that believes itself the leader.
type process struct {
	name    string
	started time.Time
	ctx     context.Context
	loops   []loop.Loop
	cache   *memkube.Cache
	// slots are its work queues, kept in order so that no map decides what runs next.
	slots []*slot
	// frozen says until when each kind's watch delivers nothing.
	frozen       [memkube.Workloads]time.Time
	paused, dead bool
	// lists are the steps at which Coder served it a key list, and listed who served each control plane's last.
	lists  []int
	listed map[string]*deployment
	// controlPlanes are those in its cache, by namespace.
	controlPlanes map[string]cachedPlane
}

type cachedPlane struct {
	*plane
	at int
}

// slot is one target in a work queue.
type slot struct {
	loop.Target
	queued bool
	// alarm is replaced by each pass, as in the priority queue. It is distant if it is a deadline, not a poll.
	alarm    time.Time
	distant  bool
	failures int
	task     *task
	// struck is true if a fault hit its latest pass, so that the next is a retry.
	struck bool
}

// task is one reconcile in progress.
type task struct {
	process *process
	slot    *slot
	worker  *worker
	begunAt int
	// routine is true if it is a poll: only its alarm started it, and it retries nothing.
	routine    bool
	sleepUntil time.Time
	done       bool

	// marker is the last one that it stored, and secretRead the step at which it last saw the Secret live.
	marker     string
	secretRead int
}

// controlPlane returns the one that the cache has shown in a namespace since before the task began, or nil.
func (t *task) controlPlane(space string) *plane {
	if cached := t.process.controlPlanes[space]; cached.at < t.begunAt {
		return cached.plane
	}
	return nil
}

// startProcess starts an operator whose first view of each kind lacks the latest changes.
func (w *world) startProcess(behind int) {
	w.started++
	p := &process{name: "op" + strconv.Itoa(w.started), started: w.now, cache: memkube.NewCache(w.api)}
	p.controlPlanes, p.listed = map[string]cachedPlane{}, map[string]*deployment{}
	p.ctx = logr.NewContext(context.Background(), funcr.New(func(_, line string) {
		w.checkOutput("a log line", line)
	}, funcr.Options{}))
	cluster := &memkube.Client{API: w.api, Cache: p.cache, Around: w.callKubernetes, OnEvent: w.observeEvent}
	p.loops = loops.New(cluster, coder.Options{Now: w.clock, Transport: network{w}}, p.wake, operatorNamespace)
	for kind := range memkube.Workloads {
		for p.cache.Behind(kind) > behind {
			p.cache.Advance(kind)
		}
		if behind > 0 {
			w.freeze(p, kind, 20*time.Second)
		}
	}
	for kind := range memkube.Workloads {
		for _, object := range p.cache.List(kind) {
			p.notify(memkube.Change{After: object}, w.step)
		}
	}
	w.processes, w.lastActivity = append(w.processes, p), w.now
	w.tracef("%s starts", p.name)
}

func (w *world) freeze(p *process, kind memkube.Kind, length time.Duration) {
	p.frozen[kind] = w.now.Add(length)
	w.after(length, func() {})
}

// kill ends a process. Its tasks unwind when they next run, and make no further call.
func (w *world) kill(p *process) {
	if !p.dead {
		p.dead, p.paused = true, false
		w.tracef("%s dies", p.name)
	}
}

// elect starts a leader after a while, unless one is running by then.
func (w *world) elect(wait time.Duration, behind int) {
	w.after(wait, func() {
		if !slices.ContainsFunc(w.processes, func(p *process) bool { return !p.dead && !p.paused }) {
			w.startProcess(behind)
		}
	})
}

func (p *process) notify(change memkube.Change, step int) {
	if subject, ok := loop.Subject(change.Before, change.After).(*plane); ok {
		p.controlPlanes[subject.Namespace] = cachedPlane{memkube.As[*plane](change.After), step}
	}
	for _, l := range p.loops {
		if l.Affected != nil {
			for _, name := range l.Affected(p.ctx, change.Before, change.After) {
				p.wake(loop.Target{Loop: l.Name, Name: name})
			}
		}
	}
}

func (p *process) wake(target loop.Target) {
	i, found := slices.BinarySearchFunc(p.slots, target, func(s *slot, t loop.Target) int {
		return cmp.Or(cmp.Compare(s.Loop, t.Loop), cmp.Compare(s.Name.Name, t.Name.Name),
			cmp.Compare(s.Name.Namespace, t.Name.Namespace))
	})
	if !found {
		p.slots = slices.Insert(p.slots, i, &slot{Target: target})
	}
	p.slots[i].queued = true
}

// reconcile is a task's whole life. It treats the result as controller-runtime does.
func (w *world) reconcile(t *task) {
	defer func() {
		t.done = true
		if cause := recover(); cause != nil && cause != any(killed{}) {
			w.violate("panic", "%v", cause)
		}
	}()
	s := t.slot
	l := t.process.loops[slices.IndexFunc(t.process.loops, func(l loop.Loop) bool { return l.Name == s.Loop })]
	wake, err := l.Reconcile(t.process.ctx, s.Name)
	if s.failures++; err == nil {
		s.failures = 0
	} else {
		w.tracef("%s %s %s fails: %v", t.process.name, s.Loop, s.Name.Name, err)
		w.checkOutput("an error", err.Error())
		wake = w.now.Add(min(50*time.Millisecond<<min(s.failures-1, 10), timing.Recheck))
	}
	s.alarm, s.distant = wake, wake.Sub(w.now) > timing.Recheck
}

// killed unwinds the tasks of a dead process.
type killed struct{}

// worker is a coroutine that runs one task after another, so that a task can stop at any call.
type worker struct {
	task   *task
	yield  func(struct{}) bool
	resume func() (struct{}, bool)
	stop   func()
}

func (w *world) takeWorker() *worker {
	if n := len(w.idle); n > 0 {
		worker := w.idle[n-1]
		w.idle = w.idle[:n-1]
		return worker
	}
	worker := &worker{}
	worker.resume, worker.stop = iter.Pull(func(yield func(struct{}) bool) {
		worker.yield = yield
		for ok := true; ok; ok = yield(struct{}{}) {
			w.reconcile(worker.task)
		}
	})
	return worker
}

// pause lets anything else happen before the task goes on.
func (t *task) pause() {
	if t.process.dead || !t.worker.yield(struct{}{}) || t.process.dead {
		panic(killed{})
	}
}

// sleep makes a call slow. What the task has read before is then too old to act on.
func (w *world) sleep(t *task, length time.Duration) {
	t.sleepUntil, t.secretRead = w.now.Add(length), 0
	t.pause()
}

func (w *world) close() {
	for _, p := range w.processes {
		for _, s := range p.slots {
			if s.task != nil {
				s.task.worker.stop()
			}
		}
	}
	for _, worker := range w.idle {
		worker.stop()
	}
}
