package gatewaykey

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/connection"
	"coder-key-operator/internal/history"
	"coder-key-operator/internal/keylist"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/internal/lifecycle"
	"coder-key-operator/internal/loop"
	"coder-key-operator/internal/timing"
)

// An object has one pass at a time, and any call of that pass may hang: a create in Coder, or a write under an
// admission webhook. The backstop is a loop of its own that then deletes the keys which a person has ordered deleted.
// It writes nothing. The pass finds the keys gone when it goes on.

const (
	// backstopAfter is how long a pass may hold up a revocation. It leaves room to replace a stolen key first.
	backstopAfter = 250 * time.Millisecond
	backstopRetry = 5 * time.Second
)

// unfinished says since when each object's pass has been running, or failing.
type unfinished struct {
	mu    sync.Mutex
	since map[types.NamespacedName]time.Time
}

func (u *unfinished) begin(name types.NamespacedName, now time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if _, failing := u.since[name]; !failing {
		u.since[name] = now
	}
}

func (u *unfinished) end(name types.NamespacedName) {
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.since, name)
}

func (u *unfinished) start(name types.NamespacedName) (time.Time, bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	since, ok := u.since[name]
	return since, ok
}

func (r *reconciler) backstop(ctx context.Context, name types.NamespacedName) (time.Time, error) {
	since, isUnfinished := r.unfinished.start(name)
	if !isUnfinished {
		return time.Time{}, nil
	}
	if due := since.Add(backstopAfter); r.now().Before(due) {
		return due, nil
	}
	object, err := r.cluster.Key(ctx, name)
	if err != nil || object == nil || !lifecycle.IsRevoking(object) {
		return time.Time{}, err
	}
	access, err := r.accessOf(ctx, object)
	if err != nil || access.connection == nil {
		return time.Time{}, err
	}
	view := access.connection.View()
	list := view.List.Select(connection.Interest{Owner: keyname.OwnerOf(object.UID)}).List
	if list == nil || view.Client == nil {
		return r.now().Add(backstopRetry), nil
	}
	for _, key := range list.Keys {
		if !lifecycle.IsSurelyCondemned(object, key) {
			continue
		}
		if err := view.Client.DeleteKey(ctx, key.ID); err != nil {
			return time.Time{}, fmt.Errorf("deleting key %s: %w", key.Name, err)
		}
		logr.FromContextOrDiscard(ctx).Info("Deleted a revoked key while the object's other work is held up.", "key",
			key.Name)
	}
	// Only a list proves that an ID is that of a key with our name, and the newest key may be in none yet.
	isAwaited := func(key v1alpha1.CoderAIGatewayKeyIdentity) bool {
		lagEnd := history.IssuedAt(&object.Status, key.Name).Add(lifecycle.ListLag)
		return list.Begun.Before(timing.Latest(since, lagEnd)) &&
			!slices.ContainsFunc(list.Keys, func(listed keylist.Key) bool { return listed.Serial == key.Serial })
	}
	if !slices.ContainsFunc(lifecycle.CondemnedKeys(object), isAwaited) {
		return time.Time{}, nil
	}
	if askAt := list.Begun.Add(relistAfter); !list.Begun.Before(since) && r.now().Before(askAt) {
		return askAt, nil
	}
	target := loop.Target{Loop: loop.Backstop, Name: name}
	access.connection.AwaitList(target, view.List, true)
	access.connection.Hurry(target)
	return time.Time{}, nil
}

func revoking(_ context.Context, before, after client.Object) []types.NamespacedName {
	if object, ok := after.(*v1alpha1.CoderAIGatewayKey); ok && loop.Reconfigured(before, after) &&
		lifecycle.IsRevoking(object) {
		return []types.NamespacedName{client.ObjectKeyFromObject(object)}
	}
	return nil
}
