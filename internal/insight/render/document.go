package render

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/hedgerow-dns/hedgerow/internal/terminal"
)

// A Document lays out headings, sentences and tables, as text for a terminal or
// as Markdown. It escapes everything that it is given.
type Document struct {
	w        io.Writer
	markdown bool
	started  bool
	err      error
}

// NewDocument returns a document that is written to w as it is made.
func NewDocument(w io.Writer, markdown bool) *Document { return &Document{w: w, markdown: markdown} }

// block starts a paragraph.
func (d *Document) block(text string) {
	if d.started {
		text = "\n" + text
	}
	d.started = true
	if d.err == nil {
		_, d.err = io.WriteString(d.w, text)
	}
}

func (d *Document) sentence(format string, args ...any) {
	text := terminal.Escape(fmt.Sprintf(format, args...))
	if d.markdown {
		text = markdownText(text)
	}
	d.block(text + "\n")
}

// table writes a titled table, or nothing if it has no rows.
func (d *Document) table(title string, headings []string, rows [][]terminal.Cell) {
	if len(rows) == 0 {
		return
	}
	if d.markdown {
		d.block("### " + markdownText(terminal.Escape(title)) + "\n\n")
	} else {
		d.block(terminal.Colors(d.w).Paint(terminal.Bold, terminal.Escape(title)) + "\n")
	}
	head := make([]terminal.Cell, len(headings))
	for i, heading := range headings {
		head[i] = terminal.Cell{Text: heading, Style: terminal.Dim, Right: rows[0][i].Right}
	}
	write := textTable
	if d.markdown {
		write = markdownTable
	}
	if d.err == nil {
		d.err = write(d.w, head, rows)
	}
}

func textTable(w io.Writer, head []terminal.Cell, rows [][]terminal.Cell) error {
	for i := range head {
		head[i].Text = strings.ToUpper(head[i].Text)
	}
	table := terminal.NewTable(w)
	table.Row(head...)
	for _, row := range rows {
		table.Row(row...)
	}
	return table.Flush()
}

func markdownTable(w io.Writer, head []terminal.Cell, rows [][]terminal.Cell) error {
	out := bufio.NewWriter(w)
	for _, cell := range head {
		fmt.Fprintf(out, "| %s ", markdownText(terminal.Escape(cell.Text)))
	}
	fmt.Fprintln(out, "|")
	for _, cell := range head {
		rule := "|---"
		if cell.Right {
			rule = "|--:"
		}
		fmt.Fprint(out, rule)
	}
	fmt.Fprintln(out, "|")
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprintf(out, "| %s ", markdownCell(terminal.Escape(cell.Text)))
		}
		fmt.Fprintln(out, "|")
	}
	return out.Flush()
}

// markdownCell puts whatever is not plainly words in a code span. Backslashes
// would not do: GitHub makes links of host names, and mentions of @names.
func markdownCell(text string) string {
	if !slices.ContainsFunc([]rune(text), func(r rune) bool { return r <= '~' && !strings.ContainsRune(plainInCell, r) }) {
		return text
	}
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	if len(fence) > 1 {
		text = " " + text + " "
	}
	// A backslash of the text's own must not cancel the one that guards a pipe.
	return fence + strings.NewReplacer(`\|`, `\ \|`, "|", `\|`).Replace(text) + fence
}

const plainInCell = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 ,-:="

func markdownText(text string) string {
	var b strings.Builder
	for _, r := range text {
		if strings.ContainsRune("\\`*_[]<>|&~$", r) {
			b.WriteByte('\\')
		}
		b.WriteRune(r)
	}
	return b.String()
}
