package main

import (
	"fmt"
	"log"
	"slices"
	"sync/atomic"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/harness/cluster"
)

// revocations times a revocation while something else hangs. Each trouble stays, so later rows also have the earlier.
func (b *bench) revocations() {
	log.Print("Timing revocations while other things hang...")
	s := b.operatorSite(cluster.Options{})
	defer s.close()
	healthy := s.newTenant()
	revokeOne := func(int) time.Duration {
		key := healthy.populate(1)[0]
		healthy.wanted.Add(1) // The successor.
		took := healthy.revoke(key)
		healthy.verify(key)
		return took
	}
	oneKey := func(int) time.Duration { return healthy.apply(healthy.newObjects(1)).inStatus }
	usual := median(sample(b.samples, oneKey))
	b.reportRevocations("nothing hangs", sample(b.samples, revokeOne))

	waiting := max(b.keys/20, 1)
	var hung atomic.Int64
	for _, t := range s.newTenants(4) {
		t.hang(codersim.CreateKey, &hung)
		inParallel(t.newObjects(waiting), func(key *object) { t.create(key) })
	}
	await("creates hang", time.Millisecond, func() bool { return hung.Load() >= 4 })
	b.reportRevocations(fmt.Sprintf("4 Coders hang on creates, with %d objects each", waiting),
		sample(b.samples, revokeOne))
	b.reportTwice("hang", "A first key meanwhile", median(sample(b.samples, oneKey)), "its usual time", usual)

	coders := max(b.keys/25, 1)
	stolen := map[*tenant][]*object{}
	for _, t := range s.newTenants(coders) {
		stolen[t] = t.populate(fewSamples)
	}
	var hungNow atomic.Int64
	for t, keys := range stolen {
		t.hang(codersim.AnyCall, &hungNow)
		inParallel(keys, t.orderRevocation)
	}
	await("calls hang", time.Millisecond, func() bool { return hungNow.Load() >= int64(coders) })
	b.reportRevocations(fmt.Sprintf("%d more hang on every call, with %d revocations each", coders, fewSamples),
		sample(b.samples, revokeOne))

	b.hangingSuccessor(s.newTenant())
	b.hangingWebhook(healthy)
}

// reportRevocations holds the slowest to the target.
func (b *bench) reportRevocations(trouble string, times []time.Duration) {
	b.report(result{
		"hang", "Revoke to deleted in Coder, while " + trouble, spread(times),
		"each under 1 s", slices.Max(times) < time.Second,
	})
}

func (s *site) newTenants(n int) []*tenant {
	tenants := make([]*tenant, n)
	for i := range tenants {
		tenants[i] = s.newTenant()
	}
	return tenants
}

// hang makes Coder hang on a call from now on, and counts how often it does.
func (t *tenant) hang(call codersim.Call, hung *atomic.Int64) {
	t.coder.InjectFunc(func(request codersim.Request) codersim.Fault {
		if call != codersim.AnyCall && call != request.Call {
			return codersim.NoFault
		}
		hung.Add(1)
		return codersim.Hang
	})
}

// hangingSuccessor revokes keys whose own Coder hangs on the create of their successors.
func (b *bench) hangingSuccessor(t *tenant) {
	keys := t.populate(fewSamples)
	t.hang(codersim.CreateKey, &atomic.Int64{})
	b.reportRevocations("its own Coder hangs on creates",
		sample(len(keys), func(i int) time.Duration { return t.revoke(keys[i]) }))
}

// hangingWebhook revokes keys whose roll hangs in an admission webhook.
func (b *bench) hangingWebhook(t *tenant) {
	const consumersEach = 6
	keys := t.populate(fewSamples)
	hung := t.hangDeployments(t.addConsumers(keys, consumersEach)[0])
	b.reportRevocations(fmt.Sprintf("a webhook hangs on the roll of its %d consumers", consumersEach),
		sample(len(keys), func(i int) time.Duration {
			key, before := keys[i], hung.Load()
			t.awaitNewKeys(keys[i:i+1], t.trigger)
			await("the roll hangs", 20*time.Millisecond, func() bool { return hung.Load() >= before+consumersEach })
			*key = *t.awaitSerial(key, 1)
			var took time.Duration
			t.awaitNewKeys(keys[i:i+1], func(key *object) { took = t.revoke(key) })
			t.delete(t.awaitSerial(key, 2)) // Which frees the namespace's lanes for the next one's patches.
			return took
		}))
}

func (t *tenant) awaitSerial(key *object, serial int64) *object {
	await(fmt.Sprint(nameOf(key), " has key ", serial), 20*time.Millisecond, func() bool {
		key = t.read(key)
		return key.Status.CurrentKey != nil && key.Status.CurrentKey.Serial == serial
	})
	return key
}

// hangDeployments adds a webhook that answers no update of a Deployment, and counts those that it holds.
func (s *site) hangDeployments(probe client.Object) *atomic.Int64 {
	config, hung := cluster.HangingWebhook(s.ctx)
	s.create(&registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "hang"},
		Webhooks: []registrationv1.ValidatingWebhook{{
			Name: "hang.example.com", AdmissionReviewVersions: []string{"v1"},
			SideEffects: new(registrationv1.SideEffectClassNone), TimeoutSeconds: new(int32(30)),
			ClientConfig: config,
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Update},
				Rule: registrationv1.Rule{
					APIGroups: []string{"apps"}, APIVersions: []string{"v1"}, Resources: []string{"deployments"},
				},
			}},
		}},
	})
	await("the webhook is in force", 50*time.Millisecond, func() bool {
		return apierrors.IsInternalError(s.Client.Patch(s.ctx, probe, client.MergeFrom(probe), client.DryRunAll))
	})
	return hung
}
