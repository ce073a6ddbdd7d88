package ecosystem

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/prometheus/promql/parser"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/metrics"
)

// grafanaVariables fills in the dashboard's variables as Grafana does by default.
var grafanaVariables = strings.NewReplacer("$namespace", ".*", "$__rate_interval", "2m")

type dashboard struct {
	Panels []struct {
		Title   string
		Targets []struct{ Expr, LegendFormat string }
	}
	Templating struct {
		List []struct{ Type, Query string }
	}
}

func TestEachPanelShowsEachThingOnce(t *testing.T) {
	both, now := busyServer(t, "first", "second")
	one, _ := busyServer(t, "first")
	for _, panel := range readDashboard(t).Panels {
		target := panel.Targets[0]
		expression := grafanaVariables.Replace(target.Expr)
		got, err := both.query(t.Context(), expression, now)
		check(t, err)
		alone, err := one.query(t.Context(), expression, now)
		check(t, err)
		if len(got) == 0 || got[0].F <= 0 {
			t.Errorf("%s shows %v", panel.Title, got)
			continue
		}
		// Each replica counts only its own requests, so those do add up.
		if !strings.Contains(expression, "_request_") && got.String() != alone.String() {
			t.Errorf("%s shows %v with two replicas, and %v with one", panel.Title, got, alone)
		}
		for _, label := range regexp.MustCompile(`{{(\w+)}}`).FindAllStringSubmatch(target.LegendFormat, -1) {
			if !got[0].Metric.Has(label[1]) {
				t.Errorf("%s: the legend names %s, which %s lacks", panel.Title, label[1], got[0].Metric)
			}
		}
	}
}

// A selector that matches nothing is no error in PromQL, so a wrong name or label would silently disable its rule.
func TestEachSelectorMatchesASeriesThatTheOperatorServes(t *testing.T) {
	var expressions []string
	for _, rule := range chartRules(t) {
		expressions = append(expressions, rule.Expr)
	}
	board := readDashboard(t)
	for _, panel := range board.Panels {
		for _, target := range panel.Targets {
			expressions = append(expressions, grafanaVariables.Replace(target.Expr))
		}
	}
	for _, variable := range board.Templating.List {
		if variable.Type == "query" {
			call := regexp.MustCompile(`label_values\((.*), (\w+)\)`)
			expressions = append(expressions, call.ReplaceAllString(variable.Query, "$1"))
		}
	}

	s, now := busyServer(t, "first")
	for _, text := range expressions {
		expression, err := promQL.ParseExpr(text)
		check(t, err)
		for _, matchers := range parser.ExtractSelectors(expression) {
			selector := (&parser.VectorSelector{LabelMatchers: matchers}).String()
			if series, err := s.query(t.Context(), selector, now); err != nil || len(series) == 0 {
				t.Errorf("%s matches nothing (%v)", selector, err)
			}
		}
	}
}

// busyServer has scraped a world in which every metric has a series.
func busyServer(t *testing.T, replicas ...string) (*server, time.Time) {
	s := newServer(t)
	var w *world
	for elapsed := time.Duration(0); elapsed <= 2*minute; elapsed += 30 * time.Second {
		w = healthyWorld(t, elapsed)
		w.replicas = replicas
		w.retire(day)
		w.key.Spec.Suspend, w.key.Status.SuspendedAt = true, at(0)
		w.key.Spec.Rotation.RevokeBelowSerial, w.key.Status.KillSwitchGeneration = 1, 1
		w.key.Status.Consumers = []v1alpha1.CoderConsumer{{State: v1alpha1.ConsumerStuck}}
		w.plane.Undecodable = "status.tokenExpiryTime"
		w.addRecord(deploymentID, time.Time{})
		w.key.Status.Conditions = conditions(v1alpha1.ReasonRotationBlocked, true)
		w.plane.Status.Conditions = conditions(v1alpha1.ReasonTokenRejected, true)
		w.plane.Status.UntrackedKeyCount, w.plane.DeletionTimestamp = 2, at(0)
		metrics.ObserveCoderRequest("list_keys", 200, 20*time.Millisecond)
		s.scrape(w)
	}
	return s, w.now
}

func readDashboard(t *testing.T) (board dashboard) {
	t.Helper()
	text, err := os.ReadFile("../../charts/coder-keys/monitoring/dashboard.json")
	check(t, err)
	check(t, json.Unmarshal(text, &board))
	if len(board.Panels) == 0 {
		t.Fatal("the dashboard has no panels")
	}
	return board
}
