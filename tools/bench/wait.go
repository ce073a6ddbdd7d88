package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// workers is the width of the floor's loop, and of the user's.
	workers = 16
	// patience ends a wait for something that is not going to happen.
	patience = 10 * time.Minute
)

func inParallel[T any](items []T, do func(T)) {
	var group errgroup.Group
	group.SetLimit(workers)
	for _, item := range items {
		group.Go(func() error { do(item); return nil })
	}
	check(group.Wait())
}

// await polls, so it has no place in a path that is timed in milliseconds.
func await(what string, interval time.Duration, holds func() bool) {
	err := wait.PollUntilContextTimeout(context.Background(), interval, patience, true,
		func(context.Context) (bool, error) { return holds(), nil })
	if err != nil {
		check(fmt.Errorf("waiting until %s: %w", what, err))
	}
}

// A stopwatch tells when the last of some expected things happened.
type stopwatch struct {
	mu       sync.Mutex
	expected map[string]*countdown
}

type countdown struct {
	left int
	zero chan time.Time
}

// expect returns a function that waits for every name to be seen from now on, and returns when the last one was.
func (s *stopwatch) expect(names ...string) func() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.expected == nil {
		s.expected = map[string]*countdown{}
	}
	c := &countdown{len(names), make(chan time.Time, 1)}
	for _, name := range names {
		s.expected[name] = c
	}
	return func() (last time.Time) {
		select {
		case last = <-c.zero:
		case <-time.After(patience):
			check(fmt.Errorf("nothing happened within %s to one of %d, from %s on", patience, len(names), names[0]))
		}
		return last
	}
}

func (s *stopwatch) see(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.expected[name]; c != nil {
		delete(s.expected, name)
		if c.left--; c.left == 0 {
			c.zero <- time.Now()
		}
	}
}
