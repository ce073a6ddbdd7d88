// Package integration tests the real operator, under its generated RBAC, on a real API server with a simulated Coder.
// The cluster has no controller manager, so nothing is garbage collected and no pod runs.
package integration
