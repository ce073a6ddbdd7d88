package codersim

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

const (
	tokenIDLength     = 10
	tokenSecretLength = 22
	// memberTokenLimit is the default --max-token-lifetime.
	memberTokenLimit = 876600 * time.Hour
	sessionLifetime  = 24 * time.Hour
	// tokenRetention is how long an expired token keeps its record, and so its name.
	tokenRetention = 7 * 24 * time.Hour
)

// Token is an API token.
type Token struct {
	ID string
	// Value is <ID>-<secret>, which a client sends.
	Value     string
	Name      string
	Username  string
	CreatedAt time.Time
	ExpiresAt time.Time
	LastUsed  time.Time
	// Minted is true for a token made through the API.
	Minted bool
	// Session is true for the token of a login.
	Session bool
	// Grant is never nil, and never changes.
	Grant *Grant

	lifetime time.Duration
	revoked  bool // expired on request, which must show even while the clock stands still
}

// AddToken gives a user a token, whatever the limit on lifetimes. It panics if the user has one of that name.
func (s *Server) AddToken(username, name string, lifetime time.Duration) Token {
	return s.AddNarrowToken(username, name, lifetime, Grant{})
}

// LogIn returns what `coder login` stores: a token that no list shows, and that lives until a day after its last use.
func (s *Server) LogIn(username string) Token {
	s.lock()
	defer s.unlock()
	return s.insertToken(Token{
		Username: s.user(username).Name, Session: true, lifetime: sessionLifetime, Grant: Grant{}.filled(),
	})
}

// Tokens returns every user's tokens, oldest first, with the expired ones that Coder has not purged yet.
func (s *Server) Tokens() []Token {
	s.lock()
	defer s.unlock()
	var tokens []Token
	for _, token := range s.keptTokens() {
		tokens = append(tokens, *token)
	}
	return tokens
}

// DeleteToken deletes a token as an administrator would, and reports whether it existed.
func (s *Server) DeleteToken(id string) bool {
	s.lock()
	defer s.unlock()
	return s.removeTokens(func(t *Token) bool { return t.ID == id }, false)
}

// ExpireToken ends a token's life now and keeps its record. It reports whether the token exists.
func (s *Server) ExpireToken(id string) bool {
	s.lock()
	defer s.unlock()
	token := s.tokenByID(id)
	if token != nil {
		token.expire(s.now)
	}
	return token != nil
}

func (t *Token) expire(now time.Time) {
	if t.ExpiresAt.After(now) {
		t.ExpiresAt, t.revoked = now, true
	}
}

// use records a request, which Coder does once an hour at most.
func (t *Token) use(now time.Time) {
	if now.Sub(t.LastUsed) > time.Hour {
		t.LastUsed = now
	}
	if t.Session && t.ExpiresAt.Sub(now) <= t.lifetime-time.Hour {
		t.ExpiresAt = now.Add(t.lifetime)
	}
}

func (s *Server) insertToken(token Token) Token {
	token.ID = s.newSecret(tokenIDLength)
	token.Value = token.ID + "-" + s.newSecret(tokenSecretLength)
	token.CreatedAt, token.ExpiresAt, token.LastUsed = s.now, s.now.Add(token.lifetime), time.Unix(0, 0).UTC()
	s.tokens = append(s.tokens, &token)
	s.emit(Event{Kind: TokenCreated, Token: token, ViaAPI: token.Minted})
	return token
}

func (s *Server) removeTokens(match func(*Token) bool, viaAPI bool) (removed bool) {
	s.tokens = slices.DeleteFunc(s.tokens, func(t *Token) bool {
		if !match(t) {
			return false
		}
		s.emit(Event{Kind: TokenDeleted, Token: *t, ViaAPI: viaAPI})
		removed = true
		return true
	})
	return removed
}

// keptTokens returns the tokens that are left after Coder's purge.
func (s *Server) keptTokens() []*Token {
	cutoff := s.now.Add(-tokenRetention)
	s.removeTokens(func(t *Token) bool { return t.ExpiresAt.Before(cutoff) }, false)
	return s.tokens
}

func (s *Server) findToken(match func(*Token) bool) *Token {
	if i := slices.IndexFunc(s.keptTokens(), match); i >= 0 {
		return s.tokens[i]
	}
	return nil
}

func (s *Server) tokenByID(id string) *Token {
	return s.findToken(func(t *Token) bool { return t.ID == id })
}

