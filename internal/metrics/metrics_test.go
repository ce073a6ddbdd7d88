package metrics_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/prometheus/common/expfmt"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/internal/metrics"
	"coder-key-operator/internal/record"
)

const (
	ownNamespace = "coder-keys"
	coderURL     = "https://coder.example.com"
)

func TestAKeyShowsItsConditionsAndDeadlines(t *testing.T) {
	key := &v1alpha1.CoderAIGatewayKey{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "a", Name: "k", DeletionTimestamp: at(900), Finalizers: []string{v1alpha1.KeyFinalizer},
			UID: "01234567-89ab-cdef-0123-456789abcdef",
		},
		Spec: v1alpha1.CoderAIGatewayKeySpec{Suspend: true, Rotation: v1alpha1.CoderAIGatewayKeyRotationSpec{
			GracePeriodSeconds: new(int64(600)), ConsumerWaitSeconds: new(int64(50)),
		}},
		Status: v1alpha1.CoderAIGatewayKeyStatus{
			CurrentKey:           &v1alpha1.CoderAIGatewayKeyCurrent{IssuedAt: *at(300)},
			NextRotationTime:     at(5000),
			SuspendedAt:          at(400),
			KillSwitchGeneration: 3,
			// A late roll has moved the older key's deadline past the other's.
			RetiringKeys: []v1alpha1.CoderAIGatewayKeyRetiring{
				{ReplacedAt: *at(300)}, {ReplacedAt: *at(100), RolledAt: at(390)},
			},
			Consumers: []v1alpha1.CoderConsumer{{State: v1alpha1.ConsumerStuck}, {State: v1alpha1.ConsumerRolling}},
			Conditions: []metav1.Condition{
				{Type: "Ready", Status: "False", Reason: "DeletingKeys"},
				{Type: "Reconciling", Status: "True", Reason: "DeletingKeys"},
			},
		},
	}
	key.Status.CurrentKey.Name = keyname.OwnerOf(key.UID).Name(0)
	wantSeries(t, metrics.NewCollector(cache(t, key).Build(), ownNamespace), `
coder_keys_condition{kind="CoderAIGatewayKey",name="k",object_namespace="a",reason="DeletingKeys",type="Ready"} 0
coder_keys_condition{kind="CoderAIGatewayKey",name="k",object_namespace="a",reason="DeletingKeys",type="Reconciling"} 1
coder_keys_deletion_timestamp_seconds{kind="CoderAIGatewayKey",name="k",object_namespace="a"} 900
coder_keys_key_forced_revocation_timestamp_seconds{kind="CoderAIGatewayKey",name="k",object_namespace="a"} 950
coder_keys_key_grace_end_timestamp_seconds{kind="CoderAIGatewayKey",name="k",object_namespace="a"} 700
coder_keys_key_issued_timestamp_seconds{kind="CoderAIGatewayKey",name="k",object_namespace="a"} 300
coder_keys_key_kill_switch{kind="CoderAIGatewayKey",name="k",object_namespace="a"} 1
coder_keys_key_next_rotation_timestamp_seconds{kind="CoderAIGatewayKey",name="k",object_namespace="a"} 5000
coder_keys_key_revocation_pending{kind="CoderAIGatewayKey",name="k",object_namespace="a"} 1
coder_keys_key_suspended{kind="CoderAIGatewayKey",name="k",object_namespace="a"} 1
coder_keys_key_suspended_timestamp_seconds{kind="CoderAIGatewayKey",name="k",object_namespace="a"} 400
coder_keys_retiring_keys{kind="CoderAIGatewayKey",name="k",object_namespace="a"} 2
coder_keys_stuck_consumers{kind="CoderAIGatewayKey",name="k",object_namespace="a"} 1`)
}

func TestANewKeyHasNoTimesAndADeletedKeyNoSeries(t *testing.T) {
	key := &v1alpha1.CoderAIGatewayKey{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "k"}}
	objects := cache(t, key).Build()
	collector := metrics.NewCollector(objects, ownNamespace)
	wantSeries(t, collector, `
coder_keys_key_kill_switch{kind="CoderAIGatewayKey",name="k",object_namespace="a"} 0
coder_keys_key_revocation_pending{kind="CoderAIGatewayKey",name="k",object_namespace="a"} 0
coder_keys_key_suspended{kind="CoderAIGatewayKey",name="k",object_namespace="a"} 0
coder_keys_retiring_keys{kind="CoderAIGatewayKey",name="k",object_namespace="a"} 0
coder_keys_stuck_consumers{kind="CoderAIGatewayKey",name="k",object_namespace="a"} 0`)

	check(t, objects.Delete(t.Context(), key))
	wantSeries(t, collector, "")
}

