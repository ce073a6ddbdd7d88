package rollout

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"

	"coder-key-operator/internal/consumers"
	"coder-key-operator/internal/controller"
	"coder-key-operator/internal/loop"
	"coder-key-operator/internal/redact"
	"coder-key-operator/internal/timing"
)

// lanes is how many patches a namespace may have on their way. A webhook that hangs on one workload holds one lane,
// and a namespace can hold no more workers than this.
const lanes = 8

// patch is the roll of one workload for one job.
type patch struct {
	job *job
	// workload is as it was last listed.
	workload consumers.Workload
	// busy is true while it is queued or on its way, and cancel is set while it is on its way.
	busy   bool
	cancel context.CancelFunc
	// landedIn is the latest look that had begun when it succeeded. That look may not have seen it.
	landedIn int

	refused  bool
	failure  string
	failures int
	retryAt  time.Time
}

// queuePatches queues each patch that a job owes and that is due.
func (b *Board) queuePatches(j *job) {
	s, now := b.spaces[j.object.Namespace], b.now()
	for _, w := range j.order.Targets(j.seen.Readers) {
		if j.order.Restart().DoneFor(w) {
			j.noteRolled(w.Ref, now)
		}
		if !j.owes(w) {
			continue
		}
		p := j.patches[w.Ref]
		if p == nil {
			p = &patch{job: j}
			j.patches[w.Ref] = p
		}
		if p.busy || now.Before(p.retryAt) {
			continue
		}
		p.workload, p.busy = w, true
		s.queue = append(s.queue, p)
	}
	b.wakeLanes(j.object.Namespace, s)
}

// wakeLanes wakes an idle lane for each patch that waits.
func (b *Board) wakeLanes(namespace string, s *space) {
	for lane, waiting := 0, len(s.queue); lane < lanes && waiting > 0; lane++ {
		if !s.sending[lane] {
			waiting--
			name := types.NamespacedName{Namespace: namespace, Name: strconv.Itoa(lane)}
			b.wake(loop.Target{Loop: loop.Patches, Name: name})
		}
	}
}

// runLane sends a namespace's next patch.
func (b *Board) runLane(ctx context.Context, name types.NamespacedName) (time.Time, error) {
	lane, err := strconv.Atoi(name.Name)
	if err != nil {
		return time.Time{}, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s, p, restart := b.takePatch(name.Namespace, lane, cancel)
	if p == nil {
		return time.Time{}, nil
	}
	annotation, value := restart.Annotation()
	err = b.cluster.AnnotateWorkload(ctx, p.workload, annotation, value)
	if err != nil && ctx.Err() == nil && !controller.Outdated(err) {
		logr.FromContextOrDiscard(ctx).Error(err, "Could not roll a consumer.",
			"consumer", p.workload.String(), "key", restart.KeyName)
	}
	b.settlePatch(s, lane, p, err)
	return time.Time{}, nil
}

func (b *Board) takePatch(namespace string, lane int, cancel func()) (*space, *patch, consumers.Restart) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for s := b.spaces[namespace]; s != nil && len(s.queue) > 0; {
		p := s.queue[0]
		s.queue = s.queue[1:]
		if p.busy = p.job.owes(p.workload); p.busy {
			s.sending[lane], p.cancel = true, cancel
			return s, p, p.job.order.Restart()
		}
	}
	return nil, nil, consumers.Restart{}
}

func (b *Board) settlePatch(s *space, lane int, p *patch, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	j, now := p.job, b.now()
	s.sending[lane], p.busy, p.cancel = false, false, nil
	b.wakeLanes(j.object.Namespace, s)
	if !b.stands(j) || j.isOver() {
		return
	}
	switch {
	case err == nil:
		p.landedIn, p.failure = b.looks, ""
		j.noteRolled(p.workload.Ref, now)
	case controller.Refused(err):
		p.refused, p.failure = true, redact.Text(err.Error())
	case controller.Outdated(err) && p.failures == 0:
		// Two keys of one workload may race for its first annotation. That is worth a look, but no report.
		p.failures, j.lookAt = 1, now
		b.wakeLook(j.object.Namespace)
		return
	default:
		p.failures++
		p.failure = cmp.Or(p.failure, redact.Text(err.Error()))
		p.retryAt = now.Add(timing.Backoff(p.failures, time.Minute))
	}
	if !j.isPatching() {
		b.publish(j)
		b.wakeLook(j.object.Namespace)
	}
}
