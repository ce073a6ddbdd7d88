// Package kubelet stands in for the kubelet of a cluster with no nodes. It runs a simulated gateway in each pod that
// mounts a Secret, and plays the client of those gateways. Other pods just become ready.
package kubelet

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/fake/skipclock"
)

// Stats is what the gateways' client has seen. It looks at each Sync: at every stop of the clock, and each second of
// it while a pod starts or drains. A gateway that exits stays so until a Sync has counted it.
type Stats struct {
	// Requests went to the pods in turn that Kubernetes knew as ready. With no such pod, a request fails.
	Requests, FailedRequests int
	// MomentsWithoutGateway counts the looks that found no gateway ready.
	MomentsWithoutGateway int
	// DeletedKeyExits counts the gateways that exited because Coder no longer had their key.
	DeletedKeyExits int
}

// A Kubelet runs the pods of one namespace. It acts only in Sync.
type Kubelet struct {
	client client.Client
	coder  *codersim.Server
	clock  *skipclock.Clock

	mu    sync.Mutex
	pods  map[types.UID]*pod
	stats Stats
}

// New returns a Kubelet whose gateways connect to coder.
func New(c client.Client, namespace string, coder *codersim.Server, clock *skipclock.Clock) *Kubelet {
	return &Kubelet{client: client.NewNamespacedClient(c, namespace), coder: coder, clock: clock}
}

// TakeStats returns the counts since it was last called.
func (k *Kubelet) TakeStats() Stats {
	k.mu.Lock()
	defer k.mu.Unlock()
	stats := k.stats
	k.stats = Stats{}
	return stats
}

// Keys returns the key of each gateway that is running, draining ones included.
func (k *Kubelet) Keys() []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	var keys []string
	for _, p := range k.pods {
		if p.gateway != nil && p.gateway.Running() {
			keys = append(keys, p.gateway.Key())
		}
	}
	return keys
}

// Sync sends a request and tends each pod. It is a skipclock.Actor, busy while a rollout waits for
// kube-controller-manager and not for time to pass.
func (k *Kubelet) Sync(ctx context.Context) (busy bool, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	var list corev1.PodList
	if err := k.client.List(ctx, &list); err != nil {
		return false, fmt.Errorf("listing pods: %w", err)
	}
	pods := k.track(list.Items)
	k.sendRequest(pods)

	starting := false
	for _, p := range pods {
		if err := k.tend(ctx, p); client.IgnoreNotFound(err) != nil {
			return false, fmt.Errorf("running pod %s: %w", p.Name, err)
		}
		starting = starting || (!p.terminating() && !p.reportedReady)
		if p.inTransition() {
			k.clock.StopAt(k.clock.Now().Add(time.Second))
		}
	}
	if starting {
		return false, nil
	}
	var deployments appsv1.DeploymentList
	if err := k.client.List(ctx, &deployments); err != nil {
		return false, fmt.Errorf("listing Deployments: %w", err)
	}
	moving := func(d appsv1.Deployment) bool { return !RolledOut(&d) && !Blocked(&d) && !d.Spec.Paused }
	return slices.ContainsFunc(deployments.Items, moving), nil
}

// Blocked reports whether the API server refuses a Deployment's new pods.
func Blocked(d *appsv1.Deployment) bool {
	isFailure := func(c appsv1.DeploymentCondition) bool { return c.Type == appsv1.DeploymentReplicaFailure }
	return slices.ContainsFunc(d.Status.Conditions, isFailure)
}

// RolledOut reports whether all of a Deployment's pods are ready and of its latest template.
func RolledOut(d *appsv1.Deployment) bool {
	want, status := *d.Spec.Replicas, d.Status
	return status.ObservedGeneration == d.Generation &&
		status.Replicas == want && status.UpdatedReplicas == want && status.ReadyReplicas == want
}

// track pairs each pod with its state, and kills the gateways of pods that were removed by force.
func (k *Kubelet) track(objects []corev1.Pod) []*pod {
	former := k.pods
	k.pods = map[types.UID]*pod{}
	pods := make([]*pod, len(objects))
	for i, object := range objects {
		if pods[i] = former[object.UID]; pods[i] == nil {
			pods[i] = &pod{}
		}
		pods[i].Pod = object
		k.pods[object.UID] = pods[i]
		delete(former, object.UID)
	}
	for _, p := range former {
		if p.gateway != nil {
			p.gateway.Stop(0)
		}
	}
	return pods
}

func (k *Kubelet) sendRequest(pods []*pod) {
	endpoints := slices.DeleteFunc(slices.Clone(pods), func(p *pod) bool {
		return p.gateway == nil || !p.reportedReady || p.terminating()
	})
	k.stats.Requests++
	if len(endpoints) == 0 || endpoints[k.stats.Requests%len(endpoints)].gateway.Request() != nil {
		k.stats.FailedRequests++
	}
	if !slices.ContainsFunc(endpoints, func(p *pod) bool { return p.gateway.Ready() }) {
		k.stats.MomentsWithoutGateway++
	}
}
