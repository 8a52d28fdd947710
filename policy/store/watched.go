package store

import (
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"io/fs"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hedgerow-dns/hedgerow/policy/internal/textfile"
)

const (
	// pollInterval and restTime together leave a quarter of the promised second
	// for loading. A longer rest would forgive a slower writer. It is just under
	// two polls, so that a tick that comes early does not cost a third.
	pollInterval = 250 * time.Millisecond
	restTime     = 450 * time.Millisecond

	// Two writes this close together can leave one timestamp: a kernel tick, or
	// on file systems that keep whole seconds, the worst of them (FAT).
	fineGranule   = 20 * time.Millisecond
	coarseGranule = 2 * time.Second
)

// A stamp is what stat says of a path, through any symlinks. It is zero if stat fails.
type stamp struct {
	device, inode     uint64
	size              int64
	modified, changed int64 // Unix nanoseconds; no program can set the second
}

func stampOf(path string) stamp {
	var st unix.Stat_t
	if unix.Stat(path, &st) != nil {
		return stamp{}
	}
	return stamp{uint64(st.Dev), st.Ino, st.Size, st.Mtim.Nano(), st.Ctim.Nano()} //nolint:unconvert // Dev differs by platform.
}

func (s stamp) granule() time.Duration {
	if s.changed%int64(time.Second) == 0 {
		return coarseGranule
	}
	return fineGranule
}

var (
	errUnchanged = errors.New("the file has not changed")
	errWriting   = errors.New("the file changed while it was read")
	errBlank     = errors.New("the file is empty")
)

// A watched is one path that is polled. Polling, unlike notification, sees
// renames, swapped symlinks and network file systems alike.
type watched struct {
	path string // for messages
	via  string // for the kernel
	stat func(path string) stamp
	seed maphash.Seed

	stamp     stamp     // at the last look
	stampedAt time.Time // when stamp was first seen
	racy      bool      // a write could still leave stamp as it is, so only the content tells
	seen      uint64    // digest of the content at the last look that read it
	changedAt time.Time // when a change was last seen
	pending   bool      // that change has yet to be read
	forced    bool      // the next read was asked for

	parsed uint64 // digest of the content last parsed, or 0
	err    error  // why the file is not in force as it stands
}

// look stats the file, and reports whether its stamp is new.
func (w *watched) look(now time.Time) bool {
	current := w.stat(w.via)
	if current == w.stamp && !w.stampedAt.IsZero() {
		return false
	}
	w.stamp, w.stampedAt, w.changedAt, w.pending = current, now, now, true
	return true
}

// due reports whether the file has changed and then come to rest.
func (w *watched) due(now time.Time) bool {
	if w.look(now) {
		w.racy = w.stamp.granule() > restTime
	}
	if w.racy {
		w.racy = now.Sub(w.stampedAt) < w.stamp.granule()
		if digest, _ := w.scan(nil); digest != w.seen {
			w.seen, w.changedAt, w.pending = digest, now, true
		}
	}
	return w.pending && now.Sub(w.changedAt) >= restTime
}

// force readies the file to be read although it may not be at rest.
func (w *watched) force(now time.Time) {
	w.look(now)
	w.forced = true
}

// read hands the file to parse, unless it holds what was parsed last
// (errUnchanged). After errWriting, what parse made must be thrown away.
func (w *watched) read(now time.Time, parse func(r io.Reader, size int64) error) error {
	before, forced := w.stamp, w.forced
	w.forced, w.racy = false, now.Sub(w.stampedAt) < w.stamp.granule()
	if w.parsed != 0 {
		if digest, _ := w.scan(nil); digest == w.parsed {
			w.seen, w.pending = digest, false
			return errUnchanged
		}
	}
	digest, err := w.scan(parse)
	if w.look(now) {
		w.parsed = 0
		// A file that another was renamed over is whole, and one who asked cannot wait.
		if forced && w.stamp.inode != before.inode {
			return err
		}
		return fmt.Errorf("%s: %w", w.path, errWriting)
	}
	// A file that could not be read stays pending: the cause, such as a lack of
	// descriptors, may pass with no change to the file.
	w.seen, w.parsed, w.pending = digest, digest, digest == 0
	return err
}

// scan returns the digest of the whole file, or 0 if it cannot be read. On the
// way it shows the content to parse, if there is one.
func (w *watched) scan(parse func(r io.Reader, size int64) error) (uint64, error) {
	f, size, err := textfile.Open(w.via)
	if err != nil {
		if e, ok := errors.AsType[*fs.PathError](err); ok {
			e.Path = w.path
		}
		return 0, err
	}
	defer f.Close()
	var digest maphash.Hash
	digest.SetSeed(w.seed)
	r := io.TeeReader(textfile.Limit(f), &digest)
	if parse != nil {
		err = parse(r, size)
	}
	if _, readErr := io.Copy(io.Discard, r); readErr != nil {
		return 0, fmt.Errorf("%s: %w", w.path, readErr)
	}
	return digest.Sum64() | 1, err
}
