package ecosystem

import (
	"context"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/internal/record"
)

const (
	minute = time.Minute
	hour   = time.Hour
	day    = 24 * time.Hour

	coderURL     = "https://coder.example.com"
	deploymentID = "ours"
	uid          = "01234567-89ab-cdef-0123-456789abcdef"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// at is a time in a story.
func at(elapsed time.Duration) *metav1.Time { return &metav1.Time{Time: start.Add(elapsed)} }

// world is the cluster at one moment of a story, and the cache that the collector lists.
type world struct {
	t        *testing.T
	elapsed  time.Duration
	now      time.Time
	replicas []string
	leader   string
	key      *v1alpha1.CoderAIGatewayKey
	plane    *v1alpha1.CoderControlPlane
	records  []corev1.ConfigMap
}

func healthyWorld(t *testing.T, elapsed time.Duration) *world {
	w := &world{
		t: t, elapsed: elapsed, now: start.Add(elapsed), replicas: []string{"first", "second"}, leader: "first",
		key: &v1alpha1.CoderAIGatewayKey{
			ObjectMeta: metav1.ObjectMeta{Namespace: "gateways", Name: "key", UID: uid},
			Status: v1alpha1.CoderAIGatewayKeyStatus{
				CurrentKey: &v1alpha1.CoderAIGatewayKeyCurrent{
					CoderAIGatewayKeyIdentity: v1alpha1.CoderAIGatewayKeyIdentity{Name: keyname.OwnerOf(uid).Name(0)},
					IssuedAt:                  *at(0),
				},
				NextRotationTime: at(30 * day),
				Conditions:       conditions(v1alpha1.ReasonReady, true),
			},
		},
		plane: &v1alpha1.CoderControlPlane{
			ObjectMeta: metav1.ObjectMeta{Namespace: ownNamespace, Name: "coder"},
			Status: v1alpha1.CoderControlPlaneStatus{
				URL: coderURL, DeploymentID: deploymentID, Conditions: conditions(v1alpha1.ReasonReady, true),
			},
		},
	}
	w.renewTokens(7 * day)
	return w
}

func conditions(reason v1alpha1.Reason, ready bool) []metav1.Condition {
	var all []metav1.Condition
	for _, kind := range []string{v1alpha1.ConditionReady, v1alpha1.ConditionReconciling, v1alpha1.ConditionStalled} {
		condition := metav1.Condition{
			Type: kind, Status: metav1.ConditionFalse, Reason: string(reason), Message: "What to do next.",
		}
		if kind == reason.Condition() || kind == v1alpha1.ConditionReady && ready {
			condition.Status = metav1.ConditionTrue
		}
		all = append(all, condition)
	}
	return all
}

// renewTokens replaces the token whenever a third of its life has passed.
func (w *world) renewTokens(life time.Duration) {
	w.plane.Status.TokenExpiryTime = at(w.elapsed.Truncate(life/3) + life)
}

// retire has a key that was replaced at the start stay until the given time.
func (w *world) retire(until time.Duration) {
	if w.elapsed < until {
		w.key.Status.RetiringKeys = []v1alpha1.CoderAIGatewayKeyRetiring{{ReplacedAt: *at(0)}}
	}
}

func (w *world) addRecord(deploymentID string, keepUntil time.Time) {
	job := record.Record{
		Owner: "0123456789abcdef0123456789abcdef", URL: coderURL, DeploymentID: deploymentID, KeepUntil: keepUntil,
	}
	configMap, err := job.ConfigMap(ownNamespace)
	check(w.t, err)
	configMap.CreationTimestamp = *at(0)
	w.records = append(w.records, *configMap)
}

func (w *world) Get(_ context.Context, _ client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	*object.(*v1alpha1.CoderControlPlane) = *w.plane
	return nil
}

func (w *world) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	switch list := list.(type) {
	case *v1alpha1.CoderAIGatewayKeyList:
		if w.key != nil {
			list.Items = append(list.Items, *w.key)
		}
	case *v1alpha1.CoderControlPlaneList:
		list.Items = append(list.Items, *w.plane)
	case *corev1.ConfigMapList:
		list.Items = w.records
	case *corev1.SecretList:
		list.Items = []corev1.Secret{{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: ownNamespace, Name: w.plane.Name + v1alpha1.TokenSecretSuffix,
				Labels:      map[string]string{v1alpha1.OperatorTokenLabel: "true"},
				Annotations: map[string]string{v1alpha1.DeploymentAnnotation: deploymentID},
			},
			Data: map[string][]byte{v1alpha1.URLData: []byte(coderURL)},
		}}
	default:
		return fmt.Errorf("the world has no %T", list)
	}
	return nil
}
