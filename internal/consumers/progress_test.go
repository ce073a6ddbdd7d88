package consumers

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"coder-key-operator/api/v1alpha1"
)

var (
	issued  = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	gateway = Ref{Deployment, "gateway"}
	round1  = map[string]string{"restart.coder.com/s": prefix + "1"}

	// The gateway's pods.
	oldPod      = Pod{Name: "old", Owner: gateway, ReadAt: issued.Add(-time.Hour), Ready: true}
	drainingPod = Pod{Name: "draining", Owner: gateway, ReadAt: issued.Add(-time.Hour), Terminating: true}
	waitedPod   = Pod{Name: "waited", Owner: gateway, ReadAt: issued, Ready: true}
	waitingPod  = Pod{Name: "waiting", Owner: gateway}
	newPod      = Pod{Name: "new", Owner: gateway, Annotations: round1, ReadAt: issued.Add(-time.Second), Ready: true}
	crashingPod = Pod{Name: "crashing", Owner: gateway, Annotations: round1, Failure: "It crashes"}

	unrolled = Workload{Ref: gateway, Pods: 1}
	rolled   = Workload{Ref: gateway, Pods: 1, Annotations: round1}
	paused   = Workload{Ref: gateway, Pods: 1, Annotations: round1, Manual: true, Caveat: "Paused."}
	blocked  = Workload{Ref: gateway, Pods: 1, Annotations: round1, Failure: "A quota"}
)

func orderTo(scope Scope) Order {
	return Order{SecretName: "s", KeyName: prefix + "1", IssuedAt: issued, Round: 1, Scope: scope}
}

func with(w Workload, pods ...Pod) Readers { return Readers{Workloads: []Workload{w}, Pods: pods} }

func blindTo(w Workload) Readers { return Readers{Workloads: []Workload{w}, Blind: true} }

func ownedBy(owner Ref, pod Pod) Pod {
	pod.Owner = owner
	return pod
}

func summary(all []v1alpha1.CoderConsumer) string {
	var lines []string
	for _, c := range all {
		line := fmt.Sprintf("%s %d/%d %v %s", c.State, c.UpdatedPods, c.Pods, c.OldPods, c.Message)
		if c.String() != gateway.String() {
			line = c.String() + " " + line
		}
		lines = append(lines, strings.TrimSpace(line))
	}
	return strings.Join(lines, "; ")
}

