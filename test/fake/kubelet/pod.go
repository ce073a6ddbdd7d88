package kubelet

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/fake/codersim"
)

const (
	// startup is the time from a container's start, when it reads its key, to its first call to Coder.
	startup = 5 * time.Second
	// drain is how long a gateway keeps its connection after a stop signal.
	drain = 10 * time.Second
)

type pod struct {
	corev1.Pod

	// A container that is starting has a key and connectsAt. From then on it has a gateway.
	key        string
	connectsAt time.Time
	gateway    *codersim.Gateway
	// startedAt is when the container last started.
	startedAt time.Time

	reportedReady bool
}

func (p *pod) terminating() bool { return p.DeletionTimestamp != nil }

func (p *pod) inTransition() bool { return p.terminating() || !p.connectsAt.IsZero() }

// secretName names the Secret in the pod's first Secret volume, if any.
func (p *pod) secretName() string {
	for _, volume := range p.Spec.Volumes {
		if volume.Secret != nil {
			return volume.Secret.SecretName
		}
	}
	return ""
}

func (k *Kubelet) tend(ctx context.Context, p *pod) error {
	if p.gateway != nil && p.gateway.Exited() {
		if _, live := k.coder.KeyBySecret(p.gateway.Key()); !live {
			k.stats.DeletedKeyExits++
		}
		p.gateway = nil
	}
	if p.terminating() {
		return k.terminate(ctx, p)
	}
	// The API server removes a pod with no node at once, which would leave no time to drain.
	if p.Spec.NodeName == "" {
		binding := &corev1.Binding{Target: corev1.ObjectReference{Name: "simulated"}}
		binding.Name = p.Name
		if err := k.client.SubResource("binding").Create(ctx, &p.Pod, binding); err != nil {
			return err
		}
	}
	if p.secretName() == "" {
		return k.reportReady(ctx, p, true)
	}
	if err := k.runContainer(ctx, p); err != nil {
		return err
	}
	return k.reportReady(ctx, p, p.gateway != nil && p.gateway.Ready())
}

// runContainer starts or restarts the pod's gateway, with the value that the Secret has at that moment.
func (k *Kubelet) runContainer(ctx context.Context, p *pod) error {
	switch {
	case p.gateway != nil:
	case p.connectsAt.IsZero():
		var secret corev1.Secret
		if err := k.client.Get(ctx, client.ObjectKey{Name: p.secretName()}, &secret); err != nil {
			return client.IgnoreNotFound(err) // The pod waits for its volume.
		}
		p.key, p.startedAt = string(secret.Data[v1alpha1.KeyData]), k.clock.Now()
		p.connectsAt = p.startedAt.Add(startup)
	case !k.clock.Now().Before(p.connectsAt):
		p.gateway, p.connectsAt = k.coder.StartGateway(p.key), time.Time{}
	}
	return nil
}

func (k *Kubelet) terminate(ctx context.Context, p *pod) error {
	if p.gateway != nil {
		if p.gateway.Stop(drain); p.gateway.Running() {
			return nil
		}
	}
	return k.client.Delete(ctx, &p.Pod, client.GracePeriodSeconds(0))
}

func (k *Kubelet) reportReady(ctx context.Context, p *pod, ready bool) error {
	if ready == p.reportedReady {
		return nil
	}
	patch := client.MergeFrom(p.DeepCopy())
	condition := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse}
	if ready {
		condition.Status = corev1.ConditionTrue
	}
	p.Status.Phase, p.Status.Conditions = corev1.PodRunning, []corev1.PodCondition{condition}
	running := &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(cmp.Or(p.startedAt, k.clock.Now()))}
	p.Status.ContainerStatuses = []corev1.ContainerStatus{
		{Name: p.Spec.Containers[0].Name, Ready: ready, State: corev1.ContainerState{Running: running}},
	}
	if err := k.client.Status().Patch(ctx, &p.Pod, patch); err != nil {
		return err
	}
	p.reportedReady = ready
	return nil
}
