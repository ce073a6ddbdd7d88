package metrics

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/kube"
	"coder-key-operator/internal/lifecycle"
	"coder-key-operator/internal/record"
	"coder-key-operator/internal/route"
	"coder-key-operator/internal/timing"
	"coder-key-operator/internal/token"
)

// readTimeout bounds the wait for a cache that is still filling. It is half of Prometheus's default scrape timeout.
const readTimeout = 5 * time.Second

type collector struct {
	reader    client.Reader
	namespace string
}

// NewCollector derives series from the objects in reader, a cache, at each scrape.
// A series therefore goes when its object does, and takes no memory between scrapes.
func NewCollector(reader client.Reader, operatorNamespace string) prometheus.Collector {
	return collector{reader, operatorNamespace}
}

func (collector) Describe(out chan<- *prometheus.Desc) {
	for _, description := range descriptions {
		out <- description
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()

	var (
		keys    v1alpha1.CoderAIGatewayKeyList
		planes  v1alpha1.CoderControlPlaneList
		records corev1.ConfigMapList
	)
	if err := errors.Join(
		c.reader.List(ctx, &keys, client.UnsafeDisableDeepCopy),
		c.reader.List(ctx, &planes, client.UnsafeDisableDeepCopy),
		c.reader.List(ctx, &records, client.UnsafeDisableDeepCopy,
			client.InNamespace(c.namespace), client.HasLabels{v1alpha1.CleanupRecordLabel}),
	); err != nil {
		// Fail the scrape: without their series, objects in trouble would look healthy.
		out <- prometheus.NewInvalidMetric(condition, fmt.Errorf("listing objects: %w", err))
		return
	}
	for i := range keys.Items {
		collectKey(out, &keys.Items[i])
	}
	for i := range planes.Items {
		collectControlPlane(out, &planes.Items[i])
	}
	for i := range records.Items {
		c.collectRecord(ctx, out, &records.Items[i])
	}
}

func collectKey(out chan<- prometheus.Metric, key *v1alpha1.CoderAIGatewayKey) {
	s := collectObject(out, v1alpha1.KindKey, key, key.Status.Conditions)
	s.flag(keySuspended, key.Spec.Suspend)
	if key.Spec.Suspend {
		s.time(keySuspendedAt, key.Status.SuspendedAt)
	}
	s.flag(keyKillSwitch, key.Status.KillSwitchGeneration != 0)
	s.flag(keyRevoking, lifecycle.IsRevoking(key))
	s.gauge(stuckConsumers, float64(countStuck(key.Status.Consumers)))
	s.gauge(keysRetiring, float64(len(key.Status.RetiringKeys)))
	s.time(keyNextRotation, key.Status.NextRotationTime)
	if current := key.Status.CurrentKey; current != nil {
		s.time(keyIssued, &current.IssuedAt)
	}
	s.time(keyGraceEnd, earliest(key.Status.RetiringKeys, key.Spec.Rotation.GraceEnd))
	s.time(keyDeadline, earliest(key.Status.RetiringKeys, key.Spec.Rotation.Deadline))
}

func countStuck(consumers []v1alpha1.CoderConsumer) (count int) {
	for _, consumer := range consumers {
		if consumer.State == v1alpha1.ConsumerStuck {
			count++
		}
	}
	return count
}

func earliest[T any](items []T, timeOf func(T) time.Time) (first *metav1.Time) {
	for _, item := range items {
		if t := timeOf(item); first == nil || t.Before(first.Time) {
			first = &metav1.Time{Time: t}
		}
	}
	return first
}

func collectControlPlane(out chan<- prometheus.Metric, plane *v1alpha1.CoderControlPlane) {
	s := collectObject(out, v1alpha1.KindControlPlane, plane, plane.Status.Conditions)
	// A team's control plane has no token and no list: its source speaks for both.
	if plane.Spec.SharedFrom == nil {
		s.time(tokenExpiry, plane.Status.TokenExpiryTime)
		s.gauge(untrackedKeys, float64(plane.Status.UntrackedKeyCount))
	}
}

// collectObject sends the series that both kinds have, and returns the subject for the rest.
func collectObject(out chan<- prometheus.Metric, kind string, object metav1.Object, all []metav1.Condition) subject {
	s := subject{out, []string{kind, object.GetNamespace(), object.GetName()}}
	s.time(deletionTime, object.GetDeletionTimestamp())
	if v1alpha1.UndecodableFields(object) != "" {
		s.flag(undecodable, true)
	}
	for _, c := range all {
		s.with(c.Type, c.Reason).flag(condition, c.Status == metav1.ConditionTrue)
	}
	return s
}

// collectRecord reports a record that cannot be read as one that nothing serves, since nothing will finish it.
func (c collector) collectRecord(ctx context.Context, out chan<- prometheus.Metric, configMap *corev1.ConfigMap) {
	job, err := record.Parse(configMap)
	due := configMap.CreationTimestamp
	due.Time = timing.Latest(due.Time, timing.Latest(job.KeepUntil, job.Deadline))
	s := subject{out, []string{configMap.Name}}
	s.time(recordDue, &due)
	s.flag(recordServed, err == nil && c.isServed(ctx, job))
}

// isServed takes a token that has outlived its control plane to work, since no status speaks for it. If it does not,
// the record outstays its due time. A failed read counts as no.
func (c collector) isServed(ctx context.Context, job record.Record) bool {
	cache := &kube.Client{Cache: c.reader, Namespace: c.namespace}
	reaches, _ := route.Finder{Cache: cache, Namespace: c.namespace}.ForRecord(ctx, job)
	return slices.ContainsFunc(reaches, func(reach *token.Reach) bool {
		plane, _ := cache.CachedControlPlane(ctx, reach.ControlPlane)
		return reach.OnlyRevokes() ||
			(plane != nil && meta.IsStatusConditionTrue(plane.Status.Conditions, v1alpha1.ConditionReady))
	})
}

// subject sends the series of one object or record.
type subject struct {
	out    chan<- prometheus.Metric
	labels []string
}

func (s subject) with(labels ...string) subject {
	return subject{s.out, slices.Concat(s.labels, labels)}
}

func (s subject) gauge(description *prometheus.Desc, value float64) {
	s.out <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, value, s.labels...)
}

func (s subject) flag(description *prometheus.Desc, set bool) {
	value := 0.0
	if set {
		value = 1
	}
	s.gauge(description, value)
}

// time sends nothing for a time that is not set: a 0 would read as long overdue.
func (s subject) time(description *prometheus.Desc, t *metav1.Time) {
	if !t.IsZero() {
		s.gauge(description, float64(t.Unix()))
	}
}
