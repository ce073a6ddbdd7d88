package pool

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"coder-key-operator/internal/loop"
)

// The results of a pass.
const (
	finished = "success"
	requeued = "requeue_after"
	failed   = "error"
)

// The series have controller-runtime's names, which general dashboards for operators expect.
var (
	byLoop = []string{"controller"}
	total  = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "controller_runtime_reconcile_total", Help: "Passes, by result.",
	}, []string{"controller", "result"})
	failures = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "controller_runtime_reconcile_errors_total", Help: "Passes that failed.",
	}, byLoop)
	seconds = prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "controller_runtime_reconcile_time_seconds", Help: "How long passes took.",
		Buckets: prometheus.ExponentialBuckets(0.005, 2, 14),
	}, byLoop)
	active = prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "controller_runtime_active_workers", Help: "Passes that are running.",
	}, byLoop)
)

// Collectors returns the metrics of all pools.
func Collectors() []prometheus.Collector {
	return []prometheus.Collector{total, failures, seconds, active}
}

func measure(of loop.Name) (end func(result string)) {
	name, start := string(of), time.Now()
	running, errors := active.WithLabelValues(name), failures.WithLabelValues(name)
	running.Inc()
	return func(result string) {
		running.Dec()
		seconds.WithLabelValues(name).Observe(time.Since(start).Seconds())
		total.WithLabelValues(name, result).Inc()
		if result == failed {
			errors.Inc()
		}
	}
}
