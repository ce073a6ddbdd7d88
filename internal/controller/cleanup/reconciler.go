// Package cleanup finishes the jobs that cleanup records name, through any control plane that reaches the same Coder.
package cleanup

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/connection"
	"coder-key-operator/internal/keylist"
	"coder-key-operator/internal/loop"
	"coder-key-operator/internal/record"
)

// Cluster is every call that the reconciler makes to Kubernetes.
type Cluster interface {
	// CachedRecord returns nil if the record does not exist.
	CachedRecord(ctx context.Context, name types.NamespacedName) (*corev1.ConfigMap, error)
	DeleteRecord(ctx context.Context, record *corev1.ConfigMap) error
}

type reconciler struct {
	cluster     Cluster
	connections *connection.Registry
	now         func() time.Time
	memories    loop.Memories[memory]
}

type memory struct {
	seen bool
	// since is when the process first saw the record, or last deleted for it. Only a later list is acted on.
	since keylist.Tick
}

// Loop returns the loop for cleanup records. It costs no request while it waits: it reads the lists that are made anyway.
func Loop(cluster Cluster, connections *connection.Registry, now func() time.Time) loop.Loop {
	r := &reconciler{cluster: cluster, connections: connections, now: now}
	return loop.Loop{Name: loop.CleanupRecords, Workers: 8, Reconcile: r.reconcile, Affected: affected}
}

func affected(_ context.Context, before, after client.Object) []types.NamespacedName {
	if configMap, ok := loop.Subject(before, after).(*corev1.ConfigMap); ok {
		return []types.NamespacedName{client.ObjectKeyFromObject(configMap)}
	}
	return nil
}

func (r *reconciler) reconcile(ctx context.Context, name types.NamespacedName) (time.Time, error) {
	configMap, err := r.cluster.CachedRecord(ctx, name)
	if err != nil || configMap == nil {
		r.memories.Forget(name)
		return time.Time{}, err
	}
	job, err := record.Parse(configMap)
	if err != nil {
		logr.FromContextOrDiscard(ctx).Error(err, "Leaving a cleanup record that cannot be read.")
		return time.Time{}, nil
	}
	known := r.memories.Of(configMap)
	if !known.seen {
		*known = memory{seen: true, since: r.connections.Tick()}
	}

	// The timer finds a control plane that appears later.
	wake := r.now().Add(connection.PollInterval)
	target := loop.Target{Loop: loop.CleanupRecords, Name: name}
	conn, view := r.connectionFor(job)
	if conn == nil {
		return wake, nil
	}
	conn.AwaitList(target, view.List, false)
	if view.List.Tick <= known.since {
		return wake, nil
	}

	keys := slices.DeleteFunc(view.List.KeysOf(job.Owner), func(key coder.Key) bool { return !job.Covers(key.Name) })
	if len(keys) == 0 && !view.List.Begun.Before(job.KeepUntil) {
		if err := r.cluster.DeleteRecord(ctx, configMap); client.IgnoreNotFound(err) != nil {
			return time.Time{}, fmt.Errorf("deleting the finished record: %w", err)
		}
		return wake, nil
	}
	if len(keys) > 0 {
		if turn := conn.TakeTurn(target, connection.Urgent); turn != nil {
			defer turn.End()
			deleteKeys(ctx, view.Client, keys)
			known.since = r.connections.Tick()
		}
	}
	return wake, nil
}

func (r *reconciler) connectionFor(job record.Record) (*connection.Connection, connection.View) {
	for _, conn := range r.connections.All() {
		if view := conn.View(); view.List != nil && !view.Problem.Exists() && job.IsFor(view.List.URL, view.List.DeploymentID) {
			return conn, view
		}
	}
	return nil, connection.View{}
}

// deleteKeys leaves a failure to the next list, which shows the key again.
func deleteKeys(ctx context.Context, coderClient *coder.Client, keys []coder.Key) {
	log := logr.FromContextOrDiscard(ctx)
	for _, key := range keys {
		if err := coderClient.DeleteKey(ctx, key.ID); err != nil {
			log.Error(err, "Could not delete a recorded key yet.", "key", key.Name)
		} else {
			log.Info("Deleted a recorded key.", "key", key.Name)
		}
	}
}
