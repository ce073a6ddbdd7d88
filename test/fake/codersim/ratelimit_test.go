package codersim_test

import (
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-chi/httprate"

	"coder-key-operator/test/fake/codersim"
)

func TestTheRateLimitMatchesHTTPRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit = 20
		time.Sleep(17500 * time.Millisecond) // so that windows do not start on the minute
		simulated := codersim.New(codersim.Options{RateLimit: limit})
		reference := httprate.LimitBy(limit, time.Minute, httprate.KeyByEndpoint)(
			http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		ask := func(handler http.Handler, path string) (int, [4]string) {
			w := httptest.NewRecorder()
			handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
			get := w.Header().Get
			return w.Code, [4]string{
				get("X-RateLimit-Limit"), get("X-RateLimit-Remaining"), get("X-RateLimit-Reset"), get("Retry-After"),
			}
		}

		random := rand.New(rand.NewPCG(1, 2))
		statuses := map[int]int{}
		for i := range 5000 {
			pause := time.Duration(random.IntN(2000)) * time.Millisecond
			if random.IntN(100) == 0 {
				pause *= 100
			}
			time.Sleep(pause)
			path := []string{"/api/v2/buildinfo", "/api/v2/entitlements"}[random.IntN(2)]
			status, headers := ask(simulated, path)
			wantStatus, wantHeaders := ask(reference, path)
			if status != wantStatus || headers != wantHeaders {
				t.Fatalf("request %d: got %d %q, want %d %q", i, status, headers, wantStatus, wantHeaders)
			}
			statuses[status]++
		}
		if statuses[http.StatusOK] < 500 || statuses[http.StatusTooManyRequests] < 500 {
			t.Errorf("the history is too one-sided to prove much: %v", statuses)
		}
	})
}
