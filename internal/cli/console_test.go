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
			line, ok := strings.CutSuffix(out.String(), "   end\n")
			if !ok || strings.ContainsFunc(line, unicode.IsControl) || !utf8.ValidString(line) {
				t.Errorf("%q was printed as %q", cell, out.String())
			}
		}
	}
}

func TestAShellReadsAQuotedWordBack(t *testing.T) {
	words := []string{"plain-1.2", "", "two words", "it's", "$(echo x)", "`echo x`", "a;b", "*", "~", "line\n"}
	for _, word := range words {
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

func TestALineHidesCredentialsAndKeepsNames(t *testing.T) {
	const names = "ck8s-0f0e0d0c0b0a49088706050403020100-7 0f0e0d0c-0b0a-4908-8706-050403020100 " +
		"production-gatewaykeyforeuropewest1 ck8s-cleanup-0f0e0d0c0b0a49088706050403020100"
	var out strings.Builder
	(&console{err: &out}).warnf("%s %q %s", "aB3dE6gH9j-"+strings.Repeat("xY", 11), strings.Repeat("xY", 21)+"z", names)
	if want := `warning: [hidden] "[hidden]" ` + names + "\n"; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}
