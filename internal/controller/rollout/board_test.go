package rollout

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/consumers"
	"coder-key-operator/internal/loop"
	"coder-key-operator/internal/timing"
	"coder-key-operator/test/fake/memkube"
)

const prefix = "ck8s-0123456789abcdef0123456789abcdef-"

var (
	object       = types.NamespacedName{Namespace: "team", Name: "key"}
	errForbidden = apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no role"))
)

// world runs a Board on a virtual clock, one pass at a time.
type world struct {
	*testing.T
	*Board
	api   *memkube.API
	now   time.Time
	queue map[loop.Target]time.Time
	// busy holds the targets in a pass, which no other worker would take.
	busy map[loop.Target]bool
	// fault, if set, comes before each call, and may fail it.
	fault                 func(memkube.Call) error
	lists, patches, wakes int
}

func newWorld(t *testing.T) *world {
	w := &world{T: t, now: time.Unix(2e9, 0), queue: map[loop.Target]time.Time{}, busy: map[loop.Target]bool{}}
	now := func() time.Time { return w.now }
	w.api = &memkube.API{Now: now}
	w.Board = NewBoard(&memkube.Client{API: w.api, Around: w.call}, now, func(target loop.Target) {
		if target.Loop == loop.GatewayKeys {
			w.wakes++
		} else {
			w.queue[target] = w.now
		}
	})
	return w
}

func (w *world) call(call memkube.Call, apply func() error) error {
	if call.Verb == memkube.Read {
		w.lists++
	} else {
		w.patches++
	}
	if w.fault != nil {
		if err := w.fault(call); err != nil {
			return err
		}
	}
	return apply()
}

// run may be called from a fault, to let the other workers go on while one call hangs.
func (w *world) run(d time.Duration) {
	for end := w.now.Add(d); ; {
		idle := slices.DeleteFunc(slices.Collect(maps.Keys(w.queue)), func(t loop.Target) bool {
			return w.busy[t] || w.queue[t].After(end)
		})
		if len(idle) == 0 {
			w.now = end
			return
		}
		target := slices.MinFunc(idle, func(a, b loop.Target) int {
			return cmp.Or(w.queue[a].Compare(w.queue[b]), cmp.Compare(a.Name.Namespace, b.Name.Namespace),
				cmp.Compare(a.Name.Name, b.Name.Name))
		})
		w.now = timing.Latest(w.now, w.queue[target])
		w.pass(target)
		end = timing.Latest(end, w.now)
	}
}

func (w *world) pass(target loop.Target) {
	delete(w.queue, target)
	w.busy[target] = true
	defer delete(w.busy, target)
	loops := w.Loops()
	l := loops[slices.IndexFunc(loops, func(l loop.Loop) bool { return l.Name == target.Loop })]
	next, err := l.Reconcile(w.Context(), target.Name)
	w.must(err)
	if next = timing.Earliest(next, w.queue[target]); !next.IsZero() {
		w.queue[target] = next
	}
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) want(what string, got, want any) {
	w.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		w.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (w *world) atMost(what string, got, most int) {
	w.Helper()
	if w.Logf("%s: %d", what, got); got > most {
		w.Errorf("%s: want %d at most", what, most)
	}
}

func podSpec(secret string) corev1.PodSpec {
	source := corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: secret}}
	return corev1.PodSpec{Volumes: []corev1.Volume{{VolumeSource: source}}}
}

// deploy makes a consumer of the Secret that is named after a key. Nothing runs its pods.
func (w *world) deploy(key types.NamespacedName, name string, replicas int32) {
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: name}}
	d.Spec.Replicas, d.Spec.Template.Spec = &replicas, podSpec(key.Name)
	_, err := w.api.Create(d, false)
	w.must(err)
}

func (w *world) edit(name string, change func(*appsv1.Deployment)) {
	d := memkube.Clone(w.deployment(name))
	change(d)
	_, err := w.api.Update(d, false)
	w.must(err)
}

