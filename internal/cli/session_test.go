package cli

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	corev1 "k8s.io/api/core/v1"
)

func TestNoClusterIsGuessed(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	s := newSession(false)
	*s.kubectl.KubeConfig = os.DevNull
	if err := s.dial(); err == nil || !strings.Contains(err.Error(), "no cluster is configured") {
		t.Errorf("got %v", err)
	}
}

func TestTheAPIServersWarningsAreDropped(t *testing.T) {
	s := sessionAnswered(t, `{"apiVersion":"v1","kind":"Secret"}`)
	logger := funcr.New(func(_, line string) { t.Errorf("logged %s", line) }, funcr.Options{})
	if err := s.get(logr.NewContext(t.Context(), logger), "gw", &corev1.Secret{}); err != nil {
		t.Fatal(err)
	}
}

func TestAnUndecodableObjectCostsOnlyItself(t *testing.T) {
	s := sessionAnswered(t, `{"apiVersion": "coder.com/v1alpha1", "kind": "CoderAIGatewayKeyList", "items": [
		{"metadata": {"name": "odd"}, "status": {"nextRotationTime": "2027-01-02t03:04:05z"}},
		{"metadata": {"name": "fine"}}]}`)
	keys, err := s.listKeys(t.Context(), "")
	if err != nil || len(keys.items) != 1 || len(keys.unreadable) != 1 || keys.unreadable[0].Name != "odd" ||
		!strings.Contains(keys.unreadable[0].Error(), "status.nextRotationTime") {
		t.Errorf("got %+v, %v", keys, err)
	}
}

// sessionAnswered gets the same answer to every request, with a warning.
func sessionAnswered(t *testing.T, body string) *session {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Warning", `299 - "a policy quotes the Secret"`)
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	s := newSession(false)
	*s.kubectl.KubeConfig, s.kubectl.APIServer, *s.kubectl.Namespace = os.DevNull, &server.URL, "coder"
	if err := s.dial(); err != nil {
		t.Fatal(err)
	}
	return s
}
