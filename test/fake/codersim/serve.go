package codersim

import (
	"net/http"
	"net/url"
)

// serve answers a request as a Coder without faults does.
func (s *Server) serve(r *request) answer {
	if refusal, ok := s.admit(r); !ok {
		return refusal
	}
	return s.handle(r)
}

// admit is Coder's middleware, in Coder's order.
func (s *Server) admit(r *request) (refusal answer, ok bool) {
	if s.redirects(r) {
		r.replyHeader.Set("Location", s.accessURL)
		return answer{status: http.StatusTemporaryRedirect}, false
	}
	s.stamp(r)
	if r.path == "/healthz" {
		return answer{http.StatusOK, textType, []byte("OK")}, false
	}
	if !r.under("/api/v2") {
		return webApp, false
	}
	var unauthorized answer
	if token, refusal := s.authenticate(r.Token); token != nil {
		r.user, r.grant = s.users[token.Username], token.Grant
	} else {
		unauthorized = refusal
	}
	if refusal, ok := s.limit(r); !ok {
		return refusal, false
	}
	switch {
	case r.under(gatewayPath) && s.noKeyRoutes:
		return routeNotFound, false
	case (r.under(keysPath) || r.under(userPath)) && r.user == nil:
		r.replyHeader.Set("Www-Authenticate",
			`Bearer realm="coder", error="invalid_token", error_description="The access token has expired"`)
		return unauthorized, false
	case r.under(userPath) && !r.grant.allows(userResource, r.user.ID):
		return notFound, false
	case r.under(gatewayPath) && !s.gatewayEnabled():
		return premiumOnly, false
	}
	return answer{}, true
}

func (s *Server) redirects(r *request) bool {
	if s.accessURL == "" || r.path == "/healthz" {
		return false
	}
	access, err := url.Parse(s.accessURL)
	return err != nil || access.Scheme == "https" && !r.https ||
		r.host != access.Host && r.header.Get("X-Forwarded-Host") != access.Host
}

// stamp adds the headers by which a client can recognise Coder.
func (s *Server) stamp(r *request) {
	r.replyHeader.Set("X-Coder-Build-Version", s.version)
	r.replyHeader.Set("X-Coder-Request-Id", s.newUUID())
	r.replyHeader.Set("X-Content-Type-Options", "nosniff")
}

func (s *Server) limit(r *request) (refusal answer, ok bool) {
	if s.limiter.limit <= 0 {
		return answer{}, true
	}
	b := bucket{r.ip, r.path}
	if r.user != nil {
		b.caller = r.user.ID
	}
	if r.user != nil && r.header.Get("X-Coder-Bypass-Ratelimit") == "true" {
		if r.user.Role != Owner {
			return plain(http.StatusPreconditionRequired,
				`"X-Coder-Bypass-Ratelimit" provided but user is not owner`), false
		}
		b.caller = s.newUUID()
	}
	if !s.limiter.allow(b, s.now, r.replyHeader) {
		return rateLimited(s.limiter.limit), false
	}
	return answer{}, true
}

func (s *Server) handle(r *request) answer {
	switch r.Call {
	case BuildInfo:
		return s.buildInfo()
	case Entitlements:
		return s.entitlements()
	case GetUser:
		return s.me(r.user)
	case CreateKey:
		return s.createKey(r)
	case ListKeys:
		return s.listKeys(r)
	case DeleteKey:
		return s.deleteKey(r)
	case MintToken:
		return s.mintToken(r)
	case ListTokens:
		return s.listTokens(r)
	case GetToken, GetTokenByName, DeleteToken, ExpireToken:
		return s.useToken(r)
	case TokenConfig:
		return encode(http.StatusOK, object{"max_token_lifetime": s.tokenLimit(r.user)})
	case Handshake:
		return s.handshake(r)
	case AnyCall, OtherCall:
	}
	return unrouted(r)
}

func unrouted(r *request) answer {
	switch {
	case r.allowed != nil:
		r.replyHeader["Allow"] = r.allowed
		return methodNotAllowed
	case r.under(gatewayPath) && !r.under(keysPath):
		return plain(http.StatusBadRequest, "no authentication key provided") // from the LLM proxy
	}
	return routeNotFound
}
