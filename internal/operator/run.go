// Package operator runs the control loops under controller-runtime.
package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	runtimemetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/elastic"
	"coder-key-operator/internal/kube"
	"coder-key-operator/internal/metrics"
	"coder-key-operator/internal/pool"
)

const (
	// apiTimeout bounds each live call, so that none outlasts an attempt's deadline.
	apiTimeout = 20 * time.Second
	// shutdownTimeout lets a create in flight finish and reach its Secret.
	shutdownTimeout = coder.CreateTimeout + 15*time.Second
	startOverPause  = time.Second
	off             = "0"
)

// Options configure Run.
type Options struct {
	// Namespace is the operator's own, for its lease, tokens and cleanup records. It is always served.
	Namespace string
	// WatchNamespaces limits the operator to some namespaces. Empty means all.
	WatchNamespaces []string
	// Labels go on all that the operator makes in its own namespace.
	Labels map[string]string
	// Version is shown on the lease.
	Version     string
	LeaderElect bool
	// LeaseDuration is how long a standby waits for a silent leader. 0 means the default.
	LeaseDuration time.Duration
	// The addresses are "0" for off.
	MetricsAddress, ProbeAddress, PprofAddress string
	MetricsSecure                              bool
	Logger                                     logr.Logger

	// Now and NewQueue replace the clock. Every timer of a loop is an AddAfter on one of these queues.
	Now      func() time.Time
	NewQueue func(name string) pool.Queue
}

// Run runs the operator until ctx ends.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	if options.Now == nil {
		options.Now = time.Now
	}
	if options.NewQueue == nil {
		options.NewQueue = pool.NewQueue
	}
	config = rest.CopyConfig(config)
	// The API server's priority and fairness throttles us; a second limit here would only delay a revocation.
	config.QPS, config.UserAgent = -1, v1alpha1.Manager
	// An admission policy's warning may quote the Secret, and the client would log it.
	config.WarningHandlerWithContext = rest.NoWarnings{}
	health := &probes{}
	stop, err := health.serve(options.ProbeAddress)
	if err != nil {
		return err
	}
	defer stop()

	for first := true; ; first = false {
		live, denied, err := connect(ctx, config, options)
		if err == nil {
			if err = runOnce(ctx, config, live, denied, health, options); !errors.Is(err, errStartOver) {
				return err
			}
		} else if first {
			return err
		}
		// The API server may be away for long. Exiting would add the kubelet's backoff, of up to 5 minutes.
		options.Logger.Error(err, "Not serving for now.")
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(startOverPause):
		}
	}
}

// connect returns a client that has no cache, once it has seen that the cluster is fit to run in.
func connect(ctx context.Context, config *rest.Config, options Options) (client.WithWatch, denials, error) {
	config = rest.CopyConfig(config)
	config.Timeout = apiTimeout
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return counted{next} })
	if err := awaitCRDs(ctx, config); err != nil {
		return nil, nil, err
	}
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(
		v1alpha1.AddToScheme, corev1.AddToScheme, appsv1.AddToScheme, eventsv1.AddToScheme)
	if err := kinds.AddToScheme(scheme); err != nil {
		return nil, nil, err
	}
	live, err := client.NewWithWatch(config, client.Options{
		Scheme: scheme, FieldOwner: v1alpha1.Manager,
		// The check only warns, and costs the API server a second decoding of each write.
		FieldValidation: metav1.FieldValidationIgnore,
	})
	if err != nil {
		return nil, nil, fmt.Errorf("setting up: %w", err)
	}
	denied, err := checkAccess(ctx, live, options)
	if err != nil {
		return nil, nil, fmt.Errorf("check the operator's roles, POD_NAMESPACE and --watch-namespaces: %w", err)
	}
	return live, denied, nil
}

// counted tells the pools which of their passes wait for the API server.
type counted struct{ next http.RoundTripper }

func (c counted) RoundTrip(request *http.Request) (*http.Response, error) {
	defer elastic.Call(request.Context())()
	return c.next.RoundTrip(request)
}

