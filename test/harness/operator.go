package harness

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"

	"coder-key-operator/internal/operator"
	"coder-key-operator/test/harness/cluster"
)

// StartOperator starts the operator in this process, with nothing remembered from an earlier run.
func (e *Env) StartOperator() {
	e.t.Helper()
	handler := slog.NewTextHandler(&e.logs, &slog.HandlerOptions{Level: slog.LevelDebug})
	options := operator.Options{
		Namespace:       e.OperatorNamespace,
		WatchNamespaces: []string{e.Namespace},
		MetricsAddress:  "0",
		ProbeAddress:    "0",
		Logger:          logr.FromSlogHandler(handler),
	}
	if !e.options.RealClock {
		options.Now, options.NewQueue = e.Clock.Now, e.Clock.NewQueue
	}
	if e.options.Operator != nil {
		e.options.Operator(&options)
	}
	config := rest.CopyConfig(e.OperatorUser.Config)
	config.Wrap(e.tapOperator)

	ctx, cancel := context.WithCancel(context.WithoutCancel(e.t.Context()))
	var running sync.WaitGroup
	if !e.stopOperator.CompareAndSwap(nil, new(func() { cancel(); running.Wait() })) {
		e.t.Fatalf("the operator is running already")
	}
	queues := e.Clock.Queues()
	running.Go(func() {
		defer cancel()
		if err := operator.Run(ctx, config, options); err != nil {
			e.t.Errorf("the operator ended: %v", err)
		}
	})
	if options.NewQueue != nil {
		// From its first queue on, the clock knows that the operator is busy.
		e.Eventually("the operator has started", func() bool { return e.Clock.Queues() > queues || ctx.Err() != nil })
		e.Must(ctx.Err())
	}
}

// StopOperator shuts the operator down, if it is running, and waits for it.
func (e *Env) StopOperator() {
	if stop := e.stopOperator.Swap(nil); stop != nil {
		(*stop)()
	}
}

// Logs returns all that the operator has logged, in this process or as one of its own.
func (e *Env) Logs() string { return e.logs.String() }

var binaries sync.Map

// Binary returns the path of the coder-keys binary. It is built once for each cluster, and goes with it.
func Binary(t T, c *cluster.Cluster) string {
	t.Helper()
	path := filepath.Join(c.Dir, "bin", "coder-keys")
	build, _ := binaries.LoadOrStore(path, sync.OnceValue(func() error {
		cmd := exec.CommandContext(context.Background(), "go", "-C", c.Root, "build", "-o", path, "./cmd/coder-keys")
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0") // As it ships, also when the tests run with the race detector.
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%s", err, out)
		}
		return nil
	}))
	if err := build.(func() error)(); err != nil {
		t.Fatalf("building coder-keys: %v", err)
	}
	return path
}

// A Process is the built operator, on the real clock.
type Process struct {
	*os.Process
	exited chan struct{}
	err    error
}

// StartProcess runs `coder-keys operator` for the Env's namespace, under the generated RBAC and with no port open.
// Flags add to that. The process is killed when the test ends.
func (e *Env) StartProcess(flags ...string) *Process {
	e.t.Helper()
	args := append([]string{"operator", "--health-probe-bind-address=0", "--watch-namespaces=" + e.Namespace}, flags...)
	cmd := e.Cluster.Command(e.t.Context(), Binary(e.t, e.Cluster), args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+e.OperatorUser.Kubeconfig, "POD_NAMESPACE="+e.OperatorNamespace)
	cmd.Stdout, cmd.Stderr = &e.logs, &e.logs
	e.Must(cmd.Start())

	p := &Process{Process: cmd.Process, exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		p.err = cmd.Wait()
	}()
	e.t.Cleanup(func() { <-p.exited })
	return p
}

// Exited is closed when the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Wait waits for the process to end, and returns nil if its exit code was 0.
func (p *Process) Wait() error {
	<-p.exited
	return p.err
}
