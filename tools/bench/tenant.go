package main

import (
	"cmp"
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

// A shape varies a tenant. The zero value is the usual one.
type shape struct {
	namespaces int
	longNames  bool
	latency    time.Duration
	rateLimit  int
}

// A tenant is a fresh Coder, and fresh namespaces that each have a control plane for it.
type tenant struct {
	*site
	shape      shape
	namespaces []string
	coder      *codersim.Server
	server     *httptest.Server
	token      string
	// revoked hears of each key that Coder deletes.
	revoked stopwatch
	// created counts the keys that Coder made, and wanted those that it should have.
	created, wanted atomic.Int64
}

func (s *site) newTenant(shape shape) *tenant {
	t := &tenant{site: s, shape: shape}
	s.tenants = append(s.tenants, t)
	t.coder = codersim.New(codersim.Options{
		Seed: uint64(len(s.tenants)), Latency: cmp.Or(shape.latency, 20*time.Millisecond), RateLimit: shape.rateLimit, Observe: t.observeCoder,
	})
	t.coder.AddUser(harness.Owner, codersim.Owner)
	t.token = t.coder.AddToken(harness.Owner, "supplied", codersim.DefaultTokenLifetime).Value
	t.server = httptest.NewServer(t.coder)
	for range max(shape.namespaces, 1) {
		t.namespaces = append(t.namespaces, t.newName("team", 63))
	}
	inParallel(t.namespaces, t.connect)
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

func (t *tenant) connect(namespace string) {
	t.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})
	t.create(&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: harness.ConnectionSecretName},
		StringData: map[string]string{v1alpha1.URLData: t.server.URL, v1alpha1.TokenData: t.token},
	})
	plane := &v1alpha1.CoderControlPlane{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: harness.ControlPlaneName}}
	plane.Spec.ConnectionSecretName, plane.Spec.AIGateway.AllowKeys = harness.ConnectionSecretName, true
	t.create(plane)
	await("the control plane is Ready", 50*time.Millisecond, func() bool {
		check(t.Client.Get(t.ctx, client.ObjectKeyFromObject(plane), plane))
		return t.floor != nil || meta.IsStatusConditionTrue(plane.Status.Conditions, v1alpha1.ConditionReady)
	})
}

func (t *tenant) close() {
	t.server.Close()
	if created, wanted := t.created.Load(), t.wanted.Load(); created != wanted {
		check(fmt.Errorf("the Coder of %s created %d keys, and should have created %d", t.namespaces[0], created, wanted))
	}
}

func (t *tenant) newName(prefix string, longest int) string {
	t.serial++
	name := fmt.Sprint(prefix, "-", t.serial)
	if t.shape.longNames {
		name += strings.Repeat("x", longest-len(name))
	}
	return name
}

// newObjects returns manifests, spread over the namespaces.
func (t *tenant) newObjects(n int) []*object {
	keys := make([]*object, n)
	for i := range keys {
		keys[i] = &object{ObjectMeta: metav1.ObjectMeta{Namespace: t.namespaces[i%len(t.namespaces)], Name: t.newName("key", 253)}}
		keys[i].Spec.ControlPlaneRef.Name, keys[i].Spec.SecretName = harness.ControlPlaneName, keys[i].Name
	}
	return keys
}

// populate returns objects that have their first key.
func (t *tenant) populate(n int) []*object {
	keys := t.newObjects(n)
	t.apply(keys)
	return keys
}

// A timing runs from the user's first request.
type timing struct {
	// inSecret is when the observer saw the last key, and returned when the last worker did.
	inSecret, returned time.Duration
}

func (t timing) toSecret() time.Duration { return t.inSecret }
func (t timing) whole() time.Duration    { return max(t.inSecret, t.returned) }

// apply creates objects.
func (t *tenant) apply(keys []*object) timing {
	return t.timeNewKeys(keys, func(key *object) {
		t.create(key)
		if t.floor != nil {
			t.floor.firstKey(t, key)
		}
	})
}

// rotate triggers the rotation of objects.
func (t *tenant) rotate(keys []*object) timing {
	list := t.floor.listOnce(t)
	return t.timeNewKeys(keys, func(key *object) {
		patch := fmt.Appendf(nil, `{"spec":{"rotation":{"trigger":"%d"}}}`, key.Generation)
		check(t.Client.Patch(t.ctx, key, client.RawPatch(types.MergePatchType, patch)))
		if t.floor != nil {
			list[key.Namespace]()
			t.floor.issue(t, key)
		}
	})
}

// timeNewKeys asks for a new key for each object, and verifies the results once the clock has stopped.
func (t *tenant) timeNewKeys(keys []*object, ask func(*object)) timing {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = nameOf(key)
	}
	t.wanted.Add(int64(len(keys)))
	lastKey := t.newKeys.expect(names...)

	begun := time.Now()
	inParallel(keys, ask)
	returned := time.Since(begun)
	inSecret := lastKey().Sub(begun)

	inParallel(keys, t.verify)
	return timing{inSecret, returned}
}

// verify waits until an object has nothing left to do, updates it, and fails unless its Secret holds its live key.
func (t *tenant) verify(key *object) {
	await(nameOf(key)+" is Ready", 20*time.Millisecond, func() bool {
		*key = *t.read(key)
		ready, restart := harness.Ready(key.Status.Conditions), key.Status.ConsumerRestart
		return ready.Status == metav1.ConditionTrue && ready.ObservedGeneration == key.Generation && (restart == nil || restart.Finished)
	})
	var secret corev1.Secret
	check(t.secrets.Get(t.ctx, client.ObjectKeyFromObject(key), &secret))
	if live, ok := t.coder.KeyBySecret(string(secret.Data[v1alpha1.KeyData])); !ok || live.Name != key.Status.CurrentKey.Name {
		check(fmt.Errorf("the Secret of %s does not hold its current key, or Coder does not have that key", nameOf(key)))
	}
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
