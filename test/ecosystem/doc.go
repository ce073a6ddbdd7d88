// Package ecosystem tests what we ship for Prometheus, Grafana, Argo CD and Flux, with Prometheus's own rule engine,
// Argo CD's Lua interpreter and Flux's kstatus. It is a module of its own to keep those out of the operator's go.mod.
package ecosystem
