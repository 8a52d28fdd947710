package edit

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/hedgerow-dns/hedgerow/policy/internal/textfile"
)

// A text is a file cut into lines, numbered as the parser numbers them, and all
// that it takes to put the same bytes back.
type text struct {
	lines        []string // each with its ending
	newline      string   // the ending for new lines
	unterminated bool     // the file's last line had no ending
	bom          string   // the byte order mark, if any
	encoding     encoding.Encoding
}

// splitText borrows data, which may be hundreds of megabytes.
func splitText(data []byte) (*text, error) {
	t := &text{newline: "\n", encoding: encoding.Nop}
	for mark, e := range map[string]encoding.Encoding{
		"\xef\xbb\xbf": encoding.Nop,
		"\xff\xfe":     unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		"\xfe\xff":     unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
	} {
		if bytes.HasPrefix(data, []byte(mark)) {
			t.bom, t.encoding = mark, e
		}
	}
	content := data[len(t.bom):]
	if t.encoding != encoding.Nop {
		var err error
		if content, err = t.encoding.NewDecoder().Bytes(content); err != nil {
			return nil, err
		}
	}
	end := string(textfile.NewScanner(bytes.NewReader(data)).End())
	t.lines = strings.SplitAfter(unsafe.String(unsafe.SliceData(content), len(content)), end) //nolint:gosec // Nothing writes to data.
	t.newline = end
	if strings.HasSuffix(t.lines[0], "\r\n") {
		t.newline = "\r\n"
	}
	last := len(t.lines) - 1
	t.unterminated = t.lines[last] != ""
	if t.unterminated {
		t.lines[last] += t.newline
	} else {
		t.lines = t.lines[:last]
	}
	if t.encoding != encoding.Nop {
		if back, err := t.join(t.lines); err != nil || !bytes.Equal(back, data) {
			return nil, errors.New("the file is not valid UTF-16, so an edit would change other lines: save it again from an editor")
		}
	}
	return t, nil
}

// join returns the bytes of a file that has these lines, in t's encoding.
func (t *text) join(lines []string) ([]byte, error) {
	size := 0
	for _, line := range lines {
		size += len(line)
	}
	content := make([]byte, 0, size)
	for _, line := range lines {
		content = append(content, line...)
	}
	if t.unterminated {
		content = cutEnding(content, t.newline)
	}
	var err error
	if t.encoding != encoding.Nop {
		content, err = t.encoding.NewEncoder().Bytes(content)
	}
	return slices.Insert(content, 0, []byte(t.bom)...), err
}

// cutEnding drops the ending of the last line, unless the line would go with it.
func cutEnding(content []byte, newline string) []byte {
	rest, ok := bytes.CutSuffix(content, []byte(newline))
	if !ok {
		rest = bytes.TrimSuffix(content, []byte("\n"))
	}
	if len(rest) == 0 || rest[len(rest)-1] == newline[len(newline)-1] {
		return content
	}
	return rest
}

func isComment(line string) bool { return strings.HasPrefix(textfile.Trim(line), "#") }

// allBlank reports whether a server would refuse to reload a file of these lines.
func allBlank(lines []string) bool {
	return !slices.ContainsFunc(lines, func(line string) bool { return textfile.Trim(line) != "" })
}

// A layout is a line taken apart, so that one part can change alone.
type layout struct {
	indent, code, padding, comment, ending string // comment includes its #
}

// layoutOf takes apart a line whose comment, as the parser read it, is known.
// Looking for the first # would not do: a quoted value may hold one.
func layoutOf(line, comment string) layout {
	var l layout
	body := strings.TrimRight(line, "\r\n")
	l.ending = line[len(body):]
	before := strings.TrimSuffix(strings.TrimRightFunc(body, textfile.IsSpace), comment)
	if before, ok := strings.CutSuffix(strings.TrimRightFunc(before, textfile.IsSpace), "#"); ok {
		body, l.comment = before, body[len(before):]
	}
	l.code = textfile.Trim(body)
	l.indent, l.padding, _ = strings.Cut(body, l.code)
	return l
}

// setCode replaces the code, and keeps any comment in its column.
func (l *layout) setCode(code string) {
	const narrowest = 2
	if l.comment != "" && strings.Trim(l.padding, " ") == "" && len(code) != len(l.code) {
		l.padding = strings.Repeat(" ", max(len(l.code)+len(l.padding)-len(code), narrowest))
	}
	l.code = code
}

func (l *layout) setComment(comment string) {
	switch {
	case comment == "":
		l.padding, l.comment = "", ""
	case l.comment == "":
		l.padding, l.comment = "  ", "# "+comment
	default:
		l.comment = "# " + comment
	}
}

// String puts the line together. It gives up the alignment of one that would be too long.
func (l layout) String() string {
	line := l.indent + l.code + l.padding + l.comment
	if len(line) > textfile.MaxLineLength {
		line = l.code + " " + l.comment
	}
	return line + l.ending
}
