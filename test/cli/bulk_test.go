package cli_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"coder-key-operator/api/v1alpha1"
)

// newWorldWithKeys has Ready objects, all but the last with a label that no other test's have.
func newWorldWithKeys(t *testing.T, names ...string) (w *world, label string) {
	w = newWorld(t)
	w.Connect()
	for i, name := range names {
		if key := w.CreateKey(name); i < len(names)-1 {
			w.Edit(key, func() { key.Labels = map[string]string{"team": w.Namespace} })
		}
	}
	for _, name := range names {
		w.AwaitReason(name, v1alpha1.ReasonReady)
	}
	return w, "team=" + w.Namespace
}

func (w *world) serials(names ...string) string {
	var serials []int64
	for _, name := range names {
		serials = append(serials, w.Key(name).Status.CurrentKey.Serial)
	}
	return fmt.Sprint(serials)
}

func TestABulkCommandAsksOnceAndTakesOnlyWhatIsSelected(t *testing.T) {
	w, label := newWorldWithKeys(t, "a", "b", "other")
	w.run("rotate --all").wants(5, "This will rotate 3 key objects: a, b, other.")
	w.runAtTerminal("rotate --all").shows(question).types("n\n").ends().wants(5)
	equal(w, "trigger", w.Key("a").Spec.Rotation.Trigger, "")

	r := w.runAtTerminal("rotate -A -l " + label).shows(w.Namespace + "/b").shows(question).types("y\n").ends()
	r.wants(0, "2 key objects: 2 rotated, 0 skipped, 0 failed.")
	equal(w, "questions", strings.Count(r.stdout, question), 1)
	equal(w, "serials", w.serials("a", "b", "other"), "[1 1 0]")

	w.run("revoke --all --keep-current --yes").wants(0, "2 revoked, 1 skipped", "skipped: other", "every AI provider")
	equal(w, "keys in Coder", len(w.Coder.Keys()), 3)
	w.run("revoke --all --keep-current --yes").wants(1, "nothing was revoked")

	stolen := w.Coder.KeyNames()
	w.run("revoke --all --yes").wants(0, "3 revoked")
	equal(w, "a stolen key is left", slices.ContainsFunc(w.Coder.KeyNames(), func(name string) bool {
		return slices.Contains(stolen, name)
	}), false)
	equal(w, "serials", w.serials("a", "b", "other"), "[2 2 1]")
}

func TestOneFailureStopsNoOtherAndIsNamed(t *testing.T) {
	w, _ := newWorldWithKeys(t, "a", "held", "z")
	w.run("suspend held").wants(0)
	r := w.run("rotate --all --yes -o yaml").
		wants(3, "failed: held: ", "is suspended", "2 rotated, 0 skipped, 1 failed")
	equal(w, "serials", w.serials("a", "held", "z"), "[1 0 1]")
	var printed v1alpha1.CoderAIGatewayKeyList
	w.Must(yaml.UnmarshalStrict([]byte(r.stdout), &printed))
	equal(w, "printed serial", printed.Items[2].Status.CurrentKey.Serial, 1)

	w.run("resume --all --yes").wants(0, "This will resume 1 key object: held.", "3 resumed")
	w.StopOperator()
	w.run("suspend --all --yes --timeout 200ms").wants(4, "failed: a, held, z: timed out", "is not running")
}

func TestABulkCommandMakesOneListAndOneWriteForEachObject(t *testing.T) {
	w, _ := newWorldWithKeys(t, "a", "b", "c")
	w.Settle()
	user := w.userWith("get,list,watch,patch", "coderaigatewaykeys")
	w.run("suspend --all --yes --kubeconfig", user.Kubeconfig).wants(0, "3 suspended")
	w.awaitRequests(user, map[string]int{
		"list coderaigatewaykeys": 1, "patch coderaigatewaykeys": 3, "watch coderaigatewaykeys": 1,
	})
}

func TestAnObjectThatChangesUnderABulkQuestionIsAskedAboutAgain(t *testing.T) {
	w, _ := newWorldWithKeys(t, "gw", "other")
	asked := w.runAtTerminal("rotate --all").shows(question)
	w.throwKillSwitch()
	asked.types("y\n").shows("gw: This lifts the kill switch").shows(question).types("n\n").ends().
		wants(5, "failed: gw", "1 rotated")
	equal(w, "trigger", w.Key("gw").Spec.Rotation.Trigger, "")
}
