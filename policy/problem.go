package policy

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/hedgerow-dns/hedgerow/policy/internal/textfile"
)

// A Problem is what is wrong with one line of a file.
type Problem struct {
	Line    int    `json:"line"`
	Message string `json:"message"`
}

// A SyntaxError lists all the problems of a file that could be read but is invalid.
type SyntaxError struct {
	File     string
	Problems []Problem
}

// Error returns one line for each problem, as "file:line: message".
func (e *SyntaxError) Error() string {
	lines := make([]string, len(e.Problems))
	for i, p := range e.Problems {
		lines[i] = fmt.Sprintf("%s:%d: %s", e.File, p.Line, p.Message)
	}
	return strings.Join(lines, "\n")
}

// Brief returns the text of err for a log. Of a [*SyntaxError] it lists the
// first few problems and counts the rest.
func Brief(err error) string {
	const shown = 10
	e, ok := errors.AsType[*SyntaxError](err)
	if !ok || len(e.Problems) <= shown {
		return err.Error()
	}
	first := SyntaxError{e.File, e.Problems[:shown]}
	return fmt.Sprintf("%s\n%s: and %d more errors", first.Error(), e.File, len(e.Problems)-shown)
}

// Problems after which the rest of the file is not worth reading.
var (
	errTooMany = fmt.Errorf("more than the limit of %d entries", MaxRules)
	errNotText = errors.New("the line holds NUL bytes: save the file as UTF-8, or as UTF-16 with a byte order mark")
)

var errLongLine = fmt.Errorf("the line is longer than the limit of %d bytes", MaxLineLength)

var errHiddenLine = errors.New("the file mixes line endings, so another line is inside this one: save it with LF or CRLF throughout")

// hidesLine reports whether a comment holds a stray CR or LF followed by an entry,
// which some editors show as a line of its own. starts recognises an entry's first word.
func hidesLine(comment string, starts func(word string) bool) bool {
	for {
		i := strings.IndexAny(comment, "\r\n")
		if i < 0 {
			return false
		}
		comment = comment[i+1:]
		if word, _ := textfile.CutField(comment); starts(word) {
			return true
		}
	}
}

// eachLine calls parse with every line of r, and gathers the errors. The text
// that parse gets is good only until it returns.
func eachLine(file string, r io.Reader, parse func(number int, text string) error) error {
	var problems []Problem
	lines := textfile.NewScanner(r)
	for lines.Scan() {
		text, err := unsafeString(lines.Line), errLongLine
		if !lines.TooLong {
			if err = parse(lines.Number, text); err == nil {
				continue
			}
		}
		if code, _, _ := strings.Cut(text, "#"); strings.Contains(code, "\x00") {
			err = errNotText
		} else if len(problems) == MaxProblems {
			problems = append(problems, Problem{lines.Number, "too many errors: the rest of the file was not read"})
			break
		}
		problems = append(problems, Problem{lines.Number, err.Error()})
		if errors.Is(err, errTooMany) || errors.Is(err, errNotText) {
			break
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	if problems != nil {
		return &SyntaxError{file, problems}
	}
	return nil
}
