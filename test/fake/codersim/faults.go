package codersim

import (
	"cmp"
	"net/http"
	"slices"
)

// Fault is a way for one request to go wrong.
type Fault string

// NoFault lets the request through.
const NoFault Fault = ""

// Coder's own refusals, with its headers and bodies. Nothing is applied.
const (
	BadRequest    Fault = "400"
	Unauthorized  Fault = "401"
	Forbidden     Fault = "403 not an Owner"
	NoLicense     Fault = "403 no licence"
	NotFound      Fault = "404 no such resource" // on a delete this is a lie, which no client can see through
	RouteNotFound Fault = "404 no such route"
	Conflict      Fault = "409"
	RateLimited   Fault = "429"
	InternalError Fault = "500"
)

// A proxy's answers, without Coder's headers. Nothing is applied.
const (
	ProxyNotFound   Fault = "proxy 404"
	ProxyBadGateway Fault = "proxy 502"
	ProxyHTML       Fault = "proxy HTML 200"
	ProxyEmptyList  Fault = "proxy []"
)

// Faults that give no answer, and apply nothing yet.
const (
	// Unreachable is a refused connection through RoundTrip. A handler can only close one, as for Dropped.
	Unreachable Fault = "unreachable"
	// Dropped closes the connection.
	Dropped Fault = "dropped"
	// Late closes the connection, and holds the request until Land.
	Late Fault = "applied late"
	// Hang blocks until the request's context ends, or until Release, after which the request is served.
	Hang Fault = "hang"
)

// Faults that apply the request and spoil its answer.
const (
	AnswerLost     Fault = "answer lost"
	AppliedThen500 Fault = "applied, then 500"
	CutOff         Fault = "body cut off"
	// Mismatch gives a create's answer another name, and the ID of someone else's key: a hand-made one, if any.
	Mismatch Fault = "mismatched 201"
	// ForeignID is Mismatch with the right name.
	ForeignID Fault = "201 with a foreign ID"
)

// Forever makes an injected fault last until ClearFaults.
const Forever = -1

type faults struct {
	planned []plannedFault
	choose  func(Request) Fault
	held    []*request
	release chan struct{}
}

type plannedFault struct {
	call  Call
	fault Fault
	times int
}

// Inject applies a fault to the next requests of a kind. Faults for the same kind take turns in the order given.
func (s *Server) Inject(call Call, fault Fault, times int) {
	s.lock()
	defer s.unlock()
	if times != 0 {
		s.faults.planned = append(s.faults.planned, plannedFault{call, fault, times})
	}
}

// InjectFunc lets choose pick a fault for each request that has none yet. It replaces the previous function.
// choose may call the Server, and runs concurrently if requests do.
func (s *Server) InjectFunc(choose func(Request) Fault) {
	s.lock()
	defer s.unlock()
	s.faults.choose = choose
}

// ClearFaults undoes Inject and InjectFunc. Requests that are held or hang stay so.
func (s *Server) ClearFaults() {
	s.lock()
	defer s.unlock()
	s.faults.planned, s.faults.choose = nil, nil
}

// Held returns the Late requests that have yet to land, oldest first.
func (s *Server) Held() []Request {
	s.lock()
	defer s.unlock()
	var held []Request
	for _, r := range s.faults.held {
		held = append(held, r.Request)
	}
	return held
}

// Land applies the oldest Late request, and reports whether there was one. Like a slow commit, it needs no second
// authentication.
func (s *Server) Land() bool {
	s.lock()
	defer s.unlock()
	if len(s.faults.held) == 0 {
		return false
	}
	s.handle(s.faults.held[0])
	s.faults.held = s.faults.held[1:]
	return true
}

// Release lets every request that hangs now go on.
func (s *Server) Release() {
	s.lock()
	defer s.unlock()
	if s.faults.release != nil {
		close(s.faults.release)
		s.faults.release = nil
	}
}

func (f *faults) next(call Call) Fault {
	i := slices.IndexFunc(f.planned, func(p plannedFault) bool { return p.call == AnyCall || p.call == call })
	if i < 0 {
		return NoFault
	}
	fault := f.planned[i].fault
	if f.planned[i].times--; f.planned[i].times == 0 {
		f.planned = slices.Delete(f.planned, i, i+1)
	}
	return fault
}

// released returns a channel that the next Release closes.
func (s *Server) released() <-chan struct{} {
	s.lock()
	defer s.unlock()
	if s.faults.release == nil {
		s.faults.release = make(chan struct{})
	}
	return s.faults.release
}

var proxyAnswers = map[Fault]answer{
	ProxyNotFound:   plain(http.StatusNotFound, "404 page not found"),
	ProxyBadGateway: {http.StatusBadGateway, htmlType, []byte("<html><h1>502 Bad Gateway</h1></html>\n")},
	ProxyHTML:       {http.StatusOK, htmlType, []byte("<html><h1>Sign in</h1></html>\n")},
	ProxyEmptyList:  {http.StatusOK, "application/json", []byte("[]")},
}

var refusals = map[Fault]answer{
	BadRequest:    invalidKeyName,
	Unauthorized:  unknownToken,
	Forbidden:     forbidden,
	NoLicense:     premiumOnly,
	NotFound:      notFound,
	RouteNotFound: routeNotFound,
}

// respond serves a request under its fault. An answer without a status stands for a closed connection.
func (s *Server) respond(r *request) answer {
	switch r.fault {
	case NoFault, Hang, CutOff, Mismatch, ForeignID:
		return s.serve(r)
	case ProxyNotFound, ProxyBadGateway, ProxyHTML, ProxyEmptyList:
		return proxyAnswers[r.fault]
	case BadRequest, Unauthorized, Forbidden, NoLicense, NotFound, RouteNotFound:
		s.stamp(r)
		return refusals[r.fault]
	case Conflict:
		s.stamp(r)
		return tokenNameTaken(r.Name)
	case RateLimited:
		s.stamp(r)
		r.replyHeader.Set("Retry-After", "60")
		return rateLimited(cmp.Or(s.limiter.limit, DefaultRateLimit))
	case InternalError:
		s.stamp(r)
		return databaseFailure(r.Call)
	case AppliedThen500:
		s.serve(r)
		return databaseFailure(r.Call)
	case AnswerLost:
		s.serve(r)
	case Late:
		if _, ok := s.admit(r); ok {
			s.faults.held = append(s.faults.held, r)
		}
	case Unreachable, Dropped:
	}
	return answer{}
}

// falsify returns the key that a create's answer shows.
func (s *Server) falsify(key Key, fault Fault) Key {
	if fault != Mismatch && fault != ForeignID {
		return key
	}
	others := slices.DeleteFunc(s.allKeys(), func(other Key) bool { return other.ID == key.ID })
	others = append(others, Key{ID: s.newUUID(), Name: "someone-else"})
	other := others[max(0, slices.IndexFunc(others, func(k Key) bool { return k.HandMade }))]
	key.ID = other.ID
	if fault == Mismatch {
		key.Name = other.Name
	}
	return key
}
