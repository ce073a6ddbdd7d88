// Package coder is a stateless client for the few calls that the operator makes to Coder.
// It classifies every answer, and no error that it returns holds a key, a token or text from an answer's body.
package coder

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"sync/atomic"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"coder-key-operator/internal/redact"
)

const (
	// CreateTimeout bounds a key create. It is long because giving up wastes the key.
	CreateTimeout = 30 * time.Second
	// Timeout bounds every other call.
	Timeout = 15 * time.Second

	maxHeaders    = 64 << 10
	maxBody       = 1 << 20
	versionHeader = "X-Coder-Build-Version"
)

// Options are what all clients share.
type Options struct {
	Now func() time.Time
	// Transport, if set, takes the place of the network.
	Transport http.RoundTripper
	// Observe, if set, is told of each call. Status 0 means no answer.
	Observe func(call string, status int, took time.Duration)
}

// Client calls one Coder with one token.
type Client struct {
	endpoint Endpoint
	options  Options
}

// New returns a client for an endpoint.
func New(endpoint Endpoint, options Options) *Client {
	if options.Transport == nil {
		options.Transport = endpoint.transport()
	}
	return &Client{endpoint, options}
}

// Endpoint returns what the client was made for.
func (c *Client) Endpoint() Endpoint { return c.endpoint }

// WithToken returns a client for a token that was minted through c.
func (c *Client) WithToken(token redact.Secret) *Client {
	return &Client{c.endpoint.WithToken(token), c.options}
}

// call describes one request and the only answer that counts as success.
type call struct {
	name      string
	method    string
	path      string
	body      any
	anonymous bool
	key       redact.Secret // a gateway key to present
	timeout   time.Duration // Timeout if 0
	status    int
	limit     int64 // maxBody if 0
	decode    func(*json.Decoder) error
}

// do makes a call. It uses the transport directly, which follows no redirect and puts no URL in its errors.
func (c *Client) do(ctx context.Context, call call) (http.Header, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(call.timeout, Timeout))
	defer cancel()
	ctx, seen := watchProgress(ctx)
	request, err := c.request(ctx, call)
	if err != nil {
		return nil, &Error{Kind: Unreachable, Text: "the URL is not valid"}
	}

	status := 0
	if c.options.Observe != nil {
		start := c.options.Now()
		defer func() { c.options.Observe(call.name, status, c.options.Now().Sub(start)) }()
	}
	response, err := c.options.Transport.RoundTrip(request)
	if err != nil {
		return nil, c.classifySilence(err, seen)
	}
	defer func() { _ = response.Body.Close() }()
	status = response.StatusCode
	if status != call.status {
		return response.Header, c.classifyAnswer(response)
	}
	return response.Header, readBody(response.Body, call)
}

// progress is how far a request got. The errors of a failed TLS handshake or proxy tunnel do not show that: many look
// like those of a lost answer.
type progress struct{ connecting, certificateAsked, connected atomic.Bool }

type progressKey struct{}

func (p *progress) neverConnected() bool { return p.connecting.Load() && !p.connected.Load() }

func watchProgress(ctx context.Context) (context.Context, *progress) {
	seen := &progress{}
	return httptrace.WithClientTrace(context.WithValue(ctx, progressKey{}, seen), &httptrace.ClientTrace{
		GetConn: func(string) { seen.connecting.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { seen.connected.Store(true) },
	}), seen
}

func (c *Client) request(ctx context.Context, call call) (*http.Request, error) {
	var body io.Reader
	if call.body != nil {
		encoded, err := json.Marshal(call.body)
		if err != nil {
			return nil, err
		}
		body = bytes.NewReader(encoded)
	}
	request, err := http.NewRequestWithContext(ctx, call.method, c.endpoint.URL+"/api/v2"+call.path, body)
	if err != nil {
		return nil, err
	}
	request.Header = c.endpoint.header()
	request.Header.Set("User-Agent", "coder-keys")
	request.Header.Set("Accept", "application/json")
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	} else {
		// A cached list would make a new key look revoked.
		request.Header.Set("Cache-Control", "no-cache")
	}
	if call.key != "" {
		request.Header.Set(keyHeader, string(call.key))
	}
	if !call.anonymous {
		request.Header.Set("Coder-Session-Token", string(c.endpoint.Token))
	}
	return request, nil
}

// Budget is what Coder's rate limit leaves for lists and creates. Limit is 0 if the answer did not say.
type Budget struct{ Limit, Remaining int }

func budgetOf(header http.Header) Budget {
	limit, _ := strconv.ParseInt(header.Get("X-Ratelimit-Limit"), 10, 32)
	remaining, err := strconv.ParseInt(header.Get("X-Ratelimit-Remaining"), 10, 32)
	if err != nil || limit <= 0 {
		return Budget{}
	}
	return Budget{int(limit), int(min(max(remaining, 0), limit))}
}
