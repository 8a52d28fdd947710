package audit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/hedgerow-dns/hedgerow/audit/internal/segment"
)

// pollInterval is the pause between polls of a log that had nothing new.
const pollInterval = 100 * time.Millisecond

// Follow visits the matching records after from, and then each new one, until ctx
// ends or a callback fails. The zero Cursor is the end of the log. However slow
// the visitor, it sees every record once and each writer's in order, unless the
// file is deleted first. idle, which may be nil, is called after each burst.
func (rd Reader) Follow(ctx context.Context, from Cursor, visit func(*Record) error, idle func(Result) error) error {
	if IsStream(rd.Path) {
		return errors.New("only a file can be followed")
	}
	if from.IsZero() {
		end, err := rd.Tail(ctx, 0, nil)
		if err != nil {
			return err
		}
		from = end.Next
	}
	f := &follower{Reader: rd, visit: visit, current: &followedFile{at: from}}
	defer f.close()
	err := f.run(ctx, idle)
	if errors.Is(err, Stop) {
		return nil
	}
	return err
}

// FollowPipe visits the records in r that the filter picks, each as soon as its
// line has come, until r ends or a callback fails. Unlike a scan of standard
// input, it keeps no copy. idle is called before each wait for more. visit may
// keep what the visitor of a [Reader] may.
func FollowPipe(r io.Reader, filter Filter, visit func(*Record) error, idle func(Result) error) error {
	var (
		c      chunk
		result = Result{Found: true}
		buf    = make([]byte, 2*MaxLine)
		held   int // bytes of an unfinished line
	)
	for {
		n, readErr := r.Read(buf[held:])
		data := buf[:held+n]
		end := len(data)
		if readErr == nil {
			end = bytes.LastIndexByte(data, '\n') + 1
		}
		c.parse(data[:end], 0, &filter)
		result.Torn, result.Lines = result.Torn+len(c.torn), result.Lines+c.lines
		err := c.each(visit)
		if err == nil {
			err = idle(result)
		}
		err = cmp.Or(err, readErr)
		if errors.Is(err, Stop) || errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		held = min(copy(buf, data[end:]), MaxLine) // a longer line is torn anyway, so the rest is dropped
	}
}

// A follower is the state of one call to Follow.
type follower struct {
	Reader
	visit func(*Record) error
	chunk chunk
	torn  int

	current *followedFile
	// Rotated files, oldest first, that a writer still has open.
	draining []*followedFile
}

// A followedFile is an open file and a position in it.
type followedFile struct {
	file *segment.File // nil until the position has been located
	at   Cursor
	name string // the log's path, if this was the current file when opened
	end  int64  // otherwise when it was rotated, in nanoseconds
}

func (f *follower) close() {
	for _, t := range append(f.draining, f.current) {
		if t.file != nil {
			t.file.Close()
		}
	}
}

func (f *follower) run(ctx context.Context, idle func(Result) error) error {
	tick := time.NewTicker(pollInterval)
	defer tick.Stop()
	var reported Result
	for ctx.Err() == nil {
		moved, err := f.step(ctx)
		now := Result{Next: f.current.at, Torn: f.torn, Found: f.current.file != nil}
		changed := now != reported || len(f.draining) > 0
		if changed && err == nil && idle != nil {
			reported, err = now, idle(now)
		}
		if err != nil {
			return err
		}
		if !moved {
			select {
			case <-ctx.Done():
			case <-tick.C:
			}
		}
	}
	return ctx.Err()
}

// step reads what is new, and reports whether it has moved to another file.
func (f *follower) step(ctx context.Context) (moved bool, err error) {
	current := f.current
	if current.file == nil {
		return f.move(false)
	}
	rotated := current.name == "" || !current.file.IsAt(current.name)
	// Sizes are taken newest file first and read oldest first. So if a writer's
	// record is seen in one file, so is all that it wrote to those before.
	if err := current.file.Refresh(!rotated); err != nil {
		return false, err
	}
	if err := f.drainRotated(ctx); err != nil {
		return false, err
	}
	intact, err := f.drain(ctx, current)
	switch {
	case err != nil:
		return false, err
	case !intact, rotated && current.at.fingerprint.size == 0 && current.name != "":
		// Truncated, or rotated while empty and so with no fingerprint: locate the position again.
		current.file.Close()
		current.file = nil
		return true, nil
	case rotated:
		return f.move(true)
	}
	return false, nil
}

// drainRotated reads the rotated files, and closes those that no writer had open beforehand.
func (f *follower) drainRotated(ctx context.Context) error {
	var finished []*followedFile
	for _, t := range slices.Backward(f.draining) {
		if !t.file.HasWriters() {
			finished = append(finished, t)
		}
		if err := t.file.Refresh(false); err != nil {
			return err
		}
	}
	for _, t := range f.draining {
		if _, err := f.drain(ctx, t); err != nil {
			return err
		}
	}
	for _, t := range finished {
		t.file.Close()
		f.draining = slices.DeleteFunc(f.draining, func(other *followedFile) bool { return other == t })
	}
	return nil
}

// drain visits t's records up to its file's size. It reports false if the file
// has been truncated under it.
func (f *follower) drain(ctx context.Context, t *followedFile) (intact bool, err error) {
	for t.at.offset < t.file.Size() && err == nil {
		block := segment.Range{From: t.at.offset, To: t.file.Block(t.at.offset).To}
		if err := f.chunk.read(t.file, block, &f.Filter); err != nil {
			return false, err
		}
		// Checked after the read, which a truncation could have come before.
		if intact, err := t.intact(); !intact {
			return false, err
		}
		if err := f.chunk.each(f.visit); err != nil {
			return false, err
		}
		f.torn += len(f.chunk.torn)
		t.at.offset, err = block.To, ctx.Err()
	}
	if err != nil {
		return false, err
	}
	return t.intact()
}

// intact checks the fingerprint of a file that logrotate could truncate, and extends
// it as the file grows.
func (t *followedFile) intact() (bool, error) {
	if t.name == "" {
		return true, nil
	}
	longer, err := readFingerprint(t.file, fingerprintSize)
	if err != nil {
		return false, err
	}
	same, err := t.at.fingerprint.matches(t.file)
	if !same || !t.file.Reaches(t.at.offset) {
		return false, err
	}
	t.at.fingerprint = longer
	return true, nil
}

// move opens the file that holds the current position or, if past is set, the next.
func (f *follower) move(past bool) (bool, error) {
	snap, err := openSnapshot(f.Path)
	if err != nil {
		return false, err
	}
	defer snap.close()
	i, offset, err := f.current.find(snap, past)
	for ; err == nil && i <= snap.last(); i, offset = i+1, 0 {
		next := new(followedFile)
		next.file, next.at, err = snap.open(i)
		if next.file == nil {
			continue
		}
		if next.file.Reaches(offset) {
			next.at.offset = offset
		}
		if i == snap.last() {
			next.name, snap.current = snap.path, nil
		} else {
			next.end = snap.rotated[i].End.UnixNano()
		}
		if f.current.file != nil {
			f.draining = append(f.draining, f.current)
		}
		f.current = next
		return true, nil
	}
	return false, err
}

func (t *followedFile) find(snap *snapshot, past bool) (index int, offset int64, err error) {
	if past && t.name == "" && t.end != 0 {
		return snap.firstAfter(t.end), 0, nil
	}
	index, offset, found, err := snap.locate(t.at)
	if found && past {
		return index + 1, 0, err
	}
	return index, offset, err
}
