package wire

import (
	"bufio"
	"encoding/binary"
)

// Frames reads the length-prefixed messages of a TCP stream (RFC 1035 section 4.2.2).
type Frames struct {
	Reader *bufio.Reader
	excess int // bytes of the last message that are still to be skipped
}

// Next waits for a message, which is valid until the next call. One that is larger than the
// Reader's buffer is cut to fit, and so does not parse.
func (f *Frames) Next() ([]byte, error) {
	if _, err := f.Reader.Discard(f.excess); err != nil {
		return nil, err
	}
	prefix, err := f.Reader.Peek(2)
	if err != nil {
		return nil, err
	}
	size := 2 + int(binary.BigEndian.Uint16(prefix))
	frame, err := f.Reader.Peek(min(size, f.Reader.Size()))
	if err != nil {
		return nil, err
	}
	_, _ = f.Reader.Discard(len(frame))
	f.excess = size - len(frame)
	return frame[2:], nil
}

// Ready reports whether Next would return a message without waiting.
func (f *Frames) Ready() bool {
	if f.Reader.Buffered() < 2 {
		return false
	}
	prefix, _ := f.Reader.Peek(2)
	return f.Reader.Buffered() >= 2+int(binary.BigEndian.Uint16(prefix))
}
