package audit

import (
	"context"
	"errors"
)

// Stop is what a visitor returns to end a scan early with no error.
var Stop = errors.New("stop reading the audit log") //nolint:errname,revive,staticcheck // A signal, as fs.SkipAll is.

// A Reader reads a log: the file at Path and the rotated files beside it, be
// they Hedgerow's or logrotate's. A log that does not exist reads as empty. The
// Path "-" is standard input.
//
// A visitor may keep any string or slice of a record, or a copy of the whole
// (*r): they never change, and hold no memory but that record's. Only the
// struct that the pointer refers to is reused once the visitor returns.
type Reader struct {
	Path   string
	Filter Filter
	// Borrow skips the copy, for a visitor that only counts: a record is then valid only during its visit.
	Borrow bool
	// Progress, if set, is called after each block with the fraction of the scan that is done.
	Progress func(done float64)
}

// A Result says how far a scan got.
type Result struct {
	// Head is where a backward scan began, so following from there misses nothing.
	Head Cursor
	// Next is where to go on in the same direction. It is zero once a backward
	// scan has reached the start of the log.
	Next Cursor
	// Torn counts the lines that were skipped because they are not whole records.
	Torn int
	// Lines counts the lines read that are records or their remains, matching or
	// not. If there are torn lines and none of these, the file is no audit log.
	Lines int
	// Found reports whether the log has any file.
	Found bool
}

// Scan visits the matching records after from, oldest first. The zero Cursor is
// the start of the log.
func (rd Reader) Scan(ctx context.Context, from Cursor, visit func(*Record) error) (Result, error) {
	return (&scan{Reader: rd, visit: visit}).run(ctx, from)
}

// ScanBack visits the matching records before from, newest first. The zero Cursor
// is the end of the log.
func (rd Reader) ScanBack(ctx context.Context, from Cursor, visit func(*Record) error) (Result, error) {
	return (&scan{Reader: rd, visit: visit, backward: true}).run(ctx, from)
}

// Tail visits the last n matching records, oldest first. It reads no more of the
// log than it takes to find them, and holds none of them in memory.
func (rd Reader) Tail(ctx context.Context, n int, visit func(*Record) error) (Result, error) {
	snap, err := openSnapshot(rd.Path)
	if err != nil {
		return Result{}, err
	}
	defer snap.close()
	if n <= 0 {
		rd.Filter = Filter{} // only the end is wanted, and any record will stop the search
	}
	found := 0
	back := &scan{Reader: rd, backward: true, visit: func(*Record) error {
		found++
		if found >= n {
			return Stop
		}
		return nil
	}}
	result, err := back.over(ctx, snap, Cursor{})
	if err != nil || found == 0 || n <= 0 {
		result.Next = result.Head
		return result, err
	}
	return (&scan{Reader: rd, visit: visit}).over(ctx, snap, result.Next)
}

// A Page is some records, newest first, and where to find the older ones.
type Page struct {
	Records []Record
	Result
}

// Page returns up to n matching records before from; the zero Cursor is the end of
// the log. A deadline on ctx is a budget for the search: when it passes, Page
// returns what it has, with a Next that goes on from there, and no error.
func (rd Reader) Page(ctx context.Context, from Cursor, n int) (Page, error) {
	var page Page
	var err error
	page.Result, err = rd.ScanBack(ctx, from, func(r *Record) error {
		page.Records = append(page.Records, *r)
		if len(page.Records) >= n {
			return Stop
		}
		return nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = nil
	}
	return page, err
}