func TestARecordIsServedByATokenForItsCoder(t *testing.T) {
	plane := &v1alpha1.CoderControlPlane{
		ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "p"},
		Status: v1alpha1.CoderControlPlaneStatus{
			URL: coderURL, DeploymentID: "ours", TokenExpiryTime: at(7000), UntrackedKeyCount: 3,
			Conditions: []metav1.Condition{{Type: "Ready", Status: "True", Reason: "Ready"}},
		},
	}
	unreadable := newRecord(t, "unreadable", "ours", time.Time{})
	unreadable.Data = nil
	unlabelled := newRecord(t, "unlabelled", "ours", time.Time{})
	unlabelled.Labels = nil
	elsewhere := newRecord(t, "elsewhere", "ours", time.Time{})
	elsewhere.Namespace = "a"
	outlived := newToken("gone", "theirs")
	outlived.Annotations["coder.com/outlives-control-plane"] = "0123456789abcdef0123456789abcdef"
	objects := cache(t, plane, newToken("p", "ours"), outlived, newToken("not-ready", "third"),
		newRecord(t, "outlived", "theirs", time.Time{}), unreadable, unlabelled, elsewhere,
		newRecord(t, "held", "ours", at(800).Time), newRecord(t, "other", "third", time.Time{}))

	wantSeries(t, metrics.NewCollector(objects.Build(), ownNamespace), `
coder_keys_cleanup_record_due_timestamp_seconds{record="held"} 800
coder_keys_cleanup_record_due_timestamp_seconds{record="other"} 100
coder_keys_cleanup_record_due_timestamp_seconds{record="outlived"} 100
coder_keys_cleanup_record_due_timestamp_seconds{record="unreadable"} 100
coder_keys_cleanup_record_served{record="held"} 1
coder_keys_cleanup_record_served{record="other"} 0
coder_keys_cleanup_record_served{record="outlived"} 1
coder_keys_cleanup_record_served{record="unreadable"} 0
coder_keys_condition{kind="CoderControlPlane",name="p",object_namespace="a",reason="Ready",type="Ready"} 1
coder_keys_token_expiry_timestamp_seconds{kind="CoderControlPlane",name="p",object_namespace="a"} 7000
coder_keys_untracked_keys{kind="CoderControlPlane",name="p",object_namespace="a"} 3`)
}

func TestATeamsControlPlaneHasNoTokenSeries(t *testing.T) {
	plane := &v1alpha1.CoderControlPlane{
		ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "p"},
		Spec:       v1alpha1.CoderControlPlaneSpec{SharedFrom: &v1alpha1.CoderControlPlaneSource{Name: "source"}},
		Status:     v1alpha1.CoderControlPlaneStatus{TokenExpiryTime: at(7000), UntrackedKeyCount: 3},
	}
	wantSeries(t, metrics.NewCollector(cache(t, plane).Build(), ownNamespace), "")
}

func TestAFailedReadFailsTheScrape(t *testing.T) {
	errNotSynced := errors.New("the cache has not synced")
	broken := cache(t).WithInterceptorFuncs(interceptor.Funcs{
		List: func(context.Context, client.WithWatch, client.ObjectList, ...client.ListOption) error {
			return errNotSynced
		},
	})
	if _, err := series(metrics.NewCollector(broken.Build(), ownNamespace)); !errors.Is(err, errNotSynced) {
		t.Errorf("got %v, want the cache's error", err)
	}
}

func TestRequestsAreCountedByCallAndStatus(t *testing.T) {
	metrics.ObserveCoderRequest("create_key", 201, 20*time.Millisecond)
	metrics.ObserveCoderRequest("list_keys", 0, 30*time.Second)
	got, err := series(metrics.CoderRequests)
	check(t, err)
	for _, want := range []string{
		`_count{call="create_key",code="201"}`, `_bucket{call="list_keys",code="none",le="10"} 0`,
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %s in:%s", want, got)
		}
	}
}

func at(second int64) *metav1.Time { return new(metav1.Unix(second, 0)) }

func newRecord(t *testing.T, name, deploymentID string, keepUntil time.Time) *corev1.ConfigMap {
	t.Helper()
	job := record.Record{
		Owner: "0123456789abcdef0123456789abcdef", URL: coderURL, DeploymentID: deploymentID, KeepUntil: keepUntil,
	}
	configMap, err := job.ConfigMap(ownNamespace)
	check(t, err)
	configMap.Name, configMap.CreationTimestamp = name, *at(100)
	return configMap
}

// newToken returns the token Secret of a control plane in the namespace a.
func newToken(plane, deploymentID string) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: ownNamespace, Name: "a." + plane + ".operator-token",
			Labels: map[string]string{v1alpha1.OperatorTokenLabel: "true"},
			Annotations: map[string]string{
				v1alpha1.DeploymentAnnotation: deploymentID, "coder.com/control-plane": "a/" + plane,
			},
		},
		Data: map[string][]byte{v1alpha1.URLData: []byte(coderURL)},
	}
}

func cache(t *testing.T, objects ...client.Object) *fake.ClientBuilder {
	t.Helper()
	scheme := runtime.NewScheme()
	check(t, errors.Join(corev1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)))
	return fake.NewClientBuilder().WithScheme(scheme).WithObjects(objects...)
}

// series returns a scrape without its comments, each line after a line break.
func series(collector prometheus.Collector) (string, error) {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(collector)
	families, err := registry.Gather()
	var scrape, kept strings.Builder
	for _, family := range families {
		_, writeErr := expfmt.MetricFamilyToText(&scrape, family)
		err = errors.Join(err, writeErr)
	}
	for line := range strings.Lines(scrape.String()) {
		if !strings.HasPrefix(line, "#") {
			kept.WriteString("\n" + strings.TrimSpace(line))
		}
	}
	return kept.String(), err
}

func wantSeries(t *testing.T, collector prometheus.Collector, want string) {
	t.Helper()
	got, err := series(collector)
	check(t, err)
	if got != want {
		t.Errorf("got:%s\nwant:%s", got, want)
	}
	if problems, err := testutil.CollectAndLint(collector); err != nil || len(problems) > 0 {
		t.Errorf("Prometheus's naming rules: %v, %v", problems, err)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
