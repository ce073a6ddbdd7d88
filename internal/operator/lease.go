package operator

import (
	"cmp"
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"coder-key-operator/internal/presence"
)

const defaultLeaseDuration = 15 * time.Second

// newElection describes how this replica takes and keeps the lease.
func newElection(config *rest.Config, vigil *vigil, options Options) (leaderelection.LeaderElectionConfig, error) {
	term := cmp.Or(options.LeaseDuration, defaultLeaseDuration)
	renewDeadline := term * 2 / 3
	config = rest.AddUserAgent(rest.CopyConfig(config), "leader-election")
	// One request that hangs must not cost the lease.
	config.Timeout = max(renewDeadline/2, time.Second)
	api, err := coordination.NewForConfig(config)
	if err != nil {
		return leaderelection.LeaderElectionConfig{}, err
	}
	description := presence.Description{Version: options.Version, Namespaces: options.WatchNamespaces}
	return leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: options.Namespace, Name: presence.LeaseName},
			Labels:     options.Labels,
			Client:     leases{api.Leases(options.Namespace), description, vigil},
			LockConfig: resourcelock.ResourceLockConfig{Identity: instance() + "_" + string(uuid.NewUUID())},
		},
		LeaseDuration: term, RenewDeadline: renewDeadline, RetryPeriod: renewDeadline / 5, ReleaseOnCancel: true,
	}, nil
}

// showPresence holds the lease whenever it is free, for an operator that acts with or without it.
func showPresence(ctx context.Context, election leaderelection.LeaderElectionConfig) error {
	election.Callbacks = leaderelection.LeaderCallbacks{
		OnStartedLeading: func(context.Context) {},
		OnStoppedLeading: func() {},
	}
	elector, err := leaderelection.NewLeaderElector(election)
	for err == nil && ctx.Err() == nil {
		elector.Run(ctx)
	}
	return err
}

// leases are the election's requests. They carry the operator's description, and tell the vigil what they see.
type leases struct {
	coordination.LeaseInterface
	description presence.Description
	vigil       *vigil
}

type lease = coordinationv1.Lease

func (l leases) Leases(string) coordination.LeaseInterface { return l }

func (l leases) Get(ctx context.Context, name string, options metav1.GetOptions) (*lease, error) {
	stored, err := l.LeaseInterface.Get(ctx, name, options)
	if apierrors.IsNotFound(err) {
		l.vigil.sawLease("")
	}
	return l.saw(stored, err)
}

func (l leases) Create(ctx context.Context, wanted *lease, options metav1.CreateOptions) (*lease, error) {
	if err := l.prepare(wanted); err != nil {
		return nil, err
	}
	return l.saw(l.LeaseInterface.Create(ctx, wanted, options))
}

func (l leases) Update(ctx context.Context, wanted *lease, options metav1.UpdateOptions) (*lease, error) {
	if err := l.prepare(wanted); err != nil {
		return nil, err
	}
	return l.saw(l.LeaseInterface.Update(ctx, wanted, options))
}

// Invariant (P8): a replica that cannot watch does not take the lease, which would say that all is well. One that
// has it keeps it until its passes have ended, as the vigil sees to.
func (l leases) prepare(wanted *lease) error {
	if err := l.vigil.checkOpened(); err != nil {
		return err
	}
	presence.Describe(wanted, l.description)
	return nil
}

func (l leases) saw(stored *lease, err error) (*lease, error) {
	if err == nil {
		l.vigil.sawLease(stored.ResourceVersion)
	}
	return stored, err
}
