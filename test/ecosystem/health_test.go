package ecosystem

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"coder-key-operator/api/v1alpha1"
)

// health is what the two tools make of an object.
type health struct {
	flux status.Status
	argo string
}

var (
	healthy     = health{status.CurrentStatus, "Healthy"}
	progressing = health{status.InProgressStatus, "Progressing"}
	failed      = health{status.FailedStatus, "Degraded"}
	suspended   = health{status.InProgressStatus, "Suspended"}
	deleting    = health{status.TerminatingStatus, "Progressing"}

	kinds = []string{v1alpha1.KindKey, v1alpha1.KindControlPlane}
)

func TestHealthAgreesWithTheConditionsInEveryState(t *testing.T) {
	for _, kind := range kinds {
		for _, reason := range reasons(t) {
			for _, ready := range []bool{true, false} {
				t.Run(fmt.Sprintf("%s/%s/Ready=%t", kind, reason, ready), func(t *testing.T) {
					object := newObject(t, kind, 1, conditions(reason, ready))
					message := wantHealth(t, "observed", object, healthUnder(reason, ready))
					if message != string(reason)+": What to do next." {
						t.Errorf("Argo CD shows the message %q", message)
					}
					object.SetGeneration(2)
					wantHealth(t, "after a spec change", object, progressing)
					object.SetDeletionTimestamp(at(0))
					wantHealth(t, "just deleted", object, deleting)
					object.SetGeneration(1)
					wantHealth(t, "in deletion", object, deleting)
				})
			}
		}
	}
}

// kstatus takes an object without a status as current. The CRDs' default, which test/install checks, prevents that.
func TestAnObjectThatTheOperatorHasNotSeenIsInProgress(t *testing.T) {
	for _, kind := range kinds {
		object := newObject(t, kind, -1, nil)
		wantHealth(t, kind, object, progressing)

		delete(object.Object, "status")
		if got, _ := argoHealth(t, object); got != progressing.argo {
			t.Errorf("%s without a status: Argo CD says %s", kind, got)
		}
	}
}

func TestASuspensionDoesNotHideTheKillSwitch(t *testing.T) {
	object := newObject(t, v1alpha1.KindKey, 1, conditions(v1alpha1.ReasonSuspended, false))
	check(t, unstructured.SetNestedField(object.Object, int64(1), "status", "killSwitchGeneration"))
	wantHealth(t, "suspended", object, health{status.InProgressStatus, failed.argo})
}

func healthUnder(reason v1alpha1.Reason, ready bool) health {
	switch {
	case reason.Condition() == v1alpha1.ConditionStalled:
		return failed
	case reason.Condition() == v1alpha1.ConditionReconciling:
		return progressing
	case ready:
		return healthy
	case reason == v1alpha1.ReasonSuspended:
		return suspended
	default:
		return progressing
	}
}

// reasons reads the API's source, so that a new reason is tested without being listed here.
func reasons(t *testing.T) (all []v1alpha1.Reason) {
	source, err := os.ReadFile("../../api/v1alpha1/conditions.go")
	check(t, err)
	for _, match := range regexp.MustCompile(`Reason = "(\w+)"`).FindAllSubmatch(source, -1) {
		all = append(all, v1alpha1.Reason(match[1]))
	}
	if declared := strings.Count(string(source), "\n\tReason"); len(all) == 0 || len(all) != declared {
		t.Fatalf("found %d of %d reasons", len(all), declared)
	}
	return all
}

func newObject(t *testing.T, kind string, observed int64, conditions []metav1.Condition) *unstructured.Unstructured {
	typed := map[string]any{
		v1alpha1.KindKey: &v1alpha1.CoderAIGatewayKey{
			Status: v1alpha1.CoderAIGatewayKeyStatus{ObservedGeneration: observed, Conditions: conditions},
		},
		v1alpha1.KindControlPlane: &v1alpha1.CoderControlPlane{
			Status: v1alpha1.CoderControlPlaneStatus{ObservedGeneration: observed, Conditions: conditions},
		},
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed[kind])
	check(t, err)
	object := &unstructured.Unstructured{Object: fields}
	object.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
	object.SetGeneration(1)
	return object
}

// wantHealth returns Argo CD's message.
func wantHealth(t *testing.T, when string, object *unstructured.Unstructured, want health) string {
	t.Helper()
	flux, err := status.Compute(object)
	check(t, err)
	argo, message := argoHealth(t, object)
	if got := (health{flux.Status, argo}); got != want {
		t.Errorf("%s: got %v, want %v", when, got, want)
	}
	return message
}

// argoHealth runs the script as Argo CD does: with the object in obj, and without Lua's string library.
func argoHealth(t *testing.T, object *unstructured.Unstructured) (health, message string) {
	t.Helper()
	vm := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer vm.Close()
	check(t, vm.CallByParam(lua.P{Fn: vm.NewFunction(lua.OpenBase), Protect: true}))
	vm.SetGlobal("obj", toLua(vm, object.Object))
	check(t, vm.DoFile("../../config/argocd/health.lua"))
	result := vm.Get(-1)
	return vm.GetField(result, "status").String(), vm.GetField(result, "message").String()
}

func toLua(vm *lua.LState, value any) lua.LValue {
	switch value := value.(type) {
	case map[string]any:
		table := vm.NewTable()
		for name, field := range value {
			table.RawSetString(name, toLua(vm, field))
		}
		return table
	case []any:
		table := vm.NewTable()
		for _, item := range value {
			table.Append(toLua(vm, item))
		}
		return table
	case string:
		return lua.LString(value)
	case int64:
		return lua.LNumber(value)
	case bool:
		return lua.LBool(value)
	default:
		return lua.LNil
	}
}
