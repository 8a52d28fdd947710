package audit

import (
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hedgerow-dns/hedgerow/audit/internal/segment"
)

const (
	// upkeepTick is how soon an idle writer lets go of a file that another
	// process has rotated, which lets it be compressed.
	upkeepTick = time.Second

	// tidyEvery spaces the checks of age and disk space, and the attempts to
	// compress after a failure, which on a full disk compete with new records.
	tidyEvery = 30 * time.Second

	// Space is low under a tenth of the disk, or under lowSpace if that is less.
	lowSpace = 2 << 30
)

// upkeep does the slow work on a log's directory, off the request path.
type upkeep struct {
	file *fileSink
	mu   *sync.Mutex // guards file
	keep Keep
	quit chan struct{}
	done chan struct{}

	waiting    bool      // a rotated file still has a writer
	tidied     time.Time // when tidy last ran
	failed     time.Time // when compression last failed
	complaint  string    // the last error reported
	warnedFree uint64    // the free space at the last warning, or 0
}

func (u *upkeep) run() {
	defer close(u.done)
	tick := time.NewTicker(upkeepTick)
	defer tick.Stop()
	u.tidy()
	for {
		select {
		case <-u.file.rotated:
			u.tidy()
		case <-tick.C:
			u.release()
			if u.waiting || time.Since(u.tidied) >= tidyEvery {
				u.tidy()
			}
		case <-u.quit:
			if u.waiting || len(u.file.rotated) > 0 {
				u.tidy()
			}
			return
		}
	}
}

func (u *upkeep) stop() {
	if u != nil {
		close(u.quit)
		<-u.done
	}
}

func (u *upkeep) release() {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.file.file != nil {
		_ = u.file.look() // the next commit meets the same error, and reports it
	}
}

func (u *upkeep) tidy() {
	u.tidied = time.Now()
	if err := errors.Join(u.compress(), u.keep.apply(u.file.path, time.Now())); err != nil && err.Error() != u.complaint {
		u.complaint = err.Error()
		u.file.warn("cannot tidy the rotated audit logs: " + u.complaint)
	}
	u.checkSpace()
}

func (u *upkeep) compress() error {
	u.waiting = false
	if time.Since(u.failed) < tidyEvery {
		return nil
	}
	segments, err := segment.List(u.file.path)
	for _, s := range segments {
		if !s.Ours || s.Compressed() {
			continue
		}
		if failure := segment.Compress(s.Path); errors.Is(failure, segment.ErrBusy) {
			u.waiting = true
		} else if failure != nil {
			u.failed, err = time.Now(), failure
		}
	}
	return err
}

// checkSpace warns when space runs low, and again each time it halves.
func (u *upkeep) checkSpace() {
	dir := filepath.Dir(u.file.path)
	var st unix.Statfs_t
	if unix.Statfs(dir, &st) != nil {
		return
	}
	free, total := st.Bavail*uint64(st.Bsize), st.Blocks*uint64(st.Bsize)
	switch {
	case free >= min(total/10, lowSpace):
		u.warnedFree = 0
	case u.warnedFree == 0 || free < u.warnedFree/2:
		u.warnedFree = max(free, 1)
		u.file.warn(fmt.Sprintf("only %s is free for the audit log in %s, and nothing is allowed once it is full: "+
			"free some space, or limit how much of the log is kept", FormatSize(int64(free)), dir))
	}
}
