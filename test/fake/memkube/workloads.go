package memkube

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/internal/consumers"
)

// EachPod lists live.
func (c *Client) EachPod(_ context.Context, namespace string, visit func(*corev1.Pod)) error {
	var pods []client.Object
	err := c.Around(Call{Verb: Read, Kind: Pods, Name: types.NamespacedName{Namespace: namespace}}, func() error {
		pods = c.API.List(Pods, namespace)
		return nil
	})
	if err != nil {
		return err
	}
	for _, pod := range pods {
		visit(As[*corev1.Pod](pod))
	}
	return nil
}

// Workloads lists live, one kind after another.
func (c *Client) Workloads(_ context.Context, namespace string, kinds ...consumers.Kind) []consumers.Listing {
	listings := make([]consumers.Listing, len(kinds))
	for i, kind := range kinds {
		listings[i] = c.workloadsOf(namespace, kind)
	}
	return listings
}

func (c *Client) workloadsOf(namespace string, kind consumers.Kind) consumers.Listing {
	var workloads []consumers.Workload
	call := Call{Verb: Read, Kind: Workloads, Name: types.NamespacedName{Namespace: namespace, Name: string(kind)}}
	err := c.Around(call, func() error {
		for _, object := range c.API.List(Workloads, namespace) {
			if w := consumers.OfDeployment(As[*appsv1.Deployment](object)); w.Kind == kind && len(w.Secrets) > 0 {
				workloads = append(workloads, w)
			}
		}
		return nil
	})
	if err != nil {
		return consumers.Listing{Err: err}
	}
	return consumers.Listing{Workloads: workloads}
}

// AnnotateWorkload sets one pod-template annotation, if that one is still as it was listed.
func (c *Client) AnnotateWorkload(_ context.Context, listed consumers.Workload, name, value string) error {
	target := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: listed.Namespace, Name: listed.Name}}
	return c.write(Write, target, func(sent client.Object) (client.Object, error) {
		stored, err := c.API.current(sent)
		if err != nil {
			return nil, err
		}
		next := Clone(As[*appsv1.Deployment](stored))
		template := &next.Spec.Template.ObjectMeta
		// The first annotation is sent as a whole map, which must not replace another.
		if template.Annotations[name] != listed.Annotations[name] ||
			(template.Annotations == nil) != (listed.Annotations == nil) {
			return nil, apierrors.NewConflict(Workloads.resource(), listed.Name, errors.New("it has changed"))
		}
		metav1.SetMetaDataAnnotation(template, name, value)
		return c.API.Update(next, false)
	})
}
