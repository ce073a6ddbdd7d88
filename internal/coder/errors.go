package coder

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Kind classifies a failed call.
type Kind int

// After these, the call may have taken effect.
const (
	NoAnswer    Kind = iota + 1 // a timeout, a reset or a cut-off body
	ServerError                 // any 5xx, and a proxy's 429
	Redirected
	NotCoder // a status or body that Coder does not give
	TooLarge
	Mismatch // a 201 for something other than what was asked
	Gated    // a proxy wants a client certificate, a header or a login
)

// After these, it certainly did not: nothing was sent, or Coder itself refused.
const (
	Unreachable Kind = iota + 100
	Untrusted
	RateLimited
	Unauthorized
	Forbidden
	Unlicensed // or AI Gateway is turned off
	NoRoute
	NotFound
	NameTaken
	Rejected
	TooNarrow // the token's scopes or allow list forbid the call
	// Only KeyAccepted meets these two.
	keyValid
	keyInvalid
)

const (
	maxRetryAfter = time.Hour
	// maxProxyRetryAfter keeps a maintenance page's guess from holding up a revocation long after Coder is back.
	maxProxyRetryAfter = time.Minute
)

// Error is the only type of error that a Client returns.
type Error struct {
	Kind Kind
	// Text is the same each time the same thing goes wrong, so that conditions stay still.
	Text       string
	RetryAfter time.Duration
}

func (e *Error) Error() string { return e.Text }

// Certain reports whether the call certainly changed nothing.
func (e *Error) Certain() bool { return e.Kind >= Unreachable }

// Classify returns err as an *Error. For nil it returns an Error of no kind.
func Classify(err error) *Error {
	if err == nil {
		return &Error{}
	}
	if classified, ok := errors.AsType[*Error](err); ok {
		return classified
	}
	return &Error{Kind: NoAnswer, Text: err.Error()}
}

// classifySilence classifies a request that got no answer.
func (c *Client) classifySilence(err error, seen *progress) *Error {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &Error{Kind: Untrusted, Text: "its certificate is not trusted, has expired, or is for another host"}
	}
	// TLS 1.3 turns a client away only after the handshake, so its alert may be lost in a reset. The question is not.
	if seen.certificateAsked.Load() && !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, context.Canceled) {
		if c.endpoint.Cert == "" {
			return &Error{Kind: Gated, Text: "it asked for a client certificate, and hung up when it got none"}
		}
		return &Error{Kind: Gated, Text: "it hung up on the client certificate, which it may not trust or find expired"}
	}
	if op, ok := errors.AsType[*net.OpError](err); !seen.neverConnected() && (!ok || op.Op != "dial") {
		return classifyBreak(err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return &Error{Kind: Unreachable, Text: "it does not speak HTTPS on that port"}
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return &Error{Kind: Unreachable, Text: "its host name does not resolve"}
	}
	return &Error{Kind: Unreachable, Text: "no connection could be made"}
}

// classifyBreak classifies a failure after the request may have been sent.
func classifyBreak(err error) *Error {
	if errors.Is(err, context.DeadlineExceeded) {
		return &Error{Kind: NoAnswer, Text: "no full answer came in time"}
	}
	return &Error{Kind: NoAnswer, Text: "the connection broke before the answer was complete"}
}

var errNotCoder = &Error{Kind: NotCoder, Text: "the answer is not one that Coder's API gives"}

