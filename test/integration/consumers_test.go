package integration

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/consumers"
	"coder-key-operator/test/harness"
	"coder-key-operator/test/harness/cluster"
)

// Pod specs.
const (
	container     = "containers: [{name: c, image: i, "
	usesVolume    = container + "}]\nvolumes: [{name: v, secret: {secretName: gateway}}]"
	usesProjected = container + "}]\nvolumes: [{name: v, projected: {sources: [{secret: {name: gateway}}]}}]"
	usesEnv       = container + "env: [{name: K, valueFrom: {secretKeyRef: {name: gateway, key: key}}}]}]"
	usesEnvFrom   = container + "envFrom: [{secretRef: {name: gateway}}]}]"
	usesOthers    = container + "envFrom: [{configMapRef: {name: gateway}}, {secretRef: {name: gateway-2}}]}]"

	usesAnotherDataKey = container + "env: [{name: K, valueFrom: {secretKeyRef: {name: gateway, key: ca.crt}}}]}]"
)

func (s *scene) podsOf(workload, podSpec string) (*metav1.LabelSelector, corev1.PodTemplateSpec) {
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": workload}}}
	s.Must(yaml.UnmarshalStrict([]byte(podSpec), &template.Spec))
	return &metav1.LabelSelector{MatchLabels: template.Labels}, template
}

// createDeployment makes one with no replicas, which is done as soon as it is rolled: no controller runs here.
func (s *scene) createDeployment(workload, podSpec string) *appsv1.Deployment {
	deployment := &appsv1.Deployment{ObjectMeta: s.Meta(workload), Spec: appsv1.DeploymentSpec{Replicas: new(int32(0))}}
	deployment.Spec.Selector, deployment.Spec.Template = s.podsOf(workload, podSpec)
	s.Create(deployment)
	return deployment
}

// wantRollouts counts the changes to workloads' specs since their creation.
func (s *scene) wantRollouts(want int64, workloads ...client.Object) {
	s.t.Helper()
	s.Settle()
	for _, workload := range workloads {
		s.Must(s.Client.Get(s.t.Context(), client.ObjectKeyFromObject(workload), workload))
		equal(s.t, fmt.Sprintf("rollouts of %T %s", workload, workload.GetName()), workload.GetGeneration()-1, want)
	}
}

func TestEachConsumerRollsOncePerReplacedKey(t *testing.T) {
	s := connected(t)
	statefulSet := &appsv1.StatefulSet{ObjectMeta: s.Meta("env")}
	daemonSet := &appsv1.DaemonSet{ObjectMeta: s.Meta("env")}
	statefulSet.Spec.Selector, statefulSet.Spec.Template = s.podsOf("env", usesEnv)
	daemonSet.Spec.Selector, daemonSet.Spec.Template = s.podsOf("env", usesEnv)
	statefulSet.Spec.Replicas = new(int32(0))
	s.Create(statefulSet)
	s.Create(daemonSet)
	all := []client.Object{
		statefulSet, daemonSet, s.createDeployment("env", usesEnv), s.createDeployment("env-from", usesEnvFrom),
		s.createDeployment("volume", usesVolume), s.createDeployment("projected", usesProjected),
	}
	bystander := s.createDeployment("bystander", usesOthers)
	s.create()
	s.awaitKey(0, atOnce)
	s.wantRollouts(0, all...)

	s.rotate(1)
	s.restartOperator()
	s.wantRollouts(1, all...)
	s.rotate(2)
	s.wantRollouts(2, all...)
	s.wantRollouts(0, bystander)
	isOurs := func(f metav1.ManagedFieldsEntry) bool { return f.Manager == "coder-keys" }
	equal(t, "our field manager has written", slices.ContainsFunc(daemonSet.ManagedFields, isOurs), true)
	s.awaitEvent(corev1.EventTypeNormal, "ConsumersRestarted", "StatefulSet/env")
}

