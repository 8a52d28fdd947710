package inspect

import (
	"bufio"
	"bytes"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// A head is the lines of an HTTP message up to the blank one, as they were
// spelled. Passing these on, and not what net/http makes of them, keeps the
// order and case of the fields.
type head struct {
	lines   []string
	start   int // where the first line starts
	next    int // where the unfinished line starts
	scanned int // how far that line is known to have no end
}

// scan returns the length of the head. Blank lines ahead of a start line are
// skipped (RFC 9112, section 2.2).
func (h *head) scan(data []byte, hasStartLine bool) int {
	for {
		i := bytes.IndexByte(data[h.scanned:], '\n')
		if i < 0 {
			h.scanned = len(data)
			return 0
		}
		line := h.next
		h.scanned += i + 1
		h.next = h.scanned
		switch {
		case len(trimLineEnd(data[line:h.next])) > 0:
		case line == h.start && hasStartLine:
			h.start = h.next
		default:
			for text := range bytes.Lines(data[h.start:line]) {
				h.lines = append(h.lines, string(trimLineEnd(text)))
			}
			return h.next
		}
	}
}

func trimLineEnd(line []byte) []byte { return bytes.TrimSuffix(line[:len(line)-1], []byte("\r")) }

// take returns the head's bytes and forgets it, since its message may last long.
func (h *head) take() []byte {
	defer func() { h.lines = nil }()
	return h.bytes()
}

// bytes returns the head with CRLF after every line, whatever it came with:
// servers disagree on what a bare LF ends.
func (h *head) bytes() []byte {
	var b []byte
	for _, line := range h.lines {
		b = append(append(b, line...), "\r\n"...)
	}
	return append(b, "\r\n"...)
}

func (h *head) reader() *bufio.Reader {
	b := h.bytes()
	return bufio.NewReaderSize(bytes.NewReader(b), len(b))
}

// values returns the values of every field with the given name.
func (h *head) values(name string) (values []string) {
	for _, line := range h.lines {
		if key, value, _ := strings.Cut(line, ":"); strings.EqualFold(key, name) {
			values = append(values, strings.Trim(value, " \t"))
		}
	}
	return values
}

func (h *head) remove(name string) {
	h.lines = slices.DeleteFunc(h.lines, func(line string) bool {
		key, _, _ := strings.Cut(line, ":")
		return strings.EqualFold(key, name)
	})
}

// markLast says in the head that no message follows it on the connection.
func (h *head) markLast() {
	h.remove("Connection")
	h.lines = append(h.lines, "Connection: close")
}

// checkFields refuses folded lines, space before a colon, control bytes, and
// the spellings with "_" that some servers take for a framing field.
func checkFields(lines []string) error {
	for _, line := range lines {
		name, value, found := strings.Cut(line, ":")
		if !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return Fault("an HTTP header line is malformed")
		}
		if strings.Contains(name, "_") && isRouting(strings.ReplaceAll(name, "_", "-")) {
			return Fault("an HTTP framing header is misspelled")
		}
	}
	return nil
}

// isRouting reports whether a field says where a request goes or where it ends.
func isRouting(name string) bool {
	return strings.EqualFold(name, "Host") ||
		strings.EqualFold(name, "Content-Length") ||
		strings.EqualFold(name, "Transfer-Encoding")
}