func (w *world) deployment(name string) *appsv1.Deployment {
	stored := w.api.Get(memkube.Workloads, types.NamespacedName{Namespace: object.Namespace, Name: name})
	return memkube.As[*appsv1.Deployment](stored)
}

// carried returns what follows the keys' common prefix in a workload's annotation.
func (w *world) carried(name string) string {
	return strings.TrimPrefix(w.deployment(name).Spec.Template.Annotations["restart.coder.com/key"], prefix)
}

func (w *world) ask(key types.NamespacedName, serial int, scope consumers.Scope) *consumers.Report {
	return w.Ask(key, consumers.Order{
		SecretName: key.Name, KeyName: fmt.Sprint(prefix, serial), IssuedAt: w.now, Round: 1, Scope: scope,
	})
}

func (w *world) rotate() *consumers.Report { return w.ask(object, 1, consumers.RollAll) }

func TestTheFirstReportComesAfterThePatchesAndTheLastEndsAllRequests(t *testing.T) {
	w := newWorld(t)
	w.deploy(object, "a", 0)
	w.deploy(object, "b", 0)
	w.want("a report before any look", w.rotate() != nil, false)
	w.run(0)
	report := w.rotate()
	w.want("sent and done", report.Sent && consumers.AllDone(report.Consumers), true)
	w.want("rolled", report.Rolled, "[Deployment/a Deployment/b]")

	w.deploy(object, "newcomer", 1)
	w.ask(object, 1, consumers.RollNone)
	w.run(time.Hour)
	w.want("lists, patches and wake-ups", []int{w.lists, w.patches, w.wakes}, []int{4, 2, 1})
	w.Drop(object)
	w.run(time.Minute)
	w.want("what is left", len(w.spaces)+len(w.queue), 0)
}

func TestAFailureIsReportedWithinTwoMinutesWheneverItStarts(t *testing.T) {
	for start := time.Duration(0); start < 5*time.Minute; start += 7 * time.Second {
		w := newWorld(t)
		w.deploy(object, "a", 1)
		w.rotate()
		w.run(start)
		w.edit("a", func(d *appsv1.Deployment) {
			d.Status.ObservedGeneration = d.Generation
			d.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentReplicaFailure, Status: "True"}}
		})
		w.run(90 * time.Second)
		w.want("the state", w.rotate().Consumers[0].State, v1alpha1.ConsumerStuck)
		w.run(time.Hour)
		w.want("wake-ups: rolled, failing, stuck", w.wakes, 3)
	}
}

func TestAPatchThatHangsHoldsUpNoOther(t *testing.T) {
	w := newWorld(t)
	for i := range 3 * lanes {
		w.deploy(object, fmt.Sprint("d", i), 0)
	}
	w.fault = func(call memkube.Call) error {
		if call.Name.Name == "d0" {
			w.run(patchPatience)
			report := w.rotate()
			w.want("sent, and rolled", []any{report.Sent, len(report.Rolled)}, []any{false, 3*lanes - 1})
		}
		return nil
	}
	w.rotate()
	w.run(0)
	w.want("sent, with one patch each", fmt.Sprint(w.rotate().Sent, w.patches), fmt.Sprint(true, 3*lanes))
}

func TestALookForAnotherKeyDoesNotReportAPatchThatIsOnItsWay(t *testing.T) {
	w := newWorld(t)
	w.deploy(object, "a", 1)
	w.fault = func(call memkube.Call) error {
		if call.Verb == memkube.Write {
			w.ask(types.NamespacedName{Namespace: object.Namespace, Name: "other"}, 1, consumers.RollAll)
			w.run(time.Second)
			w.want("lists, and a report", []any{w.lists, w.rotate() != nil}, []any{8, false})
		}
		return nil
	}
	w.rotate()
	w.run(0)
	w.want("the first report", w.rotate().Consumers[0].State, v1alpha1.ConsumerRolling)
}

