package cli

import (
	"os/exec"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"
)

func TestEscapeKeepsTextAndSpellsOutControls(t *testing.T) {
	for text, want := range map[string]string{
		`plain "text", it's Zoë's 鍵`: `plain "text", it's Zoë's 鍵`,
		"\x1b[2Jcleared":             `\x1b[2Jcleared`,
		"one\nerror: forged\r":       `one\nerror: forged\r`,
		"a\tb":                       `a\tb`,
		"\u009b31m":                  `\u009b31m`,
		"right\u202eleft":            `right\u202eleft`,
		"raw\x9bbyte":                "raw\ufffdbyte",
	} {
		if got := escape(text); got != want {
			t.Errorf("escape(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestNoCellCanBreakOutOfItsTable(t *testing.T) {
	for code := range 256 {
		for _, cell := range []string{string([]byte{byte(code)}), string(rune(code))} {
			var out strings.Builder
			(&console{out: &out}).table([][]string{{cell, "end"}})
			if line, ok := strings.CutSuffix(out.String(), "   end\n"); !ok || strings.ContainsFunc(line, unicode.IsControl) || !utf8.ValidString(line) {
				t.Errorf("%q was printed as %q", cell, out.String())
			}
		}
	}
}

func TestAShellReadsAQuotedWordBack(t *testing.T) {
	for _, word := range []string{"plain-1.2", "", "two words", "it's", "$(echo x)", "`echo x`", "a;b", "*", "~", "line\n"} {
		out, err := exec.CommandContext(t.Context(), "sh", "-c", "printf '[%s]' "+shellWord(word)).Output()
		if err != nil || string(out) != "["+word+"]" {
			t.Errorf("%q came back as %q, %v", word, out, err)
		}
	}
}

func TestRelativeTimesPointBothWays(t *testing.T) {
	for offset, want := range map[time.Duration]string{
		29 * 24 * time.Hour: "in 29d",
		59 * time.Minute:    "in 59m",
		0:                   "now",
		-5 * time.Minute:    "5m ago",
	} {
		if got := relative(noon.Add(offset), noon); got != want {
			t.Errorf("relative(%s) = %q, want %q", offset, got, want)
		}
	}
}
