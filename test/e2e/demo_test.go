//go:build e2e

package e2e

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"coder-key-operator/tools/toolchain"
)

func TestDemo(t *testing.T) {
	t.Parallel()
	demo := startMake(t, "demo")
	narration := demo.readThrough("That was")
	t.Log("\n" + narration)
	if err := demo.finish(); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(narration, "gateway requests failed during the rolling restart") {
		t.Error("the demo did not count failed requests")
	}
	if !strings.Contains(narration, "exceeded quota") {
		t.Error("the demo did not show why a rollout is stuck")
	}
}

func TestDemoCleansUpOnCtrlC(t *testing.T) {
	t.Parallel()
	demo := startMake(t, "demo")
	demo.readThrough("2. ")
	demo.pressCtrlC()
	demo.readThrough("Interrupted.")
	if demo.finish() == nil {
		t.Error("an interrupted demo exited 0")
	}
}

func TestSandboxGuideWorksAsPrinted(t *testing.T) {
	t.Parallel()
	sandbox := startMake(t, "sandbox")
	sandbox.readThrough("The sandbox is running")
	var script string
	for line := range strings.Lines(sandbox.readThrough("Ctrl-C")) {
		if strings.HasPrefix(line, "  ") {
			script += line
		}
	}
	shell := exec.CommandContext(t.Context(), "sh", "-ec", script)
	shell.Env = append(os.Environ(), "HOME="+t.TempDir())
	out, err := shell.CombinedOutput()
	t.Logf("\n%s%s", script, out)
	if err != nil || !strings.Contains(string(out), " 1/1 ") {
		t.Errorf("the guide's commands failed, or showed no ready pod: %v", err)
	}
	sandbox.pressCtrlC()
	_ = sandbox.finish() // make reports the signal.
}

// A terminal runs make in a process group and with a temporary folder of its own.
type terminal struct {
	t      *testing.T
	cmd    *exec.Cmd
	output *bufio.Reader
	tmp    string
}

func startMake(t *testing.T, target string) *terminal {
	root, err := toolchain.Root()
	if err != nil {
		t.Fatal(err)
	}
	term := &terminal{t: t, tmp: t.TempDir(), cmd: exec.CommandContext(t.Context(), "make", "-C", root, target)}
	term.cmd.Env = append(os.Environ(), "TMPDIR="+term.tmp)
	term.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := term.cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	term.cmd.Stderr, term.output = term.cmd.Stdout, bufio.NewReader(pipe)
	if err := term.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if term.cmd.ProcessState == nil {
			term.pressCtrlC()
			_ = term.finish()
		}
	})
	return term
}

// readThrough returns the output up to and including the next line that contains text.
func (term *terminal) readThrough(text string) (output string) {
	term.t.Helper()
	for {
		line, err := term.output.ReadString('\n')
		if output += line; strings.Contains(line, text) {
			return output
		}
		if err != nil {
			term.t.Fatalf("the output ended before %q:\n%s", text, output)
		}
	}
}

func (term *terminal) pressCtrlC() { _ = syscall.Kill(-term.cmd.Process.Pid, syscall.SIGINT) }

// finish waits for make, and checks that the cluster's files are gone.
func (term *terminal) finish() error {
	rest, _ := io.ReadAll(term.output)
	term.t.Logf("%s", rest)
	result := term.cmd.Wait()
	if left, err := os.ReadDir(term.tmp); err != nil || len(left) > 0 {
		term.t.Errorf("left in the temporary folder: %v, %v", left, err)
	}
	return result
}
