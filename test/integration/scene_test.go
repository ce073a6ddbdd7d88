package integration

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/harness"
)

const (
	// name is that of a scene's key object and of its Secret.
	name = "gateway"

	// The limits that the documentation gives, on the skipping clock.
	atOnce       = 2 * time.Second
	nextList     = 20 * time.Second
	recheck      = 30 * time.Second
	settleWindow = 5 * time.Minute
	grace        = time.Hour
	day          = 24 * time.Hour
)

type (
	keySpec   = v1alpha1.CoderAIGatewayKeySpec
	planeSpec = v1alpha1.CoderControlPlaneSpec
)

func TestMain(m *testing.M) {
	// The tests mostly wait for watches, so more of them can run than there are cores.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// A scene is one test's namespace, Coder and operator.
type scene struct {
	*harness.Env
	t *testing.T
	// prefix starts the names of the object's keys.
	prefix string
}

func newScene(t *testing.T, options harness.Options) *scene {
	t.Helper()
	t.Parallel()
	return &scene{Env: harness.New(t, options), t: t}
}

// connected starts with a Ready control plane.
func connected(t *testing.T, changes ...func(*planeSpec)) *scene {
	t.Helper()
	s := newScene(t, harness.Options{})
	s.Connect(changes...)
	s.Settle()
	return s
}

// issued starts with key 0 in the Secret.
func issued(t *testing.T, changes ...func(*keySpec)) *scene {
	t.Helper()
	s := connected(t)
	s.create(changes...)
	s.awaitKey(0, atOnce)
	return s
}

func (s *scene) create(changes ...func(*keySpec)) *v1alpha1.CoderAIGatewayKey {
	s.t.Helper()
	object := s.CreateKey(name, changes...)
	s.prefix = prefixOf(object)
	return object
}

func prefixOf(object metav1.Object) string {
	return "ck8s-" + strings.ReplaceAll(string(object.GetUID()), "-", "") + "-"
}

func (s *scene) keyName(serial int) string { return fmt.Sprint(s.prefix, serial) }

func (s *scene) status() v1alpha1.CoderAIGatewayKeyStatus { return s.Key(name).Status }

func (s *scene) value() string { return string(s.Secret(name).Data["key"]) }

func (s *scene) creates() int { return s.Coder.Count(codersim.CreateKey) }

func (s *scene) edit(change func(*keySpec)) { s.EditKey(name, change) }

func (s *scene) trigger(value string) {
	s.edit(func(spec *keySpec) { spec.Rotation.Trigger = value })
}

// rotate replaces the key with the one of the given serial.
func (s *scene) rotate(serial int) {
	s.t.Helper()
	s.trigger(fmt.Sprint("to-", serial))
	s.awaitKey(serial, atOnce)
}

func (s *scene) editSecret(secretName string, change func(*corev1.Secret)) {
	s.t.Helper()
	secret := s.Secret(secretName)
	s.Edit(secret, func() { change(secret) })
}

func (s *scene) setValue(value string) {
	s.editSecret(name, func(secret *corev1.Secret) { secret.Data["key"] = []byte(value) })
}

func (s *scene) editPlane(change func(*planeSpec)) {
	plane := s.ControlPlane()
	s.Edit(plane, func() { change(&plane.Spec) })
}

// supply replaces the content of the connection Secret.
func (s *scene) supply(url, token string) {
	s.editSecret(harness.ConnectionSecretName, func(secret *corev1.Secret) {
		secret.Data["url"], secret.Data["token"] = []byte(url), []byte(token)
	})
}

// in has the helpers work in another namespace for a moment.
func (s *scene) in(namespace string, do func()) {
	defer func(own string) { s.Namespace = own }(s.Namespace)
	s.Namespace = namespace
	do()
}

func (s *scene) restartOperator() {
	s.StopOperator()
	s.StartOperator()
	s.Settle()
}

// jumpTo skips to a time, and runTo goes there through every timer.
func (s *scene) jumpTo(at time.Time) { s.Pass(at.Sub(s.Clock.Now())) }
func (s *scene) runTo(at time.Time)  { s.RunFor(at.Sub(s.Clock.Now())) }

// awaitKey waits until the Secret, Coder and status agree on the key with a serial.
func (s *scene) awaitKey(serial int, limit time.Duration) {
	s.t.Helper()
	want := s.keyName(serial)
	s.Until(fmt.Sprint("key ", serial, " is current"), limit, func() bool {
		status := s.status()
		return status.CurrentKey != nil && status.CurrentKey.Name == want && s.KeyInSecret(name) == want &&
			harness.Ready(status.Conditions).Status == metav1.ConditionTrue
	})
}

// await waits for a reason of the key object, and returns its Ready condition.
func (s *scene) await(reason v1alpha1.Reason, limit time.Duration) (ready metav1.Condition) {
	s.t.Helper()
	s.Until("the key object says "+string(reason), limit, func() bool {
		ready = harness.Ready(s.status().Conditions)
		return ready.Reason == string(reason)
	})
	return ready
}

// awaitPlane is await for the control plane.
func (s *scene) awaitPlane(reason v1alpha1.Reason, limit time.Duration) (ready metav1.Condition) {
	s.t.Helper()
	s.Until("the control plane says "+string(reason), limit, func() bool {
		ready = harness.Ready(s.ControlPlane().Status.Conditions)
		return ready.Reason == string(reason)
	})
	return ready
}

// serialsIn returns the serials of the object's keys in a Coder.
func (s *scene) serialsIn(coder *harness.Coder) (serials []int) {
	for _, key := range coder.KeyNames() {
		var serial int
		if _, err := fmt.Sscanf(key, s.prefix+"%d", &serial); err == nil {
			serials = append(serials, serial)
		}
	}
	return slices.Sorted(slices.Values(serials))
}

func (s *scene) wantInCoder(serials ...int) {
	s.t.Helper()
	equal(s.t, "the serials in Coder", s.serialsIn(s.Coder), serials)
}

func (s *scene) awaitInCoder(limit time.Duration, serials ...int) {
	s.t.Helper()
	s.Until(fmt.Sprint("Coder has the serials ", serials), limit, func() bool {
		return slices.Equal(s.serialsIn(s.Coder), serials)
	})
}

// staysQuiet runs the clock, and fails if the object is written or a create is sent.
func (s *scene) staysQuiet(d time.Duration) {
	s.t.Helper()
	s.Settle()
	version, creates := s.Key(name).ResourceVersion, s.creates()
	s.RunFor(d)
	equal(s.t, "the object's resourceVersion", s.Key(name).ResourceVersion, version)
	equal(s.t, "creates", s.creates(), creates)
}

// awaitEvent waits for an Event of the key object with a type, a reason and some text.
func (s *scene) awaitEvent(eventType, reason, text string) {
	s.t.Helper()
	s.Eventually(fmt.Sprintf("a %s Event %s says %q", eventType, reason, text), func() bool {
		return slices.ContainsFunc(s.Events(name), func(e corev1.Event) bool {
			return e.Type == eventType && e.Reason == reason && strings.Contains(e.Message, text)
		})
	})
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !equality.Semantic.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func between[T cmp.Ordered](t *testing.T, what string, got, least, most T) {
	t.Helper()
	if got < least || got > most {
		t.Errorf("%s: got %v, want %v to %v", what, got, least, most)
	}
}

func says(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from %q", part, text)
		}
	}
}

// wantReady checks a Ready condition's status and parts of its message.
func wantReady(t *testing.T, ready metav1.Condition, want bool, parts ...string) {
	t.Helper()
	equal(t, "Ready beside "+ready.Reason, ready.Status == metav1.ConditionTrue, want)
	says(t, ready.Message, parts...)
}
