package harness

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/fake/kubelet"
)

//go:embed gateway.yaml
var gatewayManifest []byte

// Gateway returns a Deployment in the shape of Coder's gateway chart, not yet created.
func (e *Env) Gateway(secretName string, replicas int32) *appsv1.Deployment {
	e.t.Helper()
	deployment := &appsv1.Deployment{}
	e.Must(yaml.UnmarshalStrict(gatewayManifest, deployment))
	deployment.Namespace, deployment.Spec.Replicas = e.Namespace, &replicas
	deployment.Spec.Template.Spec.Volumes[0].Secret.SecretName = secretName
	return deployment
}

// StartKubelet runs the namespace's pods until the test ends. The cluster needs its controller manager.
func (e *Env) StartKubelet() *kubelet.Kubelet {
	k := kubelet.New(e.Cluster.Client, e.Namespace, e.Coder.Server, e.Clock)
	e.Clock.AddActor(k.Sync)

	// The clock calls it only around skips.
	var running sync.WaitGroup
	running.Go(func() {
		wait.UntilWithContext(e.t.Context(), func(ctx context.Context) {
			if _, err := k.Sync(ctx); err != nil && ctx.Err() == nil {
				e.t.Errorf("kubelet: %v", err)
			}
		}, 250*time.Millisecond)
	})
	e.t.Cleanup(running.Wait)
	return k
}

// AwaitRollout runs the clock until a Deployment has rolled out, and all of the kubelet's gateways have the key in its
// Secret.
func (e *Env) AwaitRollout(k *kubelet.Kubelet, name string) {
	e.t.Helper()
	e.Until(name+" has rolled out with the key in its Secret", 2*time.Minute, func() bool {
		deployment := Get[appsv1.Deployment](e, name)
		key := e.Secret(deployment.Spec.Template.Spec.Volumes[0].Secret.SecretName).Data[v1alpha1.KeyData]
		return kubelet.RolledOut(deployment) &&
			slices.Equal(k.Keys(), slices.Repeat([]string{string(key)}, int(*deployment.Spec.Replicas)))
	})
}

// ExhaustQuota has a ResourceQuota refuse every new pod in the namespace, until mend is called.
func (e *Env) ExhaustQuota() (mend func()) {
	e.t.Helper()
	ctx, none := e.t.Context(), corev1.ResourceList{corev1.ResourcePods: resource.MustParse("0")}
	quota := &corev1.ResourceQuota{ObjectMeta: e.Meta("pods"), Spec: corev1.ResourceQuotaSpec{Hard: none}}
	e.Create(quota)
	// Admission goes by the status, and the controller that writes it does not run.
	quota.Status = corev1.ResourceQuotaStatus{Hard: none, Used: none}
	e.Must(e.Client.Status().Update(ctx, quota))
	awaitRefusing := func(want bool) {
		e.Eventually("the API server has caught up with the quota", func() bool {
			probe := &corev1.Pod{ObjectMeta: e.Meta("probe"), Spec: e.Gateway("probe", 1).Spec.Template.Spec}
			err := e.Client.Create(ctx, probe, client.DryRunAll)
			return (err != nil && strings.Contains(err.Error(), "exceeded quota")) == want
		})
	}
	awaitRefusing(true)
	return func() {
		e.Delete(quota)
		awaitRefusing(false)
		// A change to a ReplicaSet ends its controller's backoff, which runs on real time.
		var sets appsv1.ReplicaSetList
		e.Must(e.Client.List(ctx, &sets, client.InNamespace(e.Namespace)))
		touch := fmt.Appendf(nil, `{"metadata":{"annotations":{"mended":%q}}}`, quota.UID)
		for _, set := range sets.Items {
			e.Must(e.Client.Patch(ctx, &set, client.RawPatch(types.MergePatchType, touch)))
		}
		e.Eventually("no Deployment is blocked", func() bool {
			var list appsv1.DeploymentList
			e.Must(e.Client.List(ctx, &list, client.InNamespace(e.Namespace)))
			return !slices.ContainsFunc(list.Items, func(d appsv1.Deployment) bool { return kubelet.Blocked(&d) })
		})
	}
}

// PassGrace takes the clock to 5 minutes after the grace period of a key object's latest retiring key. It jumps over
// the middle, and runs through the minutes in which the operator judges whether that key is in use.
func (e *Env) PassGrace(name string) {
	e.t.Helper()
	const margin = 5 * time.Minute
	key := e.Key(name)
	retiring := key.Status.RetiringKeys
	if len(retiring) == 0 {
		e.t.Fatalf("%s has no retiring key", name)
	}
	end := key.Spec.Rotation.GraceEnd(retiring[len(retiring)-1])
	e.Pass(end.Add(-margin).Sub(e.Clock.Now()))
	e.RunFor(end.Add(margin).Sub(e.Clock.Now()))
}