func TestARemovedAnnotationOrANewConsumerRollsNothing(t *testing.T) {
	s := issued(t)
	consumer := s.createDeployment("consumer", usesVolume)
	s.rotate(1)
	s.wantRollouts(1, consumer)
	s.Edit(consumer, func() { consumer.Spec.Template.Annotations = nil })
	newcomer := s.createDeployment("newcomer", usesVolume)

	s.restartOperator()
	s.Jump(grace + atOnce)
	s.await(v1alpha1.ReasonReady, nextList)
	equal(t, "annotations", harness.Get[appsv1.Deployment](s.Env, "consumer").Spec.Template.Annotations, nil)
	s.wantRollouts(0, newcomer)
}

func TestConsumersRollOnceMoreIfTheOldKeyOutlastsItsGrace(t *testing.T) {
	s := issued(t)
	consumer := s.createDeployment("consumer", usesVolume)
	s.Coder.StartGateway(s.value())
	s.rotate(1)
	end := s.graceEnd()
	s.jumpTo(end.Add(-time.Minute))
	s.wantRollouts(1, consumer)

	s.RunFor(3 * time.Minute)
	s.wantRollouts(2, consumer)
	s.awaitEvent(corev1.EventTypeWarning, "OldKeyInUse", end.Add(day).UTC().Format(time.RFC3339))
	s.restartOperator()
	s.RunFor(3 * time.Minute)
	s.wantRollouts(2, consumer)
}

func TestEachKeyThatOutlastsItsGraceGetsOneWarningWhateverHoldsUpTheRestarts(t *testing.T) {
	for title, holdUp := range map[string]func(*scene){
		"every roll fails": func(s *scene) {
			s.breakWebhookFor("apps", "deployments", s.createDeployment("consumer", usesVolume))
			s.rotate(1)
		},
		"a second rotation": func(s *scene) {
			s.rotate(1)
			s.Jump(40 * time.Minute)
			s.rotate(2)
		},
	} {
		t.Run(title, func(t *testing.T) {
			s := issued(t, func(spec *keySpec) { spec.Rotation.ConsumerWaitSeconds = new(int64(300)) })
			s.Coder.StartGateway(s.value())
			holdUp(s)
			end := s.status().RetiringKeys[0].ReplacedAt.Add(grace)
			s.jumpTo(end.Add(-time.Minute))
			s.runTo(end.Add(5*time.Minute + nextList))

			// Events are sent in order, so no warning comes after this one.
			s.awaitEvent(corev1.EventTypeWarning, "KeyDeletedInUse", s.keyName(0))
			s.awaitEvent(corev1.EventTypeWarning, "OldKeyInUse", end.Add(5*time.Minute).UTC().Format(time.RFC3339))
			isAnother := func(e corev1.Event) bool { return e.Reason != "OldKeyInUse" }
			equal(t, "warnings", len(slices.DeleteFunc(s.Events(name), isAnother)), 1)
		})
	}
}

func TestRestartConsumersFalseRollsNothing(t *testing.T) {
	s := issued(t, func(spec *keySpec) { spec.RestartConsumers = new(false) })
	consumer := s.createDeployment("consumer", usesVolume)
	s.Coder.StartGateway(s.value())
	s.rotate(1)
	s.Jump(grace)
	s.RunFor(2 * time.Minute)
	s.wantRollouts(0, consumer)
}

func TestWithoutPermissionToRollTheOperatorWarns(t *testing.T) {
	s := issued(t)
	consumer := s.createDeployment("consumer", usesVolume)
	s.withhold("apps", "deployments", "list", "patch")
	s.rotate(1)
	s.await(v1alpha1.ReasonWaitingForGracePeriod, atOnce)
	s.awaitEvent(corev1.EventTypeWarning, "RestartRefused", "yourself")
	s.staysQuiet(time.Minute)
	s.wantRollouts(0, consumer)
}

// runPod makes a pod that has run since a minute ago, or, if running is false, waits for its Secret. It belongs to
// the Deployment of that name, if there is one.
func (s *scene) runPod(podName, podSpec string, deployment *appsv1.Deployment, running bool) *corev1.Pod {
	s.t.Helper()
	_, template := s.podsOf(podName, podSpec)
	pod := &corev1.Pod{ObjectMeta: s.Meta(podName), Spec: template.Spec}
	if deployment != nil {
		pod.Labels = map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: "hash"}
		pod.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: "apps/v1", Kind: "ReplicaSet", Name: deployment.Name + "-hash",
			UID: "uid", Controller: new(true),
		}}
	}
	s.Create(pod)
	if running {
		s.startPod(pod, s.Clock.Now().Add(-time.Minute))
	}
	return pod
}

