package cli

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestDataHasNoHiddenCharacterAndReadsBack(t *testing.T) {
	fields := map[string]string{"on": "yes", "y": "1e3", "null": "~", "time": "2027-03-01T12:00:00Z"}
	fields["鍵"] = "Zoë 🔑"
	runes := []rune{0x2028, 0x2029, 0x202e, 0x200b, 0xfeff, 0xfffe, 0xffff, 0xe000, 0xe0041, 0x10ffff}
	for r := range rune(0x100) {
		runes = append(runes, r)
	}
	for _, r := range runes {
		fields["name "+string(r)] = string(r) + ` "a" \` + string(r)
	}
	for _, format := range []string{"json", "yaml"} {
		var out strings.Builder
		if err := (&console{out: &out, format: format}).data(fields); err != nil {
			t.Fatalf("%s: %v", format, err)
		}
		if i := strings.IndexFunc(strings.ReplaceAll(out.String(), "\n", ""), isHidden); i >= 0 {
			t.Errorf("%s has a hidden character: %q", format, out.String())
		}
		if back, err := readBack(format, out.String()); err != nil || !maps.Equal(back, fields) {
			t.Errorf("%s reads back as %q, %v", format, back, err)
		}
	}
}

func readBack(format, text string) (fields map[string]string, err error) {
	if format == "json" {
		err = json.Unmarshal([]byte(text), &fields)
	} else {
		err = yaml.Unmarshal([]byte(text), &fields)
	}
	return fields, err
}
