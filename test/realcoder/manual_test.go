package realcoder_test

import (
	"os"
	"strings"
	"testing"

	"coder-key-operator/internal/coder"
)

// manualUser is the operator's user in the manual.
const manualUser = "coder-keys"

// commandsUnder returns the first shell block after a heading of the security page.
func commandsUnder(t *testing.T, heading string) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/security.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "# "+heading+"\n")
	_, block, _ := strings.Cut(section, "```sh\n")
	commands, _, found := strings.Cut(block, "\n```")
	if !found {
		t.Fatalf("the manual has no commands under %q", heading)
	}
	return commands
}

func TestTheCLIGivesTheCommandsOfTheManual(t *testing.T) {
	if got, want := strings.Join(coder.OffSwitch(manualUser), "\n"), commandsUnder(t, "Switch it off"); got != want {
		t.Errorf("the CLI prints\n%s\nand the manual has\n%s", got, want)
	}
	if command := coder.TokenCommand(manualUser); !strings.Contains(commandsUnder(t, "Make the user"), command) {
		t.Errorf("the manual lacks %s", command)
	}
}
