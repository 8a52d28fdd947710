package terminal

import (
	"bufio"
	"io"
	"strings"
)

const (
	gutter = 2
	// widestColumn keeps one long cell from pushing every other row off the screen.
	// A longer cell is printed whole and shifts only its own row.
	widestColumn = 60
)

// A Cell is one piece of untrusted text in a Table.
type Cell struct {
	Text  string
	Style Style
	Right bool // align to the right, as for numbers
}

// Text returns a plain cell.
func Text(text string) Cell { return Cell{Text: text} }

// A Table aligns rows in columns, and escapes every cell.
//
// Columns only ever grow, so a stream can call Flush after each batch of rows
// and stay aligned without holding more than that batch.
type Table struct {
	out     *bufio.Writer
	palette Palette
	widths  []int
	rows    [][]Cell
}

// NewTable returns a table that writes to w, under the headings if there are any.
func NewTable(w io.Writer, headings ...string) *Table {
	t := &Table{out: bufio.NewWriter(w), palette: Colors(w)}
	if len(headings) > 0 {
		cells := make([]Cell, len(headings))
		for i, heading := range headings {
			cells[i] = Cell{Text: heading, Style: Bold}
		}
		t.Row(cells...)
	}
	return t
}

// Reserve makes the first columns at least this wide, for rows yet to come.
func (t *Table) Reserve(widths ...int) {
	for column, width := range widths {
		t.widen(column, width)
	}
}

// Row adds a row. Nothing is written until Flush.
func (t *Table) Row(cells ...Cell) {
	row := make([]Cell, len(cells))
	for column, cell := range cells {
		cell.Text = Escape(cell.Text)
		t.widen(column, min(textWidth(cell.Text), widestColumn))
		row[column] = cell
	}
	for len(row) > 0 && row[len(row)-1].Text == "" {
		row = row[:len(row)-1]
	}
	t.rows = append(t.rows, row)
}

func (t *Table) widen(column, width int) {
	if column == len(t.widths) {
		t.widths = append(t.widths, 0)
	}
	t.widths[column] = max(t.widths[column], width)
}

// Flush writes the rows added since the last Flush.
func (t *Table) Flush() error {
	var line []byte
	for _, row := range t.rows {
		line = t.appendRow(line[:0], row)
		if _, err := t.out.Write(line); err != nil {
			return err
		}
	}
	t.rows = t.rows[:0]
	return t.out.Flush()
}

func (t *Table) appendRow(line []byte, row []Cell) []byte {
	pending := 0 // spaces are written only before text, so no line ends in them
	for column, cell := range row {
		padding := max(0, t.widths[column]-textWidth(cell.Text))
		if cell.Right {
			pending, padding = pending+padding, 0
		}
		line = append(line, strings.Repeat(" ", pending)...)
		line = append(line, t.palette.Paint(cell.Style, cell.Text)...)
		pending = padding + gutter
	}
	return append(line, '\n')
}
