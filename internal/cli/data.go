package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"
	kubejson "k8s.io/apimachinery/pkg/util/json"
)

// Data is escaped as prose is, but in each format's own way, so that a parser gets the original text back.

func (c *console) addOutputFlag(cmd *cobra.Command) {
	addChoiceFlag(cmd, &c.format, "output", "o", "Print the result as data", "json", "yaml")
}

// data prints value in the format that -o asks for, if any.
func (c *console) data(value any) error {
	encode := map[string]func(any) ([]byte, error){"json": toJSON, "yaml": toYAML}[c.format]
	if encode == nil {
		return nil
	}
	text, err := encode(value)
	if err == nil {
		_, err = c.out.Write(text)
	}
	if err != nil {
		return fmt.Errorf("printing %s: %w", c.format, err)
	}
	return nil
}

func toJSON(value any) ([]byte, error) {
	text, err := json.MarshalIndent(value, "", "    ")
	return spellOut(append(text, '\n'), func(r rune) (escaped string) {
		for _, unit := range utf16.Encode([]rune{r}) {
			escaped += fmt.Sprintf(`\u%04x`, unit)
		}
		return escaped
	}), err
}

func toYAML(value any) ([]byte, error) {
	var document any
	text, err := json.Marshal(value)
	if err == nil {
		err = kubejson.Unmarshal(text, &document)
	}
	var out bytes.Buffer
	if err == nil {
		encoder := yaml.NewEncoder(&out)
		encoder.SetIndent(2)
		encoder.CompactSeqIndent()
		err = encoder.Encode(withQuotes(document))
	}
	return spellOut(out.Bytes(), func(r rune) string { return fmt.Sprintf(`\U%08X`, r) }), err
}

// quoted is a YAML string in double quotes, the only kind that can hold an escape.
type quoted string

func (q quoted) MarshalYAML() (any, error) {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: string(q)}, nil
}

// withQuotes marks the strings of a decoded JSON document that need an escape.
func withQuotes(value any) any {
	switch value := value.(type) {
	case string:
		if strings.ContainsFunc(value, isHidden) {
			return quoted(value)
		}
	case []any:
		for i, item := range value {
			value[i] = withQuotes(item)
		}
	case map[string]any:
		fields := make(map[any]any, len(value))
		for name, field := range value {
			fields[withQuotes(name)] = withQuotes(field)
		}
		return fields
	}
	return value
}

// spellOut replaces the hidden characters that an encoder has left in its quoted strings.
func spellOut(text []byte, spell func(rune) string) []byte {
	out := make([]byte, 0, len(text))
	for {
		i := bytes.IndexFunc(text, func(r rune) bool { return r > '~' && isHidden(r) })
		if i < 0 {
			return append(out, text...)
		}
		r := bytes.Runes(text[i:min(i+4, len(text))])[0]
		out, text = append(append(out, text[:i]...), spell(r)...), text[i+len(string(r)):]
	}
}

// isHidden reports whether a terminal would obey or hide a character: a control, a line break, a direction mark.
func isHidden(r rune) bool { return !unicode.IsGraphic(r) }
