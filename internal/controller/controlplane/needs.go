package controlplane

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/plane"
	"coder-key-operator/internal/record"
)

// noteNeeds finds out whom the token still has to serve. A namespace that is taken out of shareWith stays on the
// token's list until it needs the token no more.
func (p *pass) noteNeeds(ctx context.Context) error {
	shared, listed := sets.New(plane.SharedWith(p.object)...), sets.New(p.content.Shared...)
	if p.content.Outlives != "" {
		p.content.Shared = sets.List(shared.Union(listed))
		needy, err := p.needy(ctx, sets.List(listed.Insert(p.name.Namespace)), 1)
		p.needed = len(needy) > 0
		return err
	}
	if !plane.Connects(p.object) {
		return nil
	}
	needy, err := p.needy(ctx, sets.List(listed.Difference(shared)), len(listed))
	p.content.Shared = sets.List(shared.Union(needy))
	return err
}

// needy returns the namespaces in which a key object or a cleanup record needs the token. It stops at enough.
// Invariant (P2): the cache can show a need, but only the API server can show that there is none.
func (p *pass) needy(ctx context.Context, namespaces []string, enough int) (sets.Set[string], error) {
	s := search{p, namespaces, min(enough, len(namespaces)), sets.New[string](), map[types.UID]string{}}
	// The cheap looks come first. The records come last too: an object writes its record and then goes.
	for _, look := range []func(context.Context) error{s.inCache, s.inRecords, s.behindCache, s.inRecords} {
		if s.isOver() {
			break
		}
		if err := look(ctx); err != nil {
			return nil, err
		}
	}
	return s.needy, nil
}

// search is one of needy's.
type search struct {
	*pass
	namespaces []string
	enough     int
	needy      sets.Set[string]
	// seen has the version of each object that the cache has shown not to need the token.
	seen map[types.UID]string
}

func (s search) isOver() bool { return len(s.needy) >= s.enough }

func (s search) inCache(ctx context.Context) error {
	return s.inEachNamespace(func(namespace string) (bool, error) {
		keys, err := s.cluster.CachedKeys(ctx, namespace)
		for i := range keys {
			if needed, err := s.isNeededBy(ctx, &keys[i]); needed || err != nil {
				return needed, err
			}
			s.seen[keys[i].UID] = keys[i].ResourceVersion
		}
		return false, err
	})
}

// behindCache finds objects that may have keys, and are not as the cache showed them.
func (s search) behindCache(ctx context.Context) error {
	return s.inEachNamespace(func(namespace string) (bool, error) {
		keys, err := s.cluster.KeysMetadata(ctx, namespace)
		if err != nil && !apierrors.IsForbidden(err) { // A namespace that is gone has taken our Role there with it.
			return false, fmt.Errorf("listing the key objects of namespace %s: %w", namespace, err)
		}
		return slices.ContainsFunc(keys, func(key metav1.PartialObjectMetadata) bool {
			return slices.Contains(key.Finalizers, v1alpha1.KeyFinalizer) && s.seen[key.UID] != key.ResourceVersion
		}), nil
	})
}

func (s search) inEachNamespace(hasNeed func(namespace string) (bool, error)) error {
	for _, namespace := range s.namespaces {
		if s.isOver() || s.needy.Has(namespace) {
			continue
		}
		if needed, err := hasNeed(namespace); err != nil {
			return err
		} else if needed {
			s.needy.Insert(namespace)
		}
	}
	return nil
}

func (s search) inRecords(ctx context.Context) error {
	configMaps, err := s.cluster.Records(ctx, s.namespace)
	if err != nil {
		return fmt.Errorf("reading cleanup records: %w", err)
	}
	for i := range configMaps {
		job, err := record.Parse(&configMaps[i])
		if err == nil && s.mayReach(job.DeploymentID) && slices.Contains(s.namespaces, job.Namespace()) {
			s.needy.Insert(job.Namespace())
		}
	}
	return nil
}

// isNeededBy is true if the token is the object's way to Coder, or its way leads elsewhere than to its keys.
func (p *pass) isNeededBy(ctx context.Context, key *v1alpha1.CoderAIGatewayKey) (bool, error) {
	if !slices.Contains(key.Finalizers, v1alpha1.KeyFinalizer) {
		return false, nil
	}
	r, err := p.routes.Find(ctx, key)
	if err != nil || r.Via == p.name {
		return true, err
	}
	if r.Token != nil && r.Token.DeploymentID == p.content.DeploymentID && r.Token.Serves(key.Namespace) {
		return false, nil
	}
	return p.mayReach(key.Status.DeploymentID) || slices.ContainsFunc(key.Status.FormerDeployments,
		func(former v1alpha1.CoderFormerDeployment) bool { return p.mayReach(former.DeploymentID) }), nil
}

// mayReach is true of any deployment until Coder has said which one the token is for.
func (p *pass) mayReach(deploymentID string) bool {
	return deploymentID != "" && (p.content.DeploymentID == "" || p.content.DeploymentID == deploymentID)
}
