package operator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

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
func checkAccess(ctx context.Context, live client.WithWatch, options Options) (denials, error) {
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

// awaitAccess starts over when a denied namespace can be read, because a running cache cannot take on another.
func awaitAccess(ctx context.Context, live client.WithWatch, denied denials, vigil *vigil) {
	for namespace, cause := range denied {
		logr.FromContextOrDiscard(ctx).Error(cause,
			"Not serving this namespace. Give the operator its Role there, or take it out of --watch-namespaces.",
			"namespace", namespace)
		go wait.UntilWithContext(ctx, func(ctx context.Context) {
			if probeWatched(ctx, live, namespace) == nil {
				vigil.startOver(fmt.Errorf("namespace %s can be read now", namespace))
			}
		}, accessRecheck)
	}
}

func probeWatched(ctx context.Context, live client.WithWatch, namespace string) error {
	return probe(ctx, live, namespace,
		&v1alpha1.CoderAIGatewayKeyList{}, &v1alpha1.CoderControlPlaneList{}, &corev1.SecretList{})
}

func probe(ctx context.Context, live client.WithWatch, namespace string, lists ...client.ObjectList) error {
	// The selector keeps the answer small.
	few := []client.ListOption{client.InNamespace(namespace), client.MatchingFields{"metadata.name": v1alpha1.Manager}}
	for _, list := range lists {
		if err := live.List(ctx, list, few...); err != nil {
			return err
		}
		opened, err := live.Watch(ctx, list, append(few, &client.ListOptions{
			Raw: &metav1.ListOptions{ResourceVersion: "0"},
		})...)
		if err != nil {
			return err
		}
		opened.Stop()
	}
	return nil
}
