package cli_test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/creack/pty"
)

const question = "Go ahead? [y/N] "

// terminal is a command that runs with a person at the keyboard.
type terminal struct {
	w      *world
	cmd    *exec.Cmd
	tty    *os.File
	reader *bufio.Reader
	screen strings.Builder
}

// runAtTerminal's terminal has no size, and so gets no colour.
func (w *world) runAtTerminal(line string) *terminal { return w.startAtTerminal(w.cli(line), nil) }

var fullScreen = &pty.Winsize{Rows: 24, Cols: 80}

func (w *world) startAtTerminal(cmd *exec.Cmd, size *pty.Winsize) *terminal {
	w.Helper()
	t := &terminal{w: w, cmd: cmd}
	var err error
	t.tty, err = pty.StartWithSize(t.cmd, size)
	w.Must(err)
	w.Cleanup(func() { t.tty.Close() })
	t.reader = bufio.NewReader(io.TeeReader(t.tty, &t.screen))
	return t
}

// shows reads on until the phrase appears.
func (t *terminal) shows(phrase string) *terminal {
	t.w.Helper()
	for read := ""; !strings.HasSuffix(read, phrase); {
		r, _, err := t.reader.ReadRune()
		if err != nil {
			t.w.Fatalf("the command ended without showing %q:\n%s", phrase, &t.screen)
		}
		read += string(r)
	}
	return t
}

func (t *terminal) types(keys string) *terminal {
	t.w.Helper()
	_, err := t.tty.WriteString(keys)
	t.w.Must(err)
	return t
}

func (t *terminal) ends() result {
	t.w.Helper()
	_, _ = io.Copy(io.Discard, t.reader) // A closed terminal gives an error in place of EOF.
	_ = t.cmd.Wait()                     // The result has the exit code.
	return t.w.resultOf(t.cmd, t.screen.String(), "")
}
