// Package operator assembles the control loops and runs them under controller-runtime.
package operator

import (
	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/connection"
	"coder-key-operator/internal/controller"
	"coder-key-operator/internal/controller/cleanup"
	"coder-key-operator/internal/controller/controlplane"
	"coder-key-operator/internal/controller/gatewaykey"
)

// Cluster is all that the operator asks of Kubernetes.
type Cluster interface {
	gatewaykey.Cluster
	controlplane.Cluster
	cleanup.Cluster
}

// Loops returns one process's control loops. Everything that they know of the world and of time comes through the arguments.
func Loops(cluster Cluster, options coder.Options, wake controller.Wake, namespace string) []controller.Loop {
	connections := connection.NewRegistry(options.Now, wake)
	return []controller.Loop{
		gatewaykey.Loop(cluster, connections, options.Now, namespace),
		controlplane.Loop(cluster, connections, options),
		connections.Loop(),
		cleanup.Loop(cluster, connections, options.Now),
	}
}
