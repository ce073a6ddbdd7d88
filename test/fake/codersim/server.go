// Package codersim simulates the parts of Coder v2.36 that the operator calls, and the standalone AI Gateway.
//
// A Server is an http.Handler and an http.RoundTripper. It is safe for concurrent use, starts no goroutine, and takes
// all time from Options.Now and all randomness from Options.Seed, so the same calls always give the same answers.
//
//	coder := codersim.New(codersim.Options{})
//	coder.AddUser("admin", codersim.Owner)
//	token := coder.AddToken("admin", "supplied", codersim.DefaultTokenLifetime)
//	coder.Inject(codersim.CreateKey, codersim.AnswerLost, 1)
//	server := httptest.NewServer(coder) // or &http.Client{Transport: coder}
package codersim

import (
	"cmp"
	"container/list"
	"encoding/binary"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/google/uuid"
)

const (
	// DefaultRateLimit is the number of requests a minute that Coder allows each user on each path.
	DefaultRateLimit = 512
	// DefaultTokenLifetime is the life of a token that asks for none, and the default limit for an Owner's.
	DefaultTokenLifetime = 7 * 24 * time.Hour
	// DefaultVersion is the first release with a standalone gateway.
	DefaultVersion = "v2.36.0"
)

// Options configure a Server. The zero value is a licensed Coder on the real clock, with no rate limit.
type Options struct {
	// Now is Coder's clock. It must not call the Server.
	Now func() time.Time
	// Seed decides every ID and secret, the deployment ID included.
	Seed uint64
	// RateLimit is in requests a minute for each user and path. 0 turns it off.
	RateLimit int
	// Latency is real time that each request waits before it is handled.
	Latency time.Duration
	// MaxTokenLifetime is --max-admin-token-lifetime.
	MaxTokenLifetime time.Duration
	Version          string
	Unlicensed       bool
	// Observe is called right after each key or token is created or deleted. It may call the Server.
	Observe func(Event)
}

// Server is a simulated Coder deployment. It starts with no users.
type Server struct {
	options Options

	mu     sync.Mutex
	now    time.Time // read once for each hold of mu
	random rand.PCG
	events []Event // not yet observed

	deploymentID string
	version      string
	accessURL    string
	licensed     bool
	gatewayOff   bool
	noKeyRoutes  bool
	down         bool
	listLag      time.Duration

	users        map[string]*User
	tokens       []*Token
	keys         list.List // of *storedKey, oldest first
	keysByID     map[string]*storedKey
	keysByName   map[string]*storedKey
	keysBySecret map[string]*storedKey
	deleted      []deletedKey
	gateways     []*Gateway

	limiter  limiter
	faults   faults
	requests int
	counts   map[Outcome]int
}

// New returns a Coder that is up.
func New(options Options) *Server {
	if options.Now == nil {
		options.Now = time.Now
	}
	options.MaxTokenLifetime = cmp.Or(options.MaxTokenLifetime, DefaultTokenLifetime)
	s := &Server{
		options:      options,
		version:      cmp.Or(options.Version, DefaultVersion),
		licensed:     !options.Unlicensed,
		users:        map[string]*User{},
		keysByID:     map[string]*storedKey{},
		keysByName:   map[string]*storedKey{},
		keysBySecret: map[string]*storedKey{},
		limiter:      limiter{limit: options.RateLimit, windowStart: options.Now()},
		counts:       map[Outcome]int{},
	}
	s.random.Seed(options.Seed, 0x636f646572)
	s.deploymentID = s.newUUID()
	return s
}

// EventKind says what an Event reports.
type EventKind string

// The changes that Options.Observe sees.
const (
	KeyCreated   EventKind = "key created"
	KeyDeleted   EventKind = "key deleted"
	TokenCreated EventKind = "token created"
	TokenDeleted EventKind = "token deleted"
)

// Event is a change to Key or to Token, as Kind says.
type Event struct {
	Kind  EventKind
	Time  time.Time
	Key   Key
	Token Token
	// ViaAPI is false for the Server's own methods, and for Coder's purge of expired tokens.
	ViaAPI bool
}

// lock starts a step that happens at one instant, in the precision of Coder's database.
func (s *Server) lock() {
	s.mu.Lock()
	s.now = s.options.Now().UTC().Truncate(time.Microsecond)
}

// unlock ends the step, then reports its events, so that the observer can call back.
func (s *Server) unlock() {
	events := s.events
	s.events = nil
	s.mu.Unlock()
	for _, event := range events {
		s.options.Observe(event)
	}
}

func (s *Server) emit(event Event) {
	if s.options.Observe != nil {
		event.Time = s.now
		s.events = append(s.events, event)
	}
}

func (s *Server) newUUID() string {
	var id uuid.UUID
	binary.BigEndian.PutUint64(id[:8], s.random.Uint64())
	binary.BigEndian.PutUint64(id[8:], s.random.Uint64())
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80 // version 4, RFC 4122 variant
	return id.String()
}

func (s *Server) newSecret(length int) string {
	const alphabet = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	secret := make([]byte, length)
	for i := range secret {
		secret[i] = alphabet[s.random.Uint64()%uint64(len(alphabet))]
	}
	return string(secret)
}
