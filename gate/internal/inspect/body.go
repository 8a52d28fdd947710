package inspect

import (
	"bytes"
	"strconv"
	"strings"
)

// A Body is the length of an HTTP body in bytes, or one of the constants below.
type Body int64

// Bodies with no stated length.
const (
	NoBody     Body = 0
	Chunked    Body = -1
	UntilClose Body = -2
)

// maxChunkLine is the longest line that may announce a chunk, as in net/http.
const maxChunkLine = 4096

// A Chunk is the line that announces a chunk of a body.
type Chunk struct {
	Size int64 // zero for the last

	scanned int
}

// Parse returns the length of the line.
func (c *Chunk) Parse(data []byte) (int, error) {
	i := bytes.IndexByte(data[c.scanned:], '\n')
	if i < 0 {
		c.scanned = len(data)
		if c.scanned > maxChunkLine {
			return 0, Fault("a chunk's size line is too long")
		}
		return 0, nil
	}
	n := c.scanned + i + 1
	digits, _, _ := bytes.Cut(data[:n], []byte(";"))
	size, err := strconv.ParseUint(string(bytes.TrimRight(digits, " \t\r\n")), 16, 63)
	if err != nil {
		return 0, Fault("a chunk's size is malformed")
	}
	c.Size = int64(size)
	return n, nil
}

// AppendLine appends the line in the one form that all servers read alike: with
// no extensions, padding or leading zeros.
func (c *Chunk) AppendLine(b []byte) []byte {
	return append(strconv.AppendInt(b, c.Size, 16), "\r\n"...)
}

// ParseChunkEnd returns the length of the line break that follows a chunk.
func ParseChunkEnd(data []byte) (int, error) {
	switch {
	case len(data) < 2:
		return 0, nil
	case string(data[:2]) != "\r\n":
		return 0, Fault("a chunk is longer than its stated size")
	}
	return 2, nil
}

// A Trailer is the fields, usually none, and the blank line after the last chunk.
type Trailer struct{ head head }

// Parse returns the length of the trailer.
func (t *Trailer) Parse(data []byte) (int, error) {
	n := t.head.scan(data, false)
	if n == 0 {
		return 0, nil
	}
	for _, line := range t.head.lines {
		if name, _, _ := strings.Cut(line, ":"); isRouting(name) {
			return 0, Fault("a trailer holds a field that belongs in the head")
		}
	}
	return n, checkFields(t.head.lines)
}

// Bytes returns the trailer to pass on.
func (t *Trailer) Bytes() []byte { return t.head.bytes() }
