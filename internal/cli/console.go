package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/util/duration"
)

// console is all that the CLI shows and asks. Results go to standard output; progress, warnings and questions go to
// standard error. Every line is escaped, because names and messages come from Coder and from other people.
type console struct {
	in       *os.File
	out, err io.Writer
	format   string // json, yaml, or empty for prose
}

// prose is where results in words go: out of the way when standard output carries data.
func (c *console) prose() io.Writer {
	if c.format != "" {
		return c.err
	}
	return c.out
}

func (c *console) printf(format string, args ...any) { writeLine(c.prose(), format, args...) }
func (c *console) warnf(format string, args ...any)  { c.notef("warning: "+format, args...) }

// notef gives a log one line for each note. A terminal, which would break it inside a word, gets a paragraph.
func (c *console) notef(format string, args ...any) {
	if terminalWidth(c.err) >= pageWidth {
		(&console{out: c.err}).paragraph(plain, "", format, args...)
	} else {
		writeLine(c.err, format, args...)
	}
}

func writeLine(w io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintln(w, escape(hideCredentials(fmt.Sprintf(format, args...))))
}

// interactive reports whether a person can be asked.
func (c *console) interactive() bool { return term.IsTerminal(int(c.in.Fd())) }

// ask returns a person's answer in lower case. It is empty at the end of input, and after an interrupt.
func (c *console) ask(ctx context.Context, prompt string) string {
	_, _ = io.WriteString(c.err, escape(prompt)+" ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(c.in).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		return answer
	case <-ctx.Done():
		c.notef("")
		return ""
	}
}

// confirm returns nil only if a person at a terminal agrees.
func (c *console) confirm(ctx context.Context, consequences []string) error {
	if !c.interactive() {
		return failf(exitUnconfirmed,
			"%s There is no terminal to ask on, so nothing was changed; pass --yes to go ahead.",
			strings.Join(consequences, " "))
	}
	for _, consequence := range consequences {
		c.notef("%s", consequence)
	}
	if answer := c.ask(ctx, "Go ahead? [y/N]"); answer != "y" && answer != "yes" {
		return failf(exitUnconfirmed, "not confirmed; nothing was changed")
	}
	return nil
}

// escape spells out every hidden character.
func escape(text string) string {
	if !strings.ContainsFunc(text, isHidden) {
		return strings.ToValidUTF8(text, "\ufffd")
	}
	var escaped strings.Builder
	for _, r := range text {
		if !isHidden(r) {
			escaped.WriteRune(r)
		} else {
			escaped.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return escaped.String()
}

var harmless = regexp.MustCompile(`^[\w./:=@+-]+$`)

// shellWord quotes a word of a suggested command, so that pasting it runs nothing else.
func shellWord(word string) string {
	if harmless.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// relative says how far t is from now, such as "in 29d" or "5m ago".
func relative(t, now time.Time) string {
	if t.Sub(now).Abs() < time.Second {
		return "now" // The operator rounds some times up.
	}
	if t.After(now) {
		return "in " + duration.HumanDuration(t.Sub(now))
	}
	return duration.HumanDuration(now.Sub(t)) + " ago"
}

// count returns "1 key" or "2 keys".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

func listOrNone(names []string) string {
	if len(names) == 0 {
		return "none"
	}
	return strings.Join(names, ", ")
}

// span writes a duration as the flags take it, such as "30d" or "1h30m".
func span(d time.Duration) string { return model.Duration(d).String() }