// runOnce runs with one cache, until ctx ends or that cache will no longer do.
func runOnce(
	ctx context.Context, config *rest.Config, live client.WithWatch, denied denials, health *probes, options Options,
) error {
	ctx, end := context.WithCancelCause(logr.NewContext(ctx, options.Logger))
	defer end(nil)
	if len(options.WatchNamespaces) > 0 {
		served := slices.DeleteFunc(slices.Concat(options.WatchNamespaces, []string{options.Namespace}), denied.has)
		options.WatchNamespaces = slices.Compact(slices.Sorted(slices.Values(served)))
	}
	vigil := &vigil{run: ctx, end: end}
	mgr, err := newManager(config, live.Scheme(), vigil, options)
	if err != nil {
		return fmt.Errorf("setting up: %w", err)
	}
	cluster := &kube.Client{
		Cache: strictReader{mgr.GetCache()}, Live: strictClient{live},
		Events:    kube.NewEvents(live, instance(), options.Now),
		Namespace: options.Namespace, Served: options.WatchNamespaces, Labels: options.Labels,
	}
	controllers, err := newControllers(ctx, mgr.GetCache(), cluster, vigil, options)
	if err != nil {
		return fmt.Errorf("setting up: %w", err)
	}
	defer controllers.close()
	if err := errors.Join(kube.IndexKeys(ctx, mgr.GetFieldIndexer()), mgr.Add(controllers)); err != nil {
		return fmt.Errorf("setting up: %w", err)
	}
	if options.MetricsAddress != off {
		for _, collector := range collectorsOf(mgr.GetCache(), options) {
			if err := runtimemetrics.Registry.Register(collector); err != nil {
				return fmt.Errorf("setting up metrics: %w", err)
			}
			defer runtimemetrics.Registry.Unregister(collector)
		}
	}
	health.ready.Store(new(readiness(mgr.GetCache(), vigil)))
	context.AfterFunc(ctx, func() { health.ready.Store(nil) })
	go vigil.keep()
	awaitAccess(ctx, live, denied, vigil)

	// After an error the passes may not have ended, so then the process must.
	if err := start(ctx, mgr, cluster.Events); err != nil || !errors.Is(context.Cause(ctx), errStartOver) {
		return err
	}
	return context.Cause(ctx)
}

func collectorsOf(informers cache.Cache, options Options) []prometheus.Collector {
	return append(pool.Collectors(), metrics.NewCollector(informers, options.Namespace), metrics.CoderRequests,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
}

// start stops the Events after the controllers, which send some as they finish.
func start(ctx context.Context, mgr manager.Manager, events *kube.Events) error {
	sending, stop := context.WithCancel(logr.NewContext(context.WithoutCancel(ctx), mgr.GetLogger()))
	var sender sync.WaitGroup
	sender.Go(func() { events.Run(sending) })
	defer sender.Wait()
	defer stop()
	return mgr.Start(ctx)
}

// instance names this replica in its Events.
func instance() string {
	host, _ := os.Hostname()
	return cmp.Or(host, v1alpha1.Manager)
}

func newManager(config *rest.Config, scheme *runtime.Scheme, vigil *vigil, options Options) (manager.Manager, error) {
	metricsOptions := metricsserver.Options{BindAddress: options.MetricsAddress, SecureServing: options.MetricsSecure}
	if options.MetricsSecure {
		metricsOptions.FilterProvider = filters.WithAuthenticationAndAuthorization
	}
	election, err := newElection(config, vigil, options)
	if err != nil {
		return nil, err
	}
	mgr, err := manager.New(config, manager.Options{
		Scheme:                  scheme,
		Logger:                  options.Logger,
		Cache:                   CacheOptions(options),
		NewCache:                vigil.newCache,
		Metrics:                 metricsOptions,
		PprofBindAddress:        options.PprofAddress,
		GracefulShutdownTimeout: new(shutdownTimeout),

		LeaderElection:                      options.LeaderElect,
		LeaderElectionID:                    v1alpha1.Manager,
		LeaderElectionResourceLockInterface: election.Lock,
		LeaderElectionReleaseOnCancel:       true,
		LeaseDuration:                       &election.LeaseDuration,
		RenewDeadline:                       &election.RenewDeadline,
		RetryPeriod:                         &election.RetryPeriod,
	})
	if err != nil || options.LeaderElect {
		return mgr, err
	}
	return mgr, mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		return showPresence(logr.NewContext(ctx, options.Logger), election)
	}))
}

func readiness(informers cache.Cache, vigil *vigil) healthz.Checker {
	return func(request *http.Request) error {
		ctx, cancel := context.WithTimeout(request.Context(), 500*time.Millisecond)
		defer cancel()
		if !informers.WaitForCacheSync(ctx) {
			return errors.New("the cache has not synced")
		}
		return cmp.Or(vigil.checkOpened(), vigil.checkOutages())
	}
}
