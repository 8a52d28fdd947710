package audit

import (
	"errors"
	"io/fs"
	"os"
	"sort"

	"golang.org/x/sys/unix"

	"github.com/hedgerow-dns/hedgerow/audit/internal/segment"
)

// Rotated returns the paths of the rotated files of the log at path, oldest first.
func Rotated(path string) ([]string, error) {
	segments, err := segment.List(segment.Resolve(path))
	paths := make([]string, len(segments))
	for i, s := range segments {
		paths[i] = s.Path
	}
	return paths, err
}

// A snapshot is the files of a log at one moment, oldest first. The last, at index
// len(rotated), is the current file.
type snapshot struct {
	path    string
	rotated []segment.Segment
	current *segment.File // nil if there is none
}

func openSnapshot(path string) (*snapshot, error) {
	if IsStream(path) {
		current, err := openInput(path)
		return &snapshot{current: current}, err
	}
	for range maxOpenAttempts {
		snap := &snapshot{path: segment.Resolve(path)}
		f, err := os.Open(snap.path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		snap.rotated, err = segment.List(snap.path)
		if f == nil {
			return snap, err
		}
		if err != nil {
			f.Close()
			return nil, err
		}
		// If it was rotated meanwhile, the list may hold it too.
		if segment.IsAt(f, snap.path) {
			snap.current, err = segment.FromFile(f)
			return snap, err
		}
		f.Close()
	}
	return nil, errors.New(path + " is rotated too often to be read")
}

// IsStream reports whether path is standard input, a pipe or a device, which have no rotated files.
func IsStream(path string) bool {
	info, err := os.Stat(path)
	return path == "-" || (err == nil && !info.Mode().IsRegular())
}

func openInput(path string) (*segment.File, error) {
	if path != "-" {
		return segment.Open(path)
	}
	fd, err := unix.FcntlInt(os.Stdin.Fd(), unix.F_DUPFD_CLOEXEC, 3)
	if err != nil {
		return nil, err
	}
	return segment.FromFile(os.NewFile(uintptr(fd), "standard input"))
}

func (snap *snapshot) close() {
	if snap.current != nil {
		snap.current.Close()
	}
}

func (snap *snapshot) last() int { return len(snap.rotated) }

// open returns file i and a cursor at its start. The file is nil if it does not
// exist, or no longer; otherwise the caller must release it.
func (snap *snapshot) open(i int) (file *segment.File, start Cursor, err error) {
	start.valid = true
	if i > 0 {
		start.after = snap.rotated[i-1].End.UnixNano()
	}
	file = snap.current
	if i < snap.last() {
		file, err = segment.Open(snap.rotated[i].Path)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, start, nil
		}
	}
	if file == nil {
		return nil, start, err
	}
	if start.fingerprint, err = readFingerprint(file, fingerprintSize); err != nil {
		snap.release(file)
		return nil, start, err
	}
	return file, start, nil
}

func (snap *snapshot) release(file *segment.File) {
	if file != nil && file != snap.current {
		file.Close()
	}
}

// firstAfter returns the oldest file that ended after a time in nanoseconds.
func (snap *snapshot) firstAfter(nanos int64) int {
	return sort.Search(snap.last(), func(i int) bool { return snap.rotated[i].End.UnixNano() > nanos })
}

// locate finds the file that c is in, and c's offset there. If that file is gone,
// it returns the start of the one that came after it, and false.
func (snap *snapshot) locate(c Cursor) (index int, offset int64, found bool, err error) {
	first := snap.firstAfter(c.after)
	for i := first; i <= snap.last(); i++ {
		file, _, err := snap.open(i)
		if file != nil {
			found, err = c.fingerprint.matches(file)
			snap.release(file)
		}
		if found || err != nil {
			return i, c.offset, found, err
		}
	}
	return first, 0, false, nil
}
