package codersim

import (
	"slices"
	"time"
)

// The types of resource that the operator's calls touch.
const (
	userResource  = "user"
	tokenResource = "api_key"
	keyResource   = "ai_gateway_key"
)

// Grant narrows a token. The zero value is all that its user may do.
type Grant struct {
	// Scopes without coder:all allow none of the operator's calls on keys.
	Scopes []string `json:"scopes"`
	// AllowList has entries like ai_gateway_key:* and user:ID.
	AllowList []string `json:"allow_list"`
}

// AddNarrowToken is AddToken with `--scope` or `--allow`.
func (s *Server) AddNarrowToken(username, name string, lifetime time.Duration, grant Grant) Token {
	s.lock()
	defer s.unlock()
	if s.tokenByName(s.user(username), name) != nil {
		panic("codersim: token name is taken: " + name)
	}
	return s.insertToken(Token{Username: username, Name: name, lifetime: lifetime, Grant: grant.filled()})
}

// filled returns the grant as Coder stores it.
func (g Grant) filled() *Grant {
	if len(g.Scopes) == 0 {
		g.Scopes = []string{"coder:all"}
	}
	if len(g.AllowList) == 0 {
		g.AllowList = []string{"*:*"}
	}
	g.AllowList = slices.Sorted(slices.Values(g.AllowList))
	return &g
}

// allows reports whether the grant covers one resource, or with an ID of * all of that type.
func (g *Grant) allows(resource, id string) bool {
	has := slices.Contains[[]string]
	return (has(g.Scopes, "coder:all") || has(g.Scopes, resource+":*")) &&
		(has(g.AllowList, "*:*") || has(g.AllowList, resource+":*") || has(g.AllowList, resource+":"+id))
}

func (r *request) mayManageKeys() bool {
	return r.user.Role == Owner && r.grant.allows(keyResource, "*")
}
