package harness

import (
	"fmt"
	"strings"
	"testing"

	"coder-key-operator/api/v1alpha1"
)

// A recorder collects the failures that a test expects.
type recorder struct {
	*testing.T
	failures *buffer
}

func (r recorder) Errorf(format string, args ...any) { fmt.Fprintf(r.failures, format+"\n", args...) }

// The key's name stands in for a secret here, because it does show everywhere.
func TestALeakFailsTheTest(t *testing.T) {
	var failures buffer
	t.Run("leak", func(t *testing.T) {
		env := New(recorder{t, &failures}, Options{})
		env.Connect()
		env.CreateKey("leaky")
		env.secrets.add(env.AwaitReason("leaky", v1alpha1.ReasonReady).Status.CurrentKey.Name)
		env.Settle()
	})
	for _, place := range []string{
		"the objects, Events and ConfigMaps", "the operator's writes", "the operator's log",
	} {
		if !strings.Contains(failures.String(), place+": a part of a key or token") {
			t.Errorf("no leak was reported in %s", place)
		}
	}
}
