package kube

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/internal/consumers"
)

// pageSize bounds the memory that a namespace of many workloads takes.
const pageSize = 250

// Workloads lists live, page by page, the workloads of one kind that use any Secret. They are not cached,
// so that the operator's memory does not grow with the rest of the cluster.
func (c *Client) Workloads(ctx context.Context, namespace string, kind consumers.Kind) ([]consumers.Workload, error) {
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

func describe(item runtime.Object) (consumers.Workload, error) {
	switch w := item.(type) {
	case *appsv1.Deployment:
		return consumers.Describe(consumers.Deployment, w, &w.Spec.Template), nil
	case *appsv1.StatefulSet:
		return consumers.Describe(consumers.StatefulSet, w, &w.Spec.Template), nil
	case *appsv1.DaemonSet:
		return consumers.Describe(consumers.DaemonSet, w, &w.Spec.Template), nil
	}
	return consumers.Workload{}, fmt.Errorf("%T is not a workload", item)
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
