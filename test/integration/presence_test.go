package integration

import (
	"errors"
	"log/slog"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"

	"coder-key-operator/internal/operator"
	"coder-key-operator/internal/presence"
	"coder-key-operator/test/harness"
)

func (s *scene) presenceFor(namespace string) presence.Answer {
	return presence.Find(s.t.Context(), s.Cluster.Config, s.OperatorNamespace).For(namespace)
}

func (s *scene) awaitPresence(want presence.State) {
	s.t.Helper()
	s.Eventually("the operator is "+string(want), func() bool { return s.presenceFor(s.Namespace).State == want })
}

func TestTheLeaseSaysWhoIsServed(t *testing.T) {
	s := newScene(t, harness.Options{Stopped: true, Operator: func(o *operator.Options) { o.Version = "v1.2.3" }})
	s.awaitPresence(presence.Dead)
	s.StartOperator()
	s.awaitPresence(presence.Alive)
	equal(t, "the version", s.presenceFor(s.Namespace).Version, "v1.2.3")
	equal(t, "its own namespace", s.presenceFor(s.OperatorNamespace).State, presence.Alive)
	equal(t, "another namespace", s.presenceFor("elsewhere").State, presence.NotServing)
	equal(t, "with no hint", presence.Find(t.Context(), s.Cluster.Config).For(s.Namespace).State, presence.Alive)

	nobody, err := s.Cluster.AddUser("stranger")
	s.Must(err)
	equal(t, "with no rights", presence.Find(t.Context(), nobody.Config).For(s.Namespace).State, presence.Unknown)
	s.StopOperator()
	equal(t, "after a stop", s.presenceFor(s.Namespace).State, presence.Dead)
}

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestAnOperatorThatCannotWatchIsNeitherReadyNorAlive(t *testing.T) {
	s := forProcess(t)
	var broken atomic.Bool
	cut := make(chan struct{})
	config := rest.CopyConfig(s.OperatorUser.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return transport(func(r *http.Request) (*http.Response, error) {
			// The checks at start pass, so that a run has to stop with a cache that never synced.
			if query := r.URL.Query(); !query.Has("labelSelector") {
				return next.RoundTrip(r)
			} else if broken.Load() {
				return nil, errors.New("a proxy is in the way")
			}
			response, err := next.RoundTrip(r)
			if err == nil && !isClosed(cut) {
				go func() { <-cut; response.Body.Close() }()
			}
			return response, err
		})
	})
	probes, ended := s.freeAddress(), make(chan error)
	go func() {
		ended <- operator.Run(t.Context(), config, operator.Options{
			Namespace: s.OperatorNamespace, WatchNamespaces: []string{s.Namespace}, LeaderElect: true,
			MetricsAddress: "0", ProbeAddress: probes, Logger: logr.FromSlogHandler(slog.DiscardHandler),
		})
	}()
	t.Cleanup(func() { s.Must(<-ended) })
	s.awaitPresence(presence.Alive)
	s.awaitProbe("http://" + probes + "/readyz")

	broken.Store(true)
	close(cut)
	s.awaitPresence(presence.Dead)
	equal(t, "ready", answers200("http://"+probes+"/readyz"), false)
	equal(t, "healthy", answers200("http://"+probes+"/healthz"), true)
	broken.Store(false)
	s.awaitPresence(presence.Alive)
	s.awaitProbe("http://" + probes + "/readyz")
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
