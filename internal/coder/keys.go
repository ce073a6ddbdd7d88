package coder

import (
	"context"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"coder-key-operator/internal/redact"
)

const (
	// KeyLength is the number of characters in a gateway key.
	KeyLength = 43
	// MaxKeys bounds the entries of a list.
	MaxKeys = 250_000
	// MaxListBytes bounds a key list, and leaves room for MaxKeys of the longest entries.
	MaxListBytes = 64 << 20

	prefixLength = 11
	maxName      = 64
	keysPath     = "/ai-gateway/keys"
)

var (
	uuidPattern = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
	keyPattern  = regexp.MustCompile(`^[0-9A-Za-z]{43}$`)
)

// LooksLikeKey reports whether value has the form of a gateway key.
func LooksLikeKey(value redact.Secret) bool { return keyPattern.MatchString(string(value)) }

// Key is a gateway key as Coder lists it.
type Key struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Prefix is the start of the key itself.
	Prefix    redact.Secret `json:"key_prefix"`
	CreatedAt time.Time     `json:"created_at"`
	// LastHeartbeat is zero until a gateway has connected.
	LastHeartbeat time.Time `json:"last_heartbeat_at"`
}

// Matches reports whether value starts like this key.
func (k Key) Matches(value redact.Secret) bool {
	return strings.HasPrefix(string(value), string(k.Prefix))
}

func (k Key) valid() bool {
	return uuidPattern.MatchString(k.ID) && k.Name != "" && len(k.Name) <= maxName && len(k.Prefix) == prefixLength &&
		!k.CreatedAt.IsZero()
}

// CreatedKey is the one answer in which Coder shows a key.
type CreatedKey struct {
	Key
	Value redact.Secret `json:"key"`
}

// KeyList is every key of a deployment.
type KeyList struct {
	Keys []Key
	// Stamped is true if the answer had Coder's version header.
	Stamped bool
}

// CreateKey creates a key. If the error is not Certain, the key may exist with its value lost.
func (c *Client) CreateKey(ctx context.Context, name string) (CreatedKey, Budget, error) {
	var created CreatedKey
	header, err := c.do(ctx, call{
		name: "create_key", method: http.MethodPost, path: keysPath, body: map[string]string{"name": name},
		timeout: CreateTimeout, status: http.StatusCreated, decode: into(&created),
	})
	switch {
	case err != nil:
	case created == CreatedKey{}:
		err = errNotCoder
	case created.Name != name || !created.valid() || !LooksLikeKey(created.Value) || !created.Matches(created.Value):
		err = &Error{Kind: Mismatch, Text: "Coder answered with a key other than the one requested"}
	default:
		return created, budgetOf(header), nil
	}
	return CreatedKey{}, budgetOf(header), err
}

// ListKeys lists all keys. Anything but a whole list in Coder's form is an error, never a shorter list.
func (c *Client) ListKeys(ctx context.Context) (KeyList, Budget, error) {
	var keys []Key
	header, err := c.do(ctx, call{
		name: "list_keys", method: http.MethodGet, path: keysPath, status: http.StatusOK, limit: MaxListBytes,
		decode: intoList(&keys, false),
	})
	if err != nil {
		return KeyList{}, budgetOf(header), err
	}
	return KeyList{keys, header.Get(versionHeader) != ""}, budgetOf(header), nil
}

// DeleteKey returns nil if the key is gone.
func (c *Client) DeleteKey(ctx context.Context, id string) error {
	return c.delete(ctx, "delete_key", keysPath+"/"+url.PathEscape(id))
}

// delete takes Coder's own 404, and no other, to mean that the thing is gone.
func (c *Client) delete(ctx context.Context, name, path string) error {
	_, err := c.do(ctx, call{name: name, method: http.MethodDelete, path: path, status: http.StatusNoContent})
	if Classify(err).Kind == NotFound {
		return nil
	}
	return err
}
