package realcoder

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// untilInputEnds is a shell script that becomes its command, and leaves a watcher on standard input. That pipe closes
// when this process ends, even by SIGKILL; the watcher then signals the command and removes the folder.
const untilInputEnds = `signal=$1 dir=$2; shift 2
exec 3<&0
(read -r _ <&3; kill -s "$signal" $$; while kill -0 $$; do sleep 0.1; done; rm -rf "$dir") >/dev/null 2>&1 &
exec "$@" 3<&- </dev/null`

type command struct {
	program    string
	args       []string
	stopSignal string
	user       *syscall.Credential // nil for our own
}

type server struct {
	input  io.Closer
	exited <-chan struct{}
}

func (s *server) stop() {
	_ = s.input.Close()
	<-s.exited
}

// prepare keeps the caller's CODER_* and PG* variables away from cmd, and Ctrl-C too.
func (c *Coder) prepare(cmd *exec.Cmd, user *syscall.Credential) *exec.Cmd {
	cmd.Dir = c.dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + c.dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: user}
	return cmd
}

// serve starts a server, and waits until ready succeeds.
func (c *Coder) serve(ctx context.Context, spec command, ready func(context.Context) error) error {
	args := append([]string{"-c", untilInputEnds, "sh", spec.stopSignal, c.dir, spec.program}, spec.args...)
	cmd := c.prepare(exec.Command("sh", args...), spec.user)
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	s := &server{input, exited}
	c.servers = append(c.servers, s)
	running, cancel := context.WithCancel(ctx)
	go func() {
		_ = cmd.Wait() // It ends by a signal.
		cancel()
		close(exited)
	}()

	var notReady error
	if wait.PollUntilContextTimeout(running, 200*time.Millisecond, 3*time.Minute, true,
		func(ctx context.Context) (bool, error) {
			notReady = ready(ctx)
			return notReady == nil, nil
		}) != nil {
		s.stop()
		return fmt.Errorf("waiting for %s: %w; its output:\n%s", filepath.Base(spec.program), notReady, &output)
	}
	return nil
}

func run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd, err, bytes.TrimSpace(output))
	}
	return nil
}
