package audit

import (
	"context"
	"errors"
	"math"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hedgerow-dns/hedgerow/audit/internal/segment"
)

const (
	// maxTimeSkew is how far a record's time may stray from its neighbours' and
	// still be found by Since and Until. Records are stamped before they are
	// written, and a look-up or a dial can take seconds.
	maxTimeSkew = time.Minute

	// maxReadAhead bounds a scan's memory. No visitor keeps up with more blocks in parallel.
	maxReadAhead = 8
)

// A scan is one pass over a log. Blocks are decoded in parallel and visited in order.
type scan struct {
	Reader
	visit    func(*Record) error
	backward bool

	result   Result
	reads    [maxReadAhead]blockRead   // a ring, so that their buffers are reused
	progress func(shareOfFile float64) // of the current file
}

// A blockRead is a block that a goroutine reads and parses ahead of the visitor.
type blockRead struct {
	chunk
	block   segment.Range
	reading errgroup.Group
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
	first, step, edge := 0, 1, int64(0) // edge is the offset at which each file is entered
	if s.backward {
		first, step, edge = snap.last(), -1, math.MaxInt64
	}
	offset := edge
	var err error
	if !from.IsZero() {
		first, offset, _, err = snap.locate(from)
		if err != nil {
			return s.result, err
		}
	}
	files := snap.last() + 1 - first
	if s.backward {
		files = first + 1
	}
	for i := first; i >= 0 && i <= snap.last() && err == nil; i += step {
		s.progress = func(share float64) { s.Progress((float64((i-first)*step) + share) / float64(files)) } // files are of one size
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
	var size int64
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
	if err := s.blocks(ctx, file, s.plan(file, todo)); err != nil {
		return err
	}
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

// blocks visits the given blocks in order, while the next few are being read.
func (s *scan) blocks(ctx context.Context, file *segment.File, blocks []segment.Range) error {
	reads := s.reads[:min(runtime.GOMAXPROCS(0)+2, maxReadAhead)]
	defer func() {
		for i := range reads {
			_ = reads[i].reading.Wait() // only so that the file can be closed
		}
	}()
	started := 0
	for i := range blocks {
		// Read-ahead starts at none, since one block often fills a page.
		width := min(i+1, len(reads))
		for ; started < min(i+width, len(blocks)); started++ {
			b := &reads[started%len(reads)]
			b.block, b.borrow = blocks[started], s.Borrow
			b.reading.Go(func() error { return b.read(file, b.block, &s.Filter) })
		}
		b := &reads[i%len(reads)]
		if err := b.reading.Wait(); err != nil {
			return err
		}
		if err := s.deliver(b); err != nil {
			return err
		}
		if s.Progress != nil {
			s.progress(float64(i+1) / float64(len(blocks)))
		}
		// Checked last, so that a scan makes progress even with an expired deadline.
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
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
