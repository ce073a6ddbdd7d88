package kube

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/internal/consumers"
)

const (
	// pageSize bounds the memory that a namespace of many workloads takes.
	pageSize = 100
	// Two lists of the same workloads are at least scanInterval apart, and further if they are long.
	scanInterval    = 50 * time.Millisecond
	restPerWorkload = 2 * time.Millisecond
	maxScanInterval = 500 * time.Millisecond
)

// scans lets a burst of rotations share its lists of workloads.
type scans struct {
	waiting singleflight.Group
	pace    sync.Map
}

// scanPace runs the lists of one kind in one namespace in turn.
type scanPace struct {
	sync.Mutex
	*rate.Limiter
}

// Workloads returns, from a list begun after the call, the workloads of one kind that use any Secret. They are not
// cached, so that the operator's memory does not grow with the rest of the cluster.
func (c *Client) Workloads(ctx context.Context, namespace string, kind consumers.Kind) ([]consumers.Workload, error) {
	key := namespace + "/" + string(kind)
	shared, err, _ := c.scans.waiting.Do(key, func() (any, error) {
		stored, _ := c.scans.pace.LoadOrStore(key, &scanPace{Limiter: rate.NewLimiter(rate.Every(scanInterval), 1)})
		pace, _ := stored.(*scanPace)
		pace.Lock()
		defer pace.Unlock()
		if err := pace.Wait(ctx); err != nil {
			return nil, err
		}
		c.scans.waiting.Forget(key) // Whoever comes from now on needs the next list.
		workloads, err := c.listWorkloads(ctx, namespace, kind)
		pace.SetLimit(rate.Every(min(scanInterval+time.Duration(len(workloads))*restPerWorkload, maxScanInterval)))
		return workloads, err
	})
	workloads, _ := shared.([]consumers.Workload)
	return workloads, err
}

func (c *Client) listWorkloads(ctx context.Context, namespace string, kind consumers.Kind) ([]consumers.Workload, error) {
	var workloads []consumers.Workload
	for next := ""; ; {
		page := newList(kind)
		if err := c.Live.List(ctx, page, client.InNamespace(namespace), client.Limit(pageSize), client.Continue(next)); err != nil {
			return nil, err
		}
		if err := meta.EachListItem(page, func(item runtime.Object) error {
			workload, err := describe(item)
			if len(workload.Secrets) > 0 {
				workloads = append(workloads, workload)
			}
			return err
		}); err != nil {
			return nil, err
		}
		if next = page.GetContinue(); next == "" {
			return workloads, nil
		}
	}
}

func newList(kind consumers.Kind) client.ObjectList {
	switch kind {
	case consumers.StatefulSet:
		return &appsv1.StatefulSetList{}
	case consumers.DaemonSet:
		return &appsv1.DaemonSetList{}
	default:
		return &appsv1.DeploymentList{}
	}
}

func describe(item runtime.Object) (workload consumers.Workload, err error) {
	switch w := item.(type) {
	case *appsv1.Deployment:
		workload = consumers.Describe(consumers.Deployment, w, &w.Spec.Template)
		workload.Manual = w.Spec.Paused
	case *appsv1.StatefulSet:
		workload = consumers.Describe(consumers.StatefulSet, w, &w.Spec.Template)
		workload.Manual = w.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType
	case *appsv1.DaemonSet:
		workload = consumers.Describe(consumers.DaemonSet, w, &w.Spec.Template)
		workload.Manual = w.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType
	default:
		err = fmt.Errorf("%T is not a workload", item)
	}
	return workload, err
}

// AnnotateWorkload sets one pod-template annotation, if the workload is still as it was listed.
func (c *Client) AnnotateWorkload(ctx context.Context, workload consumers.Workload, name, value string) error {
	type object = map[string]any
	target := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: workload.Namespace, Name: workload.Name}}
	target.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind(string(workload.Kind)))
	return c.mergePatch(ctx, target, object{
		"metadata": object{"resourceVersion": workload.ResourceVersion},
		"spec":     object{"template": object{"metadata": object{"annotations": object{name: value}}}},
	})
}