func TestAnOrderThatEndsSendsNoFurtherPatch(t *testing.T) {
	for title, end := range map[string]func(*world){
		"dropped":     func(w *world) { w.Drop(object) },
		"called off":  func(w *world) { w.ask(object, 1, consumers.RollNone) },
		"another key": func(w *world) { w.ask(object, 2, consumers.RollNone) },
	} {
		w := newWorld(t)
		w.deploy(object, "a", 1)
		w.deploy(object, "b", 1)
		w.fault = func(call memkube.Call) error {
			if call.Verb == memkube.Write {
				end(w)
			}
			return nil
		}
		w.rotate()
		w.run(time.Minute)
		w.want(title, w.patches, 1)
	}
}

func TestAWorkloadThatOthersKeepChangingIsRolledButNeverBack(t *testing.T) {
	for title, test := range map[string]struct {
		change func(*appsv1.Deployment)
		want   string
	}{
		"scaled": {func(d *appsv1.Deployment) { *d.Spec.Replicas++ }, "1"},
		"annotated": {func(d *appsv1.Deployment) {
			metav1.SetMetaDataAnnotation(&d.Spec.Template.ObjectMeta, "theirs", d.ResourceVersion)
		}, "1"},
		"rolled by a later leader": {func(d *appsv1.Deployment) {
			metav1.SetMetaDataAnnotation(&d.Spec.Template.ObjectMeta, "restart.coder.com/key", prefix+"2")
		}, "2"},
	} {
		w := newWorld(t)
		w.deploy(object, "a", 1)
		w.fault = func(call memkube.Call) error {
			if call.Verb == memkube.Write {
				w.edit("a", test.change)
			}
			return nil
		}
		w.rotate()
		w.run(100 * time.Millisecond)
		w.want(title, fmt.Sprint(w.carried("a"), w.rotate().Sent, w.wakes), fmt.Sprint(test.want, true, 1))
	}
}

func TestRefusalsAreReportedAndFailuresRetried(t *testing.T) {
	var tries int
	passing := func() error {
		tries++
		return fmt.Errorf("no answer on port %d", tries)
	}
	forbidden := func() error { return errForbidden }
	for title, test := range map[string]struct {
		call             string
		err              func() error
		refusal, failure string
		carried          string
	}{
		"pods are forbidden":    {"read pod", forbidden, "listing Pods", "", "1"},
		"lists are forbidden":   {"read workload", forbidden, "listing Deployments", "", ""},
		"patches are forbidden": {"write workload", forbidden, "rolling Deployment/a", "", ""},
		"pods fail":             {"read pod", passing, "", "listing Pods", "1"},
		"lists fail":            {"read workload", passing, "", "listing Deployments", "1"},
		"patches fail":          {"write workload", passing, "", "rolling Deployment/a", "1"},
	} {
		t.Run(title, func(t *testing.T) {
			w := newWorld(t)
			w.deploy(object, "a", 1)
			w.fault = func(call memkube.Call) error {
				if fmt.Sprint(call.Verb, " ", call.Kind) == test.call {
					return test.err()
				}
				return nil
			}
			w.rotate()
			w.run(10 * time.Minute)
			report := w.rotate()
			refusal, _, _ := strings.Cut(strings.Join(report.Refusals, ""), ":")
			failure, _, _ := strings.Cut(report.Failure, ":")
			w.want("refusal, failure, sent", []any{refusal, failure, report.Sent},
				[]any{test.refusal, test.failure, test.failure == ""})
			w.atMost("patches", w.patches, 20)
			w.atMost("wake-ups", w.wakes, 2)

			w.fault = nil
			w.run(2 * time.Minute)
			w.want("once mended", []any{w.rotate().Sent, w.carried("a")}, []any{true, test.carried})
		})
	}
}

