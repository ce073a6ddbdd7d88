// Package redact keeps keys and tokens out of everything that people or logs can see.
package redact

import (
	"encoding/base64"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const (
	mask = "[redacted]"
	// fragment is the shortest run of a secret's characters that Text hides. A token's ID has 10.
	fragment = 8
	// minSecret keeps a header value like "1" from hiding a version number.
	minSecret = 4
	maxText   = 400
)

// Secret is a key, a token, a header's value, or a part of one. It prints and marshals as a mask;
// only a conversion reveals it.
type Secret string

// Format implements fmt.Formatter, for every verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, mask) }

// MarshalText implements encoding.TextMarshaler.
func (Secret) MarshalText() ([]byte, error) { return []byte(mask), nil }

var word = regexp.MustCompile(`[\pL\pN+/]+=*`)

// Text makes text from another system fit for a message: one short printable line,
// without any word that shares a fragment with one of the secrets, plain or in base64.
func Text(text string, secrets ...Secret) string {
	hidden := make([]bool, len(text))
	for _, secret := range secrets {
		if len(secret) >= minSecret {
			markEchoes(hidden, text, string(secret))
			markEchoes(hidden, text, base64.StdEncoding.EncodeToString([]byte(secret)))
		}
	}
	var kept strings.Builder
	end := 0
	for _, w := range word.FindAllStringIndex(text, -1) {
		if slices.Contains(hidden[w[0]:w[1]], true) {
			kept.WriteString(text[end:w[0]] + mask)
			end = w[1]
		}
	}
	text = kept.String() + text[end:]
	runes := []rune(strings.Map(printable, text))
	if len(runes) > maxText {
		return string(runes[:maxText]) + "…"
	}
	return string(runes)
}

// markEchoes marks each fragment of a secret in text, in either case. A short secret is its own only fragment.
func markEchoes(hidden []bool, text, secret string) {
	secret, size := strings.ToLower(secret), min(fragment, len(secret))
	for i := 0; i+size <= len(text); i++ {
		if strings.Contains(secret, strings.ToLower(text[i:i+size])) {
			for j := range size {
				hidden[i+j] = true
			}
		}
	}
}

func printable(r rune) rune {
	if unicode.IsPrint(r) {
		return r
	}
	return ' '
}
