package controlplane

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/plane"
	"coder-key-operator/internal/record"
)

// noteNeeds finds out whom the token still has to serve. A namespace that is taken out of shareWith stays on the
// token's list until it needs the token no more.
func (p *pass) noteNeeds(ctx context.Context) error {
	shared := sets.New(plane.SharedWith(p.object)...)
	if !plane.Connects(p.object) {
		shared.Insert(p.content.Shared...)
	}
	for _, namespace := range p.content.Shared {
		if shared.Has(namespace) {
			continue
		}
		if needed, err := p.isNeededIn(ctx, namespace); err != nil {
			return err
		} else if needed {
			shared.Insert(namespace)
		}
	}
	p.content.Shared = sets.List(shared)

	var err error
	if p.content.Outlives != "" {
		p.needed, err = p.isNeededIn(ctx, append(shared.UnsortedList(), p.name.Namespace)...)
	}
	return err
}

// isNeededIn reports whether a key object or a cleanup record of some namespaces needs the token.
func (p *pass) isNeededIn(ctx context.Context, namespaces ...string) (bool, error) {
	for _, namespace := range namespaces {
		keys, err := p.cluster.CachedKeys(ctx, namespace)
		if err != nil {
			return false, fmt.Errorf("reading keys: %w", err)
		}
		for i := range keys {
			if needed, err := p.isNeededBy(ctx, &keys[i]); needed || err != nil {
				return needed, err
			}
		}
	}
	// An object writes its record and then goes, and the cache may show the second before the first.
	for _, read := range []func(context.Context, string) ([]corev1.ConfigMap, error){
		p.cluster.CachedRecords, p.cluster.Records,
	} {
		configMaps, err := read(ctx, p.namespace)
		if err != nil {
			return false, fmt.Errorf("reading cleanup records: %w", err)
		}
		for i := range configMaps {
			job, err := record.Parse(&configMaps[i])
			if err == nil && p.mayReach(job.DeploymentID) && slices.Contains(namespaces, job.Namespace()) {
				return true, nil
			}
		}
	}
	return false, nil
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
