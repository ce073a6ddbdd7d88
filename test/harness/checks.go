package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
)

// CheckConditions returns an error unless all three conditions are there, with one reason and message, and
// Reconciling and Stalled are as that reason says.
func CheckConditions(conditions []metav1.Condition) error {
	ready := meta.FindStatusCondition(conditions, v1alpha1.ConditionReady)
	if ready == nil || ready.Message == "" {
		return fmt.Errorf("no Ready condition with a message in %v", conditions)
	}
	for _, kind := range []string{v1alpha1.ConditionReconciling, v1alpha1.ConditionStalled} {
		c := meta.FindStatusCondition(conditions, kind)
		wantTrue := v1alpha1.Reason(ready.Reason).Condition() == kind
		if c == nil || c.Reason != ready.Reason || c.Message != ready.Message ||
			(c.Status == metav1.ConditionTrue) != wantTrue {
			return fmt.Errorf("%s is missing or disagrees with Ready in %v", kind, conditions)
		}
	}
	return nil
}

// CheckNoSecrets fails the test if text has a part of any key or token that the Env's Coders ever had.
func (e *Env) CheckNoSecrets(what, text string) {
	e.t.Helper()
	if at := e.secrets.find(text); at >= 0 {
		e.t.Errorf("%s: a part of a key or token follows %q", what, text[max(0, at-200):at])
	}
}

// finalCheck also reads the cluster, because an operator in a process of its own is not tapped.
func (e *Env) finalCheck() {
	ctx := context.WithoutCancel(e.t.Context())
	keys, planes := &v1alpha1.CoderAIGatewayKeyList{}, &v1alpha1.CoderControlPlaneList{}
	var stored []byte
	for _, read := range []struct {
		list      client.ObjectList
		namespace string
	}{
		{keys, e.Namespace}, {planes, e.Namespace}, {&corev1.EventList{}, e.Namespace},
		{&v1alpha1.CoderControlPlaneList{}, e.OperatorNamespace},
		{&corev1.EventList{}, e.OperatorNamespace}, {&corev1.ConfigMapList{}, e.OperatorNamespace},
	} {
		e.Must(e.Client.List(ctx, read.list, client.InNamespace(read.namespace)))
		text, err := json.Marshal(read.list)
		e.Must(err)
		stored = append(stored, text...)
	}
	e.CheckNoSecrets("the objects, Events and ConfigMaps", string(stored))
	e.CheckNoSecrets("the operator's writes", e.written.String())
	e.CheckNoSecrets("the operator's log", e.Logs())

	statuses := map[string]any{}
	check := func(name string, observedGeneration int64, conditions []metav1.Condition, status any) {
		statuses[name] = status
		if err := CheckConditions(conditions); err != nil && observedGeneration > 0 {
			e.t.Errorf("%s: %v", name, err)
		}
	}
	for _, key := range keys.Items {
		check("key "+key.Name, key.Status.ObservedGeneration, key.Status.Conditions, key.Status)
	}
	for _, plane := range planes.Items {
		check("control plane "+plane.Name, plane.Status.ObservedGeneration, plane.Status.Conditions, plane.Status)
	}
	if e.t.Failed() {
		text, err := json.MarshalIndent(statuses, "", " ")
		e.Must(err)
		e.t.Logf("last state, at %s:\n%s\nkeys in Coder: %v\nminted tokens: %v\nthe operator's log ends:\n%s",
			e.Clock.Now().UTC(), tail(string(text)), e.Coder.KeyNames(), e.Coder.MintedTokenNames(), tail(e.Logs()))
	}
}

func tail(text string) string { return text[max(0, len(text)-6000):] }

// partLength is shorter than a key's prefix and a token's ID, and too long to match by chance.
const partLength = 8

// secrets knows every part of some keys and tokens.
type secrets struct {
	mu    sync.Mutex
	parts map[string]bool
}

func (s *secrets) add(values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.parts == nil {
		s.parts = map[string]bool{}
	}
	for _, value := range values {
		for i := range len(value) - partLength + 1 {
			s.parts[value[i:i+partLength]] = true
		}
	}
}

// find returns the index in text of the first part of a secret, or -1.
func (s *secrets) find(text string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range len(text) - partLength + 1 {
		if s.parts[text[i:i+partLength]] {
			return i
		}
	}
	return -1
}

// A buffer collects text from several goroutines.
type buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
