package cluster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// tether is a shell script that takes the cluster's folder and a command, and becomes that command. It leaves behind
// a watcher that reads the lifeline, a named pipe that only this process has open for writing. The kernel closes it
// when this process ends, even by SIGKILL or a test's panic, and the watcher then kills the command and removes the
// folder. The watcher shares the command's process group, so the command's ID cannot be reused meanwhile.
const tether = `dir=$1; shift
exec 3<"$dir/lifeline"
(trap '' TERM; read -r _ <&3; kill -9 $$; rm -rf "$dir") >/dev/null 2>&1 &
exec "$@" 3<&-`

func (c *Cluster) holdLifeline() (err error) {
	if err := syscall.Mkfifo(c.file("lifeline"), 0o600); err != nil {
		return err
	}
	c.lifeline, err = os.OpenFile(c.file("lifeline"), os.O_RDWR, 0)
	return err
}

// Command is like exec.CommandContext, for a process that must not outlive the cluster. Its process ID is the
// program's own.
func (c *Cluster) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "sh", append([]string{"-c", tether, "tether", c.Dir, program}, args...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

// tetheredScript does the same for envtest, which takes only a path. envtest first probes for flags with --help,
// outside a process group of its own; we set those flags ourselves. The script notes its process ID and arguments, for
// Restore.
func (c *Cluster) tetheredScript(ctx context.Context, name string) (string, error) {
	program, err := c.program(ctx, name)
	if err != nil {
		return "", err
	}
	script := fmt.Sprintf(`#!/bin/sh
[ "$1" = --help ] && exit
printf '%%s\n' $$ "$@" >"$0.launch"
set -- %s %s "$@"
%s
`, quote(c.Dir), quote(program), tether)
	return c.file(name), os.WriteFile(c.file(name), []byte(script), 0o700)
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