func TestTheStateOfAConsumer(t *testing.T) {
	recreate := Workload{Ref: gateway, Pods: 1, Annotations: round1, Caveat: "An outage."}
	counted := Workload{Ref: gateway, Pods: 1, Annotations: round1, Updated: 1}
	job := Ref{"Job", "j"}
	for title, test := range map[string]struct {
		scope   Scope
		readers Readers
		attempt Attempt
		want    string
	}{
		"before the patch": {RollAll, with(unrolled, oldPod), Attempt{}, "Pending 0/1 [old]"},
		"after the patch":  {RollAll, with(unrolled, oldPod), Attempt{Landed: true}, "Rolling 0/1 [old]"},
		"a refused patch": {
			RollAll, with(unrolled, oldPod), Attempt{Refused: true}, "Manual 0/1 [old] " + caveatRefused,
		},
		"an old pod drains":     {RollNone, with(rolled, newPod, drainingPod), Attempt{}, "Rolling 1/1 [draining]"},
		"no pod is left":        {RollNone, with(rolled), Attempt{}, "Rolling 0/1 []"},
		"arrived":               {RollNone, with(rolled, newPod), Attempt{}, "Done 1/1 []"},
		"scaled to zero":        {RollAll, with(Workload{Ref: gateway}), Attempt{Landed: true}, "Done 0/0 []"},
		"a restart is no proof": {RollNone, with(rolled, waitedPod), Attempt{}, "Rolling 0/1 [waited]"},
		"it will be cut off":    {RollNone, with(recreate, oldPod), Attempt{}, "Rolling 0/1 [old] An outage."},
		"paused":                {RollNone, with(paused, oldPod), Attempt{}, "Manual 0/1 [old] Paused."},
		"paused, pod replaced":  {RollNone, with(paused, waitedPod), Attempt{}, "Done 1/1 []"},
		"left to somebody else": {RollNone, with(unrolled, oldPod), Attempt{}, "Pending 0/1 [old]"},
		"a newcomer":            {RollNone, with(unrolled, waitedPod), Attempt{}, ""},
		"a first key, waited":   {RollOlder, with(unrolled, waitedPod, waitingPod), Attempt{}, ""},
		"a first key, older":    {RollOlder, with(unrolled, oldPod), Attempt{Landed: true}, "Rolling 0/1 [old]"},
		"a new job's pod":       {RollAll, Readers{Pods: []Pod{ownedBy(job, waitedPod)}}, Attempt{}, ""},
		"an old job's pod": {
			RollAll, Readers{Pods: []Pod{ownedBy(job, oldPod)}}, Attempt{}, "Job/j Manual 0/1 [old] " + caveatOther,
		},
		"a deleted workload's pod": {RollAll, Readers{Pods: []Pod{drainingPod}}, Attempt{}, "Rolling 0/1 [draining]"},
		"blind, rolling":           {RollNone, blindTo(rolled), Attempt{}, "Rolling 0/1 []"},
		"blind, arrived":           {RollNone, blindTo(counted), Attempt{}, "Done 1/1 []"},
		"blind, just patched": {
			RollAll, blindTo(Workload{Ref: gateway, Pods: 1, Updated: 1}), Attempt{Landed: true}, "Rolling 0/1 []",
		},
	} {
		got := summary(orderTo(test.scope).Assess(test.readers, map[Ref]Attempt{gateway: test.attempt}, issued))
		if got != test.want {
			t.Errorf("%s: got %q, want %q", title, got, test.want)
		}
	}
}

func TestARolloutBecomesStuckAndEndsThatByItself(t *testing.T) {
	const still = "It has made no progress in "
	type look struct {
		after   time.Duration
		readers Readers
		want    string
	}
	patient := Workload{Ref: gateway, Pods: 1, Annotations: round1, Pauses: time.Hour}
	late := Workload{Ref: gateway, Pods: 1, Annotations: round1, Failure: failureDeadline}
	for title, looks := range map[string][]look{
		"a failure": {
			{0, with(blocked, oldPod), "Rolling 0/1 [old]"},
			{59 * time.Second, with(blocked, oldPod), "Rolling 0/1 [old]"},
			{time.Minute, with(blocked, oldPod), "Stuck 0/1 [old] A quota."},
			{time.Hour, with(blocked, oldPod), "Stuck 0/1 [old] A quota."},
			{time.Hour + time.Second, with(rolled, oldPod), "Rolling 0/1 [old]"},
			{time.Hour + time.Minute, with(rolled, newPod), "Done 1/1 []"},
			{2 * time.Hour, with(blocked), "Done 0/1 []"},
		},
		"a failure that passes": {
			{0, with(blocked, oldPod), "Rolling 0/1 [old]"},
			{30 * time.Second, with(rolled, oldPod), "Rolling 0/1 [old]"},
			{time.Minute, with(blocked, oldPod), "Rolling 0/1 [old]"},
		},
		"a failure with progress": {
			{0, with(blocked, oldPod, drainingPod), "Rolling 0/1 [draining old]"},
			{time.Minute, with(blocked, oldPod), "Rolling 0/1 [old]"},
		},
		"a new pod crashes": {
			{0, with(rolled, oldPod, crashingPod), "Rolling 0/1 [old]"},
			{time.Minute, with(rolled, oldPod, crashingPod), "Stuck 0/1 [old] It crashes."},
			{10 * time.Minute, with(late, oldPod, crashingPod), "Stuck 0/1 [old] It crashes."},
		},
		"no progress": {
			{0, with(rolled, oldPod), "Rolling 0/1 [old]"},
			{StuckAfter - time.Second, with(rolled, oldPod), "Rolling 0/1 [old]"},
			{StuckAfter, with(rolled, oldPod), "Stuck 0/1 [old] " + still + "15 minutes."},
			{StuckAfter + time.Minute, with(rolled, oldPod), "Stuck 0/1 [old] " + still + "15 minutes."},
			{time.Hour, with(rolled, oldPod, newPod), "Rolling 1/1 [old]"},
		},
		"timed pauses": {
			{0, with(patient, oldPod), "Rolling 0/1 [old]"},
			{time.Hour, with(patient, oldPod), "Rolling 0/1 [old]"},
			{time.Hour + StuckAfter, with(patient, oldPod), "Stuck 0/1 [old] " + still + "75 minutes."},
		},
		"a long pause": {
			{0, with(paused, oldPod), "Manual 0/1 [old] Paused."},
			{time.Hour, with(paused, oldPod), "Manual 0/1 [old] Paused."},
			{2 * time.Hour, with(rolled, oldPod), "Rolling 0/1 [old]"},
		},
		"nobody restarts it": {
			{0, with(unrolled, oldPod), "Pending 0/1 [old]"},
			{StuckAfter, with(unrolled, oldPod), "Manual 0/1 [old] " + caveatNotRolled},
			{time.Hour, with(unrolled, waitedPod), "Done 1/1 []"},
		},
	} {
		// Nothing but Known is carried from look to look, as across a restart of the operator.
		order := orderTo(RollNone)
		for _, look := range looks {
			order.Known = order.Assess(look.readers, nil, issued.Add(look.after))
			if got := summary(order.Known); got != look.want {
				t.Errorf("%s, after %s: got %q, want %q", title, look.after, got, look.want)
			}
		}
	}
}

