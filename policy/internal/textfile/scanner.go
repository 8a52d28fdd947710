package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxLineLength is the most bytes that a line may hold, without its ending.
const MaxLineLength = 4096

const bufferSize = 32 << 10

// Decode returns r as UTF-8 if it starts with a byte order mark, and as it is otherwise.
func Decode(r io.Reader) io.Reader {
	return transform.NewReader(bufio.NewReaderSize(Limit(r), bufferSize), unicode.BOMOverride(transform.Nop))
}

// A Scanner reads a file line by line, in constant memory.
type Scanner struct {
	Line    []byte // without its ending; good until the next Scan
	Number  int    // from 1
	TooLong bool   // the line passes MaxLineLength, and Line is empty

	r   *bufio.Reader
	end byte
	err error
}

// NewScanner returns a Scanner on the text that [Decode] makes of r.
func NewScanner(r io.Reader) *Scanner {
	s := &Scanner{r: bufio.NewReaderSize(Decode(r), bufferSize), end: '\n'}
	head, err := s.r.Peek(bufferSize)
	if !errors.Is(err, io.EOF) {
		s.err = err
	}
	if bytes.IndexByte(head, '\n') < 0 && bytes.IndexByte(head, '\r') >= 0 {
		s.end = '\r'
	}
	return s
}

// End returns the byte that ends a line: LF, or CR in a file that uses no LF.
func (s *Scanner) End() byte { return s.end }

// Scan moves to the next line, and reports whether there is one.
func (s *Scanner) Scan() bool {
	if s.err != nil {
		return false
	}
	s.Line, s.err = s.r.ReadSlice(s.end)
	s.TooLong = false
	for s.err != nil && errors.Is(s.err, bufio.ErrBufferFull) {
		s.TooLong = true
		_, s.err = s.r.ReadSlice(s.end)
	}
	if len(s.Line) == 0 || s.Err() != nil {
		return false
	}
	s.Number++
	n := len(s.Line)
	for n > 0 && (s.Line[n-1] == '\n' || s.Line[n-1] == '\r') {
		n--
	}
	if s.TooLong || n > MaxLineLength {
		s.TooLong, n = true, 0
	}
	s.Line = s.Line[:n]
	return true
}

// Err returns the error that ended the scan early, if any.
func (s *Scanner) Err() error {
	if s.err == nil || errors.Is(s.err, io.EOF) {
		return nil
	}
	return s.err
}
