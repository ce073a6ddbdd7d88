package simulation

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
)

// TestScenarios plays the stories in testdata, with every promise checked. A command is the name of an action:
//
//	trigger [object=team-b/a] [for=7m]
//	[the name of a fault, which strikes the first call that it fits]
//	----
//	what a person could see until that time has passed
//
// After a change in behaviour, run `go test ./test/simulation -run Scenarios -rewrite` and read the difference.
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		w := newWorld(1, true)
		defer w.close()
		w.telling = true
		datadriven.RunTest(t, path, func(t *testing.T, command *datadriven.TestData) string {
			w.result.Trace = nil
			if w.play(episodeOf(t, command)); w.result.Violation != nil {
				t.Fatal(w.result.Violation)
			}
			return w.story()
		})
		if w.healAndSettle(); w.result.Violation != nil {
			t.Fatal(w.result.Violation)
		}
	})
}

func episodeOf(t *testing.T, command *datadriven.TestData) Episode {
	t.Helper()
	episode := Episode{Action: command.Cmd}
	for _, arg := range command.CmdArgs {
		if len(arg.Vals) == 0 {
			episode.Action += " " + arg.Key
		}
	}
	wait := "0s"
	command.MaybeScanArgs(t, "object", &episode.Object)
	command.MaybeScanArgs(t, "for", &wait)
	var err error
	if episode.Wait, err = time.ParseDuration(wait); err != nil {
		command.Fatalf(t, "%v", err)
	}
	for fault := range strings.Lines(command.Input) {
		episode.Faults = append(episode.Faults, Strike{Fault: strings.TrimSpace(fault)})
	}
	return episode
}

var uuid = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// story is the trace with short names: ck8s-<UID>-3 becomes a#3, after its object.
func (w *world) story() string {
	text := uuid.ReplaceAllString(strings.Join(w.result.Trace, "\n"), "ID")
	for owner, name := range w.owners {
		text = strings.NewReplacer("ck8s-"+owner+"-", name+"#", owner, name).Replace(text)
	}
	var story strings.Builder
	for line := range strings.Lines(text) {
		story.WriteString(wrap(strings.Fields(line)))
	}
	return story.String()
}

// wrap lays out a time and the words that follow it in 120 columns.
func wrap(words []string) string {
	const indent, width = 12, 120
	text := words[0] + strings.Repeat(" ", max(indent-len(words[0]), 0))
	for _, word := range words[1:] {
		if len(text)-strings.LastIndex(text, "\n")+len(word) > width {
			text += "\n" + strings.Repeat(" ", indent+4)
		}
		text += " " + word
	}
	return text + "\n"
}