func TestAPatchThatKeepsFailingIsStuck(t *testing.T) {
	order, attempts := orderTo(RollAll), map[Ref]Attempt{gateway: {Failure: "a webhook"}}
	order.Known = order.Assess(with(unrolled, oldPod), attempts, issued)
	got := summary(order.Assess(with(unrolled, oldPod), attempts, issued.Add(time.Minute)))
	if got != "Stuck 0/1 [old] It cannot be patched: a webhook." {
		t.Errorf("got %q", got)
	}
}

func TestARoundsTargets(t *testing.T) {
	argo := Workload{Ref: Ref{Rollout, "r"}, TemplateFrom: gateway}
	borrowed := Readers{Workloads: []Workload{unrolled, argo}, Pods: []Pod{ownedBy(argo.Ref, oldPod)}}
	for title, test := range map[string]struct {
		scope   Scope
		readers Readers
		want    bool
	}{
		"all, with no pod":          {RollAll, with(unrolled), true},
		"none":                      {RollNone, with(unrolled, oldPod), false},
		"older":                     {RollOlder, with(unrolled, waitedPod, oldPod), true},
		"none older":                {RollOlder, with(unrolled, waitedPod, waitingPod, drainingPod), false},
		"another's pod is older":    {RollOlder, with(unrolled, ownedBy(Ref{Deployment, "other"}, oldPod)), false},
		"all, a borrowed template":  {RollAll, borrowed, true},
		"a borrower's pod is older": {RollOlder, borrowed, true},
	} {
		targets := orderTo(test.scope).Targets(test.readers)
		isAnother := func(w Workload) bool { return w.Ref != gateway }
		if (len(targets) > 0) != test.want || slices.ContainsFunc(targets, isAnother) {
			t.Errorf("%s: got %v", title, targets)
		}
	}
}

func TestStatusIsBoundedAndKeepsWhatIsUrgent(t *testing.T) {
	var readers Readers
	for i := range 2 * MaxConsumers {
		idle := Workload{Ref: Ref{Deployment, fmt.Sprint("a", i)}, Annotations: round1}
		readers.Workloads, readers.Pods = append(readers.Workloads, idle), append(readers.Pods, oldPod)
	}
	readers.Workloads = append(readers.Workloads, rolled)
	kept := Bounded(orderTo(RollNone).Assess(readers, nil, issued))
	last := kept[len(kept)-1]
	if len(kept) != MaxConsumers || AllDone(kept) || len(last.OldPods) != 10 || last.OldPodCount != 2*MaxConsumers {
		t.Errorf("got %d consumers, the last %+v", len(kept), last)
	}
}
