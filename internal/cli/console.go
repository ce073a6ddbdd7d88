package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/prometheus/common/model"
	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/yaml"
)

// console is all that the CLI shows and asks. Results go to standard output; progress, warnings and questions go to
// standard error. Every line is escaped, because names and messages come from Coder and from other people.
type console struct {
	in       *os.File
	out, err io.Writer
	format   string // json, yaml, or empty for prose
}

func (c *console) addOutputFlag(cmd *cobra.Command) {
	addChoiceFlag(cmd, &c.format, "output", "o", "Print the result as data", "json", "yaml")
}

// prose is where results in words go: out of the way when standard output carries data.
func (c *console) prose() io.Writer {
	if c.format != "" {
		return c.err
	}
	return c.out
}

func (c *console) printf(format string, args ...any) { writeLine(c.prose(), format, args...) }
func (c *console) notef(format string, args ...any)  { writeLine(c.err, format, args...) }
func (c *console) warnf(format string, args ...any)  { c.notef("warning: "+format, args...) }

func writeLine(w io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintln(w, escape(hideCredentials(fmt.Sprintf(format, args...))))
}

// table prints rows in aligned columns.
func (c *console) table(rows [][]string) {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = escape(cell)
		}
		_, _ = io.WriteString(columns, strings.Join(cells, "\t")+"\n")
	}
	_ = columns.Flush() // A strings.Builder does not fail.
	_, _ = io.WriteString(c.prose(), text.String())
}

// data prints value in the format that -o asks for, if any.
func (c *console) data(value any) error {
	if c.format == "" {
		return nil
	}
	text, err := json.MarshalIndent(value, "", "    ")
	text = append(text, '\n')
	if err == nil && c.format == "yaml" {
		text, err = yaml.JSONToYAML(text)
	}
	if err == nil {
		_, err = c.out.Write(text)
	}
	if err != nil {
		return fmt.Errorf("printing %s: %w", c.format, err)
	}
	return nil
}

// confirm returns nil only if a person at a terminal agrees.
func (c *console) confirm(ctx context.Context, consequences []string) error {
	if !term.IsTerminal(int(c.in.Fd())) {
		return failf(exitUnconfirmed, "%s There is no terminal to ask on, so nothing was changed; pass --yes to go ahead.",
			strings.Join(consequences, " "))
	}
	for _, consequence := range consequences {
		c.notef("%s", consequence)
	}
	_, _ = io.WriteString(c.err, "Go ahead? [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(c.in).ReadString('\n') // The end of input is a no.
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
		c.notef("")
	}
	return failf(exitUnconfirmed, "not confirmed; nothing was changed")
}

// escape spells out every character that a terminal would obey or hide: controls, line breaks, direction marks.
func escape(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			escaped.WriteRune(r)
		} else {
			escaped.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return escaped.String()
}

// shellWord quotes a word of a suggested command, so that pasting it runs nothing else.
func shellWord(word string) string {
	if plain, _ := regexp.MatchString(`^[\w./:=@+-]+$`, word); plain {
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
