package terminal

import (
	"strings"
	"testing"
	"time"
)

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		`plain "text" a\046b`: `plain "text" a\046b`,
		"許可\u3000\ufffd":      "許可\u3000\ufffd",
		"\x1b[2J\r\n\t\x7f":   `\x1b[2J\r\n\t\x7f`,
		"\u009b\u202e\u2028":  `\u009b\u202e\u2028`,
		"a\xff\xe8\xa8":       `a\xff\xe8\xa8`,
	} {
		if got := Escape(text); got != want {
			t.Errorf("Escape(%q) = %s, want %s", text, got, want)
		}
	}
	if got := EscapeLines("a\r\nb"); got != "a\\r\nb" {
		t.Errorf("EscapeLines = %q", got)
	}
}

func TestTableAlignsEscapesAndKeepsWidths(t *testing.T) {
	var out strings.Builder
	table := NewTable(&out, "NAME", "HITS", "NOTE")
	table.Row(Cell{Text: "許可する", Style: Green}, Cell{Text: "7", Right: true}, Text("\x1b[2J"))
	table.Row(Text("e\u0301"), Text("1"), Text(""))
	if err := table.Flush(); err != nil {
		t.Fatal(err)
	}
	table.Row(Text("later"), Text("2"))
	if err := table.Flush(); err != nil {
		t.Fatal(err)
	}
	want := "NAME      HITS  NOTE\n" +
		"許可する     7  \\x1b[2J\n" +
		"e\u0301         1\n" +
		"later     2\n"
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}

func TestPaint(t *testing.T) {
	if got := (Palette{on: true}).Paint(Red, "block"); got != "\x1b[31mblock\x1b[0m" {
		t.Errorf("got %q", got)
	}
}

func TestProgressDrawsOnlyOnATerminal(t *testing.T) {
	for _, terminal := range []bool{false, true} {
		var out strings.Builder
		bar := NewProgress(&out, "reading")
		bar.next = time.Time{}
		if terminal {
			bar.out = &out
		}
		bar.Update(0.5)
		bar.Done()
		if drew := strings.HasSuffix(out.String(), " 50%"+clearLine); drew != terminal {
			t.Errorf("terminal %v: wrote %q", terminal, &out)
		}
	}
}
