package terminal

import (
	"io"
	"os"

	"golang.org/x/term"
)

// Style is the look of a piece of text, as an ECMA-48 graphic rendition.
type Style string

// The styles. Only the basic colours are used, so the user's theme decides how they look.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

// IsTerminal reports whether w is a terminal that understands escape sequences.
func IsTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && os.Getenv("TERM") != "dumb" && term.IsTerminal(int(file.Fd()))
}

// A Palette paints text for one destination. The zero value adds no colour.
type Palette struct{ on bool }

// Colors returns the palette for w: coloured on a terminal, unless NO_COLOR is set.
func Colors(w io.Writer) Palette {
	return Palette{on: IsTerminal(w) && os.Getenv("NO_COLOR") == ""}
}

// Paint returns text in the given style. It does not escape text.
func (p Palette) Paint(style Style, text string) string {
	if !p.on || style == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}
