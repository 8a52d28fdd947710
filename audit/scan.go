package audit

import (
	"context"
	"errors"
	"math"
	"runtime"
	"slices"
	"time"

	"github.com/hedgerow-dns/hedgerow/audit/internal/segment"
)

const (
	// maxTimeSkew is how far a record's time may stray from its neighbours' and
	// still be found by Since and Until. Records are stamped before they are
	// written, and a look-up or a dial can take seconds.
	maxTimeSkew = time.Minute

	// maxReadAhead bounds a scan's memory; more would outrun any visitor.
	maxReadAhead = 8
)

// A scan is one pass over a log. Blocks are decoded in parallel and visited in order.
type scan struct {
	Reader
	visit    func(*Record) error
	backward bool

	result      Result
	free        []*blockRead
	done, total int64 // in snapshot.weight's units
}

// A blockRead is a block that a goroutine reads and parses ahead of the visitor.
type blockRead struct {
	chunk
	block segment.Range
	ready chan error
}

func (s *scan) run(ctx context.Context, from Cursor) (Result, error) {
	snap, err := openSnapshot(s.Path)
	if err != nil {
		return Result{}, err
	}
	defer snap.close()
	return s.over(ctx, snap, from)
}

func (s *scan) over(ctx context.Context, snap *snapshot, from Cursor) (Result, error) {
	s.result.Found = snap.current != nil || len(snap.rotated) > 0
	first, offset, err := s.begin(snap, from)
	if err != nil {
		return s.result, err
	}
	step, edge := 1, int64(0)
	if s.backward {
		step, edge = -1, math.MaxInt64
	}
	for i := first; s.Progress != nil && i >= 0 && i <= snap.last(); i += step {
		s.total += snap.weight(i)
	}
	for i := first; i >= 0 && i <= snap.last() && err == nil; i += step {
		err = s.file(ctx, snap, i, offset)
		offset = edge
	}
	if errors.Is(err, Stop) {
		return s.result, nil
	}
	if s.backward && err == nil {
		s.result.Next = Cursor{}
	}
	return s.result, err
}

// begin returns the file and the offset at which to start.
func (s *scan) begin(snap *snapshot, from Cursor) (index int, offset int64, err error) {
	switch {
	case !from.IsZero():
		index, found, err := snap.locate(from)
		if !found {
			from.offset = 0
		}
		return index, from.offset, err
	case s.backward:
		return snap.last(), math.MaxInt64, nil
	}
	return 0, 0, nil
}

// file scans file i, from offset on, in the scan's direction.
func (s *scan) file(ctx context.Context, snap *snapshot, i int, offset int64) error {
	// Opening one of logrotate's files can mean decompressing all of it.
	if i < snap.last() && !snap.rotated[i].Ours && snap.rotated[i].End.Add(maxTimeSkew).Before(s.Filter.Since) {
		return nil
	}
	file, start, err := snap.open(i)
	if err != nil {
		return err
	}
	defer snap.release(file)
	size := int64(0)
	if file != nil {
		size = file.Size()
	}
	offset = min(offset, size)
	s.result.Next = start.at(offset)
	todo := segment.Range{From: offset, To: size}
	if s.backward {
		todo = segment.Range{To: offset}
		if s.result.Head.IsZero() {
			s.result.Head = s.result.Next
		}
	}
	weight := snap.weight(i)
	if err := s.blocks(ctx, file, s.plan(file, todo), weight); err != nil {
		return err
	}
	s.done += weight
	if !s.backward {
		s.result.Next.offset = size
	}
	return nil
}

// plan returns the blocks of todo that may hold matching records, in the order
// to read them. Each block is tested on its own, not by binary search, since
// the clock may have been set back.
func (s *scan) plan(file *segment.File, todo segment.Range) (blocks []segment.Range) {
	timed := !s.Filter.Since.IsZero() || !s.Filter.Until.IsZero()
	for at := todo.From; at < todo.To; {
		block := file.Block(at)
		// Little is saved on a short block, and it may be a whole, unsorted file.
		if !timed || block.To-block.From < segment.BlockSize/2 || s.Filter.mayMatch(file.Span(block)) {
			blocks = append(blocks, segment.Range{From: at, To: min(block.To, todo.To)})
		}
		at = block.To
	}
	if s.backward {
		slices.Reverse(blocks)
	}
	return blocks
}

func (f *Filter) mayMatch(span segment.Span) bool {
	if span.First == 0 || span.Last == 0 {
		return true
	}
	earliest, latest := time.UnixMicro(min(span.First, span.Last)), time.UnixMicro(max(span.First, span.Last))
	return !latest.Add(maxTimeSkew).Before(f.Since) && (f.Until.IsZero() || earliest.Add(-maxTimeSkew).Before(f.Until))
}

func (s *scan) blocks(ctx context.Context, file *segment.File, blocks []segment.Range, weight int64) error {
	var queue []*blockRead
	defer func() {
		for _, b := range queue {
			<-b.ready //nolint:errcheck // The scan has ended; this only waits until the file can be closed.
		}
	}()
	width := min(runtime.GOMAXPROCS(0)+2, maxReadAhead)
	for i := range blocks {
		// Read-ahead starts at none, since one block often fills a page.
		for len(queue) < min(i+1, width) && i+len(queue) < len(blocks) {
			queue = append(queue, s.start(file, blocks[i+len(queue)]))
		}
		b := queue[0]
		queue = queue[1:]
		if err := <-b.ready; err != nil {
			return err
		}
		if err := s.deliver(b); err != nil {
			return err
		}
		s.free = append(s.free, b)
		if s.total > 0 {
			s.Progress((float64(s.done) + float64(weight)*float64(i+1)/float64(len(blocks))) / float64(s.total))
		}
		// Checked last, so that a scan makes progress even with an expired deadline.
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

func (s *scan) start(file *segment.File, block segment.Range) *blockRead {
	var b *blockRead
	if n := len(s.free); n > 0 {
		b, s.free = s.free[n-1], s.free[:n-1]
	} else {
		b = &blockRead{ready: make(chan error, 1)}
	}
	b.block = block
	go func() { b.ready <- b.read(file, block, &s.Filter) }()
	return b
}

// deliver visits a block's records, and moves the result past what it covered.
func (s *scan) deliver(b *blockRead) (err error) {
	covered := b.block
	if s.backward {
		for i := len(b.entries) - 1; i >= 0 && err == nil; i-- {
			err = s.visit(&b.entries[i].Record)
			if err != nil {
				covered.From = b.entries[i].from
			}
		}
		s.result.Next.offset = covered.From
	} else {
		for i := 0; i < len(b.entries) && err == nil; i++ {
			err = s.visit(&b.entries[i].Record)
			if err != nil {
				covered.To = b.entries[i].to
			}
		}
		s.result.Next.offset = covered.To
	}
	s.result.Lines += b.lines
	for _, offset := range b.torn {
		if offset >= covered.From && offset < covered.To {
			s.result.Torn++
		}
	}
	return err
}
