// Package cleanup finishes the jobs that cleanup records name, with any token for the same Coder at the same address.
package cleanup

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/connection"
	"coder-key-operator/internal/keylist"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/internal/lifecycle"
	"coder-key-operator/internal/loop"
	"coder-key-operator/internal/record"
	"coder-key-operator/internal/route"
)

// warnInterval is how long Kubernetes keeps an Event.
const warnInterval = time.Hour

// Cluster is every call that the reconciler makes to Kubernetes.
type Cluster interface {
	route.Cache
	// CachedRecord returns nil if the record does not exist.
	CachedRecord(ctx context.Context, name types.NamespacedName) (*corev1.ConfigMap, error)
	CachedKey(ctx context.Context, name types.NamespacedName) (*v1alpha1.CoderAIGatewayKey, error)
	CreateRecord(ctx context.Context, record *corev1.ConfigMap) error
	DeleteRecord(ctx context.Context, record *corev1.ConfigMap) error
	Event(object client.Object, warning bool, reason, message string)
}

type reconciler struct {
	cluster     Cluster
	connections *connection.Registry
	routes      route.Finder
	now         func() time.Time
	memories    loop.Memories[memory]
}

type memory struct {
	// since is when the process first saw the record, or last deleted for it. Only a later list is acted on.
	since keylist.Tick
	// warnAt is zero until the record has been seen.
	warnAt time.Time
	// emptied is true once a list at the record's address has shown none of its keys.
	emptied bool
}

// Loop returns the loop for cleanup records. A record costs no request while it waits: it reads the lists that are
// made anyway.
func Loop(cluster Cluster, connections *connection.Registry, now func() time.Time, namespace string) loop.Loop {
	r := &reconciler{
		cluster: cluster, connections: connections, now: now,
		routes: route.Finder{Cache: cluster, Namespace: namespace},
	}
	return loop.Loop{Name: loop.CleanupRecords, Workers: 8, Reconcile: r.reconcile, Affected: affected}
}

func affected(_ context.Context, before, after client.Object) []types.NamespacedName {
	if configMap, ok := loop.Subject(before, after).(*corev1.ConfigMap); ok {
		return []types.NamespacedName{client.ObjectKeyFromObject(configMap)}
	}
	return nil
}

// pass is one reconcile of one record.
type pass struct {
	*reconciler
	*memory
	target    loop.Target
	caller    *connection.Caller
	configMap *corev1.ConfigMap
	job       record.Record
}

func (r *reconciler) reconcile(ctx context.Context, name types.NamespacedName) (time.Time, error) {
	target := loop.Target{Loop: loop.CleanupRecords, Name: name}
	caller := r.connections.CallerFor(target)
	defer caller.Close()
	configMap, err := r.cluster.CachedRecord(ctx, name)
	if err != nil || configMap == nil {
		r.memories.Forget(name)
		r.connections.UnfollowRecord(name)
		return time.Time{}, err
	}
	job, err := record.Parse(configMap)
	if err != nil {
		r.warn(ctx, configMap, fmt.Sprintf("This cleanup record cannot be read: %s. Its keys stay valid.", err))
		return time.Time{}, nil
	}
	p := pass{r, r.memories.Of(configMap), target, caller, configMap, job}
	// The timer finds a control plane that appears later.
	wake := r.now().Add(connection.PollInterval)
	if p.warnAt.IsZero() {
		p.since, p.warnAt = r.connections.Tick(), wake
	}
	served, err := p.serve(ctx)
	if err == nil && !served && !r.now().Before(p.warnAt) {
		p.warnAt = r.now().Add(warnInterval)
		r.warn(ctx, configMap, unserved(job))
	}
	return wake, err
}

