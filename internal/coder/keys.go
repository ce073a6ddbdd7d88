package coder

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/google/uuid"

	"coder-key-operator/internal/redact"
)

const (
	// KeyLength is the number of characters in a gateway key.
	KeyLength = 43
	// MaxKeys bounds the entries of a list.
	MaxKeys = 250_000
	// MaxListBytes bounds a key list, and leaves room for MaxKeys of the longest entries.
	MaxListBytes = 64 << 20

	// minPrefix is the shortest prefix that tells keys apart. Coder's have 11 characters.
	minPrefix = 8
	maxName   = 64
	keysPath  = "/ai-gateway/keys"
	keyHeader = "X-Coder-Ai-Governance-Gateway-Key"
)

var (
	keyPattern  = regexp.MustCompile(`^[0-9A-Za-z]{43}$`)
	namePattern = regexp.MustCompile(`^[0-9a-z-]{1,64}$`)
)

// isUUID accepts only the form that Coder writes.
func isUUID(text string) bool {
	parsed, err := uuid.Parse(text)
	return err == nil && parsed.String() == text
}

// LooksLikeKey reports whether value has the form of a gateway key.
func LooksLikeKey(value redact.Secret) bool { return keyPattern.MatchString(string(value)) }

// Key is a gateway key as Coder lists it. A field that could not be read is empty.
type Key struct {
	ID   string
	Name string
	// Prefix is the start of the key itself.
	Prefix    redact.Secret
	CreatedAt time.Time
	// LastHeartbeat is zero until a gateway has connected, or if it is odd.
	LastHeartbeat time.Time
	// OddHeartbeat is true if there is a heartbeat that cannot be read.
	OddHeartbeat bool
}

// Matches reports whether value starts like this key.
func (k Key) Matches(value redact.Secret) bool {
	return len(k.Prefix) >= minPrefix && strings.HasPrefix(string(value), string(k.Prefix))
}

// Stem returns what a key and every prefix that Matches it have in common, or "" for a value that is too short.
func Stem(value redact.Secret) redact.Secret {
	if len(value) < minPrefix {
		return ""
	}
	return value[:minPrefix]
}

// HasOddName reports whether the name is none that Coder accepts, and so may be the wreck of another.
func (k Key) HasOddName() bool { return !namePattern.MatchString(k.Name) }

// keyEntry is a key as Coder writes it.
type keyEntry struct {
	ID        string        `json:"id"`
	Name      string        `json:"name"`
	Prefix    redact.Secret `json:"key_prefix"`
	CreatedAt moment        `json:"created_at"`
	Heartbeat moment        `json:"last_heartbeat_at"`
	Value     redact.Secret `json:"key"`
}

func (e keyEntry) key() Key {
	key := Key{Name: e.Name, CreatedAt: e.CreatedAt.at, LastHeartbeat: e.Heartbeat.at, OddHeartbeat: e.Heartbeat.odd}
	if id := strings.ToLower(e.ID); isUUID(id) {
		key.ID = id
	}
	if len(e.Name) > maxName {
		key.Name = strings.ToValidUTF8(e.Name[:maxName], "") + "…"
	}
	if len(e.Prefix) <= KeyLength {
		key.Prefix = e.Prefix
	}
	return key
}

// CreatedKey is the one answer in which Coder shows a key.
type CreatedKey struct {
	Key
	Value redact.Secret
}

// CreateKey creates a key. If the error is not Certain, the key may exist with its value lost.
func (c *Client) CreateKey(ctx context.Context, name string) (CreatedKey, Budget, error) {
	var entry keyEntry
	header, err := c.do(ctx, call{
		name: "create_key", method: http.MethodPost, path: keysPath, body: map[string]string{"name": name},
		timeout: CreateTimeout, status: http.StatusCreated, decode: into(&entry),
	})
	switch key := entry.key(); {
	case err != nil:
	case entry == keyEntry{}:
		err = errNotCoder
	case key.Name != name || key.ID == "" || key.CreatedAt.IsZero(),
		!LooksLikeKey(entry.Value), !key.Matches(entry.Value):
		err = &Error{Kind: Mismatch, Text: "Coder answered with a key other than the one requested"}
	default:
		return CreatedKey{key, entry.Value}, budgetOf(header), nil
	}
	return CreatedKey{}, budgetOf(header), err
}

// ScanKeys shows visit every key, oldest first, and keeps none. After an error, what visit saw is not the whole list.
// Stamped is true if the answer had Coder's version header.
func (c *Client) ScanKeys(ctx context.Context, visit func(Key)) (stamped bool, _ Budget, _ error) {
	var hasEntry, hasKey bool
	header, err := c.do(ctx, call{
		name: "list_keys", method: http.MethodGet, path: keysPath, status: http.StatusOK, limit: MaxListBytes,
		decode: eachEntry(false, func(entry keyEntry) error {
			key := entry.key()
			hasEntry, hasKey = true, hasKey || (key.ID != "" && key.Prefix != "")
			visit(key)
			return nil
		}),
	})
	stamped = header.Get(versionHeader) != ""
	if err == nil && hasEntry && !hasKey && !stamped {
		err = errNotCoder // Not an odd key, but a list of something else.
	}
	return stamped, budgetOf(header), err
}

// KeyAccepted asks whether a gateway could connect with a key. Coder checks the key before the protocol's version.
// We name none, so no connection is made, and the key gets no heartbeat.
func (c *Client) KeyAccepted(ctx context.Context, key redact.Secret) (bool, error) {
	_, err := c.do(ctx, call{
		name: "check_key", method: http.MethodGet, path: "/ai-gateway/serve", anonymous: true, key: key,
		status: http.StatusSwitchingProtocols,
	})
	if kind := Classify(err).Kind; kind == keyValid || kind == keyInvalid {
		return kind == keyValid, nil
	}
	return false, cmp.Or[error](err, errNotCoder)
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
