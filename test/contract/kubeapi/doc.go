// Package kubeapi holds the simulation's in-memory Kubernetes to a real API server. One suite makes every call of
// loops.Cluster on both: on memkube, and on internal/kube with the operator's own cache.
package kubeapi