// refusals are Coder's own answers. A proxy may add or strip headers, so they are known by their message.
var refusals = []struct {
	status  int
	message string
	kind    Kind
	text    string
}{
	{http.StatusBadRequest, "Key name must be unique.", NameTaken, "the name is taken"},
	{http.StatusBadRequest, "Invalid key name.", Rejected, "Coder refused the key's name"},
	{http.StatusBadRequest, "Validation failed.", Rejected, "Coder found the request invalid"},
	{http.StatusBadRequest, "Request body must be valid JSON.", Rejected, "Coder found the request invalid"},
	{http.StatusBadRequest, "Invalid key ID.", Rejected, "Coder refused the key's ID"},
	{http.StatusBadRequest, "Failed to validate create API key", Rejected, "Coder refused the token's lifetime"},
	{http.StatusBadRequest, "Incompatible or unparsable version", keyValid, "Coder wants a protocol version"},
	{http.StatusUnauthorized, "AI Gateway key invalid.", keyInvalid, "Coder does not know the key"},
	{http.StatusBadRequest, "Failed to create API key.", Rejected, "Coder refused to make the token"},
	{http.StatusUnauthorized, "You are signed out", Unauthorized, "the token is wrong, deleted or expired"},
	{http.StatusUnauthorized, "User is not active", Unauthorized, "the token's user is suspended"},
	{http.StatusForbidden, "is a Premium feature", Unlicensed, "AI Gateway is not licensed or is turned off"},
	{http.StatusForbidden, "Forbidden.", Forbidden, "the token lacks an Owner's rights"},
	{http.StatusNotFound, "Route not found.", NoRoute, "Coder has no such API"},
	{http.StatusNotFound, "Resource not found or you do not have access", NotFound, "Coder has no such thing"},
	{http.StatusConflict, "A token with name", NameTaken, "the name is taken"},
	{http.StatusTooManyRequests, "You've been rate limited", RateLimited, "Coder's rate limit is used up"},
}

// classifyAnswer classifies an answer with an unwanted status.
func (c *Client) classifyAnswer(response *http.Response) *Error {
	var body struct {
		Message string `json:"message"`
	}
	// A body that does not decode has no message, and so is not Coder's.
	var start bytes.Buffer
	source := io.NopCloser(io.TeeReader(io.LimitReader(response.Body, maxValue), &start))
	unread := Classify(readBody(source, call{decode: into(&body)}))
	status := response.StatusCode
	failure := &Error{Text: fmt.Sprintf("the answer was HTTP %d", status), RetryAfter: c.retryAfter(response.Header)}

	for _, refusal := range refusals {
		if refusal.status == status && strings.Contains(body.Message, refusal.message) {
			failure.Kind, failure.Text = refusal.kind, refusal.text
			return failure
		}
	}
	failure.RetryAfter = min(failure.RetryAfter, maxProxyRetryAfter)
	fromCoder := body.Message != "" && response.Header.Get(versionHeader) != ""
	switch {
	case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests,
		status == http.StatusRequestTimeout:
		failure.Kind = ServerError
	case status >= http.StatusMultipleChoices && status < http.StatusBadRequest:
		failure.Kind, failure.Text = c.classifyRedirect(response)
	case unread.Kind == NoAnswer:
		failure.Kind, failure.Text = NoAnswer, unread.Text
	case fromCoder && status == http.StatusUnauthorized:
		failure.Kind = Unauthorized
	case fromCoder && (status == http.StatusBadRequest || status == http.StatusForbidden):
		failure.Kind = Rejected
	case isProxyRefusal(status, start.Bytes()):
		failure.Kind, failure.Text = Gated, failure.Text+", and not from Coder's API"
	default:
		failure.Kind, failure.Text = NotCoder, failure.Text+", and not from Coder's API"
	}
	return failure
}

// isProxyRefusal also knows NGINX, which finishes the TLS handshake and then answers 400 for a missing certificate.
func isProxyRefusal(status int, body []byte) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden ||
		status == http.StatusProxyAuthRequired ||
		(status == http.StatusBadRequest && bytes.Contains(body, []byte("SSL certificate")))
}

// plainOrigin has no capitals, which keeps out an echo of a key or of some other token.
var plainOrigin = regexp.MustCompile(`^https?://[a-z0-9.:\[\]-]+$`)

// classifyRedirect tells a login page from a move. Coder redirects to its bare access URL, and a proxy that only
// changes the scheme or host keeps the path.
func (c *Client) classifyRedirect(response *http.Response) (Kind, string) {
	to, err := response.Location()
	if err != nil {
		return Redirected, "it redirects"
	}
	origin := "another address"
	if plainOrigin.MatchString(to.Scheme + "://" + to.Host) {
		origin = to.Scheme + "://" + c.endpoint.Redact(to.Host)
	}
	isBare := to.RawQuery == "" && strings.Trim(to.Path, "/") == ""
	if isBare || strings.Contains(to.Path, "/api/v2/") {
		return Redirected, "it redirects to " + origin
	}
	return Gated, "it redirects to what looks like a login page, at " + origin
}

func (c *Client) retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	var wait time.Duration
	if seconds, err := strconv.ParseInt(value, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(value); err == nil {
		wait = at.Sub(c.options.Now())
	}
	return min(max(wait, 0), maxRetryAfter)
}
