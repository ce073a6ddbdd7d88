package main

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// A session does for the harness what testing.T does in a test.
type session struct {
	ctx      context.Context
	cleanups []func()
	failed   atomic.Bool

	mu     sync.Mutex
	report strings.Builder
}

// play runs a script, cleans up, and returns the exit status.
//
// The verdict comes last: Ctrl-C reaches the programs that the script runs too, and one of them can fail of it before
// this process hears of the signal.
func play(interrupted context.Context, script func(*session), stderr io.Writer) int {
	ctx, cancel := context.WithCancel(interrupted)
	s := &session{ctx: ctx}
	finished := attempt(func() { script(s) })
	cancel()
	for _, cleanup := range slices.Backward(s.cleanups) {
		attempt(cleanup)
	}

	switch {
	case interrupted.Err() == nil && s.Failed():
		s.mu.Lock()
		defer s.mu.Unlock()
		fmt.Fprint(stderr, s.report.String())
		return 1
	case !finished:
		fmt.Fprintln(stderr, "\nInterrupted. The servers have stopped and their files are gone.")
		return 130
	}
	return 0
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

func (s *session) Logf(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Fprintf(&s.report, format+"\n", args...)
}

func (s *session) Errorf(format string, args ...any) {
	s.failed.Store(true)
	s.Logf("\nFAILED: "+format, args...)
}

func (s *session) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	runtime.Goexit()
}
