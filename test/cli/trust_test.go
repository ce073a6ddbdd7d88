package cli_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
)

func TestAStatusThatNoOperatorVouchesForIsNoResult(t *testing.T) {
	w := newWorld(t)
	w.run("connect --allow-keys").wants(0)
	w.run("create gw").wants(0)
	w.run("create held").wants(0)
	w.run("suspend held").wants(0)
	withNoToken := func(line string) result {
		cmd := w.cli(line)
		cmd.Env = slices.DeleteFunc(cmd.Env, func(entry string) bool { return strings.HasPrefix(entry, "CODER_") })
		return w.finish(cmd)
	}
	repeats := []string{"resume gw", "suspend held", "connect --allow-keys"}
	for _, line := range repeats {
		withNoToken(line).wants(0)
	}
	w.StopOperator()
	for _, line := range repeats {
		withNoToken(line).wants(3, "is not running", "out of date").lacks("is Ready")
	}
	w.Kubectl("label", "coderaigatewaykey", "gw", "team=a")
	w.run("resume -l team=a --yes").wants(3, "is not running")
}

func TestCreateSaysThatItsObjectIsQueued(t *testing.T) {
	w := newWorld(t)
	w.Connect()
	w.StopOperator() // The test writes the status, so that the object stays in the queue.
	create := w.runAtTerminal("create gw").shows("Waiting for the first key")
	key := w.Key("gw")
	queued := condition.New(v1alpha1.ReasonQueued, "It waits its turn.")
	condition.Set(&key.Status.Conditions, false, queued, 0, w.Clock.Now())
	w.Must(w.Client.Status().Update(w.Context(), key))
	create.shows("Queued: It waits its turn.")
	w.StartOperator()
	create.ends().wants(0, "gw is Ready")
}

var escapeSequence = regexp.MustCompile("\x1b\\[[0-9;]*[A-Za-z]")

func TestANarrowTerminalBreaksNoLine(t *testing.T) {
	w := newWorldWithKey(t)
	w.Kubectl("patch", "deployment", "coder-ai-gateway", "--patch", `{"spec": {"paused": true}}`)
	for _, c := range []struct{ line, says string }{
		{"rotate gw", "It is paused"}, {"history gw", "CAUSE FirstKey"},
	} {
		screen := w.startAtTerminal(w.cli(c.line), fullScreen).ends().wants(0, c.says).stdout
		for line := range strings.Lines(escapeSequence.ReplaceAllString(screen, "")) {
			if line = strings.TrimRight(line, "\r\n"); len(line) > int(fullScreen.Cols) {
				t.Errorf("%s: too long: %s", c.line, line)
			}
		}
	}
	equal(w, "lines in a pipe", strings.Count(w.run("history gw").wants(0).stdout, "\n"), 3)
}
