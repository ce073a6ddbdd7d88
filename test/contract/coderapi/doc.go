// Package coderapi holds one suite of tests for the Coder API that the operator relies on, so that the simulator cannot
// drift from the real server. `go test` runs it on the simulator, and `make test-coder` on a real Coder too.
package coderapi
