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
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	runtimemetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/kube"
	"coder-key-operator/internal/metrics"
)

const (
	// apiTimeout bounds each live call, so that none outlasts an attempt's deadline.
	apiTimeout = 20 * time.Second
	// shutdownTimeout lets a create in flight finish and reach its Secret.
	shutdownTimeout = coder.CreateTimeout + 15*time.Second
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

	// Now and NewQueue replace the clock. Every timer of the operator is an AddAfter on one of these queues.
	Now      func() time.Time
	NewQueue func(name string) workqueue.TypedRateLimitingInterface[reconcile.Request]
}

// Run runs the operator until ctx ends.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	if options.Now == nil {
		options.Now = time.Now
	}
	config = rest.CopyConfig(config)
	// The API server's priority and fairness throttles us; a second limit here would only delay a revocation.
	config.QPS, config.UserAgent = -1, v1alpha1.Manager
	// An admission policy's warning may quote the Secret, and the client would log it.
	config.WarningHandlerWithContext = rest.NoWarnings{}
	liveConfig := rest.CopyConfig(config)
	liveConfig.Timeout = apiTimeout
	if err := awaitCRDs(ctx, liveConfig); err != nil {
		return err
	}

	scheme := runtime.NewScheme()
	if err := errors.Join(v1alpha1.AddToScheme(scheme), corev1.AddToScheme(scheme), appsv1.AddToScheme(scheme), eventsv1.AddToScheme(scheme)); err != nil {
		return err
	}
	live, err := client.New(liveConfig, client.Options{Scheme: scheme, FieldOwner: v1alpha1.Manager})
	if err != nil {
		return fmt.Errorf("setting up: %w", err)
	}
	denied, err := checkAccess(ctx, live, options)
	if err != nil {
		return fmt.Errorf("check the operator's roles, POD_NAMESPACE and --watch-namespaces: %w", err)
	}
	if len(options.WatchNamespaces) > 0 {
		served := slices.DeleteFunc(slices.Concat(options.WatchNamespaces, []string{options.Namespace}), denied.has)
		options.WatchNamespaces = slices.Compact(slices.Sorted(slices.Values(served)))
	}
	mgr, err := newManager(config, scheme, options)
	if err != nil {
		return fmt.Errorf("setting up: %w", err)
	}
	cluster := &kube.Client{
		Cache: mgr.GetCache(), Live: live, Events: kube.NewEvents(live, instance(), options.Now),
		Namespace: options.Namespace, Served: options.WatchNamespaces, Labels: options.Labels,
	}
	if err := errors.Join(
		kube.IndexKeys(ctx, mgr.GetFieldIndexer()), addLoops(mgr, cluster, options), addProbes(mgr), awaitAccess(mgr, live, denied),
	); err != nil {
		return fmt.Errorf("setting up: %w", err)
	}
	if options.MetricsAddress != off {
		for _, collector := range []prometheus.Collector{metrics.NewCollector(mgr.GetCache(), options.Namespace), metrics.CoderRequests} {
			if err := runtimemetrics.Registry.Register(collector); err != nil {
				return fmt.Errorf("setting up metrics: %w", err)
			}
			defer runtimemetrics.Registry.Unregister(collector)
		}
	}
	return start(ctx, mgr, cluster.Events)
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

func newManager(config *rest.Config, scheme *runtime.Scheme, options Options) (manager.Manager, error) {
	metricsOptions := metricsserver.Options{BindAddress: options.MetricsAddress, SecureServing: options.MetricsSecure}
	if options.MetricsSecure {
		metricsOptions.FilterProvider = filters.WithAuthenticationAndAuthorization
	}
	election, err := newElection(config, options)
	if err != nil {
		return nil, err
	}
	mgr, err := manager.New(config, manager.Options{
		Scheme:                  scheme,
		Logger:                  options.Logger,
		Cache:                   CacheOptions(options),
		Metrics:                 metricsOptions,
		HealthProbeBindAddress:  options.ProbeAddress,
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
	return mgr, mgr.Add(manager.RunnableFunc(func(ctx context.Context) error { return showPresence(ctx, election) }))
}

// addProbes makes a replica ready when its cache is. Coder has no say: restarting would not bring it back.
func addProbes(mgr manager.Manager) error {
	synced := func(request *http.Request) error {
		ctx, cancel := context.WithTimeout(request.Context(), 500*time.Millisecond)
		defer cancel()
		if !mgr.GetCache().WaitForCacheSync(ctx) {
			return errors.New("the cache has not synced")
		}
		return nil
	}
	return errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("cache", synced))
}
