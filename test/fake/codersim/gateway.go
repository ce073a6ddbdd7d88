package codersim

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"
)

const (
	// HeartbeatInterval is how often Coder checks and stamps each open connection.
	HeartbeatInterval = time.Minute

	firstBackoff = 50 * time.Millisecond
	maxBackoff   = 10 * time.Second
)

// ErrNotReady is the answer of a gateway that cannot serve.
var ErrNotReady = errors.New("the gateway is not ready")

type gatewayState int

const (
	dialing gatewayState = iota
	connected
	exited
	stopped
)

// Gateway is a `coder ai-gateway start` process. It connects in process, past redirects, the rate limit and injected
// faults. It does nothing between calls: each one works out what has happened since the last.
type Gateway struct {
	server  *Server
	secret  string
	key     *storedKey // nil if Coder did not know the secret
	state   gatewayState
	next    time.Time // of the next dial or heartbeat
	backoff time.Duration
	stopAt  time.Time // the end of the drain; zero before Stop
}

// StartGateway starts a gateway on the content of its key file, which it never reads again.
func (s *Server) StartGateway(keyFile string) *Gateway {
	s.lock()
	defer s.unlock()
	g := &Gateway{server: s, secret: strings.TrimSpace(keyFile)}
	g.redial(s.now)
	s.gateways = append(s.gateways, g)
	if g.key = s.keysBySecret[g.secret]; g.key != nil {
		g.key.gateways = append(g.key.gateways, g)
	}
	return g
}

// Key returns the key that the gateway read at its start.
func (g *Gateway) Key() string { return g.secret }

// Ready reports whether the gateway is connected to Coder and has not been told to stop.
func (g *Gateway) Ready() bool {
	state, stopping := g.look()
	return state == connected && !stopping
}

// Exited reports whether the gateway ended with an error, because Coder refused its key or has no licence.
func (g *Gateway) Exited() bool {
	state, _ := g.look()
	return state == exited
}

// Running reports whether the process is still there, ready or not.
func (g *Gateway) Running() bool {
	state, _ := g.look()
	return state == dialing || state == connected
}

// Request is an LLM request, which succeeds only while the gateway is ready.
func (g *Gateway) Request() error {
	if !g.Ready() {
		return ErrNotReady
	}
	return nil
}

// Stop is a stop signal. The connection, and so the heartbeat, goes on for the length of the drain.
func (g *Gateway) Stop(drain time.Duration) {
	g.server.lock()
	defer g.server.unlock()
	if at := g.server.now.Add(drain); g.stopAt.IsZero() || at.Before(g.stopAt) {
		g.stopAt = at
	}
}

func (g *Gateway) look() (state gatewayState, stopping bool) {
	g.server.lock()
	defer g.server.unlock()
	g.catchUp()
	return g.state, !g.stopAt.IsZero()
}

// catchUp plays the time since its last call, and reports whether the process has ended.
// The Server calls it before each change that a gateway can feel, so nothing else changed in that time.
func (g *Gateway) catchUp() (ended bool) {
	until := g.server.now
	drained := !g.stopAt.IsZero() && !g.stopAt.After(until)
	if drained {
		until = g.stopAt
	}
	for g.state < exited && !g.next.After(until) {
		g.step(until)
	}
	if drained && g.state < exited {
		g.state = stopped
	}
	return g.state >= exited
}

// step plays the dial or heartbeat that is due, together with its repeats up to until.
func (g *Gateway) step(until time.Time) {
	last := func(period time.Duration) time.Time { return g.next.Add(until.Sub(g.next).Truncate(period)) }
	accepted := g.key != nil && g.key.place != nil && g.server.gatewayEnabled() && !g.server.noKeyRoutes
	switch {
	case g.server.down && g.backoff == maxBackoff:
		g.next = last(maxBackoff).Add(maxBackoff)
	case g.server.down:
		g.next, g.backoff = g.next.Add(g.backoff), min(2*g.backoff, maxBackoff)
	case accepted:
		beat := last(HeartbeatInterval)
		g.key.beat(beat)
		g.state, g.next = connected, beat.Add(HeartbeatInterval)
	case g.state == connected:
		g.redial(g.next)
	default:
		g.state = exited
	}
}

func (g *Gateway) redial(at time.Time) { g.state, g.next, g.backoff = dialing, at, firstBackoff }

// handshake gives the refusals of the gateway's route. It upgrades no connection, so a valid request gets the last one.
func (s *Server) handshake(r *request) answer {
	secret, version := r.header.Get("X-Coder-Ai-Governance-Gateway-Key"), r.query.Get("version")
	switch {
	case secret == "":
		return refuse(http.StatusUnauthorized, "AI Gateway key required.", "")
	case s.keysBySecret[secret] == nil:
		return refuse(http.StatusUnauthorized, "AI Gateway key invalid.", "")
	case !slices.Contains([]string{"1.0", "1.1", "1.2", "1.3", "1.4"}, version):
		return encode(http.StatusBadRequest,
			problem{Message: "Incompatible or unparsable version", Validations: []validation{
				{"version", "not supported"}, {"client_api_version", version}, {"server_api_version", "1.4"},
			}})
	}
	return refuse(http.StatusBadRequest, "Failed to accept websocket connection.", "")
}
