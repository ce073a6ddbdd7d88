package operator

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/healthz"
)

// probes outlast a run, so that the kubelet does not kill a process that is starting over.
// Coder has no say in them: restarting would not bring it back.
type probes struct {
	// ready is the check of the current run, or nil between two.
	ready atomic.Pointer[healthz.Checker]
}

func (p *probes) serve(address string) (stop func(), err error) {
	if address == off || address == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("serving health probes: %w", err)
	}
	mux := http.NewServeMux()
	mux.Handle("/healthz", healthz.CheckHandler{Checker: healthz.Ping})
	mux.Handle("/readyz", healthz.CheckHandler{Checker: func(request *http.Request) error {
		if ready := p.ready.Load(); ready != nil {
			return (*ready)(request)
		}
		return errors.New("starting")
	}})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }()
	return func() { _ = server.Close() }, nil
}
