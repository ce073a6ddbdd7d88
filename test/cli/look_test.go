package cli_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode"

	"sigs.k8s.io/yaml"

	"coder-key-operator/api/v1alpha1"
)

func TestStatusListsAndDescribes(t *testing.T) {
	w := newWorldWithKey(t)
	w.run("status gw").wants(0, "Deployment/coder-ai-gateway", "as admin", "Next step: None.", "running in namespace")
	old := w.liveKeyIn("gw")
	w.run("rotate gw").wants(0)
	w.run("status").wants(0, "gw", "RollingOut", "in 29d").lacks("NAMESPACE")
	w.run("status gw").wants(0, "Rolling, 0 of 1 pod", old.Name, "deadline", w.liveKeyIn("gw").Name).lacks("None.")
	if all := w.run("status -A").stdout; !strings.Contains(all, "\n"+w.Namespace+" ") {
		t.Error("-A does not list the namespace")
	}

	var list v1alpha1.CoderAIGatewayKeyList
	w.Must(yaml.UnmarshalStrict([]byte(w.run("status -o yaml").wants(0).stdout), &list))
	equal(w, "listed", list.Items[0].Kind+"/"+list.Items[0].Name, "CoderAIGatewayKey/gw")
	var one struct {
		Kind      string
		Status    v1alpha1.CoderAIGatewayKeyStatus
		Consumers []string
		Timeline  []struct{ Key string }
		Operator  struct{ State string }
	}
	w.Must(json.Unmarshal([]byte(w.run("status gw -o json").wants(0).stdout), &one))
	equal(w, "kind", one.Kind, v1alpha1.KindKey)
	equal(w, "serial", one.Status.CurrentKey.Serial, 1)
	equal(w, "consumers", fmt.Sprint(one.Consumers), "[Deployment/coder-ai-gateway]")
	equal(w, "the first deadline", one.Timeline[2].Key, old.Name)
	equal(w, "operator", one.Operator.State, "Alive")
}

func TestATeamMemberSeesADeadOperatorWithNoRequestPerObject(t *testing.T) {
	w := newWorld(t)
	w.ConnectShared()
	w.run("create gw").wants(0)
	w.run("create second").wants(0)
	user := w.userWith("get,list", "coderaigatewaykeys,codercontrolplanes")
	w.showLeaseTo(user)
	w.run("status --kubeconfig", user.Kubeconfig).wants(0, "gw", "second", "running in namespace "+w.OperatorNamespace)
	w.run("history --kubeconfig", user.Kubeconfig).wants(0, "gw", "second")
	w.awaitRequests(user, map[string]int{"list coderaigatewaykeys": 2, "list codercontrolplanes": 2, "get leases": 2})

	w.run("status gw --kubeconfig", user.Kubeconfig).wants(0, "the consumers are not known", "unknown", "shared from")
	w.run("rotate gw --as", user.Name).wants(1, "forbidden")

	w.StopOperator()
	for _, line := range []string{"status", "status gw", "status gw -o json", "history"} {
		w.run(line+" --kubeconfig", user.Kubeconfig).wants(3, "is not running").lacks("None.")
	}
}

func TestStatusGivesNoAllClearWithoutTheLease(t *testing.T) {
	w := newWorldWithKey(t)
	user := w.userWith("get,list", "coderaigatewaykeys,codercontrolplanes")
	w.run("status gw --kubeconfig", user.Kubeconfig).wants(3, "Cannot tell whether the operator is running")
}

func TestOnlyATerminalGetsColour(t *testing.T) {
	w := newWorldWithKey(t)
	w.StopOperator()
	const red = "\x1b[1;31m"
	w.startAtTerminal(w.cli("status gw"), fullScreen).ends().wants(3, red+"Next step:")
	w.run("status gw").wants(3).lacks("\x1b")
	plain := w.cli("status gw")
	plain.Env = append(plain.Env, "NO_COLOR=1")
	w.startAtTerminal(plain, fullScreen).ends().wants(3).lacks("\x1b")
}

func TestATriggersControlCharactersAreEscapedInEveryFormat(t *testing.T) {
	w := newWorldWithKey(t)
	const trigger = "a\x1b[2J\x7f\u009b\u202e\nb"
	w.EditKey("gw", func(spec *v1alpha1.CoderAIGatewayKeySpec) { spec.Rotation.Trigger = trigger })
	w.Eventually("the trigger is served", func() bool { return w.Key("gw").Status.LastHandledTrigger == trigger })
	isHidden := func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }
	for _, command := range []string{"status", "status gw", "history"} {
		for _, format := range []string{"", " -o json", " -o yaml"} {
			r := w.run(command + format).wants(0)
			if strings.ContainsFunc(r.stdout+r.stderr, isHidden) {
				t.Errorf("%s%s prints %q", command, format, r.stdout+r.stderr)
			}
		}
	}
	var list v1alpha1.CoderAIGatewayKeyList
	w.Must(yaml.Unmarshal([]byte(w.run("status -o yaml").stdout), &list))
	equal(w, "trigger", list.Items[0].Spec.Rotation.Trigger, trigger)

	// The harness ends by printing every object with a YAML encoder that fails on this one.
	w.Delete(w.Key("gw"))
	w.Eventually("the object is gone", func() bool { return w.Gone(&list.Items[0]) })
}

func TestHistoryTellsEachKeysLife(t *testing.T) {
	w := newWorldWithKey(t)
	w.run("rotate gw").wants(0)
	w.run("revoke gw --yes").wants(0)
	w.run("history gw").wants(0, "FirstKey", "Revoked", w.liveKeyIn("gw").Name)
	var history struct {
		Keys []struct{ Object, Cause, End string }
		Gaps []string
	}
	w.Must(json.Unmarshal([]byte(w.run("history --since 90d -o json").wants(0).stdout), &history))
	equal(w, "history", fmt.Sprint(history), "{[{gw FirstKey Revoked} {gw Trigger Revoked} {gw Revocation }] []}")
}
