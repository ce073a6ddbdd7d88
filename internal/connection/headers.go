package connection

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"unicode"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/redact"
)

const maxHeaders = 16 << 10

var headerName = regexp.MustCompile(`^[0-9A-Za-z_.-]+$`)

// parseHeaders returns one Name=value for each line. Its errors give a line's number and not its name,
// because in a line without a name the value stands in its place.
func parseHeaders(value []byte) (redact.Secret, error) {
	text := decode(value)
	if len(text) > maxHeaders {
		return "", fmt.Errorf("%q is longer than %d KiB", v1alpha1.HeadersData, maxHeaders>>10)
	}
	var headers []string
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		if line = unquote(line); line == "" || line[0] == '#' {
			continue
		}
		name, value, _ := strings.Cut(line, "=")
		name, value = http.CanonicalHeaderKey(unquote(name)), unquote(value)
		var problem string
		switch {
		case !headerName.MatchString(name) || strings.Trim(value, "=") == "":
			problem = "is not Name=value"
		case strings.ContainsFunc(value, func(r rune) bool { return r != '\t' && !unicode.IsPrint(r) }):
			problem = "has a control character in its value"
		case coder.IsReservedHeader(name):
			problem = "would override the operator's own " + name + " header; remove it"
		case name == "Cookie" && strings.Contains(value, "coder_session_token="):
			problem = "would override the token with Coder's session cookie; remove that cookie"
		default:
			headers = append(headers, name+"="+value)
			continue
		}
		return "", fmt.Errorf("%q line %d %s", v1alpha1.HeadersData, i+1, problem)
	}
	return redact.Secret(strings.Join(headers, "\n")), nil
}

// unquote removes white space, and quotes that enclose all of the text. Any other quote is part of a value.
func unquote(text string) string {
	for {
		text = strings.TrimFunc(text, isBlank)
		isQuoted := len(text) > 1 && (text[0] == '"' || text[0] == '\'') &&
			strings.IndexByte(text[1:], text[0]) == len(text)-2
		if !isQuoted {
			return text
		}
		text = text[1 : len(text)-1]
	}
}
