package codersim

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// Role is a user's site role.
type Role string

// Only an Owner may call the key routes.
const (
	Owner  Role = "owner"
	Member Role = "member"
)

// User is an account in Coder. The methods that take a username panic if there is no such user.
type User struct {
	ID        string
	Name      string
	Role      Role
	Suspended bool
	CreatedAt time.Time
}

// AddUser makes an active user.
func (s *Server) AddUser(name string, role Role) User {
	s.lock()
	defer s.unlock()
	if s.users[name] != nil {
		panic("codersim: username is taken: " + name)
	}
	s.users[name] = &User{ID: s.newUUID(), Name: name, Role: role, CreatedAt: s.now}
	return *s.users[name]
}

// SetRole takes effect on the user's next request.
func (s *Server) SetRole(username string, role Role) {
	s.lock()
	defer s.unlock()
	s.user(username).Role = role
}

// SetSuspended suspends or reactivates a user. Like Coder, it refuses to suspend an Owner.
func (s *Server) SetSuspended(username string, suspended bool) error {
	s.lock()
	defer s.unlock()
	user := s.user(username)
	if suspended && user.Role == Owner {
		return errors.New(`you cannot suspend a user with the "owner" role`)
	}
	user.Suspended = suspended
	return nil
}

// SetSwitchedOff takes an Owner's role and then suspends the user, as the manual's off switch does, or undoes both.
func (s *Server) SetSwitchedOff(username string, off bool) {
	s.lock()
	defer s.unlock()
	user := s.user(username)
	if user.Suspended, user.Role = off, Owner; off {
		user.Role = Member
	}
}

func (s *Server) user(name string) *User {
	user, ok := s.users[name]
	if !ok {
		panic("codersim: no such user: " + name)
	}
	return user
}

// authenticate returns the token, or nil and Coder's refusal.
func (s *Server) authenticate(value string) (*Token, answer) {
	id, secret, _ := strings.Cut(value, "-")
	malformed := func(format string, got int) answer {
		return signedOut("Invalid API key format: " + fmt.Sprintf(format, got))
	}
	switch parts := strings.Count(value, "-") + 1; {
	case value == "":
		return nil, signedOut(`Cookie "coder_session_token" or query parameter must be provided.`)
	case parts != 2:
		return nil, malformed("incorrect amount of API key parts, expected 2 got %d", parts)
	case len(id) != tokenIDLength:
		return nil, malformed("invalid API key ID length, expected 10 got %d", len(id))
	case len(secret) != tokenSecretLength:
		return nil, malformed("invalid API key secret length, expected 22 got %d", len(secret))
	}
	token := s.tokenByID(id)
	switch {
	case token == nil:
		return nil, unknownToken
	case token.Value != value:
		return nil, signedOut("API key secret is invalid.")
	case token.ExpiresAt.Before(s.now) || token.revoked:
		return nil, signedOut(fmt.Sprintf("API key expired at %q.", token.ExpiresAt.String()))
	case s.users[token.Username].Suspended:
		return nil, refuse(http.StatusUnauthorized,
			`User is not active (status = "suspended"). Contact an admin to reactivate your account.`, "")
	}
	token.use(s.now)
	return token, answer{}
}

func (s *Server) me(user *User) answer {
	roles := []object{}
	if user.Role == Owner {
		roles = append(roles, object{"name": Owner, "display_name": "Owner"})
	}
	return encode(http.StatusOK, object{
		"id":               user.ID,
		"username":         user.Name,
		"email":            user.Name + "@example.com",
		"created_at":       user.CreatedAt,
		"updated_at":       user.CreatedAt,
		"last_seen_at":     s.now,
		"status":           "active",
		"login_type":       "password",
		"organization_ids": []string{"c0de0000-0000-4000-8000-000000000001"},
		"roles":            roles,
		"has_ai_seat":      false,
	})
}
