package coder

import (
	"context"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"coder-key-operator/internal/keyname"
	"coder-key-operator/internal/redact"
)

const (
	// MaxMintedTokens bounds one user's tokens with names of our form. A control plane has one or two.
	MaxMintedTokens = 4000

	tokensPath = "/users/me/keys"
)

var (
	tokenPattern   = regexp.MustCompile(`^[0-9A-Za-z]{10}-[0-9A-Za-z]{22}$`)
	tokenIDPattern = regexp.MustCompile(`^[0-9A-Za-z]{10}$`)
)

// Token describes one of the user's API tokens.
type Token struct {
	// ID is the first part of the token itself.
	ID        redact.Secret `json:"id"`
	Name      string        `json:"token_name"`
	CreatedAt time.Time     `json:"created_at"`
	ExpiresAt time.Time     `json:"expires_at"`
	Grant
}

// LooksLikeToken reports whether value has the form of Coder's tokens.
func LooksLikeToken(value redact.Secret) bool { return tokenPattern.MatchString(string(value)) }

// TokenID returns the part of a token by which Coder's API knows it.
func TokenID(token redact.Secret) redact.Secret {
	id, _, _ := strings.Cut(string(token), "-")
	return redact.Secret(id)
}

// OwnToken describes the client's token.
func (c *Client) OwnToken(ctx context.Context) (Token, error) {
	id := TokenID(c.endpoint.Token)
	token, err := get[Token](ctx, c, "get_token", tokensPath+"/"+url.PathEscape(string(id)))
	if err == nil && (token.ID != id || token.CreatedAt.Unix() <= 0 || !token.ExpiresAt.After(token.CreatedAt)) {
		return Token{}, errNotCoder
	}
	return token, err
}

// Tokens lists the user's tokens that an operator has minted, without their grants. Expired ones are included, because
// they still hold their names. One whose ID cannot be read is left to expire, and a time that cannot be read is zero.
func (c *Client) Tokens(ctx context.Context) ([]Token, error) {
	type tokenEntry struct {
		ID        redact.Secret `json:"id"`
		Name      string        `json:"token_name"`
		CreatedAt moment        `json:"created_at"`
		ExpiresAt moment        `json:"expires_at"`
	}
	var tokens []Token
	_, err := c.do(ctx, call{
		name: "list_tokens", method: http.MethodGet, path: tokensPath + "/tokens?include_expired=true",
		status: http.StatusOK, limit: 8 * maxBody,
		decode: eachEntry(true, func(e tokenEntry) error {
			// The ID goes into the path of a delete.
			if _, _, minted := keyname.Parse(e.Name); !minted || !tokenIDPattern.MatchString(string(e.ID)) {
				return nil
			}
			if len(tokens) == MaxMintedTokens {
				return tooMany(MaxMintedTokens, "minted tokens")
			}
			token := Token{ID: e.ID, Name: e.Name, CreatedAt: e.CreatedAt.at, ExpiresAt: e.ExpiresAt.at}
			tokens = append(tokens, token)
			return nil
		}),
	})
	if err != nil {
		return nil, err
	}
	return tokens, nil
}

// MaxTokenLifetime is the longest life that Coder gives a token of this user.
func (c *Client) MaxTokenLifetime(ctx context.Context) (time.Duration, error) {
	config, err := get[struct {
		Max time.Duration `json:"max_token_lifetime"`
	}](ctx, c, "token_config", tokensPath+"/tokens/tokenconfig")
	if err == nil && config.Max <= 0 {
		return 0, errNotCoder
	}
	return config.Max, err
}

// CreateToken mints a token for the same user, with the grant of the client's own. Coder would allow a wider one, so
// a token that cannot read its own grant mints nothing.
func (c *Client) CreateToken(ctx context.Context, name string, lifetime time.Duration) (redact.Secret, error) {
	own, err := c.OwnToken(ctx)
	if kind := Classify(err).Kind; kind == NotFound || kind == Forbidden {
		return "", &Error{Kind: TooNarrow, Text: "its scopes or allow list do not let it renew itself"}
	} else if err != nil {
		return "", err
	}
	type request struct {
		Name     string        `json:"token_name"`
		Lifetime time.Duration `json:"lifetime"`
		Grant
	}
	var created struct {
		Key redact.Secret `json:"key"`
	}
	_, err = c.do(ctx, call{
		name: "create_token", method: http.MethodPost, path: tokensPath + "/tokens",
		body: request{name, lifetime, own.Grant}, status: http.StatusCreated, decode: into(&created),
	})
	if err != nil {
		return "", err
	}
	if !LooksLikeToken(created.Key) {
		return "", errNotCoder
	}
	return created.Key, nil
}

// DeleteToken returns nil if the token is gone.
func (c *Client) DeleteToken(ctx context.Context, id redact.Secret) error {
	return c.delete(ctx, "delete_token", tokensPath+"/"+url.PathEscape(string(id)))
}

func get[T any](ctx context.Context, c *Client, name, path string) (T, error) {
	var value, zero T
	_, err := c.do(ctx, call{
		name: name, method: http.MethodGet, path: path, status: http.StatusOK, decode: into(&value),
	})
	if err != nil {
		return zero, err
	}
	return value, nil
}
