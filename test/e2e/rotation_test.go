//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/fake/kubelet"
	"coder-key-operator/test/harness"
)

const rotations = 10

func TestTenRotations(t *testing.T) {
	t.Parallel()
	for _, replicas := range []int32{1, 3} {
		t.Run(fmt.Sprintf("cause no outage with replicas=%d", replicas), func(t *testing.T) {
			stats, rollouts := rotateUnderLoad(t, replicas, true)
			expect(t, "rollouts", rollouts, rotations)
			expect(t, "moments with no ready gateway", stats.MomentsWithoutGateway, 0)
			expect(t, "exits on a deleted key", stats.DeletedKeyExits, 0)
			expect(t, "failed requests", stats.FailedRequests, 0)
		})
		t.Run(fmt.Sprintf("cause outages with replicas=%d and no restarts", replicas), func(t *testing.T) {
			stats, rollouts := rotateUnderLoad(t, replicas, false)
			expect(t, "rollouts", rollouts, 0)
			expect(t, "exits on a deleted key", stats.DeletedKeyExits, rotations*int(replicas))
			if stats.MomentsWithoutGateway < rotations || stats.FailedRequests < rotations {
				t.Errorf("got %+v, want an outage in each rotation", stats)
			}
		})
	}
}

// rotateUnderLoad takes a gateway through rotations by trigger and by schedule in turn, each until the old key is gone.
func rotateUnderLoad(t *testing.T, replicas int32, restartConsumers bool) (_ kubelet.Stats, rollouts int) {
	env := start(t, harness.Options{}, func(spec *keySpec) {
		spec.RestartConsumers = &restartConsumers
		spec.Rotation.IntervalSeconds = new(int64(2 * day / time.Second))
	})
	node, gateway := deployGateway(env, replicas)
	bystander := deployBystander(env)
	node.TakeStats()

	for rotation := range rotations {
		if rotation%2 == 0 {
			rotate(env)
		} else {
			before := env.Key(keyName).Status
			env.Pass(before.NextRotationTime.Sub(env.Clock.Now()))
			awaitSuccessor(env, before.CurrentKey.Serial)
		}
		env.RunFor(2 * time.Minute)
		env.PassGrace(keyName)
		if key := env.Key(keyName); len(key.Status.RetiringKeys) > 0 {
			if restartConsumers {
				t.Errorf("rotation %d: the old key outlived its grace, though every gateway was restarted", rotation)
			}
			env.Pass(key.Spec.Rotation.Deadline(key.Status.RetiringKeys[0]).Sub(env.Clock.Now()))
		}
		env.AwaitRollout(node, gateway)
		expect(t, "keys in Coder", env.Coder.KeyNames(), []string{env.KeyInSecret(keyName)})
	}

	expect(t, "the other workload's resourceVersion",
		harness.Get[appsv1.Deployment](env, bystander.Name).ResourceVersion, bystander.ResourceVersion)
	answers := env.Coder.Counts()
	expect(t, "keys created", answers[codersim.Outcome{Call: codersim.CreateKey, Status: http.StatusCreated}],
		1+rotations)
	stats, rollouts := node.TakeStats(), countRollouts(env, gateway)
	t.Logf("%d rotations, %d rollouts, %d creates refused during a token renewal, %+v", rotations, rollouts,
		answers[codersim.Outcome{Call: codersim.CreateKey, Status: http.StatusUnauthorized}], stats)
	return stats, rollouts
}

func deployGateway(env *harness.Env, replicas int32) (node *kubelet.Kubelet, name string) {
	node = env.StartKubelet()
	gateway := env.Gateway(keyName, replicas)
	env.Create(gateway)
	env.AwaitRollout(node, gateway.Name)
	return node, gateway.Name
}

// deployBystander returns a running workload that uses another Secret, and a ConfigMap named like our Secret.
func deployBystander(env *harness.Env) *appsv1.Deployment {
	bystander := env.Gateway("", 1)
	bystander.Name = "bystander"
	labels := map[string]string{"app": bystander.Name}
	bystander.Spec.Selector.MatchLabels, bystander.Spec.Template.Labels = labels, labels
	pod := &bystander.Spec.Template.Spec
	sameName := corev1.LocalObjectReference{Name: keyName}
	otherName := corev1.LocalObjectReference{Name: keyName + "-other"}
	pod.Volumes[0].VolumeSource = corev1.VolumeSource{
		ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: sameName},
	}
	pod.Containers[0].EnvFrom = []corev1.EnvFromSource{
		{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: otherName}},
	}
	env.Create(bystander)
	env.Eventually("the other workload has rolled out", func() bool {
		bystander = harness.Get[appsv1.Deployment](env, bystander.Name)
		return kubelet.RolledOut(bystander) && bystander.Status.AvailableReplicas == 1
	})
	return bystander
}

// countRollouts asks the Deployment controller, whose first revision is the installation.
func countRollouts(env *harness.Env, name string) int {
	annotations := harness.Get[appsv1.Deployment](env, name).Annotations
	revision, err := strconv.Atoi(annotations["deployment.kubernetes.io/revision"])
	env.Must(err)
	return revision - 1
}
