package codersim

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"syscall"
	"testing/iotest"
	"time"
)

// Outcome is a call and the status that it got. Status is 0 if it got no answer.
type Outcome struct {
	Call   Call
	Status int
}

// Counts returns how many requests have ended in each way.
func (s *Server) Counts() map[Outcome]int {
	s.lock()
	defer s.unlock()
	return maps.Clone(s.counts)
}

// Count returns how many requests of a kind have ended, whatever their status.
func (s *Server) Count(call Call) (n int) {
	for outcome, count := range s.Counts() {
		if call == AnyCall || call == outcome.Call {
			n += count
		}
	}
	return n
}

// ServeHTTP serves a request that came over a socket.
func (s *Server) ServeHTTP(w http.ResponseWriter, in *http.Request) {
	r := s.receive(in)
	// net/http notices that a client has left, and ends the context, only once the body is read to its end.
	_, _ = io.Copy(io.Discard, in.Body)
	a := s.exchange(in.Context(), r)
	if a.status == 0 {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), r.replyHeader)
	w.WriteHeader(a.status)
	_, _ = w.Write(a.body)
}

// RoundTrip serves a request in process, whatever its host. Its errors and trace calls are those of an http.Transport.
func (s *Server) RoundTrip(in *http.Request) (*http.Response, error) {
	if in.Body != nil {
		defer func() { _ = in.Body.Close() }()
	}
	ctx := in.Context()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	r := s.receive(in)
	if r.fault != Unreachable {
		traceSent(httptrace.ContextClientTrace(ctx))
	}
	a := s.exchange(ctx, r)
	switch {
	case r.fault == Unreachable:
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	case a.status == 0 && ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case a.status == 0:
		return nil, &net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET}
	}
	var body io.Reader = bytes.NewReader(a.body)
	if r.fault == CutOff {
		body = io.MultiReader(body, iotest.ErrReader(io.ErrUnexpectedEOF))
	}
	return &http.Response{
		Status: strconv.Itoa(a.status) + " " + http.StatusText(a.status), StatusCode: a.status,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: r.replyHeader, Body: io.NopCloser(body), ContentLength: -1, Request: in,
	}, nil
}

// traceSent tells a client that watches for it that its request has left.
func traceSent(trace *httptrace.ClientTrace) {
	if trace != nil && trace.GotConn != nil {
		trace.GotConn(httptrace.GotConnInfo{})
	}
	if trace != nil && trace.WroteHeaders != nil {
		trace.WroteHeaders()
	}
	if trace != nil && trace.WroteRequest != nil {
		trace.WroteRequest(httptrace.WroteRequestInfo{})
	}
}

// receive parses a request and picks its fault.
func (s *Server) receive(in *http.Request) *request {
	r := parse(in)
	s.lock()
	s.requests++
	r.Number, r.fault = s.requests, Unreachable
	if !s.down {
		r.fault = s.faults.next(r.Call)
	}
	choose := s.faults.choose
	s.unlock()
	if r.fault == NoFault && choose != nil {
		r.fault = choose(r.Request)
	}
	return r
}

// exchange waits as long as the request must, then serves and counts it.
func (s *Server) exchange(ctx context.Context, r *request) answer {
	if r.fault == Hang {
		select {
		case <-s.released():
		case <-ctx.Done():
			r.fault = Dropped
		}
	}
	time.Sleep(s.options.Latency)

	s.lock()
	defer s.unlock()
	a := s.respond(r)
	s.counts[Outcome{r.Call, a.status}]++
	if r.fault == CutOff && len(a.body) == 0 {
		return answer{} // only the headers are there to cut
	}
	if len(a.body) > 0 {
		r.replyHeader.Set("Content-Type", a.contentType)
		r.replyHeader.Set("Content-Length", strconv.Itoa(len(a.body)))
	}
	if r.fault == CutOff {
		a.body = a.body[:len(a.body)/2]
	}
	return a
}
