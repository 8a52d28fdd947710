package audit

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hedgerow-dns/hedgerow/policy"
)

// DefaultRotate is the size at which the log rotates unless told otherwise.
const DefaultRotate = 64 << 20

// ErrClosed is what a closed log returns.
var ErrClosed = errors.New("the audit log is closed")

// Options tune a log. The zero value rotates at [DefaultRotate] and deletes
// nothing.
type Options struct {
	// Rotate is the size in bytes at which this log rotates the file. With
	// math.MaxInt64 it leaves that to other logs that share the file.
	Rotate int64
	// Keep says which rotated files to delete.
	Keep Keep
	// NoRotate pins the log's files to their names: between Open and Close, no
	// log that shares them rotates or compresses one. Open itself first rotates
	// a file that has reached Rotate, unless another log pins it, and applies Keep.
	NoRotate bool
	// Warn is called on failures, recoveries and low disk space. It runs on a
	// goroutine of its own, so it may block.
	Warn func(string)
	// OnRecord is given each record that goes to Write or to a batch from NewBatch,
	// written or not. It may be called from many goroutines, and must be quick.
	OnRecord func(Record)
}

// A sink is where lines go. The Log's mutex guards its write method.
type sink interface {
	// write hands all of lines to the kernel, or fails. After a failure the
	// next write starts on a fresh line.
	write(lines []byte) error
	close() error
}

// A Log writes records. It is safe for concurrent use.
type Log struct {
	down        atomic.Bool // failing or closed
	batches     sync.Pool   // for Write
	onRecord    func(Record)
	warnings    warnings
	maintenance *maintenance // nil unless the sink is a file

	mu       sync.Mutex
	sink     sink // nil once closed
	gap      gap
	written  recordCounts
	failures uint64
	lost     uint64
}

// A gap is a period in which the log could not be written.
type gap struct {
	since time.Time
	cause error
	lost  int
	batch Batch // reused by each attempt to record the gap
}

// New returns a log that writes straight to w, and blocks if w does. Closing
// the log does not close w.
func New(w io.Writer) *Log {
	return &Log{sink: &writerSink{w: w}}
}

// Open opens the log at path, creating it and its directory if need be. The
// path "-" is standard output. That, like a pipe or a device, is never rotated.
func Open(path string, o Options) (*Log, error) {
	if o.Rotate <= 0 {
		o.Rotate = DefaultRotate
	}
	l := &Log{onRecord: o.OnRecord, warnings: startWarnings(o.Warn)}
	if err := l.open(path, o); err != nil {
		l.warnings.stop()
		return nil, fmt.Errorf("cannot open the audit log: %w", err)
	}
	return l, nil
}

func (l *Log) open(path string, o Options) error {
	if stream, err := openStream(path); stream != nil || err != nil {
		l.sink = stream
		return err
	}
	file, err := openFile(path, o, l.warnings.send)
	if err != nil {
		return err
	}
	m := &maintenance{log: l, file: file, keep: o.Keep, quit: make(chan struct{}), done: make(chan struct{})}
	if o.NoRotate {
		// The caller may mask the files by name, so the names must be final on return.
		m.cleanup()
		m.keep = Keep{}
		if err := file.holdRotated(); err != nil {
			return errors.Join(err, file.close())
		}
	}
	l.sink, l.maintenance = file, m
	go m.run()
	return nil
}

// NewBatch returns an empty batch for [Log.Commit].
func (l *Log) NewBatch() *Batch { return &Batch{onRecord: l.onRecord} }

// Write commits one record.
func (l *Log) Write(r *Record) error {
	b, ok := l.batches.Get().(*Batch)
	if !ok {
		b = l.NewBatch()
	}
	defer l.batches.Put(b)
	b.Add(r)
	return l.Commit(b)
}

// Commit hands the batch to the kernel in one write, and empties it. If it
// fails, the caller must not do what the records would have allowed.
func (l *Log) Commit(b *Batch) error {
	if b.n == 0 && b.err == nil {
		return nil
	}
	defer b.Reset()
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.resume()
	if err == nil {
		err = l.write(b)
	}
	if err != nil {
		l.failures++
		l.lost += uint64(b.n)
		l.gap.lost += b.n
		return err
	}
	return b.err
}

// Ready returns nil if the log can be written. While all is well it costs one
// atomic load. After a failure it tries to write the gap record, so that a
// caller who refuses work while the log is down finds out when it is back.
func (l *Log) Ready() error {
	if !l.down.Load() {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.resume()
}

func (l *Log) write(b *Batch) error {
	err := l.sink.write(b.enc.lines)
	if err == nil {
		l.written.merge(&b.counts)
		return nil
	}
	wasDown := l.down.Swap(true)
	if !wasDown {
		l.gap = gap{since: time.Now(), cause: err}
		l.warnings.send(fmt.Sprintf("cannot write the audit log: %v; nothing is allowed until it can be written", err))
	}
	return fmt.Errorf("cannot write the audit log: %w", err)
}

// resume ends a gap, if there is one, by recording it.
func (l *Log) resume() error {
	if !l.down.Load() {
		return nil
	}
	if l.sink == nil {
		return ErrClosed
	}
	r := Record{
		Kind:    KindGap,
		Count:   l.gap.lost,
		Message: "the audit log could not be written since " + l.gap.since.UTC().Format(timeLayout),
		Error:   l.gap.cause.Error(),
	}
	r.Reason = policy.ReasonLogFailure
	l.gap.batch.Reset()
	l.gap.batch.Add(&r)
	if err := l.write(&l.gap.batch); err != nil {
		return err
	}
	l.down.Store(false)
	l.warnings.send(fmt.Sprintf("the audit log is being written again; records not written meanwhile: %d", l.gap.lost))
	return nil
}

// Stats returns the log's counters.
func (l *Log) Stats() Stats {
	l.mu.Lock()
	defer l.mu.Unlock()
	stats := Stats{Records: l.written.counts(), Failures: l.failures, Lost: l.lost}
	if l.maintenance != nil {
		stats.Rotations = l.maintenance.file.rotations
	}
	return stats
}

// Close closes the log, after compressing what has been rotated. Closing it
// again does nothing.
func (l *Log) Close() error {
	l.mu.Lock()
	sink := l.sink
	if sink == nil {
		l.mu.Unlock()
		return nil
	}
	_ = l.resume() // a last chance to record an open gap
	l.sink = nil
	l.down.Store(true)
	err := sink.close()
	l.mu.Unlock()

	l.maintenance.stop()
	l.warnings.stop()
	return err
}
