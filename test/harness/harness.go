// Package harness sets up what a test of the whole operator needs: a namespace in a real cluster, a simulated Coder,
// and the real operator in this process, under its generated RBAC and on a clock that can skip.
//
//	env := harness.New(t, harness.Options{})
//	env.Connect()
//	env.CreateKey("gateway")
//	env.AwaitReason("gateway", v1alpha1.ReasonReady)
//	env.Pass(30 * 24 * time.Hour)
//	env.Until("the key has rotated", time.Minute, func() bool { return env.Key("gateway").Status.NextSerial == 2 })
//
// The tests of a package share a cluster and may run in parallel. Each fails if a key or token, or a part of one,
// shows in the operator's output, or if an object's conditions disagree.
package harness

import (
	"cmp"
	"context"
	"fmt"
	"net/http/httptest"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/internal/operator"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/fake/skipclock"
	"coder-key-operator/test/harness/cluster"
)

// T is the part of testing.TB that the harness uses. The demo has its own.
type T interface {
	Helper()
	Context() context.Context
	Cleanup(func())
	Failed() bool
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Options change the set-up. The zero value suits most tests.
type Options struct {
	// Cluster defaults to SharedCluster with no options.
	Cluster *cluster.Cluster
	// Namespace and OperatorNamespace default to new ones.
	Namespace, OperatorNamespace string
	// RealClock runs the operator with its own clock and queues. Nothing can skip then.
	RealClock bool
	// Stopped leaves it to the test to call StartOperator or StartProcess.
	Stopped bool
	// Coder configures the simulated Coder, apart from its clock and seed.
	Coder codersim.Options
	// Operator may change the operator's options before each start. By default it watches only Namespace.
	Operator func(*operator.Options)
	// Beside shares another Env's clock and Coder, as a second cluster would.
	Beside *Env
}

// An Env is one test's world. Its methods end the test if they fail.
type Env struct {
	Cluster *cluster.Cluster
	// Client is the administrator's. The clock waits for the operator to hear of what it writes.
	Client client.WithWatch
	Clock  *skipclock.Clock
	Coder  *Coder
	// Namespace is where the helpers put and look for objects.
	Namespace string
	// OperatorNamespace holds the tokens, the cleanup records, and the source of the shared form.
	OperatorNamespace string
	OperatorUser      cluster.User

	t       T
	options Options
	secrets *secrets
	logs    buffer // What the operator logged.
	written buffer // What it sent to the API server, apart from Secrets.
	heard   buffer // What it was told of ConfigMaps.

	stopOperator atomic.Pointer[func()]
	lastWrite    atomic.Int64 // In real Unix nanoseconds; 0 once the operator has caught up with it.
	wroteRecord  atomic.Bool
}

// Coder is a simulated Coder on a loopback port.
type Coder struct {
	*codersim.Server
	URL string
	// Token belongs to Owner, and lasts 7 days.
	Token string
}

// Owner is the Coder user whose token Connect supplies.
const Owner = "admin"

var (
	serial   atomic.Uint64
	clusters sync.Map
)

// SharedCluster returns this process's cluster with these options. It starts on first use, and goes with the process.
func SharedCluster(t T, options cluster.Options) *cluster.Cluster {
	t.Helper()
	start, _ := clusters.LoadOrStore(fmt.Sprint(options), sync.OnceValues(func() (*cluster.Cluster, error) {
		return cluster.Start(context.Background(), options)
	}))
	c, err := start.(func() (*cluster.Cluster, error))()
	if err != nil {
		t.Fatalf("%v", err)
	}
	return c
}

// New returns an Env that lasts until the test ends.
func New(t T, options Options) *Env {
	t.Helper()
	e := &Env{t: t, options: options, Cluster: options.Cluster}
	if e.Cluster == nil {
		e.Cluster = SharedCluster(t, cluster.Options{})
	}
	if other := options.Beside; other != nil {
		e.Clock, e.secrets, e.Coder = other.Clock, other.secrets, other.Coder
	} else {
		e.Clock, e.secrets = skipclock.New(), &secrets{}
		e.Coder = e.NewCoder(options.Coder)
	}
	e.Clock.AddActor(e.operatorBehind)
	e.Clock.AddActor(e.recordOnItsWay)

	var err error
	config := rest.CopyConfig(e.Cluster.Config)
	config.Wrap(e.tapTest)
	e.Client, err = client.NewWithWatch(config,
		client.Options{Scheme: e.Cluster.Client.Scheme(), Mapper: e.Cluster.Client.RESTMapper()})
	e.Must(err)

	e.Namespace = cmp.Or(options.Namespace, fmt.Sprintf("test-%d", serial.Add(1)))
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: e.Namespace}}
	e.Must(client.IgnoreAlreadyExists(e.Cluster.Client.Create(t.Context(), namespace)))
	e.OperatorNamespace = cmp.Or(options.OperatorNamespace, e.Namespace+"-operator")
	e.OperatorUser, err = e.Cluster.OperatorUser(t.Context(), e.OperatorNamespace)
	e.Must(err)

	t.Cleanup(func() {
		e.StopOperator()
		e.finalCheck()
	})
	if !options.Stopped {
		e.StartOperator()
	}
	return e
}

// NewCoder starts a Coder with a deployment ID of its own, on the Env's clock.
func (e *Env) NewCoder(options codersim.Options) *Coder {
	observe := options.Observe
	options.Now, options.Seed = e.Clock.Now, serial.Add(1)
	options.Observe = func(event codersim.Event) {
		e.secrets.add(event.Key.Secret, event.Token.Value)
		if observe != nil {
			observe(event)
		}
	}
	sim := codersim.New(options)
	sim.AddUser(Owner, codersim.Owner)
	token := sim.AddToken(Owner, "supplied", codersim.DefaultTokenLifetime)
	server := httptest.NewServer(sim)
	e.t.Cleanup(func() {
		server.CloseClientConnections()
		sim.Release()
		server.Close()
	})
	return &Coder{Server: sim, URL: server.URL, Token: token.Value}
}

// KeyNames returns the names of the keys in Coder, oldest first.
func (c *Coder) KeyNames() []string {
	var names []string
	for _, key := range c.Keys() {
		names = append(names, key.Name)
	}
	return names
}

// MintedTokenNames returns the names of the tokens that the operator made and Coder still has, oldest first.
func (c *Coder) MintedTokenNames() []string {
	var names []string
	for _, token := range c.Tokens() {
		if token.Minted {
			names = append(names, token.Name)
		}
	}
	return names
}

// Must ends the test if err is not nil.
func (e *Env) Must(err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatalf("%v", err)
	}
}
