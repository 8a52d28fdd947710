package terminal

import (
	"fmt"
	"io"
	"strings"
	"time"
)

const (
	// redrawEvery is also the wait before the first drawing, so quick jobs show nothing.
	redrawEvery = 200 * time.Millisecond
	barColumns  = 24
	clearLine   = "\r\x1b[K"
)

// Progress draws a bar on a terminal while a long job runs, and nothing
// anywhere else.
type Progress struct {
	label string
	out   io.Writer // nil when there is nothing to draw on
	next  time.Time
	drawn bool
}

// NewProgress returns a bar for w, which is usually standard error.
func NewProgress(w io.Writer, label string) *Progress {
	p := &Progress{label: Escape(label), next: time.Now().Add(redrawEvery)}
	if IsTerminal(w) {
		p.out = w
	}
	return p
}

// Update says what share of the job is done, from 0 to 1.
func (p *Progress) Update(share float64) {
	if p.out == nil || time.Now().Before(p.next) {
		return
	}
	p.next, p.drawn = time.Now().Add(redrawEvery), true
	share = min(1, max(0, share))
	filled := int(share * barColumns)
	fmt.Fprintf(p.out, "%s%s %s%s %3.0f%%", clearLine, p.label,
		strings.Repeat("█", filled), strings.Repeat("░", barColumns-filled), share*100)
}

// Done erases the bar for good. Call it before printing results.
func (p *Progress) Done() {
	if p.drawn {
		fmt.Fprint(p.out, clearLine)
	}
	p.out, p.drawn = nil, false
}
