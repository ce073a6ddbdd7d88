package harness

import (
	"context"
	_ "embed"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/wait"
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
