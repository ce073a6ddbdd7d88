package operator

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/crds"
)

const accessRecheck = 5 * time.Second

// crdPatience covers the moment between applying the CRDs and the API server publishing their schemas.
const crdPatience = 10 * time.Second

func awaitCRDs(ctx context.Context, config *rest.Config) (problem error) {
	_ = wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, crdPatience, true, func(context.Context) (bool, error) {
		problem = crds.Check(ctx, config)
		return problem == nil || errors.Is(problem, crds.ErrUnread), nil
	})
	return problem
}

// denials say why the operator may not read some of its watched namespaces.
type denials map[string]error

func (d denials) has(namespace string) bool { return d[namespace] != nil }

// checkAccess finds a missing role at start, since the cache would wait for it for ever. In a watched namespace that is
// no error: a deleted namespace takes its Role along, and neither its cleanup nor the others must suffer for it.
func checkAccess(ctx context.Context, live client.Reader, options Options) (denials, error) {
	required := options.Namespace
	if len(options.WatchNamespaces) == 0 {
		required = metav1.NamespaceAll
	}
	if err := probeWatched(ctx, live, required); err != nil {
		return nil, err
	}
	denied := denials{}
	for _, namespace := range options.WatchNamespaces {
		switch err := probeWatched(ctx, live, namespace); {
		case apierrors.IsForbidden(err):
			denied[namespace] = err
		case err != nil:
			return nil, err
		}
	}
	return denied, probe(ctx, live, options.Namespace, &corev1.ConfigMapList{})
}

// awaitAccess ends the leader when a denied namespace can be read, because a running cache cannot take on another.
func awaitAccess(mgr manager.Manager, live client.Reader, denied denials) error {
	for namespace, cause := range denied {
		mgr.GetLogger().Error(cause, "Not serving this namespace. Give the operator its Role there, or take it out of --watch-namespaces.", "namespace", namespace)
		if err := mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
			readable := func(ctx context.Context) (bool, error) { return probeWatched(ctx, live, namespace) == nil, nil }
			if wait.Interrupted(wait.PollUntilContextCancel(ctx, accessRecheck, true, readable)) {
				return nil
			}
			return fmt.Errorf("namespace %s can be read now; start the operator again to serve it", namespace)
		})); err != nil {
			return err
		}
	}
	return nil
}

func probeWatched(ctx context.Context, live client.Reader, namespace string) error {
	return probe(ctx, live, namespace, &v1alpha1.CoderAIGatewayKeyList{}, &v1alpha1.CoderControlPlaneList{}, &corev1.SecretList{})
}

func probe(ctx context.Context, live client.Reader, namespace string, lists ...client.ObjectList) error {
	for _, list := range lists {
		// The selector keeps the answer small.
		if err := live.List(ctx, list, client.InNamespace(namespace), client.MatchingFields{"metadata.name": v1alpha1.Manager}, client.Limit(1)); err != nil {
			return err
		}
	}
	return nil
}
