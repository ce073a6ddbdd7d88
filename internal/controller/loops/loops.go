// Package loops assembles the control loops of one process.
package loops

import (
	"slices"

	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/connection"
	"coder-key-operator/internal/controller/cleanup"
	"coder-key-operator/internal/controller/controlplane"
	"coder-key-operator/internal/controller/gatewaykey"
	"coder-key-operator/internal/controller/rollout"
	"coder-key-operator/internal/loop"
)

// Cluster is all that the operator asks of Kubernetes.
type Cluster interface {
	gatewaykey.Cluster
	controlplane.Cluster
	cleanup.Cluster
	rollout.Cluster
}

// New returns the loops. Everything that they know of the world and of time comes through the arguments.
func New(cluster Cluster, options coder.Options, wake loop.Wake, namespace string) []loop.Loop {
	connections := connection.NewRegistry(options.Now, wake)
	rollouts := rollout.NewBoard(cluster, options.Now, wake)
	keys := gatewaykey.Loops(cluster, connections, rollouts, options.Now, wake, namespace)
	return slices.Concat(keys, rollouts.Loops(), []loop.Loop{
		controlplane.Loop(cluster, connections, options, namespace),
		connections.Loop(),
		cleanup.Loop(cluster, connections, options.Now, namespace),
	})
}
