package cluster

import (
	"context"
	"errors"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// Snapshot copies etcd's files at one instant, as the snapshot of a volume does, and returns the copy's folder.
func (c *Cluster) Snapshot() (dir string, err error) {
	etcd, _, err := c.launched("etcd")
	if err != nil {
		return "", err
	}
	if dir, err = os.MkdirTemp(c.Dir, "snapshot-"); err != nil {
		return "", err
	}
	if err := syscall.Kill(etcd, syscall.SIGSTOP); err != nil {
		return "", err
	}
	return dir, errors.Join(os.CopyFS(dir, os.DirFS(c.file("etcd-data"))), syscall.Kill(etcd, syscall.SIGCONT))
}

// Restore kills the API server and etcd, and starts them again on a snapshot. Every resourceVersion goes back.
func (c *Cluster) Restore(ctx context.Context, snapshot string) error {
	var commands [][]string
	for _, name := range []string{"kube-apiserver", "etcd"} {
		pid, args, err := c.launched(name)
		if err != nil {
			return err
		}
		commands = append(commands, append([]string{c.file(name)}, args...))
		if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
			return err
		}
		gone := func(context.Context) (bool, error) { return syscall.Kill(pid, 0) != nil, nil }
		if err := poll(ctx, gone); err != nil {
			return err
		}
	}
	data := c.file("etcd-data")
	if err := errors.Join(os.RemoveAll(data), os.CopyFS(data, os.DirFS(snapshot))); err != nil {
		return err
	}
	for _, command := range commands {
		server := c.Command(context.WithoutCancel(ctx), command[0], command[1:]...)
		if err := server.Start(); err != nil {
			return err
		}
		go func() { _ = server.Wait() }()
	}
	return poll(ctx, func(ctx context.Context) (bool, error) {
		_, err := c.Kubectl(ctx, "get", "--raw", "/readyz")
		return err == nil, nil
	})
}

// APIServerPID is for reading what the API server uses.
func (c *Cluster) APIServerPID() (int, error) {
	pid, _, err := c.launched("kube-apiserver")
	return pid, err
}

// launched returns what a server's script noted as it started.
func (c *Cluster) launched(name string) (pid int, args []string, err error) {
	noted, err := os.ReadFile(c.file(name + ".launch"))
	if err != nil {
		return 0, nil, err
	}
	lines := strings.Split(strings.TrimSpace(string(noted)), "\n")
	pid, err = strconv.Atoi(lines[0])
	return pid, lines[1:], err
}