func TestABurstSharesItsLists(t *testing.T) {
	const orders = 1000
	for _, test := range []struct {
		scope      consumers.Scope
		namespaces int
		lists      int
	}{
		{consumers.RollOlder, 1, 3}, {consumers.RollOlder, 50, 40}, {consumers.RollOlder, orders, 40},
		{consumers.RollAll, 1, 240}, {consumers.RollAll, 50, 240}, {consumers.RollAll, orders, 240},
	} {
		w := newWorld(t)
		for _, key := range spread(orders, test.namespaces) {
			w.ask(key, 1, test.scope)
			w.run(5 * time.Millisecond)
		}
		w.run(firstKeyDelay + time.Second)
		w.want("reports", w.wakes, orders)
		w.atMost(fmt.Sprintf("lists for scope %d in %d namespaces", test.scope, test.namespaces), w.lists, test.lists)
	}
}

// issue has keys on their way at once, which then arrive one after another.
func (w *world) issue(keys []types.NamespacedName, apart time.Duration) {
	for range keys {
		w.Expect()
	}
	for _, key := range keys {
		w.run(apart)
		w.ask(key, 1, consumers.RollAll)
		w.StopExpecting()
	}
}

func spread(keys, namespaces int) []types.NamespacedName {
	names := make([]types.NamespacedName, keys)
	for i := range names {
		names[i] = types.NamespacedName{Namespace: fmt.Sprint("n", i%namespaces), Name: fmt.Sprint("k", i)}
	}
	return names
}

func TestTheLastOfABurstWaitsForNoRest(t *testing.T) {
	const keys = 195
	for namespaces, lists := range map[int]int{1: 44, 50: 36, keys: 36} {
		w := newWorld(t)
		w.issue(spread(keys, namespaces), 5*time.Millisecond)
		w.run(0)
		w.want("reports", w.wakes, keys)
		w.atMost(fmt.Sprintf("lists in %d namespaces", namespaces), w.lists, lists)
	}
}

func TestALookThatTheEndOfABurstOvertakesIsFollowedAtOnce(t *testing.T) {
	for _, namespaces := range []int{1, 50} {
		w, keys := newWorld(t), spread(100, namespaces)
		w.fault = func(memkube.Call) error {
			w.fault = nil
			w.issue(keys[50:], 0)
			w.StopExpecting()
			return nil
		}
		w.Expect()
		w.issue(keys[:50], 0)
		w.run(0)
		w.want(fmt.Sprintf("reports in %d namespaces", namespaces), w.wakes, len(keys))
	}
}

func TestATrickleOfKeysStillSharesItsLists(t *testing.T) {
	const keys = 1000
	w := newWorld(t)
	for _, key := range spread(keys, 50) {
		w.issue([]types.NamespacedName{key}, 20*time.Millisecond)
	}
	w.run(time.Second)
	w.want("reports", w.wakes, keys)
	w.atMost("lists", w.lists, keys)
}

func TestRotationsGoOnWhenAWideLookCannot(t *testing.T) {
	const namespaces = 50
	for title, spoil := range map[string]func(*world) error{
		"it is forbidden": func(*world) error { return errForbidden },
		"it hangs": func(w *world) error {
			w.run(widePatience + quickest)
			w.want("patches while it hangs", w.patches, namespaces)
			return nil
		},
		"the cluster is large": func(w *world) error {
			for i := range widePods + namespaces*widePodsPerOrder + 1 {
				_, err := w.api.Create(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i)}}, false)
				w.must(err)
			}
			return nil
		},
	} {
		w, wideLists := newWorld(t), 0
		w.fault = func(call memkube.Call) error {
			if call.Name.Namespace != metav1.NamespaceAll || call.Kind != memkube.Pods {
				return nil
			}
			wideLists++
			return spoil(w)
		}
		for i := range namespaces {
			key := types.NamespacedName{Namespace: fmt.Sprint("n", i), Name: "key"}
			w.deploy(key, "a", 0)
			w.ask(key, 1, consumers.RollAll)
		}
		w.run(0)
		w.want(title, []int{w.patches, w.wakes, wideLists}, []int{namespaces, namespaces, 1})
	}
}