// serve does what it can with the best token, and returns false if no token can be expected to finish the record.
func (p pass) serve(ctx context.Context) (served bool, err error) {
	reaches, err := p.routes.ForRecord(ctx, p.job)
	for _, reach := range reaches {
		conn := p.connections.For(reach.ControlPlane)
		view := conn.View()
		if !view.Settled() || view.Problem.Exists() {
			served = served || !view.Settled() || view.Problem.Reason == v1alpha1.ReasonCoderUnavailable
			continue
		}
		if view.List.URL != reach.URL || view.List.DeploymentID != p.job.DeploymentID {
			continue
		}
		interest := connection.Interest{Owner: p.job.Owner}
		conn.FollowRecord(p.target.Name, interest)
		part := view.List.Select(interest)
		conn.AwaitList(p.target, view.List, !part.Complete)
		if !part.Complete || view.List.Tick <= p.since {
			return true, nil
		}
		keys := slices.DeleteFunc(part.List.Keys, func(key keylist.Key) bool { return !p.job.Covers(key.Name) })
		switch {
		case p.job.IsFor(reach.URL, reach.DeploymentID):
			p.emptied = len(keys) == 0 && !part.List.MayHide("")
			return true, p.finish(ctx, conn, view, keys)
		case p.emptied || len(p.job.KeyNames) == 0 || len(keys) > 0:
			// A copy of Coder's database has its deployment ID. If it lacks the keys, they are alive in the original.
			return true, p.follow(ctx, reach.URL)
		}
	}
	return served, err
}

// finish deletes the listed keys, and the record once a later list shows none and no create can land any more.
func (p pass) finish(ctx context.Context, conn *connection.Connection, view connection.View, keys []keylist.Key) error {
	if p.emptied && !view.List.Begun.Before(p.job.KeepUntil) {
		return p.deleteRecord(ctx)
	}
	object, err := p.cluster.CachedKey(ctx, p.job.ObjectName())
	if err != nil {
		return fmt.Errorf("reading the record's object: %w", err)
	}
	if keys = slices.DeleteFunc(keys, func(key keylist.Key) bool { return p.spares(key, object) }); len(keys) == 0 {
		return nil
	}
	if p.caller.TakeTurn(conn, connection.Urgent) != nil {
		deleteKeys(ctx, view.Client, keys)
		p.since = p.connections.Tick()
	}
	return nil
}

// spares reports whether a key is in use before its deadline, and nobody has ordered it deleted (P1).
func (p pass) spares(key keylist.Key, object *v1alpha1.CoderAIGatewayKey) bool {
	lives := object != nil && keyname.OwnerOf(object.UID) == p.job.Owner && object.DeletionTimestamp == nil
	return lives && !lifecycle.IsSurelyCondemned(object, key) && !key.IsUnused() && p.now().Before(p.job.Deadline)
}

// follow replaces the record with one for its control plane's new address. A crash leaves both, which is harmless.
func (p pass) follow(ctx context.Context, url string) error {
	moved := p.job
	moved.URL = url
	configMap, err := moved.ConfigMap(p.configMap.Namespace)
	if err == nil {
		err = p.cluster.CreateRecord(ctx, configMap)
	}
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("writing the record for the new address: %w", err)
	}
	logr.FromContextOrDiscard(ctx).Info("The record follows its control plane.", "url", url, "record", configMap.Name)
	return p.deleteRecord(ctx)
}

func (p pass) deleteRecord(ctx context.Context) error {
	if err := p.cluster.DeleteRecord(ctx, p.configMap); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting the record: %w", err)
	}
	return nil
}

// deleteKeys leaves a failure to the next list, which shows the key again.
func deleteKeys(ctx context.Context, coderClient *coder.Client, keys []keylist.Key) {
	log := logr.FromContextOrDiscard(ctx)
	for _, key := range keys {
		if err := coderClient.DeleteKey(ctx, key.ID); err != nil {
			log.Error(err, "Could not delete a recorded key yet.", "key", key.Name)
		} else {
			log.Info("Deleted a recorded key.", "key", key.Name)
		}
	}
}

// unserved puts the names last, where the limit on an Event's length cuts nothing else.
func unserved(job record.Record) string {
	keys := strings.Join(job.KeyNames, ", ")
	if keys == "" {
		keys = "any whose name starts with " + strings.TrimSuffix(job.Owner.Name(0), "0")
	}
	return fmt.Sprintf("No token can delete the keys that %s left in Coder deployment %s at %q. Connect a "+
		"control plane to that address, or delete the keys in Coder and then this record. The keys: %s.",
		job.Object, job.DeploymentID, job.URL, keys)
}

func (r *reconciler) warn(ctx context.Context, configMap *corev1.ConfigMap, message string) {
	const reason = "CleanupUnserved"
	logr.FromContextOrDiscard(ctx).Info(message, "event", reason)
	r.cluster.Event(configMap, true, reason, message)
}
