// Package textfile reads the line-based files that people keep, in the forms in
// which their editors save them.
package textfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// MaxSize is the size in bytes past which a file is refused.
const MaxSize = 256 << 20

// Reasons to refuse a file without reading it all.
var (
	ErrTooLarge   = errors.New("the file is larger than the limit of 256 MiB")
	ErrNotRegular = errors.New("not a regular file")
)

// Open opens a regular file of at most MaxSize bytes, and returns its size.
func Open(path string) (*os.File, int64, error) {
	// Without O_NONBLOCK, opening a FIFO waits for a writer.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) //nolint:gosec // The caller names the file.
	if err != nil {
		return nil, 0, err
	}
	info, err := f.Stat()
	switch {
	case err != nil:
	case !info.Mode().IsRegular():
		err = &fs.PathError{Op: "open", Path: path, Err: ErrNotRegular}
	case info.Size() > MaxSize:
		err = &fs.PathError{Op: "open", Path: path, Err: ErrTooLarge}
	default:
		return f, info.Size(), nil
	}
	_ = f.Close()
	return nil, 0, err
}

// Limit returns a reader that fails with ErrTooLarge once r passes MaxSize.
func Limit(r io.Reader) io.Reader { return &limited{r: r} }

type limited struct {
	r    io.Reader
	read int64
}

func (l *limited) Read(p []byte) (int, error) {
	n, err := l.r.Read(p)
	l.read += int64(n)
	if l.read > MaxSize {
		return 0, ErrTooLarge
	}
	return n, err
}
