package realcoder

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

type object map[string]any

// Token is the record of an API token.
type Token struct {
	ID        string    `json:"id"`
	Name      string    `json:"token_name"`
	ExpiresAt time.Time `json:"expires_at"`
}

// AddUser makes a user who is not an Owner, and logs in as that user. It returns the session's token.
func (c *Coder) AddUser(ctx context.Context, name string) (string, error) {
	account := newAccount(name)
	account["organization_ids"] = []string{c.organization}
	if err := c.call(ctx, http.MethodPost, "/users", account, nil); err != nil {
		return "", err
	}
	return c.logIn(ctx, account)
}

// SetOwner grants or removes the Owner role.
func (c *Coder) SetOwner(ctx context.Context, username string, owner bool) error {
	roles := []string{}
	if owner {
		roles = append(roles, "owner")
	}
	return c.call(ctx, http.MethodPut, "/users/"+username+"/roles", object{"roles": roles}, nil)
}

// Suspend suspends a user.
func (c *Coder) Suspend(ctx context.Context, username string) error {
	return c.call(ctx, http.MethodPut, "/users/"+username+"/status/suspend", nil, nil)
}

// AddToken gives the first Owner an API token, and returns its value.
func (c *Coder) AddToken(ctx context.Context, name string, lifetime time.Duration) (string, error) {
	var token struct{ Key string }
	err := c.call(ctx, http.MethodPost, "/users/me/keys/tokens", object{"token_name": name, "lifetime": lifetime},
		&token)
	return token.Key, err
}

// Tokens returns the first Owner's API tokens, expired ones included.
func (c *Coder) Tokens(ctx context.Context) (tokens []Token, err error) {
	err = c.call(ctx, http.MethodGet, "/users/me/keys/tokens?include_expired=true", nil, &tokens)
	return tokens, err
}

func newAccount(name string) object {
	return object{"username": name, "email": name + "@example.com", "password": rand.Text()}
}

func (c *Coder) addFirstUser(ctx context.Context) (err error) {
	account := newAccount("admin")
	var first struct {
		Organization string `json:"organization_id"`
	}
	if err := c.call(ctx, http.MethodPost, "/users/first", account, &first); err != nil {
		return err
	}
	c.organization = first.Organization
	c.session, err = c.logIn(ctx, account)
	return err
}

func (c *Coder) logIn(ctx context.Context, account object) (string, error) {
	var login struct {
		Token string `json:"session_token"`
	}
	err := c.call(ctx, http.MethodPost, "/users/login", account, &login)
	return login.Token, err
}

// call makes an API request as the first Owner, and decodes the answer into result unless that is nil.
func (c *Coder) call(ctx context.Context, method, path string, body object, result any) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, method, c.URL+"/api/v2"+path, bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	request.Header.Set("Coder-Session-Token", c.session)
	response, err := (&http.Client{Timeout: 30 * time.Second}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		text, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, text)
	}
	if result == nil {
		return nil
	}
	return json.NewDecoder(response.Body).Decode(result)
}
