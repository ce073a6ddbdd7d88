package operator

import (
	"cmp"
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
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
func newElection(config *rest.Config, options Options) (leaderelection.LeaderElectionConfig, error) {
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
			Client:     describedLeases{api.Leases(options.Namespace), description},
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

// describedLeases add the operator's description to the election's own writes.
type describedLeases struct {
	coordination.LeaseInterface
	description presence.Description
}

func (d describedLeases) Leases(string) coordination.LeaseInterface { return d }

func (d describedLeases) Create(
	ctx context.Context, lease *coordinationv1.Lease, options metav1.CreateOptions,
) (*coordinationv1.Lease, error) {
	presence.Describe(lease, d.description)
	return d.LeaseInterface.Create(ctx, lease, options)
}

func (d describedLeases) Update(
	ctx context.Context, lease *coordinationv1.Lease, options metav1.UpdateOptions,
) (*coordinationv1.Lease, error) {
	presence.Describe(lease, d.description)
	return d.LeaseInterface.Update(ctx, lease, options)
}
