package cli

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"
)

const (
	pageWidth = 80
	columnGap = 3
)

// tone is a line's colour, as the terminal's code for it. Colour never says anything that the words do not.
type tone string

const (
	plain   tone = ""
	good    tone = "32"
	caution tone = "33"
	urgent  tone = "1;31"
)

func toneIf(condition bool, t tone) tone {
	if condition {
		return t
	}
	return plain
}

// terminalWidth returns 0 unless w is a terminal that obeys escape sequences.
func terminalWidth(w io.Writer) int {
	file, ok := w.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return 0
	}
	columns, _, _ := term.GetSize(int(file.Fd())) // What is no terminal has no size.
	return columns
}

// paint writes a line that is escaped already.
func paint(w io.Writer, t tone, line string) {
	if t != plain && os.Getenv("NO_COLOR") == "" && terminalWidth(w) > 0 {
		line = "\x1b[" + string(t) + "m" + line + "\x1b[0m"
	}
	_, _ = io.WriteString(w, line+"\n")
}

// paragraph prints a text within 80 columns. The label, such as "Next step: " or "  ", also sets the indent.
func (c *console) paragraph(t tone, label, format string, args ...any) {
	for _, line := range wrap(label, fmt.Sprintf(format, args...)) {
		paint(c.prose(), t, line)
	}
}

// word is what wrap never breaks. That includes a `command`, so that it can be pasted.
var word = regexp.MustCompile("(?:`[^`]*`|[^ ])+")

// wrap returns escaped lines. Only a single word can make one too long.
func wrap(label, text string) (lines []string) {
	line := escape(label)
	indent, fresh := width(line), true
	for _, next := range word.FindAllString(escape(hideCredentials(text)), -1) {
		switch {
		case fresh && width(line+next) <= pageWidth:
			line += next
		case !fresh && width(line+next) < pageWidth:
			line += " " + next
		default:
			if line = strings.TrimRight(line, " "); line != "" {
				lines = append(lines, line)
			}
			// A long word gives up the indent before it gives up the page.
			line = strings.Repeat(" ", max(min(indent, pageWidth-width(next)), 0)) + next
		}
		fresh = false
	}
	return append(lines, line)
}

// table prints rows in aligned columns. The tones, if any, go with the rows of the same index.
func (c *console) table(rows [][]string, tones ...tone) {
	var text strings.Builder
	flush := func() { _, _ = io.WriteString(c.prose(), text.String()); text.Reset() }
	for i, line := range align(rows) {
		if i < len(tones) && tones[i] != plain {
			flush()
			paint(c.prose(), tones[i], line)
		} else {
			text.WriteString(line + "\n")
		}
	}
	flush()
}

// wideTable is for rows of which no column can be spared. A terminal that is too narrow gets a block for each row.
func (c *console) wideTable(rows [][]string) {
	columns := terminalWidth(c.prose())
	if columns == 0 || !slices.ContainsFunc(align(rows), func(line string) bool { return width(line) > columns }) {
		c.table(rows)
		return
	}
	var blocks [][]string
	for _, row := range rows[1:] {
		for i, cell := range row {
			if cell != none {
				blocks = append(blocks, []string{rows[0][i], cell})
			}
		}
		blocks = append(blocks, nil)
	}
	c.table(blocks[:len(blocks)-1])
}

// fitted drops columns from the right until a table fits the page, but keeps the first few.
func fitted(rows [][]string, keep int) [][]string {
	columns, total := 0, -columnGap
	for _, w := range columnWidths(rows) {
		if total += columnGap + w; columns >= keep && total > pageWidth {
			break
		}
		columns++
	}
	narrowed := make([][]string, len(rows))
	for i, row := range rows {
		narrowed[i] = row[:columns]
	}
	return narrowed
}

// align returns escaped lines.
func align(rows [][]string) []string {
	widths, lines := columnWidths(rows), make([]string, len(rows))
	for r, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			cell = escape(cell)
			line.WriteString(cell + strings.Repeat(" ", widths[i]-width(cell)+columnGap))
		}
		lines[r] = strings.TrimRight(line.String(), " ")
	}
	return lines
}

func columnWidths(rows [][]string) (widths []int) {
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], width(escape(cell)))
		}
	}
	return widths
}

func capitalized(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

func width(text string) int { return utf8.RuneCountInString(text) }
