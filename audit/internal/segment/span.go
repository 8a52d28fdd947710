package segment

import (
	"bytes"
	"time"
)

const (
	// RecordStart opens every line that is written, and can appear nowhere else
	// in one: a quote inside a string is escaped, and a label is never a number.
	RecordStart = `{"v":1,"time":"`

	// MaxLine is the longest line in bytes: room for an answer that fills a
	// DNS message with addresses.
	MaxLine = 256 << 10

	// BlockSize is the unit of compressing and reading. It is large enough to
	// compress well and small enough to stay in a core's cache.
	BlockSize = 512 << 10
)

// A Span holds the times at the two ends of a block, in microseconds since the
// epoch. Zero means unknown.
type Span struct{ First, Last int64 }

func firstTime(lines []byte) int64 { return timeAt(lines, bytes.Index(lines, []byte(RecordStart))) }

// lastTimeBefore returns the time of the last record that starts before end.
func lastTimeBefore(lines []byte, end int) int64 {
	end = min(end+len(RecordStart)-1, len(lines))
	return timeAt(lines, bytes.LastIndex(lines[:end], []byte(RecordStart)))
}

func timeAt(lines []byte, start int) int64 {
	if start < 0 {
		return 0
	}
	text, _, _ := bytes.Cut(lines[start+len(RecordStart):], []byte(`"`))
	var t time.Time
	if t.UnmarshalText(text) != nil {
		return 0
	}
	return t.UnixMicro()
}
