package consumers

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestAPodIsNamedWithItsOwner(t *testing.T) {
	const replicaSet = "ownerReferences: [{kind: ReplicaSet, name: a-b-7f, controller: true}]"
	for metadata, want := range map[string]string{
		"name: p": "Pod/p",
		"name: p, ownerReferences: [{kind: ConfigMap, name: c}]":            "Pod/p",
		"ownerReferences: [{kind: StatefulSet, name: a, controller: true}]": "StatefulSet/a",
		`ownerReferences: [{kind: Job, name: "a\eb", controller: true}]`:    "Job/a b",
		replicaSet: "ReplicaSet/a-b-7f",
		replicaSet + ", labels: {pod-template-hash: 7f}":          "Deployment/a-b",
		replicaSet + ", labels: {rollouts-pod-template-hash: 7f}": "Rollout/a-b",
	} {
		if got := ownerOf(parse[corev1.Pod](t, "metadata: {"+metadata+"}")).String(); got != want {
			t.Errorf("%s: got %s", metadata, got)
		}
	}
}

func TestAPodReadsItsKeyWhenTheContainerThatUsesItStarts(t *testing.T) {
	const (
		env     = "envFrom: [{secretRef: {name: s}}]"
		mount   = "volumeMounts: [{name: v}]"
		volume  = ", volumes: [{name: v, secret: {secretName: s}}]"
		atOne   = `{startedAt: "2030-01-01T01:00:00Z"}`
		atTwo   = `{startedAt: "2030-01-01T02:00:00Z"}`
		running = "containerStatuses: [{name: a, state: {running: " + atOne + "}}, " +
			"{name: b, state: {running: " + atTwo + "}}]"
		withInit = "initContainerStatuses: [{name: a, state: {terminated: " + atOne + "}}], " +
			"containerStatuses: [{name: b, state: {running: " + atTwo + "}}]"
	)
	for title, test := range map[string]struct {
		spec, status string
		hour         int
	}{
		"it waits for the Secret":   {"containers: [{name: a, " + env + "}]", "containerStatuses: [{name: a}]", 0},
		"beside an older sidecar":   {"containers: [{name: a}, {name: b, " + mount + "}]" + volume, running, 2},
		"two containers read it":    {"containers: [{name: a, " + env + "}, {name: b, " + env + "}]", running, 1},
		"no container is known to":  {"containers: [{name: a}, {name: b}]" + volume, running, 1},
		"an init container read it": {"initContainers: [{name: a, " + env + "}], containers: [{name: b}]", withInit, 1},
		"after an init container":   {"initContainers: [{name: a}], containers: [{name: b, " + env + "}]", withInit, 2},
	} {
		pod := ofPod(parse[corev1.Pod](t, "spec: {"+test.spec+"}\nstatus: {"+test.status+"}"), "s")
		if pod.ReadAt.UTC().Hour() != test.hour || pod.Running() != (test.hour > 0) {
			t.Errorf("%s: got %s", title, pod.ReadAt)
		}
	}
}

func TestAPodsFailureKeepsItsWords(t *testing.T) {
	container := func(status string) string { return "containerStatuses: [{name: c, " + status + "}]" }
	for status, want := range map[string]string{
		container("state: {waiting: {reason: ContainerCreating}}"):                     "",
		container("state: {running: {}}"):                                              "",
		container("restartCount: 3") + `, conditions: [{type: Ready, status: "True"}]`: "",
		container("restartCount: 1, state: {waiting: {reason: CrashLoopBackOff}}"):     "keeps crashing in container c",
		container("restartCount: 2, state: {running: {}}"):                             "keeps crashing in container c",
		container("state: {waiting: {reason: ErrImagePull}}"):                          "cannot pull the image",
		container("state: {waiting: {reason: ImagePullBackOff}}"):                      "cannot pull the image",
		container("state: {waiting: {reason: CreateContainerConfigError}}"):            "cannot create container c",
		"conditions: [{type: PodScheduled, reason: Unschedulable}]":                    "fits on no node",
	} {
		if got := ofPod(parse[corev1.Pod](t, "status: {"+status+"}"), "s").Failure; !says(got, want) {
			t.Errorf("%s: got %q", status, got)
		}
	}
}
