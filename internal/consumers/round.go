package consumers

import (
	"maps"
	"slices"

	"coder-key-operator/api/v1alpha1"
)

// NeedsWorkloads reports whether the pods alone leave an order's question open.
func (o Order) NeedsWorkloads(readers Readers) bool {
	return o.Scope != RollOlder || len(o.Rolled)+len(o.Known) > 0 || slices.ContainsFunc(readers.Pods, o.predates)
}

// KnowsRollout reports whether an Argo Rollout is being followed, which may have no pod at the moment.
func (o Order) KnowsRollout() bool {
	return slices.ContainsFunc(o.Known, func(c v1alpha1.CoderConsumer) bool { return Kind(c.Kind) == Rollout })
}

// predates reports whether a pod read the Secret before the key was in it. One that waited for the Secret may start
// within the same second, so that second does not count.
func (o Order) predates(pod Pod) bool {
	return pod.Running() && pod.ReadAt.Before(o.IssuedAt) && !o.Restart().isIn(pod.Annotations)
}

// Targets returns the workloads whose pod template is to carry the round, whether or not it does already.
func (o Order) Targets(readers Readers) []Workload {
	var targets []Workload
	for _, w := range readers.Workloads {
		if w.TemplateFrom == (Ref{}) && (o.Scope == RollAll || (o.Scope == RollOlder && o.hasOlderPods(w, readers))) {
			targets = append(targets, w)
		}
	}
	return targets
}

// hasOlderPods reports whether a pod that was made from a workload's template predates the key, and is to stay.
func (o Order) hasOlderPods(w Workload, readers Readers) bool {
	owners := []Ref{w.Ref}
	for _, borrower := range readers.Workloads {
		if borrower.TemplateFrom == w.Ref {
			owners = append(owners, borrower.Ref)
		}
	}
	return slices.ContainsFunc(readers.Pods, func(pod Pod) bool {
		return !pod.Terminating && slices.Contains(owners, pod.Owner) && o.predates(pod)
	})
}

// Attempt is how the patch of one workload stands.
type Attempt struct {
	// Landed is true if the patch succeeded after the readers were listed.
	Landed bool
	// Refused is true if the API server turned it down for good. Failure is the cause of that, or of a passing fault.
	Refused bool
	Failure string
}

// patched returns a workload as it is right after the round has been written on it.
func (o Order) patched(w Workload) Workload {
	name, value := o.Restart().Annotation()
	annotations := map[string]string{}
	maps.Copy(annotations, w.Annotations)
	annotations[name] = value
	w.Annotations, w.Updated, w.Failure = annotations, 0, ""
	return w
}
