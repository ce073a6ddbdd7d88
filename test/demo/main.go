// Command demo shows a key's whole life, on a real Kubernetes control plane with a simulated Coder. With -sandbox it
// leaves that set-up running instead.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"sync/atomic"
	"syscall"
)

func main() {
	sandbox := flag.Bool("sandbox", false, "keep the set-up running until Ctrl-C")
	flag.Parse()
	script := runDemo
	if *sandbox {
		script = runSandbox
	}

	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	s := &session{interrupted: interrupted}
	finished := s.run(script)
	stop()
	switch {
	case s.Failed():
		os.Exit(1)
	case !finished:
		fmt.Fprintln(os.Stderr, "\nInterrupted. The servers have stopped and their files are gone.")
		os.Exit(130)
	}
}

// A session does for the harness what testing.T does in a test.
type session struct {
	interrupted context.Context
	ctx         context.Context
	cleanups    []func()
	failed      atomic.Bool
}

// run reports whether the script reached its end. It cleans up either way.
func (s *session) run(script func(*session)) (finished bool) {
	ctx, cancel := context.WithCancel(s.interrupted)
	s.ctx = ctx
	finished = attempt(func() { script(s) })
	cancel()
	for _, cleanup := range slices.Backward(s.cleanups) {
		attempt(cleanup)
	}
	return finished
}

// attempt gives f a goroutine for Fatalf to end.
func attempt(f func()) (finished bool) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
		finished = true
	}()
	<-done
	return finished
}

func (s *session) Helper()                  {}
func (s *session) Context() context.Context { return s.ctx }
func (s *session) Cleanup(f func())         { s.cleanups = append(s.cleanups, f) }
func (s *session) Failed() bool             { return s.failed.Load() }

func (s *session) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

// Errorf ignores what fails only because of Ctrl-C.
func (s *session) Errorf(format string, args ...any) {
	if s.interrupted.Err() == nil {
		s.failed.Store(true)
		s.Logf("\nFAILED: "+format, args...)
	}
}

func (s *session) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	runtime.Goexit()
}
