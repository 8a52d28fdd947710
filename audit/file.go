package audit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hedgerow-dns/hedgerow/audit/internal/segment"
)

const (
	// lookEvery is how long a writer trusts that its file still has the log's
	// name. A busy writer thus spreads one stat over many commits, and has left
	// a file that logrotate renamed before a gzip can have started on it.
	lookEvery = time.Millisecond

	// rotateRetry spaces attempts to rotate a file that would not be renamed.
	rotateRetry = time.Second

	// openAttempts bounds the race with others who rotate while we open.
	openAttempts = 200

	// compressWait is how long Open waits for another process to finish
	// compressing a file. At the default size that takes under a second.
	compressWait = 30 * time.Second
)

// A fileSink appends to a file that other processes may append to, rotate,
// truncate or delete. The Log's mutex guards it.
type fileSink struct {
	path    string
	limit   int64
	pinned  bool
	warn    func(string)
	rotated chan struct{} // wakes the upkeep

	file    *os.File    // nil once closed
	info    fs.FileInfo // of file, when it was opened
	size    int64       // at the last look, plus our writes since
	suspect bool        // the file may end in half a line
	tornAt  int64       // the size at which it was last seen to
	stuck   bool        // a failure to rotate has been reported

	rotations uint64
	held      []*os.File // see holdRotated

	epoch      time.Time // time.Since reads one clock, time.Now two
	nextLook   time.Duration
	nextRotate time.Duration
}

func openFile(path string, o Options, warn func(string)) (*fileSink, error) {
	s := &fileSink{path: path, limit: o.Rotate, warn: warn, rotated: make(chan struct{}, 1), epoch: time.Now()}
	// Rotation renames the file that a link points to, never the link.
	f, err := create(path, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	// A file that someone made beforehand, with touch, is open to all. Sharing
	// it with a group is a choice, and stays.
	if info, err := f.Stat(); err == nil && info.Mode()&0o007 != 0 {
		_ = f.Chmod(0o600) // only its owner can
	}
	if s.path, err = filepath.Abs(segment.Resolve(path)); err != nil {
		return nil, err
	}
	if err := s.reopen(); err != nil || !o.NoRotate {
		return s, err
	}
	// This is a pinned log's only chance to rotate.
	if s.due(0) {
		s.rotate(0)
	}
	s.pinned = true
	if err := s.reopen(); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

// holdRotated keeps every process from compressing, and so renaming, the rotated
// files that are still plain, until the sink is closed.
func (s *fileSink) holdRotated() error {
	segments, err := segment.List(s.path)
	if err != nil {
		return err
	}
	deadline := time.Now().Add(compressWait)
	for _, seg := range segments {
		if !seg.Ours || seg.Compressed() {
			continue
		}
		f, err := segment.Hold(seg.Path)
		for errors.Is(err, segment.ErrBusy) && time.Now().Before(deadline) {
			time.Sleep(lookEvery)
			f, err = segment.Hold(seg.Path)
		}
		switch {
		case err == nil:
			s.held = append(s.held, f)
		case errors.Is(err, fs.ErrNotExist): // compressed meanwhile
		case errors.Is(err, fs.ErrPermission): // its compressed copy will be unreadable too
		default:
			return fmt.Errorf("%s: %w", seg.Path, err)
		}
	}
	return nil
}

func create(path string, flags int) (*os.File, error) {
	flags |= os.O_RDWR | os.O_APPEND | os.O_CREATE
	f, err := os.OpenFile(path, flags, 0o600)
	if errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return nil, err
		}
		return os.OpenFile(path, flags, 0o600)
	}
	return f, err
}

// reopen moves to the file that has the log's name now.
func (s *fileSink) reopen() error {
	for range openAttempts {
		f, err := create(s.path, unix.O_NOFOLLOW)
		if err != nil {
			return err
		}
		// The name is checked after the lock is taken: until then the file
		// could be rotated, compressed and deleted under us.
		if segment.Join(f, s.pinned) && segment.IsAt(f, s.path) {
			return s.adopt(f)
		}
		f.Close()
		time.Sleep(lookEvery)
	}
	return fmt.Errorf("%s is locked by another program", s.path)
}

func (s *fileSink) adopt(f *os.File) error {
	info, err := f.Stat()
	if err != nil {
		f.Close()
		return err
	}
	if s.file != nil {
		s.file.Close()
		select {
		case s.rotated <- struct{}{}:
		default:
		}
	}
	s.file, s.info, s.size, s.suspect = f, info, info.Size(), info.Size() > 0
	return nil
}

func (s *fileSink) write(lines []byte) error {
	if now := time.Since(s.epoch); now >= s.nextLook || s.suspect || s.due(now) {
		if err := s.look(); err != nil {
			return err
		}
		if s.due(now) {
			s.rotate(now)
		}
		s.nextLook = now + lookEvery
	}
	if s.suspect {
		if err := s.endLine(); err != nil {
			return err
		}
	}
	n, err := s.file.Write(lines)
	s.size += int64(n)
	s.suspect = err != nil
	return err
}

func (s *fileSink) due(now time.Duration) bool {
	return s.size >= s.limit && !s.pinned && now >= s.nextRotate
}

// look catches up with what others have done to the file. It fails only if
// there is nowhere left to write.
func (s *fileSink) look() error {
	if info, err := os.Stat(s.path); err == nil && os.SameFile(info, s.info) {
		s.size = info.Size()
		return nil
	}
	var st unix.Stat_t
	linked := unix.Fstat(int(s.file.Fd()), &st) == nil && st.Nlink > 0
	if linked && s.pinned {
		return nil // a new file under the old name would not be masked
	}
	// Out of descriptors, a renamed file is still a place to write.
	if err := s.reopen(); err != nil && !linked {
		return err
	}
	return nil
}

// rotate starts a new file. If it cannot, the old one goes on growing.
func (s *fileSink) rotate(now time.Duration) {
	old := s.info
	err := segment.Rotate(s.path, s.file)
	if err == nil {
		err = s.reopen()
	}
	if err == nil {
		segment.CopyOwner(s.file, old)
		s.stuck = false
		s.rotations++
		return
	}
	s.nextRotate = now + rotateRetry
	if errors.Is(err, segment.ErrBusy) {
		s.nextRotate = now + lookEvery
	} else if !s.stuck {
		s.stuck = true
		s.warn(fmt.Sprintf("cannot rotate the audit log, so it keeps growing: %v", err))
	}
}

// endLine finishes half a line left by a crash or a full disk.
func (s *fileSink) endLine() error {
	torn, size := s.endsTorn()
	if torn && size != s.tornAt {
		// Another process may just be in the middle of a write.
		time.Sleep(lookEvery)
		s.tornAt = size
		torn, size = s.endsTorn()
	}
	if torn && size == s.tornAt {
		if _, err := s.file.WriteString("\n"); err != nil {
			return err
		}
	}
	s.suspect = false
	return nil
}

func (s *fileSink) endsTorn() (torn bool, size int64) {
	info, err := s.file.Stat()
	if err != nil || info.Size() == 0 {
		return false, 0
	}
	var last [1]byte
	_, err = s.file.ReadAt(last[:], info.Size()-1)
	return err == nil && last[0] != '\n', info.Size()
}

func (s *fileSink) close() error {
	for _, f := range s.held {
		f.Close()
	}
	f := s.file
	s.file = nil
	return f.Close()
}
