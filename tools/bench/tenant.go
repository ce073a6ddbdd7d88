package main

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/harness"
)

type object = v1alpha1.CoderAIGatewayKey

// A shape varies a tenant.
type shape struct {
	namespaces int
	// local gives each namespace a connection of its own. Otherwise they share one source.
	local bool
	// withoutFinalizer creates objects as a plain manifest does, and not as coder-keys create does.
	withoutFinalizer bool
	longNames        bool
	// consumers is how many Deployments use each key of a burst. The operator rolls them, and the floor if floorRolls.
	consumers  int
	floorRolls bool
	// These describe Coder.
	latency                time.Duration
	rateLimit, foreignKeys int
}

// A tenant is a fresh Coder, and fresh namespaces that each have a control plane for it.
type tenant struct {
	*site
	shape
	namespaces []string
	coder      *codersim.Server
	server     *httptest.Server
	token      string
	// revoked hears of each key that Coder deletes.
	revoked stopwatch
	// created counts the keys that Coder made, and wanted those that it should have.
	created, wanted atomic.Int64
}

// newTenant returns a tenant of the usual shape, with the given changes.
func (s *site) newTenant(changes ...func(*shape)) *tenant {
	t := &tenant{site: s, shape: s.bench.usual}
	for _, change := range changes {
		change(&t.shape)
	}
	s.tenants = append(s.tenants, t)
	t.coder = codersim.New(codersim.Options{
		Seed: uint64(len(s.tenants)), Latency: t.latency, RateLimit: t.rateLimit, Observe: t.observeCoder,
	})
	for i := range t.foreignKeys {
		t.coder.AddKey(fmt.Sprint("foreign-", i))
	}
	t.coder.AddUser(harness.Owner, codersim.Owner)
	t.token = t.coder.AddToken(harness.Owner, "supplied", codersim.DefaultTokenLifetime).Value
	t.server = httptest.NewServer(t.coder)
	for range t.shape.namespaces {
		t.namespaces = append(t.namespaces, t.newName("team", 63))
	}
	t.connect()
	return t
}

func (t *tenant) observeCoder(event codersim.Event) {
	if event.Kind == codersim.KeyCreated && event.ViaAPI {
		t.created.Add(1)
	}
	if event.Kind == codersim.KeyDeleted {
		t.revoked.see(event.Key.Name)
	}
}

func (t *tenant) connect() {
	source := v1alpha1.CoderControlPlaneSource{Namespace: operatorNamespace, Name: t.namespaces[0]}
	if !t.local {
		plane := &v1alpha1.CoderControlPlane{}
		plane.Namespace, plane.Name, plane.Spec.ShareWith = source.Namespace, source.Name, t.namespaces
		t.supplyConnection(plane)
		t.create(plane)
		t.awaitReady(plane)
	}
	planes := make([]*v1alpha1.CoderControlPlane, len(t.namespaces))
	for i, namespace := range t.namespaces {
		planes[i] = &v1alpha1.CoderControlPlane{}
		planes[i].Namespace, planes[i].Name = namespace, harness.ControlPlaneName
	}
	inParallel(planes, func(plane *v1alpha1.CoderControlPlane) {
		t.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: plane.Namespace}})
		if plane.Spec.AIGateway.AllowKeys = true; t.local {
			t.supplyConnection(plane)
		} else {
			plane.Spec.SharedFrom = new(source)
		}
		t.create(plane)
	})
	inParallel(planes, t.awaitReady)
}

func (t *tenant) supplyConnection(plane *v1alpha1.CoderControlPlane) {
	plane.Spec.ConnectionSecretName = plane.Name + "-connection"
	t.create(&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: plane.Namespace, Name: plane.Spec.ConnectionSecretName},
		StringData: map[string]string{v1alpha1.URLData: t.server.URL, v1alpha1.TokenData: t.token},
	})
}

func (t *tenant) awaitReady(plane *v1alpha1.CoderControlPlane) {
	await(nameOf(plane)+" is Ready", 50*time.Millisecond, func() bool {
		check(t.Client.Get(t.ctx, client.ObjectKeyFromObject(plane), plane))
		return t.floor != nil || meta.IsStatusConditionTrue(plane.Status.Conditions, v1alpha1.ConditionReady)
	})
}

func (t *tenant) close() {
	t.server.Close()
	if created, wanted := t.created.Load(), t.wanted.Load(); created != wanted {
		check(fmt.Errorf("the Coder of %s created %d keys, not %d", t.namespaces[0], created, wanted))
	}
}

func (t *tenant) newName(prefix string, longest int) string {
	t.serial++
	name := fmt.Sprint(prefix, "-", t.serial)
	if t.longNames {
		name += strings.Repeat("x", longest-len(name))
	}
	return name
}