func (s *scene) startPod(pod *corev1.Pod, at time.Time) {
	s.t.Helper()
	state := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(at)}}
	pod.Status.Phase = corev1.PodRunning
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "c", State: state}}
	s.Must(s.Client.Status().Update(s.t.Context(), pod))
}

// awaitConsumers waits until status lists exactly these consumers, each as "Kind/name State [old pods]".
func (s *scene) awaitConsumers(limit time.Duration, want ...string) {
	s.t.Helper()
	s.Until(fmt.Sprintf("the consumers are %q", want), limit, func() bool {
		var got []string
		for _, c := range s.status().Consumers {
			got = append(got, fmt.Sprintf("%s %s %v", c, c.State, c.OldPods))
		}
		return slices.Equal(got, want)
	})
}

func TestARollThatLeavesOrInterruptsPodsIsAWarningAtOnce(t *testing.T) {
	s := issued(t)
	partitioned := &appsv1.StatefulSet{ObjectMeta: s.Meta("partitioned")}
	partitioned.Spec.Selector, partitioned.Spec.Template = s.podsOf("partitioned", usesEnv)
	partitioned.Spec.Replicas = new(int32(3))
	partitioned.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: new(int32(3))}
	paused := &appsv1.Deployment{ObjectMeta: s.Meta("paused")}
	recreate := &appsv1.Deployment{ObjectMeta: s.Meta("recreate")}
	paused.Spec.Selector, paused.Spec.Template = s.podsOf("paused", usesVolume)
	recreate.Spec.Selector, recreate.Spec.Template = s.podsOf("recreate", usesVolume)
	paused.Spec.Paused, recreate.Spec.Strategy.Type = true, appsv1.RecreateDeploymentStrategyType
	for _, workload := range []client.Object{partitioned, paused, recreate} {
		s.Create(workload)
	}

	s.rotate(1)
	s.awaitConsumers(atOnce,
		"Deployment/paused Manual []", "Deployment/recreate Rolling []", "StatefulSet/partitioned Manual []")
	s.awaitEvent(corev1.EventTypeWarning, "RestartRefused", "Deployment/paused: It is paused")
	s.awaitEvent(corev1.EventTypeWarning, "RestartRefused", "3 of its 3 pods keep the old key")
	s.awaitEvent(corev1.EventTypeWarning, "ConsumerInterrupted", "Recreate, so a roll leaves it with no ready pod")
	s.wantRollouts(1, partitioned, paused, recreate)
}

func TestAnyOtherPodThatReadsTheKeyIsNamedUntilItRestarts(t *testing.T) {
	s := issued(t)
	s.RunFor(2 * time.Minute)
	pod := s.runPod("by-hand", usesEnv, nil, true)
	s.runPod("bystander", usesOthers, nil, true)
	s.runPod("certificate", usesAnotherDataKey, nil, true)
	s.rotate(1)
	s.awaitConsumers(atOnce, "Pod/by-hand Manual [by-hand]")
	s.awaitEvent(corev1.EventTypeWarning, "RestartRefused", "Pod/by-hand")

	s.startPod(pod, s.Clock.Now())
	s.awaitConsumers(recheck, "Pod/by-hand Done []")
}

