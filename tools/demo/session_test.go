package main

import (
	"context"
	"strings"
	"testing"
)

func TestVerdict(t *testing.T) {
	const interrupted = "\nInterrupted. The servers have stopped and their files are gone.\n"
	for _, test := range []struct {
		name   string
		script func(s *session, ctrlC func())
		status int
		stderr string
	}{
		{"the script ends", func(*session, func()) {}, 0, ""},
		{"a step fails", func(s *session, _ func()) {
			s.Cleanup(func() { s.Logf("last state") })
			s.Fatalf("no key")
		}, 1, "\nFAILED: no key\nlast state\n"},
		{"the final check fails", func(s *session, _ func()) {
			s.Cleanup(func() { s.Errorf("a key in the log") })
		}, 1, "\nFAILED: a key in the log\n"},
		{"Ctrl-C reaches us first", func(s *session, ctrlC func()) {
			ctrlC()
			s.Fatalf("%v", s.Context().Err())
		}, 130, interrupted},
		{"Ctrl-C reaches kubectl first", func(s *session, ctrlC func()) {
			s.Cleanup(ctrlC)
			s.Fatalf("kubectl: signal: interrupt")
		}, 130, interrupted},
		{"Ctrl-C ends the sandbox", func(s *session, ctrlC func()) {
			ctrlC()
			<-s.Context().Done()
		}, 0, ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			ctx, ctrlC := context.WithCancel(t.Context())
			defer ctrlC()
			var stderr strings.Builder
			status := play(ctx, func(s *session) { test.script(s, ctrlC) }, &stderr)
			if status != test.status || stderr.String() != test.stderr {
				t.Errorf("got %d and %q, want %d and %q", status, stderr.String(), test.status, test.stderr)
			}
		})
	}
}
