package consumers

import (
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
)

func workloadOf(t *testing.T, kind Kind, text string) Workload {
	t.Helper()
	switch kind {
	case Deployment:
		return OfDeployment(parse[appsv1.Deployment](t, text))
	case StatefulSet:
		return OfStatefulSet(parse[appsv1.StatefulSet](t, text))
	case DaemonSet:
		return OfDaemonSet(parse[appsv1.DaemonSet](t, text))
	case Rollout:
	}
	return OfRollout(parse[ArgoRollout](t, text))
}

// says reports whether a text has a part, where no part means no text.
func says(text, part string) bool {
	return strings.Contains(text, part) && (text == "") == (part == "")
}

func TestACaveatSaysWhatARollWillDo(t *testing.T) {
	const manual, rolls = true, false
	for _, test := range []struct {
		kind   Kind
		spec   string
		manual bool
		caveat string
	}{
		{Deployment, "replicas: 1, strategy: {rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}}", rolls, ""},
		{Deployment, "replicas: 3, strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}", rolls, ""},
		{Deployment, "replicas: 1, strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 1}}", rolls, "only pod"},
		{Deployment, "replicas: 1, strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 25%}}", rolls, "only pod"},
		{Deployment, "replicas: 3, strategy: {rollingUpdate: {maxUnavailable: 100%}}", rolls, "all its pods"},
		{Deployment, "replicas: 3, strategy: {type: Recreate}", rolls, "Recreate"},
		{Deployment, "paused: true, strategy: {type: Recreate}", manual, "paused"},
		{StatefulSet, "replicas: 3, updateStrategy: {rollingUpdate: {partition: 0}}", rolls, ""},
		{StatefulSet, "replicas: 0", rolls, ""},
		{StatefulSet, "replicas: 1", rolls, "only pod"},
		{StatefulSet, "replicas: 2, updateStrategy: {rollingUpdate: {maxUnavailable: 2}}", rolls, "all its pods"},
		{StatefulSet, "replicas: 3, updateStrategy: {rollingUpdate: {partition: 1}}", manual, "1 of its 3 pods"},
		{StatefulSet, "replicas: 3, updateStrategy: {rollingUpdate: {partition: 9}}", manual, "3 of its 3 pods"},
		{StatefulSet, "updateStrategy: {type: OnDelete}", manual, "OnDelete"},
		{DaemonSet, "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}", rolls, ""},
		{DaemonSet, "updateStrategy: {rollingUpdate: {maxUnavailable: 10%}}", rolls, "only pod"},
		{DaemonSet, "updateStrategy: {type: OnDelete}", manual, "OnDelete"},
		{Rollout, "strategy: {canary: {steps: [{}, {pause: {duration: 1h}}]}}", rolls, ""},
		{Rollout, "strategy: {blueGreen: {}}", rolls, ""},
		{Rollout, "strategy: {canary: {maxSurge: 0}}", rolls, "only pod"},
		{Rollout, "strategy: {canary: {steps: [{}, {pause: {}}]}}", manual, "promote"},
		{Rollout, "strategy: {blueGreen: {autoPromotionEnabled: false}}", manual, "promote"},
		{Rollout, "paused: true", manual, "paused"},
	} {
		text := "spec: {" + test.spec + "}"
		if test.kind == DaemonSet {
			text += "\nstatus: {desiredNumberScheduled: 1}"
		}
		if w := workloadOf(t, test.kind, text); w.Manual != test.manual || !says(w.Caveat, test.caveat) {
			t.Errorf("%s %s: got %v, %q", test.kind, test.spec, w.Manual, w.Caveat)
		}
	}
}

func TestOnlyTheLatestTemplatesStatusCounts(t *testing.T) {
	const (
		counts   = "replicas: 4, readyReplicas: 3, updatedReplicas: 2"
		nodes    = "currentNumberScheduled: 3, numberReady: 3, updatedNumberScheduled: 2"
		deadline = "{type: Progressing, reason: ProgressDeadlineExceeded}"
		quota    = `{type: ReplicaFailure, status: "True", message: "pods \"a-x7\" is forbidden: exceeded\equota"}`
	)
	for _, test := range []struct {
		kind    Kind
		status  string
		updated int32
		failure string
	}{
		{Deployment, "observedGeneration: 2, " + counts, 1, ""},
		{Deployment, "observedGeneration: 1, " + counts + ", conditions: [" + deadline + "]", 0, ""},
		{Deployment, "observedGeneration: 2, conditions: [" + deadline + "]", 0, "progress deadline"},
		{Deployment, "observedGeneration: 2, conditions: [" + deadline + "," + quota + "]", 0, "pods: exceeded quota"},
		{StatefulSet, "observedGeneration: 2, " + counts, 1, ""},
		{StatefulSet, "observedGeneration: 1, " + counts, 0, ""},
		{StatefulSet, "observedGeneration: 2, replicas: 0", 0, "lacks a pod"},
		{StatefulSet, "observedGeneration: 1, replicas: 0", 0, ""},
		{DaemonSet, "observedGeneration: 2, desiredNumberScheduled: 3, " + nodes, 2, ""},
		{DaemonSet, "observedGeneration: 2, desiredNumberScheduled: 4, " + nodes, 2, "lacks a pod"},
		{Rollout, `observedGeneration: "2", ` + counts, 1, ""},
		{Rollout, `observedGeneration: "1", abort: true`, 0, ""},
		{Rollout, `observedGeneration: "2", abort: true, phase: Degraded`, 0, "aborted"},
		{Rollout, `observedGeneration: "2", phase: Degraded, message: InvalidSpec`, 0, "degraded: InvalidSpec"},
		{Rollout, `observedGeneration: "2", conditions: [` + quota + "]", 0, "pods: exceeded quota"},
	} {
		w := workloadOf(t, test.kind, "metadata: {generation: 2}\nstatus: {"+test.status+"}")
		if w.Updated != test.updated || !says(w.Failure, test.failure) {
			t.Errorf("%s %s: got %d, %q", test.kind, test.status, w.Updated, w.Failure)
		}
	}
}

func TestARolloutsTimedPausesAddUp(t *testing.T) {
	steps := `[{pause: {duration: 1h}}, {pause: {duration: 30}}, {pause: {duration: "15"}}]`
	w := workloadOf(t, Rollout, "spec: {strategy: {canary: {steps: "+steps+"}}}")
	if w.Pauses != time.Hour+45*time.Second {
		t.Errorf("got %s", w.Pauses)
	}
}

func TestAStatefulSetLacksAPodOnlyIfItWaitsForNoOther(t *testing.T) {
	for available, failure := range map[string]string{"1": "", "2": "lacks a pod"} {
		w := workloadOf(t, StatefulSet, "spec: {replicas: 3}\nstatus: {replicas: 2, availableReplicas: "+available+"}")
		if !says(w.Failure, failure) {
			t.Errorf("with %s of 2 pods available: got %q", available, w.Failure)
		}
	}
}
