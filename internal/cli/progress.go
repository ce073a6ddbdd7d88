package cli

import (
	"fmt"
	"slices"
	"time"
)

// progress shows how far a wait has come. A terminal's lines are redrawn in place; a log gets each new line once.
type progress struct {
	s     *session
	live  bool
	start time.Time
	shown []string
	// rows is how many rows of the terminal the next drawing replaces.
	rows int
}

func (s *session) newProgress() *progress {
	return &progress{s: s, live: terminalWidth(s.err) >= pageWidth, start: s.now()}
}

func (p *progress) show(lines ...string) {
	before := p.shown
	p.shown = lines
	if p.live {
		p.draw(lines)
		return
	}
	for _, line := range lines {
		if !slices.Contains(before, line) {
			p.s.notef("  %s", line)
		}
	}
}

func (p *progress) remind(obstacle string) {
	reminder := fmt.Sprintf("still waiting after %s", p.s.now().Sub(p.start).Round(time.Second))
	if len(p.shown) == 0 || !p.live {
		reminder += " (" + obstacle + ")"
	}
	if p.live {
		p.draw(append(slices.Clone(p.shown), reminder))
	} else {
		p.s.notef("  %s", reminder)
	}
}

func (p *progress) stop() { p.show() }

func (p *progress) draw(lines []string) {
	var screen string
	if p.rows > 0 {
		screen = fmt.Sprintf("\x1b[%dF\x1b[J", p.rows) // Go up, and clear from there.
	}
	p.rows = 0
	for _, line := range lines {
		for _, row := range wrap("  ", line) {
			screen += row + "\n"
			p.rows += 1 + (width(row)-1)/max(terminalWidth(p.s.err), 1)
		}
	}
	_, _ = fmt.Fprint(p.s.err, screen)
}
