package cli

import (
	"os/exec"
	"strings"
	"testing"
	"time"
	"unicode"

	"pgregory.net/rapid"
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
	rapid.Check(t, func(t *rapid.T) {
		var out strings.Builder
		cell := string(rapid.SliceOf(rapid.Byte()).Draw(t, "cell"))
		(&console{out: &out}).table([][]string{{cell, "end"}})
		line, ok := strings.CutSuffix(out.String(), "   end\n")
		if !ok || strings.ContainsFunc(line, unicode.IsControl) {
			t.Fatalf("printed %q", out.String())
		}
	})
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
