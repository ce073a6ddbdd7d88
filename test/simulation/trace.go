package simulation

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
)

// tracef writes down a step of the operator's, or of the simulation's.
func (w *world) tracef(format string, args ...any) {
	if !w.telling {
		w.writeDown(format, args...)
	}
}

// tell writes down a change that a person could see.
func (w *world) tell(format string, args ...any) { w.writeDown("   "+format, args...) }

func (w *world) writeDown(format string, args ...any) {
	if w.tracing && w.result.Violation == nil {
		at := w.now.Sub(start).Round(time.Millisecond)
		w.result.Trace = append(w.result.Trace, fmt.Sprintf("%12s  ", at)+fmt.Sprintf(format, args...))
	}
}

// describe is a status in one line of a trace.
func describe(s *v1alpha1.CoderAIGatewayKeyStatus) string {
	text := string(condition.Of(s.Conditions).Reason)
	if s.PendingKey != nil {
		text += fmt.Sprintf(", pending %d", s.PendingKey.Serial)
	}
	if s.CurrentKey != nil {
		text += fmt.Sprintf(", current %d", s.CurrentKey.Serial)
	}
	for _, key := range s.RetiringKeys {
		text += fmt.Sprintf(", retiring %d", key.Serial)
	}
	for _, key := range s.InheritedKeys {
		text += ", inherited " + key.Name
	}
	return text
}

// Explain shrinks a failing history, and returns it with its trace.
func Explain(history History, violation *Violation) string {
	shrunk := Shrink(history, violation.Promise)
	result := Trace(shrunk)
	const maxLines = 300
	trace := result.Trace
	if len(trace) > maxLines {
		trace = slices.Concat(trace[:maxLines/2], []string{"..."}, trace[len(trace)-maxLines/2:])
	}
	return fmt.Sprintf("%s\n\nSeed %d, shrunk to:\n%s\n\n%v",
		strings.Join(trace, "\n"), history.Seed, shrunk, result.Violation)
}
