package consumers

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
)

const (
	// StuckAfterFailure is how long a rollout may report a failure.
	StuckAfterFailure = time.Minute
	// MaxConsumers bounds status.consumers, and maxOldPods the names in each.
	MaxConsumers = 50
	maxOldPods   = 10

	caveatRefused   = "The operator may not roll it, so its pods keep the old key until you restart it."
	caveatNotRolled = "Nothing has restarted it, so its pods keep the old key until you do."
	caveatOther     = "The operator cannot roll it, so its pods keep the old key until you restart them."
)

// sighting is one consumer as one scan saw it.
type sighting struct {
	Workload
	Attempt
	// other is true for an owner of pods that is no workload.
	other bool
	// rolled is true if it has had the round, and due if it is still to get it.
	rolled, due bool
	old         []Pod
}

// Assess says how far each consumer has come since o.Known, in order of kind and name.
func (o Order) Assess(readers Readers, attempts map[Ref]Attempt, now time.Time) []v1alpha1.CoderConsumer {
	known := map[Ref]v1alpha1.CoderConsumer{}
	for _, c := range o.Known {
		known[Ref{Kind(c.Kind), c.Name}] = c
	}
	var all []v1alpha1.CoderConsumer
	for _, s := range o.sightings(readers, attempts) {
		before, followed := known[s.Ref]
		if followed || s.rolled || s.due || len(s.old) > 0 {
			all = append(all, s.assess(before, metav1.NewTime(now.Truncate(time.Second))))
		}
	}
	slices.SortFunc(all, byName)
	return all
}

func (o Order) sightings(readers Readers, attempts map[Ref]Attempt) []sighting {
	due := map[Ref]bool{}
	for _, w := range o.Targets(readers) {
		due[w.Ref] = true
	}
	pods := map[Ref][]Pod{}
	for _, pod := range readers.Pods {
		pods[pod.Owner] = append(pods[pod.Owner], pod)
	}
	var all []sighting
	for _, w := range readers.Workloads {
		template := cmp.Or(w.TemplateFrom, w.Ref)
		s := sighting{Workload: w, Attempt: attempts[template], due: due[template]}
		if s.Landed {
			s.Workload = o.patched(w)
		}
		s.rolled = o.Restart().DoneFor(s.Workload) || slices.Contains(o.Rolled, template.String())
		if !readers.Blind {
			s = o.withPods(s, pods[w.Ref])
		} else if !s.rolled {
			s.Updated = 0 // Its latest template says nothing about the key.
		}
		all = append(all, s)
		delete(pods, w.Ref)
	}
	for owner, owned := range pods {
		s := o.withPods(sighting{Workload: Workload{Ref: owner}, other: true}, owned)
		s.Pods = s.Updated + count(s.old)
		all = append(all, s)
	}
	return all
}

// withPods counts a consumer's progress from its pods, which say more than its status: they include those that drain.
func (o Order) withPods(s sighting, pods []Pod) sighting {
	// While a roll replaces every pod, only the annotation proves a pod new: a kubelet's copy of a Secret can lag.
	replacesAll := o.Restart().DoneFor(s.Workload) && !s.Manual
	var failure string
	s.Updated = 0
	for _, pod := range pods {
		toBeReplaced := replacesAll && !o.Restart().isIn(pod.Annotations)
		switch {
		case o.predates(pod) || (toBeReplaced && pod.Running()):
			s.old = append(s.old, pod)
		case pod.Terminating || toBeReplaced:
		case pod.Ready:
			s.Updated++
		default:
			failure = max(failure, pod.Failure)
		}
	}
	// A pod's own failure says more than the deadline that it makes the workload miss.
	if failure != "" && (s.Workload.Failure == "" || s.Workload.Failure == failureDeadline) {
		s.Workload.Failure = failure
	}
	return s
}