func (s *Server) tokenByName(user *User, name string) *Token {
	return s.findToken(func(t *Token) bool { return t.Username == user.Name && t.Name == name && !t.Session })
}

func (s *Server) tokenLimit(user *User) time.Duration {
	if user.Role == Owner {
		return s.options.MaxTokenLifetime
	}
	return memberTokenLimit
}

func (s *Server) mintToken(r *request) answer {
	const badLifetime = "Failed to validate create API key request."
	internal := slices.IndexFunc(r.body.Scopes, func(scope string) bool {
		return strings.HasPrefix(scope, "ai_gateway_key:")
	})
	switch limit := s.tokenLimit(r.user); {
	case r.bodyErr != nil:
		return invalidJSON(r.bodyErr)
	case internal >= 0:
		return refuse(http.StatusBadRequest, "Failed to create API key.",
			fmt.Sprintf("invalid or unsupported API key scope: %q", r.body.Scopes[internal]))
	case r.body.Lifetime < 0:
		return refuse(http.StatusBadRequest, badLifetime, "lifetime must be positive number greater than 0")
	case r.body.Lifetime > limit:
		return refuse(http.StatusBadRequest, badLifetime, fmt.Sprintf("lifetime must be less than %v", limit))
	case !r.grant.allows(tokenResource, "*"):
		return refuse(http.StatusInternalServerError, "Failed to create API key.", "insert API key: unauthorized")
	case s.tokenByName(r.user, r.Name) != nil:
		return tokenNameTaken(r.Name)
	}
	token := s.insertToken(Token{
		Username: r.user.Name, Name: cmp.Or(r.Name, "token_"+s.newSecret(8)), Minted: true,
		lifetime: cmp.Or(r.body.Lifetime, DefaultTokenLifetime),
		Grant:    r.body.filled(), // It may be wider than its maker's.
	})
	return encode(http.StatusCreated, object{"key": token.Value})
}

func (s *Server) listTokens(r *request) answer {
	everyone := r.query.Get("include_all") == "true" && r.user.Role == Owner
	expiredToo := r.query.Get("include_expired") == "true"
	var listed []tokenJSON // null when empty
	if !r.grant.allows(tokenResource, "*") {
		return encode(http.StatusOK, listed)
	}
	for _, token := range s.keptTokens() {
		if !token.Session && (everyone || token.Username == r.user.Name) &&
			(expiredToo || token.ExpiresAt.After(s.now)) {
			entry := s.describe(token)
			entry.Username = token.Username
			listed = append(listed, entry)
		}
	}
	return encode(http.StatusOK, listed)
}

// useToken serves the calls that name one token.
func (s *Server) useToken(r *request) answer {
	token := s.tokenByID(r.ID)
	if r.Call == GetTokenByName {
		token = s.tokenByName(r.user, r.Name)
	}
	switch {
	case token == nil || token.Username != r.user.Name && r.user.Role != Owner, !r.grant.allows(tokenResource, "*"):
		return notFound
	case r.Call == DeleteToken:
		s.removeTokens(func(t *Token) bool { return t == token }, true)
	case r.Call == ExpireToken:
		token.expire(s.now)
	default:
		return encode(http.StatusOK, s.describe(token))
	}
	return noContent
}

type tokenJSON struct {
	ID              string    `json:"id"`
	UserID          string    `json:"user_id"`
	LastUsed        time.Time `json:"last_used"`
	ExpiresAt       time.Time `json:"expires_at"`
	CreatedAt       time.Time `json:"created_at"`
	UpdatedAt       time.Time `json:"updated_at"`
	LoginType       string    `json:"login_type"`
	Scope           string    `json:"scope"`
	Scopes          []string  `json:"scopes"`
	TokenName       string    `json:"token_name"`
	LifetimeSeconds int64     `json:"lifetime_seconds"`
	AllowList       []string  `json:"allow_list"`
	Username        string    `json:"username,omitempty"`
}

func (s *Server) describe(t *Token) tokenJSON {
	loginType := "token"
	if t.Session {
		loginType = "password"
	}
	return tokenJSON{
		ID: t.ID, UserID: s.users[t.Username].ID, TokenName: t.Name,
		LastUsed: t.LastUsed, ExpiresAt: t.ExpiresAt, CreatedAt: t.CreatedAt, UpdatedAt: t.CreatedAt,
		LoginType: loginType, Scope: "all", Scopes: t.Grant.Scopes, AllowList: t.Grant.AllowList,
		LifetimeSeconds: int64(t.lifetime / time.Second),
	}
}
