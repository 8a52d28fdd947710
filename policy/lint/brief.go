package lint

import (
	"fmt"
	"iter"
)

// Brief returns the first few findings in a file as lines, for a command whose job is another.
func Brief(file string, findings iter.Seq[Finding]) (lines []string) {
	const shown = 10
	for f := range findings {
		switch {
		case len(lines) == shown:
			return append(lines, "there are more warnings: 'hedgerow validate' lists them all")
		case f.Line == 0: // a rule that is in no file
			lines = append(lines, f.Message())
		default:
			lines = append(lines, fmt.Sprintf("%s:%d: %s", file, f.Line, f.Message()))
		}
	}
	return lines
}
