// Package presence tells whether an operator is alive, its version, and which namespaces it serves. All of it stands
// on the operator's Lease, which every authenticated user may get, so knowing it costs no other write.
package presence

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// State is what is known of the operator of a namespace.
type State string

// Only Alive is an all-clear.
const (
	// Alive means that an operator which serves the namespace holds its lease.
	Alive State = "Alive"
	// Dead means that the lease was released or has run out, or that there is none.
	Dead State = "Dead"
	// NotServing means that an operator is alive, but does not serve the namespace.
	NotServing State = "NotServing"
	// Unknown means that the lease cannot be read, or does not say what its holder serves.
	Unknown State = "Unknown"
)

// An Operator is what a Lease says of its latest holder.
type Operator struct {
	// Namespace is the operator's own.
	Namespace string
	// Description is nil if the holder left none, like a release from before there were any.
	*Description
	// Running is true while the lease is held and renewed.
	Running bool
	// LastSeen is the latest renewal or the release, on the cluster's clock.
	LastSeen time.Time
	// Silence is how long ago that was. The reader's clock has no part in it.
	Silence time.Duration
}

// A Description is what an operator says of itself.
type Description struct {
	Version string `json:"version"`
	// Namespaces are those that it serves. Empty means all.
	Namespaces []string `json:"namespaces,omitempty"`
}

// Serves reports whether the operator is known to serve a namespace.
func (o Operator) Serves(namespace string) bool {
	return o.Description != nil && (len(o.Namespaces) == 0 || slices.Contains(o.Namespaces, namespace))
}

// A Survey is the result of looking for operators.
type Survey struct {
	// Operators are in the order of their namespaces.
	Operators []Operator
	// Err says why the survey may lack one.
	Err error
}

// An Answer says whether anyone looks after a namespace.
type Answer struct {
	State State `json:"state"`
	// Why is a sentence for a person.
	Why string `json:"why"`
	// The rest describes the operator in question, and is zero if none was found.
	Namespace string        `json:"namespace,omitempty"`
	Version   string        `json:"version,omitempty"`
	LastSeen  time.Time     `json:"lastSeen,omitzero"`
	Silence   time.Duration `json:"-"`
}

// For answers for one namespace.
func (s Survey) For(namespace string) Answer {
	// The operator that has most to do with the namespace speaks for it.
	first := func(matches func(Operator) bool) *Operator {
		if i := slices.IndexFunc(s.Operators, matches); i >= 0 {
			return &s.Operators[i]
		}
		return nil
	}
	o := cmp.Or(
		first(func(o Operator) bool { return o.Running && o.Serves(namespace) }),
		first(func(o Operator) bool { return o.Running && o.Description == nil }),
		first(func(o Operator) bool { return o.Serves(namespace) }),
		first(func(o Operator) bool { return o.Running }),
		first(func(Operator) bool { return true }),
	)
	switch {
	case o != nil && o.Running && o.Serves(namespace):
		return o.answer(Alive, "is running")
	case s.Err != nil:
		return Answer{State: Unknown, Why: fmt.Sprintf("Cannot tell whether the operator is running: %v.", s.Err)}
	case o == nil:
		return Answer{State: Dead, Why: "No operator was found: there is no Lease " + LeaseName + "."}
	case !o.Running:
		return o.answer(Dead, "is not running; it was last seen "+o.Silence.Round(time.Second).String()+" ago")
	case o.Description == nil:
		return o.answer(Unknown, "is running, but is too old to say which namespaces it serves")
	default:
		return o.answer(NotServing, "does not serve namespace "+namespace)
	}
}

func (o Operator) answer(state State, predicate string) Answer {
	answer := Answer{
		State: state, Why: fmt.Sprintf("The operator in namespace %s %s.", o.Namespace, predicate),
		Namespace: o.Namespace, LastSeen: o.LastSeen, Silence: o.Silence,
	}
	if o.Description != nil {
		answer.Version = o.Version
	}
	return answer
}
