//go:build chaos

package chaos

import (
	"fmt"
	"math/rand/v2"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/harness"
)

// people rotate, revoke, delete and re-create objects. They enter each order in the ledger before they give it.
type people struct {
	t      *testing.T
	env    *harness.Env
	ledger *ledger
	random *rand.Rand
	counts map[string]int
}

func newPeople(t *testing.T, env *harness.Env, ledger *ledger) *people {
	p := &people{t: t, env: env, ledger: ledger, random: rand.New(rand.NewPCG(0, *seed)), counts: map[string]int{}}
	p.createMissing()
	return p
}

type rotation = v1alpha1.CoderAIGatewayKeyRotationSpec

func objectName(i int) string { return fmt.Sprint("key-", i) }

func (p *people) createMissing() {
	for i := range *objects {
		if key := (&v1alpha1.CoderAIGatewayKey{ObjectMeta: p.env.Meta(objectName(i))}); p.env.Gone(key) {
			p.env.Must(p.create(key))
		}
	}
}

// act does one thing to one object.
func (p *people) act() {
	key := &v1alpha1.CoderAIGatewayKey{ObjectMeta: p.env.Meta(objectName(p.random.IntN(*objects)))}
	choice := p.random.IntN(20)
	err := p.env.Client.Get(p.t.Context(), client.ObjectKeyFromObject(key), key)
	switch {
	case apierrors.IsNotFound(err):
		err = p.create(key)
	case err != nil || key.DeletionTimestamp != nil:
	case choice < 13:
		err = p.edit("rotations", key, func(r *rotation) { r.Trigger = fmt.Sprint(key.Generation) })
	case choice < 16:
		err = p.revoke("revocations of every key", key, key.Status.NextSerial)
	case choice < 18:
		err = p.revoke("revocations of older keys", key, max(key.Status.NextSerial-1, 0))
	case choice < 19:
		err = p.delete(key, metav1.DeletePropagationBackground)
	default:
		err = p.delete(key, metav1.DeletePropagationForeground)
	}
	if err != nil {
		p.t.Errorf("acting on %s: %v", key.Name, err)
	}
}

func (p *people) create(key *v1alpha1.CoderAIGatewayKey) error {
	p.counts["creations"]++
	key.Spec.ControlPlaneRef.Name, key.Spec.SecretName = harness.ControlPlaneName, key.Name
	key.Spec.Rotation.GracePeriodSeconds = new(int64(grace.Seconds()))
	return p.ledger.enrol(key, func() error { return p.env.Client.Create(p.t.Context(), key) })
}

func (p *people) edit(what string, key *v1alpha1.CoderAIGatewayKey, change func(*rotation)) error {
	p.counts[what]++
	patch := client.MergeFrom(key.DeepCopy())
	change(&key.Spec.Rotation)
	return p.env.Client.Patch(p.t.Context(), key, patch)
}

func (p *people) revoke(what string, key *v1alpha1.CoderAIGatewayKey, below int64) error {
	below = max(below, key.Spec.Rotation.RevokeBelowSerial)
	p.ledger.order(key, below)
	return p.edit(what, key, func(r *rotation) { r.RevokeBelowSerial = below })
}

func (p *people) delete(key *v1alpha1.CoderAIGatewayKey, policy metav1.DeletionPropagation) error {
	p.counts["deletions"]++
	p.ledger.order(key, everySerial)
	return p.env.Client.Delete(p.t.Context(), key, client.PropagationPolicy(policy))
}
