package metrics

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

var coderRequests = prometheus.NewHistogramVec(prometheus.HistogramOpts{
	Name:    "coder_keys_coder_request_duration_seconds",
	Help:    "Time that requests to Coder took, by call and HTTP status. The code is none if there was no answer.",
	Buckets: []float64{0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30},
}, []string{"call", "code"})

// CoderRequests serves what ObserveCoderRequest has recorded.
var CoderRequests prometheus.Collector = coderRequests

// ObserveCoderRequest records one request to Coder; status 0 means no answer.
// The call is a fixed word such as create_key, never a path: a token's path holds a part of the token.
func ObserveCoderRequest(call string, status int, took time.Duration) {
	code := "none"
	if status != 0 {
		code = strconv.Itoa(status)
	}
	coderRequests.WithLabelValues(call, code).Observe(took.Seconds())
}
