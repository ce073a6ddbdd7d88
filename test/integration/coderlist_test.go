package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/harness"
)

// crowded starts with a Ready control plane, on a Coder with more keys of another cluster than a list keeps.
func crowded(t *testing.T) *scene {
	s := newScene(t, harness.Options{})
	for i := range 300 {
		s.Coder.AddKey(fmt.Sprintf("ck8s-%032x-0", i))
	}
	s.Connect()
	s.Settle()
	return s
}

func TestOnACrowdedCoderARestartCostsOneListAndNoWrite(t *testing.T) {
	const objects = 20
	s := crowded(t)
	for i := range objects {
		s.CreateKey(fmt.Sprint("key-", i))
	}
	for i := range objects {
		s.AwaitReason(fmt.Sprint("key-", i), v1alpha1.ReasonReady)
	}
	s.RunFor(time.Minute)
	plane := s.ControlPlane()
	equal(t, "untracked keys", []int{len(plane.Status.UntrackedKeys), int(plane.Status.UntrackedKeyCount)},
		[]int{100, 300})

	defer s.Clock.Pause()()
	lists := s.Coder.Count(codersim.ListKeys)
	s.restartOperator()
	s.Until("Coder has been asked", atOnce, func() bool { return s.Coder.Count(codersim.ListKeys) > lists })
	s.RunFor(5 * time.Second)
	equal(t, "lists", s.Coder.Count(codersim.ListKeys)-lists, 1)
	equal(t, "the control plane's resourceVersion", s.ControlPlane().ResourceVersion, plane.ResourceVersion)
}

func TestOnACrowdedCoderARecordFindsItsKeys(t *testing.T) {
	s := crowded(t)
	s.Coder.Inject(codersim.CreateKey, codersim.Late, 1)
	object := s.create()
	s.awaitKey(1, settleWindow)
	s.Delete(object)
	s.Until("the object has gone", 2*settleWindow, func() bool { return s.Gone(object) })
	s.restartOperator()
	s.Coder.Land()
	s.awaitInCoder(2 * nextList)
	equal(t, "the other cluster's keys", len(s.Coder.Keys()), 300)
}

func TestAGarbledEntryNeitherFailsTheListNorPullsTheKillSwitch(t *testing.T) {
	s := newScene(t, harness.Options{})
	var garble atomic.Pointer[strings.Replacer]
	garble.Store(strings.NewReplacer())
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		s.Coder.ServeHTTP(answer, r)
		w.Header().Set("X-Coder-Build-Version", codersim.DefaultVersion)
		w.WriteHeader(answer.Code)
		_, _ = garble.Load().WriteString(w, answer.Body.String())
	}))
	t.Cleanup(proxy.Close)
	s.Create(s.ConnectionSecret(&harness.Coder{URL: proxy.URL, Token: s.Coder.Token}))
	s.CreateControlPlane()
	s.create()
	s.awaitKey(0, nextList)
	s.RunFor(nextList)

	ours, longName := s.Coder.Keys()[0], strings.Repeat("n", 1<<20)
	for _, pair := range [][]string{
		{`[{"id"`, `[null,7,{"id":1,"name":"` + longName + `","created_at":"0000-01-01T00:00:00Z"},{"id"`},
		{ours.Prefix, ""},
		{`"` + ours.Name + `"`, "null"},
		{`"` + ours.ID + `"`, "7"},
	} {
		garble.Store(strings.NewReplacer(pair...))
		s.RunFor(2 * nextList)
		equal(t, "the control plane", harness.Reason(s.ControlPlane().Status.Conditions), v1alpha1.ReasonReady)
		equal(t, "the key object", harness.Reason(s.status().Conditions), v1alpha1.ReasonReady)
	}
	equal(t, "creates", s.creates(), 1)
}
