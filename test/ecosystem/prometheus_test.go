package ecosystem

import (
	"math"
	"strings"
	"testing"
	"time"

	monitoringv1 "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/prometheus/common/promslog"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/rulefmt"
	"github.com/prometheus/prometheus/model/value"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/rules"
	"github.com/prometheus/prometheus/util/teststorage"
	"sigs.k8s.io/yaml"

	"coder-key-operator/internal/metrics"
)

const (
	ownNamespace = "coder-keys"
	// interval is the chart's, for scrapes and for evaluations.
	interval = 15 * time.Second
)

var promQL = parser.NewParser(parser.Options{})

// server is Prometheus's storage and query engine, fed by the operator's real collectors.
type server struct {
	t       *testing.T
	storage *teststorage.TestStorage
	query   rules.QueryFunc
	live    map[string]labels.Labels
}

func newServer(t *testing.T) *server {
	storage := teststorage.New(t)
	engine := promql.NewEngine(promql.EngineOpts{MaxSamples: 1e6, Timeout: time.Minute, Parser: promQL})
	return &server{t: t, storage: storage, query: rules.EngineQueryFunc(engine, storage)}
}

// scrape stores what each replica serves, and marks the series that have gone as stale, as a scrape does.
func (s *server) scrape(w *world) {
	appender := s.storage.Appender(s.t.Context())
	live := map[string]labels.Labels{}
	for _, pod := range w.replicas {
		for _, sample := range s.samples(w, pod) {
			series := labels.NewBuilder(labels.FromStrings("job", "coder-keys", "namespace", ownNamespace,
				"pod", pod, "instance", pod, "service", "coder-keys", "container", "operator", "endpoint", "metrics"))
			for name, text := range sample.Metric {
				if series.Get(string(name)) != "" {
					s.t.Fatalf("%s: the label %s clashes with one that the scrape adds", sample.Metric, name)
				}
				series.Set(string(name), string(text))
			}
			stored := series.Labels()
			live[stored.String()] = stored
			_, err := appender.Append(0, stored, w.now.UnixMilli(), float64(sample.Value))
			check(s.t, err)
		}
	}
	for id, series := range s.live {
		if _, still := live[id]; !still {
			_, err := appender.Append(0, series, w.now.UnixMilli(), math.Float64frombits(value.StaleNaN))
			check(s.t, err)
		}
	}
	s.live = live
	check(s.t, appender.Commit())
}

func (s *server) samples(w *world, pod string) model.Vector {
	// controller-runtime serves this one. test/install finds it in a scrape of the real binary.
	leader := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "leader_election_master_status", ConstLabels: prometheus.Labels{"name": "coder-keys"},
	})
	if pod == w.leader {
		leader.Set(1)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(leader, metrics.NewCollector(w, ownNamespace), metrics.CoderRequests)
	families, err := registry.Gather()
	check(s.t, err)
	samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, families...)
	check(s.t, err)
	return samples
}

// chartRules returns the rules of the PrometheusRule that the chart renders with the given flags.
func chartRules(t *testing.T, flags ...string) []rulefmt.Rule {
	t.Helper()
	rendered, err := render(t, chart, append([]string{"--namespace", ownNamespace,
		"--show-only=templates/monitoring.yaml", "--set=image.repository=x,metrics.prometheusRule.enabled=true",
	}, flags...)...)
	check(t, err)
	var object monitoringv1.PrometheusRule
	check(t, yaml.UnmarshalStrict([]byte(rendered), &object))
	file, err := yaml.Marshal(object.Spec)
	check(t, err)
	groups, problems := rulefmt.Parse(file, false, model.LegacyValidation, promQL, promslog.NewNopLogger())
	if len(problems) > 0 || len(groups.Groups) != 1 || time.Duration(groups.Groups[0].Interval) != interval {
		t.Fatalf("want one valid rule group, evaluated every %s; got %v", interval, problems)
	}
	return groups.Groups[0].Rules
}

// firing is the first time that an alert was seen to fire.
type firing struct {
	after                  time.Duration
	namespace, description string
}

// play scrapes the story and evaluates the rules at each step, and returns the alerts that fired.
func play(t *testing.T, definitions []rulefmt.Rule, length time.Duration, story func(*world)) map[string]firing {
	var alerts []*rules.AlertingRule
	for _, rule := range definitions {
		expression, err := promQL.ParseExpr(rule.Expr)
		check(t, err)
		alerts = append(alerts, rules.NewAlertingRule(rule.Alert, expression, time.Duration(rule.For), 0,
			labels.FromMap(rule.Labels), labels.FromMap(rule.Annotations), labels.EmptyLabels(), "", true,
			promslog.NewNopLogger()))
	}
	step := interval
	if length > 12*time.Hour {
		step = 4 * time.Minute // Just inside the 5 minutes for which a sample counts.
	}
	s, fired := newServer(t), map[string]firing{}
	for elapsed := time.Duration(0); elapsed <= length; elapsed += step {
		w := healthyWorld(t, elapsed)
		story(w)
		s.scrape(w)
		for _, alert := range alerts {
			_, err := alert.Eval(t.Context(), 0, w.now, s.query, nil, 0)
			check(t, err)
			alert.SetEvaluationTimestamp(w.now) // Until then, its state is unknown.
			if _, seen := fired[alert.Name()]; !seen && alert.State() == rules.StateFiring {
				namespace := alert.ActiveAlerts()[0].Labels.Get("namespace")
				fired[alert.Name()] = firing{elapsed, namespace, description(t, alert)}
			}
		}
	}
	return fired
}

// description also checks that the trouble of one object, served by two replicas, is one alert.
func description(t *testing.T, alert *rules.AlertingRule) string {
	active := alert.ActiveAlerts()
	text := active[0].Annotations.Get("description")
	if len(active) != 1 || strings.Contains(text, "error expanding") {
		t.Errorf("%s fires %d times, saying %q", alert.Name(), len(active), text)
	}
	return text
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
