//go:build chaos

package chaos

import (
	"context"
	"math"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/internal/token"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/harness"
)

const (
	// grace is the shortest that the API allows. Few keys, if any, reach its end within a run.
	grace = 10 * time.Minute
	// watchLag is how late the ledger may hear that a key was replaced.
	watchLag    = 5 * time.Second
	everySerial = math.MaxInt64
)

// A ledger knows what people ordered and what became of each key, and checks the promises as things happen.
type ledger struct {
	t   *testing.T
	env *harness.Env

	mu      sync.Mutex
	owners  map[keyname.Owner]*owner
	byValue map[string]*history
	names   map[string]bool
	// held is the key that each Secret was last seen with.
	held    map[string]*history
	reasons map[v1alpha1.Reason]int
	counts  map[string]int
}

// An owner is one life of an object.
type owner struct {
	name string
	// orderedBelow is the serial below which a person has ordered its keys deleted.
	orderedBelow int64
}

type history struct {
	name       string
	everHeld   bool
	replacedAt time.Time
	swept      bool
}

func newLedger(t *testing.T) *ledger {
	return &ledger{
		t: t, owners: map[keyname.Owner]*owner{}, byValue: map[string]*history{}, names: map[string]bool{},
		held: map[string]*history{}, reasons: map[v1alpha1.Reason]int{}, counts: map[string]int{},
	}
}

// watch follows every version of the objects and Secrets, and plants keys that are not the operator's.
func (l *ledger) watch(env *harness.Env) {
	l.env = env
	env.Coder.AddKey("hand-made")
	env.Coder.AddKey(keyname.OwnerOf(uuid.NewUUID()).Name(0)) // As if from another cluster.

	informers, err := cache.New(env.Cluster.Config, cache.Options{
		Scheme: env.Client.Scheme(), DefaultNamespaces: map[string]cache.Config{env.Namespace: {}},
	})
	env.Must(err)
	for _, kind := range []client.Object{&corev1.Secret{}, &v1alpha1.CoderAIGatewayKey{}} {
		informer, err := informers.GetInformer(l.t.Context(), kind)
		env.Must(err)
		_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
			AddFunc:    l.observeCluster,
			UpdateFunc: func(_, object any) { l.observeCluster(object) },
		})
		env.Must(err)
	}
	var running sync.WaitGroup
	running.Go(func() {
		if err := informers.Start(l.t.Context()); err != nil {
			l.t.Errorf("watching: %v", err)
		}
	})
	l.t.Cleanup(running.Wait)
}

// enrol holds the lock while an object is created, because the operator may act before the answer brings its UID.
func (l *ledger) enrol(key *v1alpha1.CoderAIGatewayKey, create func() error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := create()
	l.owners[keyname.OwnerOf(key.UID)] = &owner{name: key.Name}
	return err
}

func (l *ledger) order(key *v1alpha1.CoderAIGatewayKey, below int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.owners[keyname.OwnerOf(key.UID)].orderedBelow = below
}

// ownerOf returns nil for a key that is not the operator's.
func (l *ledger) ownerOf(keyName string) (o *owner, ordered bool) {
	id, serial, _ := keyname.Parse(keyName)
	o = l.owners[id]
	return o, o != nil && serial < o.orderedBelow
}

func (l *ledger) observeCluster(object any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch object := object.(type) {
	case *corev1.Secret:
		l.secretChanged(object)
	case *v1alpha1.CoderAIGatewayKey:
		l.objectChanged(object)
	}
}

func (l *ledger) secretChanged(secret *corev1.Secret) {
	key, before := l.byValue[string(secret.Data[v1alpha1.KeyData])], l.held[secret.Name]
	if key == before {
		return
	}
	if l.held[secret.Name] = key; before != nil {
		before.replacedAt = time.Now()
	}
	if key == nil {
		return
	}
	key.everHeld = true
	if key.swept {
		l.t.Errorf("P1: Secret %s got %s, which was deleted as an orphan", secret.Name, key.name)
	}
}

func (l *ledger) objectChanged(key *v1alpha1.CoderAIGatewayKey) {
	if key.Status.ObservedGeneration < 1 {
		return
	}
	l.reasons[harness.Reason(key.Status.Conditions)]++
	if err := harness.CheckConditions(key.Status.Conditions); err != nil {
		l.t.Errorf("%s: %v", key.Name, err)
	}
	if key.Status.KillSwitchGeneration != 0 {
		l.t.Errorf("%s has the kill switch on, though nobody deleted its key: spec %+v, current key %+v, status %+v",
			key.Name, key.Spec.Rotation, key.Status.CurrentKey, key.Status)
	}
}

// observeCoder runs before Coder answers, so the operator that asked has done nothing since.
func (l *ledger) observeCoder(event codersim.Event) {
	if !event.ViaAPI {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch event.Kind {
	case codersim.KeyCreated:
		l.counts["keys created"]++
		if l.names[event.Key.Name] {
			l.t.Errorf("the name %s was used twice", event.Key.Name)
		}
		l.names[event.Key.Name], l.byValue[event.Key.Secret] = true, &history{name: event.Key.Name}
	case codersim.KeyDeleted:
		l.keyDeleted(event.Key)
	case codersim.TokenCreated:
		l.counts["tokens minted"]++
	case codersim.TokenDeleted:
		source := client.ObjectKey{Namespace: l.env.OperatorNamespace, Name: harness.ControlPlaneName}
		secret := token.SecretName(source.Namespace, source)
		if !event.Token.Minted || l.holds(secret, v1alpha1.TokenData, event.Token.Value) {
			l.t.Errorf("P1, P3: the token %s was deleted", event.Token.Name)
		}
	}
}

func (l *ledger) keyDeleted(deleted codersim.Key) {
	key := l.byValue[deleted.Secret]
	switch owner, ordered := l.ownerOf(deleted.Name); {
	case owner == nil:
		l.t.Errorf("P3: %s was deleted, and is not the operator's", deleted.Name)
	case ordered:
		l.counts["keys deleted on order"]++
	case l.holds(client.ObjectKey{Namespace: l.env.Namespace, Name: owner.name}, v1alpha1.KeyData, deleted.Secret):
		l.t.Errorf("P1: %s was deleted while Secret %s held it", deleted.Name, owner.name)
	case !key.everHeld:
		l.counts["orphans deleted"]++
		key.swept = true
	case key.replacedAt.IsZero() || time.Since(key.replacedAt) < grace-watchLag:
		l.t.Errorf("P1: %s was deleted inside its grace period; it was replaced at %s", deleted.Name, key.replacedAt)
	default:
		l.counts["keys retired after their grace"]++
	}
}

// holds reads a Secret live.
func (l *ledger) holds(name client.ObjectKey, dataKey, value string) bool {
	secret := &corev1.Secret{}
	err := l.env.Client.Get(context.WithoutCancel(l.t.Context()), name, secret)
	if client.IgnoreNotFound(err) != nil {
		l.t.Errorf("reading Secret %s: %v", name, err)
	}
	return string(secret.Data[dataKey]) == value
}

func (l *ledger) report() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.t.Logf("operator: %v", l.counts)
	l.t.Logf("object versions by reason: %v", l.reasons)
}
