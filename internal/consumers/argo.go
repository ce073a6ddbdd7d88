package consumers

import (
	"cmp"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"coder-key-operator/internal/redact"
)

// ArgoRollout is the part of argoproj.io/v1alpha1 Rollout that a restart needs.
type ArgoRollout struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Replicas    *int32                 `json:"replicas"`
		Paused      bool                   `json:"paused"`
		Template    corev1.PodTemplateSpec `json:"template"`
		WorkloadRef struct {
			Kind Kind   `json:"kind"`
			Name string `json:"name"`
		} `json:"workloadRef"`
		Strategy struct {
			Canary    argoCanary `json:"canary"`
			BlueGreen struct {
				AutoPromotionEnabled  *bool `json:"autoPromotionEnabled"`
				AutoPromotionSeconds  int32 `json:"autoPromotionSeconds"`
				ScaleDownDelaySeconds int32 `json:"scaleDownDelaySeconds"`
			} `json:"blueGreen"`
		} `json:"strategy"`
	} `json:"spec"`

	Status struct {
		ObservedGeneration string                       `json:"observedGeneration"`
		Phase              string                       `json:"phase"`
		Message            string                       `json:"message"`
		Abort              bool                         `json:"abort"`
		Replicas           int32                        `json:"replicas"`
		ReadyReplicas      int32                        `json:"readyReplicas"`
		UpdatedReplicas    int32                        `json:"updatedReplicas"`
		Conditions         []appsv1.DeploymentCondition `json:"conditions"`
	} `json:"status"`
}

type argoCanary struct {
	MaxSurge       *intstr.IntOrString `json:"maxSurge"`
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable"`
	Steps          []struct {
		Pause *struct {
			// Duration is in seconds, or has a unit. Without one, the pause lasts until a person promotes.
			Duration *intstr.IntOrString `json:"duration"`
		} `json:"pause"`
	} `json:"steps"`
}

const caveatPromotion = "Its strategy pauses until you promote it, so some pods keep the old key until then."

// OfRollout describes an Argo Rollout.
func OfRollout(r *ArgoRollout) Workload {
	w := describe(Rollout, r, &r.Spec.Template, ptr.Deref(r.Spec.Replicas, 1))
	w.TemplateFrom = Ref(r.Spec.WorkloadRef)
	canary, blueGreen := r.Spec.Strategy.Canary, r.Spec.Strategy.BlueGreen
	timed, untimed := canary.pauses()
	w.Pauses = timed + time.Duration(blueGreen.AutoPromotionSeconds+blueGreen.ScaleDownDelaySeconds)*time.Second
	switch {
	case r.Spec.Paused:
		w.Manual, w.Caveat = true, caveatPaused
	case untimed || !ptr.Deref(blueGreen.AutoPromotionEnabled, true):
		w.Manual, w.Caveat = true, caveatPromotion
	default:
		w.Caveat = surgeCaveat(w.Pods, canary.MaxSurge, canary.MaxUnavailable)
	}
	if status := r.Status; status.ObservedGeneration == strconv.FormatInt(r.Generation, 10) {
		w.Updated = readyAndUpdated(status.Replicas, status.ReadyReplicas, status.UpdatedReplicas)
		w.Failure = failureIn(status.Conditions)
		if status.Abort {
			w.Failure = "It was aborted, so its pods keep the old key until you retry it"
		} else if status.Phase == "Degraded" {
			w.Failure = cmp.Or(w.Failure, "It is degraded: "+redact.Text(status.Message))
		}
	}
	return w
}

// pauses adds up the steps that wait for a time, and reports whether any waits for a person.
func (c argoCanary) pauses() (timed time.Duration, untimed bool) {
	for _, step := range c.Steps {
		switch {
		case step.Pause == nil:
		case step.Pause.Duration == nil:
			untimed = true
		default:
			withUnit, _ := time.ParseDuration(step.Pause.Duration.String())
			timed += cmp.Or(withUnit, time.Duration(step.Pause.Duration.IntValue())*time.Second)
		}
	}
	return timed, untimed
}
