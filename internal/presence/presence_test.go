package presence

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"coder-key-operator/test/harness/fixture"
)

type lease = coordinationv1.Lease

var renewed = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

func held(namespaces ...string) *lease {
	l := &lease{Spec: coordinationv1.LeaseSpec{
		HolderIdentity: new("a"), LeaseDurationSeconds: new(int32(15)), RenewTime: new(metav1.NewMicroTime(renewed)),
	}}
	Describe(l, Description{Version: "v1", Namespaces: namespaces})
	return l
}

func TestWhatALeaseSays(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*lease)
		age    time.Duration
		want   State
	}{
		"renewed":                   {func(*lease) {}, time.Second, Alive},
		"a standby may yet take it": {func(*lease) {}, 20 * time.Second, Alive},
		"run out":                   {func(*lease) {}, 26 * time.Second, Dead},
		"released":                  {func(l *lease) { l.Spec.HolderIdentity = new("") }, 0, Dead},
		"empty":                     {func(l *lease) { *l = lease{} }, 0, Dead},
		"for others":                {func(l *lease) { *l = *held("other") }, 0, NotServing},
		"taken by an older release": {func(l *lease) { l.Spec.HolderIdentity = new("b") }, 0, Unknown},
		"run out on a fast clock": {func(l *lease) {
			l.Spec.RenewTime.Time = renewed.Add(time.Hour)
			l.ManagedFields = []metav1.ManagedFieldsEntry{
				{Time: new(metav1.NewTime(renewed)), FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:renewTime":{}}}`)},
			}
		}, time.Minute, Dead},
	} {
		l := held()
		c.change(l)
		if got := (Survey{Operators: []Operator{Read(l, renewed.Add(c.age))}}).For("team"); got.State != c.want {
			t.Errorf("%s: got %+v, want %s", name, got, c.want)
		}
	}
}

func TestTheOperatorThatServesANamespaceSpeaksForIt(t *testing.T) {
	survey := Survey{Operators: []Operator{Read(held("a"), renewed), Read(held("b"), renewed.Add(time.Hour))}}
	states := func() []State { return []State{survey.For("a").State, survey.For("b").State, survey.For("c").State} }
	fixture.Same(t, states(), []State{Alive, Dead, NotServing})
	survey.Err = errors.New("forbidden")
	fixture.Same(t, states(), []State{Alive, Unknown, Unknown})
}

func TestTheReadersClockHasNoSay(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Date", renewed.Add(3*time.Second).Format(http.TimeFormat))
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(held())
	}))
	defer server.Close()
	answer := Find(t.Context(), &rest.Config{Host: server.URL}, "", "here").For("team")
	fixture.Same(t, []any{answer.State, answer.Silence}, []any{Alive, 3 * time.Second})
}
