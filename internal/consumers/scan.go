package consumers

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"coder-key-operator/internal/redact"
)

// Lister lists live, in a namespace or, if that is empty, in all.
type Lister interface {
	// EachPod calls visit with each pod, which it must not keep.
	EachPod(ctx context.Context, namespace string, visit func(*corev1.Pod)) error
	// Workloads returns a listing for each kind, in their order.
	Workloads(ctx context.Context, namespace string, kinds ...Kind) []Listing
}

// Listing has the workloads of one kind that can read a key from any Secret. A kind that is not installed has none.
type Listing struct {
	Workloads []Workload
	Err       error
}

// Readers are what reads the key of one Secret.
type Readers struct {
	Workloads []Workload
	Pods      []Pod
	// Blind is true if pods could not be listed.
	Blind bool
}

// Others returns the running pods that belong to none of the workloads. No roll moves them.
func (r Readers) Others() []Pod {
	return slices.DeleteFunc(slices.Clone(r.Pods), func(pod Pod) bool {
		return !pod.Running() || slices.ContainsFunc(r.Workloads, func(w Workload) bool { return w.Ref == pod.Owner })
	})
}

// Survey is what a scan has found. It keeps nothing of what reads none of its Secrets.
type Survey struct {
	// Refusals say which lists the API server forbids, and Err is the first other failure.
	Refusals []string
	Err      error

	namespace string
	readers   map[types.NamespacedName]*Readers
	blind     bool
	// argo is true if there may be an Argo Rollout to find. A cluster without Argo is never asked for one.
	argo bool
}

// Scan finds the readers of some Secrets, in a namespace or, if that is empty, in all. It makes one list of each kind.
func Scan(ctx context.Context, lister Lister, namespace string, secrets ...types.NamespacedName) *Survey {
	survey := ScanPods(ctx, lister, namespace, secrets)
	survey.AddWorkloads(ctx, lister, false)
	return survey
}

// ScanPods is the first half of Scan.
func ScanPods(ctx context.Context, lister Lister, namespace string, secrets []types.NamespacedName) *Survey {
	s := &Survey{namespace: namespace, readers: make(map[types.NamespacedName]*Readers, len(secrets))}
	for _, secret := range secrets {
		s.readers[secret] = &Readers{}
	}
	err := lister.EachPod(ctx, namespace, s.addPod)
	s.note("Pod", err)
	s.blind = err != nil
	return s
}

func (s *Survey) addPod(pod *corev1.Pod) {
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return
	}
	for _, name := range secretsOf(&pod.Spec) {
		if readers := s.readers[types.NamespacedName{Namespace: pod.Namespace, Name: name}]; readers != nil {
			found := ofPod(pod, name)
			readers.Pods = append(readers.Pods, found)
			s.argo = s.argo || found.Owner.Kind == Rollout
		}
	}
}

// AddWorkloads is the second half of Scan. With expectArgo it looks for Argo Rollouts even if no pod points to one.
func (s *Survey) AddWorkloads(ctx context.Context, lister Lister, expectArgo bool) {
	kinds := []Kind{Deployment, StatefulSet, DaemonSet}
	if expectArgo || s.argo || s.blind {
		kinds = append(kinds, Rollout)
	}
	type place struct {
		namespace string
		Ref
	}
	templates := map[place]Workload{}
	for i, listing := range lister.Workloads(ctx, s.namespace, kinds...) {
		s.note(kinds[i], listing.Err)
		for _, w := range listing.Workloads {
			if w.TemplateFrom != (Ref{}) {
				lender := templates[place{w.Namespace, w.TemplateFrom}]
				w.Secrets, w.Annotations = lender.Secrets, lender.Annotations
			}
			for _, name := range w.Secrets {
				if readers := s.readers[types.NamespacedName{Namespace: w.Namespace, Name: name}]; readers != nil {
					readers.Workloads = append(readers.Workloads, w)
					templates[place{w.Namespace, w.Ref}] = w
				}
			}
		}
	}
}

func (s *Survey) note(kind Kind, err error) {
	if apierrors.IsForbidden(err) {
		s.Refusals = append(s.Refusals, fmt.Sprintf("listing %ss: %s", kind, redact.Text(err.Error())))
	} else if err != nil {
		s.Err = cmp.Or(s.Err, fmt.Errorf("listing %ss: %w", kind, err))
	}
}

// Of returns the readers of one of the survey's Secrets.
func (s *Survey) Of(secret types.NamespacedName) Readers {
	readers := *cmp.Or(s.readers[secret], &Readers{})
	readers.Blind = s.blind
	return readers
}
