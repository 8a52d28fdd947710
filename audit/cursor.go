package audit

import (
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/hedgerow-dns/hedgerow/audit/internal/segment"
)

// fingerprintSize is how much of a file's start identifies it. That covers several
// records, each with a time to the microsecond.
const fingerprintSize = 1 << 10

// A Cursor is a position between two lines of the log. It names its file by
// content, so it stays valid when the file is rotated, compressed, or renamed
// or copied by logrotate. The zero Cursor is unset.
type Cursor struct {
	valid       bool
	after       int64 // the end of the file before, in nanoseconds since the epoch
	fingerprint fingerprint
	offset      int64
}

// A fingerprint is the checksum of a file's first bytes.
type fingerprint struct {
	size int
	sum  uint32
}

func readFingerprint(f *segment.File, size int) (fingerprint, error) {
	data, err := f.Head(size)
	return fingerprint{len(data), crc32.ChecksumIEEE(data)}, err
}

// matches reports whether f starts with the bytes that fp was made from.
func (fp fingerprint) matches(f *segment.File) (bool, error) {
	got, err := readFingerprint(f, fp.size)
	return got == fp, err
}

func (c Cursor) at(offset int64) Cursor {
	c.offset = offset
	return c
}

// IsZero reports whether c is unset.
func (c Cursor) IsZero() bool { return !c.valid }

const cursorFormat = "%x-%x-%x-%x"

// String returns text that is safe in a URL, or "" for the zero Cursor.
func (c Cursor) String() string {
	if c.IsZero() {
		return ""
	}
	return fmt.Sprintf(cursorFormat, c.after, c.fingerprint.size, c.fingerprint.sum, c.offset)
}

// ParseCursor reads what [Cursor.String] returns.
func ParseCursor(text string) (Cursor, error) {
	if text == "" {
		return Cursor{}, nil
	}
	c := Cursor{valid: true}
	_, err := fmt.Sscanf(text, cursorFormat, &c.after, &c.fingerprint.size, &c.fingerprint.sum, &c.offset)
	if err != nil || c.String() != text || c.offset < 0 || c.fingerprint.size < 0 || c.fingerprint.size > fingerprintSize {
		return Cursor{}, errors.New("not a cursor of the audit log")
	}
	return c, nil
}
