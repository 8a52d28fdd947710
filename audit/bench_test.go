package audit

import (
	"testing"
	"time"
)

func BenchmarkAdd(b *testing.B) {
	r := typical()
	var batch Batch
	b.ReportAllocs()
	for b.Loop() {
		r.Time = r.Time.Add(3 * time.Microsecond)
		if batch.Add(&r); batch.Len() == 64 {
			batch.Reset()
		}
	}
}

// BenchmarkCommit is the cost of a record in a batch of 64, from encoding to
// compression. With -cpu 1 the background work is counted in full.
func BenchmarkCommit(b *testing.B) {
	l := openLog(b, tempLog(b), Options{})
	records := make([]*Record, 5000)
	for i := range records {
		records[i] = numbered("", i+1)
	}
	var batch Batch
	now := epoch()
	b.ResetTimer()
	for i := range b.N {
		r := records[uint32(i)*2654435761>>8%5000]
		r.Time, r.Count = now, 0
		if batch.Add(r); batch.Len() == 64 {
			check(l.Commit(&batch))
			now = now.Add(211 * time.Microsecond)
		}
	}
	check(l.Close())
}

func BenchmarkDecode(b *testing.B) {
	var s scanner
	for b.Loop() {
		s.labels, s.addrs = s.labels[:0], s.addrs[:0]
		if !s.scan(typicalLine[:len(typicalLine)-1], &Record{}) {
			b.Fatal("refused")
		}
	}
}

// BenchmarkScan reads a plain file of 100,000 records, with filters that pick all of them and none.
func BenchmarkScan(b *testing.B) {
	const records = 100_000
	path := tempLog(b)
	writeRange(openLog(b, path, Options{}), "a", 1, records)
	for name, filter := range map[string]Filter{"all": {}, "none": {Kinds: []Kind{KindGap}}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must(Reader{Path: path, Filter: filter}.Scan(b.Context(), Cursor{}, func(*Record) error { return nil }))
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*records), "ns/record")
		})
	}
}
