package integration

import (
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/harness"
)

// Pod specs.
const (
	usesVolume    = "{containers: [{name: c, image: i}], volumes: [{name: v, secret: {secretName: gateway}}]}"
	usesProjected = "{containers: [{name: c, image: i}], volumes: [{name: v, projected: {sources: [{secret: {name: gateway}}]}}]}"
	usesEnv       = "{containers: [{name: c, image: i, env: [{name: K, valueFrom: {secretKeyRef: {name: gateway, key: key}}}]}]}"
	usesEnvFrom   = "{containers: [{name: c, image: i, envFrom: [{secretRef: {name: gateway}}]}]}"
	usesOthers    = "{containers: [{name: c, image: i, envFrom: [{configMapRef: {name: gateway}}, {secretRef: {name: gateway-2}}]}]}"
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
	statefulSet, daemonSet := &appsv1.StatefulSet{ObjectMeta: s.Meta("env")}, &appsv1.DaemonSet{ObjectMeta: s.Meta("env")}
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
	equal(t, "our field manager has written", slices.ContainsFunc(daemonSet.ManagedFields, func(f metav1.ManagedFieldsEntry) bool { return f.Manager == "coder-keys" }), true)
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
	equal(t, "the template's annotations", harness.Get[appsv1.Deployment](s.Env, "consumer").Spec.Template.Annotations, nil)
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
			s.awaitEvent(corev1.EventTypeNormal, "KeyRetired", s.keyName(0))
			s.awaitEvent(corev1.EventTypeWarning, "OldKeyInUse", end.Add(5*time.Minute).UTC().Format(time.RFC3339))
			equal(t, "warnings", len(slices.DeleteFunc(s.Events(name), func(e corev1.Event) bool { return e.Reason != "OldKeyInUse" })), 1)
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

func TestAPausedConsumerIsNamedInAWarning(t *testing.T) {
	s := issued(t)
	paused := &appsv1.Deployment{ObjectMeta: s.Meta("paused"), Spec: appsv1.DeploymentSpec{Paused: true}}
	paused.Spec.Selector, paused.Spec.Template = s.podsOf("paused", usesVolume)
	s.Create(paused)
	s.rotate(1)
	s.awaitEvent(corev1.EventTypeWarning, "RestartRefused", "Deployment/paused is paused")
}
