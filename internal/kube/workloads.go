package kube

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/internal/consumers"
)

// Pods and workloads are read a page at a time and never cached, so that memory does not grow with the cluster.
// A page of 50 large pods adds about 6 MiB. A list across namespaces stands for many, and saves requests instead.
const pageSize, widePageSize = 50, 250

var (
	argo = schema.GroupVersion{Group: "argoproj.io", Version: "v1alpha1"}

	errScoped  = errors.New("an operator that serves some namespaces does not list across all")
	errChanged = errors.New("its restart annotation has changed")
)

// each calls visit with every item of a list, which must start empty.
func each[T runtime.Object](
	ctx context.Context, c *Client, namespace string, empty client.ObjectList, visit func(T),
) error {
	limit := client.Limit(pageSize)
	if namespace == metav1.NamespaceAll {
		if len(c.Served) > 0 {
			return errScoped
		}
		limit = widePageSize
	}
	for next := ""; ; {
		page, _ := empty.DeepCopyObject().(client.ObjectList)
		err := c.Live.List(ctx, page, client.InNamespace(namespace), limit, client.Continue(next))
		if err != nil {
			return err
		}
		err = meta.EachListItem(page, func(item runtime.Object) error {
			typed, _ := item.(T)
			visit(typed)
			return nil
		})
		if next = page.GetContinue(); next == "" || err != nil {
			return err
		}
	}
}

// EachPod calls visit with each pod of a namespace, or of all if it is empty.
func (c *Client) EachPod(ctx context.Context, namespace string, visit func(*corev1.Pod)) error {
	return each(ctx, c, namespace, &corev1.PodList{}, visit)
}

// Workloads lists all the kinds at once, because a rotation's status waits for them.
func (c *Client) Workloads(ctx context.Context, namespace string, kinds ...consumers.Kind) []consumers.Listing {
	listings := make([]consumers.Listing, len(kinds))
	var lists sync.WaitGroup
	for i, kind := range kinds {
		lists.Go(func() { listings[i] = c.workloadsOf(ctx, namespace, kind) })
	}
	lists.Wait()
	return listings
}

func (c *Client) workloadsOf(ctx context.Context, namespace string, kind consumers.Kind) consumers.Listing {
	var workloads []consumers.Workload
	keep := func(w consumers.Workload) {
		if len(w.Secrets) > 0 || w.TemplateFrom != (consumers.Ref{}) {
			workloads = append(workloads, w)
		}
	}
	var err error
	switch kind {
	case consumers.Deployment:
		err = each(ctx, c, namespace, &appsv1.DeploymentList{}, func(d *appsv1.Deployment) {
			keep(consumers.OfDeployment(d))
		})
	case consumers.StatefulSet:
		err = each(ctx, c, namespace, &appsv1.StatefulSetList{}, func(s *appsv1.StatefulSet) {
			keep(consumers.OfStatefulSet(s))
		})
	case consumers.DaemonSet:
		err = each(ctx, c, namespace, &appsv1.DaemonSetList{}, func(d *appsv1.DaemonSet) {
			keep(consumers.OfDaemonSet(d))
		})
	case consumers.Rollout:
		err = c.eachRollout(ctx, namespace, func(r *consumers.ArgoRollout) { keep(consumers.OfRollout(r)) })
	}
	return consumers.Listing{Workloads: workloads, Err: err}
}

func (c *Client) eachRollout(ctx context.Context, namespace string, visit func(*consumers.ArgoRollout)) error {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(argo.WithKind("RolloutList"))
	err := each(ctx, c, namespace, list, func(item *unstructured.Unstructured) {
		// Argo's schema lets in what Go cannot decode. Such a Rollout costs only itself: its pods are still named.
		var rollout consumers.ArgoRollout
		if runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &rollout) == nil {
			visit(&rollout)
		}
	})
	if meta.IsNoMatchError(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

// AnnotateWorkload sets one pod-template annotation, if that one is still as it was listed. So a workload that others
// keep changing is rolled, and a paused former leader cannot put an older key's annotation back.
func (c *Client) AnnotateWorkload(ctx context.Context, workload consumers.Workload, name, value string) error {
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value any    `json:"value"`
	}
	// A test for null passes if there is no such member.
	test := operation{"test", "/spec/template/metadata/annotations", nil}
	add := operation{"add", test.Path, map[string]string{name: value}}
	if workload.Annotations != nil {
		test.Path += "/" + strings.ReplaceAll(name, "/", "~1")
		add.Path, add.Value = test.Path, value
	}
	if listed, ok := workload.Annotations[name]; ok {
		test.Value = listed
	}
	patch, err := json.Marshal([]operation{test, add})
	if err != nil {
		return err
	}

	target := &metav1.PartialObjectMetadata{}
	target.Namespace, target.Name = workload.Namespace, workload.Name
	version := appsv1.SchemeGroupVersion
	if workload.Kind == consumers.Rollout {
		version = argo
	}
	target.SetGroupVersionKind(version.WithKind(string(workload.Kind)))
	err = c.Live.Patch(ctx, target, client.RawPatch(types.JSONPatchType, patch))
	// Only these words tell a patch that does not apply from one that an admission policy refuses.
	if apierrors.IsInvalid(err) && strings.HasPrefix(err.Error(), "the server rejected our request") {
		return apierrors.NewConflict(schema.GroupResource{Resource: string(workload.Kind)}, workload.Name, errChanged)
	}
	return err
}