// newObjects returns manifests, spread over the namespaces.
func (t *tenant) newObjects(n int) []*object {
	keys := make([]*object, n)
	for i := range keys {
		key := &object{}
		key.Namespace, key.Name = t.namespaces[i%len(t.namespaces)], t.newName("key", 253)
		key.Spec.ControlPlaneRef.Name, key.Spec.SecretName = harness.ControlPlaneName, key.Name
		if !t.withoutFinalizer && t.floor == nil {
			key.Finalizers = []string{v1alpha1.KeyFinalizer}
		}
		keys[i] = key
	}
	return keys
}

// populate returns objects that have their first key.
func (t *tenant) populate(n int) []*object {
	keys := t.newObjects(n)
	t.apply(keys)
	return keys
}

// A lap runs from the user's first request until the last key is in its Secret, and until status names it too.
type lap struct {
	inSecret, inStatus time.Duration
	// serverCPU is what the API server used meanwhile.
	serverCPU time.Duration
}

func (l lap) toSecret() time.Duration { return l.inSecret }
func (l lap) toStatus() time.Duration { return l.inStatus }
func (l lap) ofServer() time.Duration { return l.serverCPU }

// apply creates objects.
func (t *tenant) apply(keys []*object) lap {
	return t.timeNewKeys(keys, func(key *object) {
		t.create(key)
		if t.floor != nil {
			t.floor.firstKey(t, key)
		}
	})
}

// rotate triggers the rotation of objects.
func (t *tenant) rotate(keys []*object) lap {
	list := t.floor.listOnce(t)
	return t.timeNewKeys(keys, func(key *object) {
		t.trigger(key)
		if t.floor != nil {
			list[key.Namespace]()
			t.floor.issue(t, key)
		}
	})
}

func (t *tenant) trigger(key *object) {
	t.setRotation(key, "trigger", fmt.Sprintf(`"%d"`, key.Generation))
}

func (t *tenant) setRotation(key *object, field, value string) {
	patch := fmt.Appendf(nil, `{"spec":{"rotation":{%q:%s}}}`, field, value)
	check(t.Client.Patch(t.ctx, key, client.RawPatch(types.MergePatchType, patch)))
}

// timeNewKeys asks for a new key for each object, and verifies the results once the clock has stopped.
func (t *tenant) timeNewKeys(keys []*object, ask func(*object)) lap {
	server := must(t.APIServerPID())
	before := cpuOf(server)
	took := t.awaitNewKeys(keys, ask)
	took.serverCPU = cpuOf(server) - before
	inParallel(keys, t.verify)
	return took
}

func (t *tenant) awaitNewKeys(keys []*object, ask func(*object)) lap {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = nameOf(key)
	}
	t.wanted.Add(int64(len(keys)))
	lastKey := t.newKeys.expect(names...)

	begun := time.Now()
	inParallel(keys, ask)
	lastStatus := time.Now() // The floor's workers end with status.
	inSecret := lastKey().Sub(begun)
	if t.operator != nil {
		lastStatus = t.operator.awaitStatus(names, begun)
	}
	return lap{inSecret: inSecret, inStatus: max(inSecret, lastStatus.Sub(begun))}
}

// verify waits until an object has nothing left to do, updates it, and fails unless its Secret holds its live key.
func (t *tenant) verify(key *object) {
	await(nameOf(key)+" is Ready", 20*time.Millisecond, func() bool {
		*key = *t.read(key)
		ready, restart := harness.Ready(key.Status.Conditions), key.Status.ConsumerRestart
		return ready.Status == metav1.ConditionTrue && ready.ObservedGeneration == key.Generation &&
			(restart == nil || restart.Finished)
	})
	var secret corev1.Secret
	check(t.secrets.Get(t.ctx, client.ObjectKeyFromObject(key), &secret))
	live, ok := t.coder.KeyBySecret(string(secret.Data[v1alpha1.KeyData]))
	if !ok || live.Name != key.Status.CurrentKey.Name {
		check(fmt.Errorf("the Secret of %s does not hold its current key, or Coder lacks that key", nameOf(key)))
	}
}

// revoke returns the time from the order to revoke an object's current key to that key's deletion in Coder.
func (t *tenant) revoke(key *object) time.Duration {
	revoked := t.revoked.expect(key.Status.CurrentKey.Name)
	begun := time.Now()
	t.orderRevocation(key)
	return revoked().Sub(begun)
}

func (t *tenant) orderRevocation(key *object) {
	t.setRotation(key, "revokeBelowSerial", fmt.Sprint(key.Status.CurrentKey.Serial+1))
}

// delete returns the time from an object's deletion to that of its current key in Coder.
func (t *tenant) delete(key *object) time.Duration {
	revoked := t.revoked.expect(key.Status.CurrentKey.Name)
	begun := time.Now()
	check(t.Client.Delete(t.ctx, key))
	took := revoked().Sub(begun)
	await(nameOf(key)+" is gone", 20*time.Millisecond, func() bool {
		err := t.Client.Get(t.ctx, client.ObjectKeyFromObject(key), &object{})
		check(client.IgnoreNotFound(err))
		return err != nil
	})
	return took
}