func (s sighting) assess(before v1alpha1.CoderConsumer, now metav1.Time) v1alpha1.CoderConsumer {
	c := v1alpha1.CoderConsumer{
		Kind: string(s.Kind), Name: s.Name, LastProgressTime: before.LastProgressTime,
		Pods: s.Pods, UpdatedPods: min(s.Updated, s.Pods), OldPodCount: count(s.old),
	}
	for _, pod := range s.old {
		c.OldPods = append(c.OldPods, pod.Name)
	}
	slices.Sort(c.OldPods)
	c.OldPods = slices.Clone(c.OldPods[:min(len(c.OldPods), maxOldPods)])

	c.State, c.Message = s.course(before)
	moved := c.UpdatedPods > before.UpdatedPods || c.OldPodCount < before.OldPodCount
	started := c.State == v1alpha1.ConsumerRolling && before.State != c.State && before.State != v1alpha1.ConsumerStuck
	failure := s.failure()
	mended := before.State == v1alpha1.ConsumerStuck && before.FailingSince != nil && failure == ""
	if c.LastProgressTime == nil || moved || started || mended {
		c.LastProgressTime, before.FailingSince = &now, nil
	}
	if failure != "" && c.State != v1alpha1.ConsumerDone {
		c.FailingSince = cmp.Or(before.FailingSince, &now)
	}

	switch still := now.Sub(c.LastProgressTime.Time) >= StuckAfter+s.Pauses; {
	case c.FailingSince != nil && now.Sub(c.FailingSince.Time) >= StuckAfterFailure:
		c.State, c.Message = v1alpha1.ConsumerStuck, failure+"."
	case still && c.State == v1alpha1.ConsumerRolling:
		c.State = v1alpha1.ConsumerStuck
		c.Message = fmt.Sprintf("It has made no progress in %.0f minutes.", (StuckAfter + s.Pauses).Minutes())
	case still && c.State == v1alpha1.ConsumerPending && !s.due:
		c.State, c.Message = v1alpha1.ConsumerManual, caveatNotRolled
	}
	return c
}

// course is a consumer's state before any timer has its say.
func (s sighting) course(before v1alpha1.CoderConsumer) (v1alpha1.ConsumerState, string) {
	awaitsRoll := s.due && !s.rolled && !s.Refused
	// Pods that are added or fail once it has arrived are no longer the rotation's business.
	arrived := s.Updated >= s.Pods || before.State == v1alpha1.ConsumerDone
	drains := len(s.old) > 0 && !slices.ContainsFunc(s.old, func(pod Pod) bool { return !pod.Terminating })
	switch {
	case len(s.old) == 0 && arrived && !awaitsRoll:
		return v1alpha1.ConsumerDone, ""
	case drains && !awaitsRoll && (s.Manual || !s.rolled):
		return v1alpha1.ConsumerRolling, ""
	case s.other:
		return v1alpha1.ConsumerManual, caveatOther
	case !s.rolled && (s.Refused || before.Message == caveatRefused):
		return v1alpha1.ConsumerManual, caveatRefused
	case s.Manual && !awaitsRoll:
		return v1alpha1.ConsumerManual, s.Caveat
	case s.rolled:
		return v1alpha1.ConsumerRolling, s.Caveat
	case s.due:
		return v1alpha1.ConsumerPending, s.Caveat
	}
	return v1alpha1.ConsumerPending, ""
}

// failure is what keeps a consumer from the key, if anything says so.
func (s sighting) failure() string {
	switch {
	case s.other || s.Refused:
		return ""
	case s.due && !s.rolled && s.Attempt.Failure != "":
		return "It cannot be patched: " + s.Attempt.Failure
	case s.due && !s.rolled:
		return ""
	}
	return s.Workload.Failure
}

// Bounded returns at most MaxConsumers, and prefers those that need a person most. So if all that it returns are
// Done, all are.
func Bounded(all []v1alpha1.CoderConsumer) []v1alpha1.CoderConsumer {
	urgency := []v1alpha1.ConsumerState{
		v1alpha1.ConsumerStuck, v1alpha1.ConsumerManual, v1alpha1.ConsumerPending, v1alpha1.ConsumerRolling,
		v1alpha1.ConsumerDone,
	}
	kept := slices.SortedStableFunc(slices.Values(all), func(a, b v1alpha1.CoderConsumer) int {
		return slices.Index(urgency, a.State) - slices.Index(urgency, b.State)
	})
	return slices.SortedFunc(slices.Values(kept[:min(len(kept), MaxConsumers)]), byName)
}

// AllDone reports whether no consumer is still on its way.
func AllDone(all []v1alpha1.CoderConsumer) bool {
	return !slices.ContainsFunc(all, func(c v1alpha1.CoderConsumer) bool { return c.State != v1alpha1.ConsumerDone })
}

func byName(a, b v1alpha1.CoderConsumer) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
}

func count(pods []Pod) int32 { return int32(len(pods)) } //nolint:gosec // No namespace has 2³¹ pods.
