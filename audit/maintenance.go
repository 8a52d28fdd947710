package audit

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hedgerow-dns/hedgerow/audit/internal/segment"
)

const (
	// maintenanceTick is how soon an idle writer closes a file that another
	// process has rotated, which lets it be compressed.
	maintenanceTick = time.Second

	// cleanupInterval is how often retention and disk space are checked. It is also the
	// back-off after a failed compression, which on a full disk competes with new records.
	cleanupInterval = 30 * time.Second

	// Space is low under a tenth of the disk, or under lowSpace if that is less.
	lowSpace = 2 << 30
)

// maintenance compresses and deletes rotated files, off the request path.
type maintenance struct {
	log  *Log // its mutex guards file
	file *fileSink
	keep Keep
	quit chan struct{}
	done chan struct{}

	busy        bool // a rotated file still has a writer
	lastCleanup time.Time
	lastFailure time.Time // when compression last failed
	lastError   string    // the last error reported
	warnedFree  uint64    // the free space at the last warning, or 0
}

func (m *maintenance) run() {
	defer close(m.done)
	tick := time.NewTicker(maintenanceTick)
	defer tick.Stop()
	m.cleanup()
	for {
		select {
		case <-m.file.rotated:
			m.cleanup()
		case <-tick.C:
			m.refreshFile()
			if m.busy || time.Since(m.lastCleanup) >= cleanupInterval {
				m.cleanup()
			}
		case <-m.quit:
			if m.busy || len(m.file.rotated) > 0 {
				m.cleanup()
			}
			return
		}
	}
}

func (m *maintenance) stop() {
	if m != nil {
		close(m.quit)
		<-m.done
	}
}

func (m *maintenance) refreshFile() {
	m.log.mu.Lock()
	defer m.log.mu.Unlock()
	if m.log.sink != nil { // not closed
		_ = m.file.refresh() // the next commit meets the same error, and reports it
	}
}

func (m *maintenance) cleanup() {
	m.lastCleanup = time.Now()
	err := errors.Join(m.compress(), m.keep.apply(m.file.path, time.Now()))
	if err != nil && err.Error() != m.lastError {
		m.lastError = err.Error()
		m.file.warn("cannot compress or delete the rotated audit logs: " + m.lastError)
	}
	m.checkSpace()
}

func (m *maintenance) compress() error {
	m.busy = false
	if time.Since(m.lastFailure) < cleanupInterval {
		return nil
	}
	segments, err := segment.Uncompressed(m.file.path)
	for _, s := range segments {
		if failure := segment.Compress(s.Path); errors.Is(failure, segment.ErrBusy) {
			m.busy = true
		} else if failure != nil {
			m.lastFailure, err = time.Now(), failure
		}
	}
	return err
}

// checkSpace warns when space runs low, and again each time it halves.
func (m *maintenance) checkSpace() {
	dir := filepath.Dir(m.file.path)
	var st unix.Statfs_t
	if unix.Statfs(dir, &st) != nil {
		return
	}
	free, total := st.Bavail*uint64(st.Bsize), st.Blocks*uint64(st.Bsize)
	switch {
	case free >= min(total/10, lowSpace):
		m.warnedFree = 0
	case m.warnedFree == 0 || free < m.warnedFree/2:
		m.warnedFree = max(free, 1)
		m.file.warn(fmt.Sprintf("only %s is free for the audit log in %s, and nothing is allowed once it is full: "+
			"free some space, or limit how much of the log is kept", FormatSize(int64(free)), dir))
	}
}