func TestAFirstKeyRollsTheConsumersThatRunOnAnEarlierOne(t *testing.T) {
	for title, issue := range map[string]func(*scene, func()){
		"the object is replaced by force": func(s *scene, deploy func()) {
			object := s.create()
			s.awaitKey(0, atOnce)
			s.RunFor(2 * time.Minute)
			deploy()
			s.Delete(object)
			s.Until("the object is gone", nextList, func() bool { return s.Gone(object) })
			// No garbage collector runs here.
			s.Must(client.IgnoreNotFound(s.Client.Delete(s.t.Context(), &corev1.Secret{ObjectMeta: s.Meta(name)})))
			s.create()
		},
		"a hand-made Secret is deleted": func(s *scene, deploy func()) {
			secret := &corev1.Secret{ObjectMeta: s.Meta(name), StringData: map[string]string{"key": "by hand"}}
			s.Create(secret)
			deploy()
			s.create()
			s.await(v1alpha1.ReasonSecretNotOwned, atOnce)
			s.Delete(secret)
		},
	} {
		t.Run(title, func(t *testing.T) {
			s := connected(t)
			var older, waiting *appsv1.Deployment
			issue(s, func() {
				older, waiting = s.createDeployment("older", usesVolume), s.createDeployment("waiting", usesVolume)
				s.runPod("older-1", usesVolume, older, true)
				s.runPod("waiting-1", usesVolume, waiting, false)
			})
			s.awaitKey(0, recheck)
			s.awaitConsumers(nextList, "Deployment/older Rolling [older-1]")
			s.restartOperator()
			s.Delete(&corev1.Pod{ObjectMeta: s.Meta("older-1")})
			s.RunFor(recheck)
			equal(t, "all are done", consumers.AllDone(s.status().Consumers), true)
			s.wantRollouts(1, older)
			s.wantRollouts(0, waiting)
		})
	}
}

func TestARolloutWithNoProgressIsStuckAcrossARestartOfTheOperator(t *testing.T) {
	s := issued(t)
	s.RunFor(2 * time.Minute)
	pod := s.runPod("slow-1", usesVolume, s.createDeployment("slow", usesVolume), true)
	s.rotate(1)
	s.awaitConsumers(atOnce, "Deployment/slow Rolling [slow-1]")
	s.Jump(10 * time.Minute)
	s.restartOperator()
	s.Jump(4 * time.Minute)
	s.awaitConsumers(0, "Deployment/slow Rolling [slow-1]")

	says(t, s.await(v1alpha1.ReasonRolloutStuck, time.Minute+recheck).Message, "Deployment/slow", "no progress")
	s.staysQuiet(time.Minute)
	s.Delete(pod)
	s.await(v1alpha1.ReasonWaitingForGracePeriod, recheck)
}

func TestWithoutPermissionToListPodsTheOperatorStillRolls(t *testing.T) {
	s := issued(t)
	consumer := s.createDeployment("consumer", usesVolume)
	s.withhold("", "pods", "list")
	s.rotate(1)
	s.awaitEvent(corev1.EventTypeWarning, "RestartRefused", "listing Pods")
	s.staysQuiet(time.Minute)
	s.wantRollouts(1, consumer)
}

// hangDeployments has a webhook leave each change to a Deployment unanswered, and counts those that it holds.
func (s *scene) hangDeployments(probe client.Object) *atomic.Int64 {
	config, held := cluster.HangingWebhook(s.t.Context())
	webhook := s.webhookFor(config)
	hook := &webhook.Webhooks[0]
	hook.TimeoutSeconds = new(int32(30))
	hook.Rules[0].APIGroups, hook.Rules[0].Resources = []string{"apps"}, []string{"deployments"}
	s.Create(webhook)
	s.Eventually("the API server has caught up with the webhook", func() bool {
		err := s.Client.Patch(s.t.Context(), probe, client.MergeFrom(probe), client.DryRunAll)
		return apierrors.IsInternalError(err)
	})
	return held
}

func TestAHangingRollDoesNotHoldUpARevocation(t *testing.T) {
	const workloads = 6
	s := issued(t)
	var consumer client.Object
	for i := range workloads {
		consumer = s.createDeployment(fmt.Sprint("consumer-", i), usesVolume)
	}
	s.RunFor(nextList)
	held := s.hangDeployments(consumer)
	s.trigger("hang")
	s.Eventually("every patch hangs", func() bool { return held.Load() >= workloads })

	s.edit(func(spec *keySpec) { spec.Rotation.RevokeBelowSerial = 2 })
	s.Eventually("only the successor is left", func() bool { return slices.Equal(s.serialsIn(s.Coder), []int{2}) })
	equal(t, "a patch ran out of time first", strings.Contains(s.Logs(), "Could not roll"), false)
}
