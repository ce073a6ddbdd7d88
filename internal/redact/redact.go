// Package redact keeps keys and tokens out of everything that people or logs can see.
package redact

import (
	"encoding/base64"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"
)

const (
	mask = "[redacted]"
	// fragment is the shortest run of a secret's characters that Text hides. A token's ID has 10.
	fragment = 8
	maxText  = 400
)

// Secret is a key, a token, or a part of one. It prints and marshals as a mask; only a conversion reveals it.
type Secret string

// Format implements fmt.Formatter, for every verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, mask) }

// MarshalText implements encoding.TextMarshaler.
func (Secret) MarshalText() ([]byte, error) { return []byte(mask), nil }

var word = regexp.MustCompile(`[0-9A-Za-z+/]{8,}=*`)

// Text makes text from another system fit for a message: one short printable line,
// without any word that shares a fragment with one of the secrets, plain or in base64.
func Text(text string, secrets ...Secret) string {
	text = word.ReplaceAllStringFunc(text, func(w string) string {
		for _, secret := range secrets {
			if overlaps(w, string(secret)) || overlaps(w, base64.StdEncoding.EncodeToString([]byte(secret))) {
				return mask
			}
		}
		return w
	})
	runes := []rune(strings.Map(printable, text))
	if len(runes) > maxText {
		return string(runes[:maxText]) + "…"
	}
	return string(runes)
}

func overlaps(text, secret string) bool {
	text, secret = strings.ToLower(text), strings.ToLower(secret)
	for i := 0; i+fragment <= len(text); i++ {
		if strings.Contains(secret, text[i:i+fragment]) {
			return true
		}
	}
	return false
}

func printable(r rune) rune {
	if unicode.IsPrint(r) {
		return r
	}
	return ' '
}
