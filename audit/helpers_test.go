package audit

import (
	"context"
	"flag"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/hedgerow-dns/hedgerow/audit/internal/segment"
	"github.com/hedgerow-dns/hedgerow/policy"
)

const patience = time.Minute

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		playRole(role, os.Args[1:])
		return
	}
	check(flag.Set("rapid.seed", "1")) // the command line can still choose another
	goleak.VerifyTestMain(m)
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func epoch() time.Time { return time.Date(2027, 1, 2, 7, 0, 0, 123456000, time.UTC) }

func typical() Record {
	return Record{
		Time: epoch(), Kind: KindDNS, Domain: must(policy.ParseName("api.code.test")), Type: "A",
		Client: netip.MustParseAddr("10.0.3.7"),
		Labels: policy.Labels{{Key: "user", Value: "u-12"}, {Key: "chat", Value: "c-907"}},
		Verdict: policy.Verdict{
			Action: policy.Allow, Reason: policy.ReasonRule, Rule: 3, Pattern: must(policy.ParsePattern("*.code.test")),
		},
		Policy: "9f2c41d0", Rcode: "NOERROR", Answers: []netip.Addr{netip.MustParseAddr("192.0.2.7")},
	}
}

// numbered returns record n, from 1, of one writer. They are a second apart.
func numbered(writer string, n int) *Record {
	r := typical()
	r.Time, r.Protocol, r.Count = epoch().Add(time.Duration(n)*time.Second), writer, n
	r.Domain = must(policy.ParseName("h" + strconv.Itoa(n) + ".code.test"))
	return &r
}

func tempLog(t testing.TB) string { return filepath.Join(t.TempDir(), "audit.jsonl") }

func openLog(t testing.TB, path string, o Options) *Log {
	t.Helper()
	l := must(Open(path, o))
	t.Cleanup(func() { check(l.Close()) })
	return l
}

// writeRange writes records from..to of one writer, in batches of up to 10.
func writeRange(l *Log, writer string, from, to int) {
	b := l.NewBatch()
	for n := from; n <= to; n++ {
		if b.Add(numbered(writer, n)); b.Len() == 10 || n == to {
			check(l.Commit(b))
		}
	}
}

func appendText(path, text string) {
	f := must(os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600))
	must(f.WriteString(text))
	check(f.Close())
}

func line(r *Record) string { return string(must(r.MarshalJSON())) + "\n" }

func readAll(rd Reader) (records []Record, torn int) {
	result := must(rd.Scan(context.Background(), Cursor{}, func(r *Record) error {
		records = append(records, *r)
		return nil
	}))
	return records, result.Torn
}

// A sequence checks that each writer's records come once, and in order.
type sequence struct {
	mu   sync.Mutex
	last map[string]int
}

func (s *sequence) visit(r *Record) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last == nil {
		s.last = map[string]int{}
	}
	writer := r.Protocol
	if r.Kind != KindDNS {
		return nil
	}
	if r.Count != s.last[writer]+1 {
		return fmt.Errorf("writer %s: record %d came after %d", writer, r.Count, s.last[writer])
	}
	s.last[writer] = r.Count
	return nil
}

func (s *sequence) reached(writer string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.last[writer]
}

// wantLog checks that the log holds records 1..n of each writer, and no torn line.
func wantLog(t *testing.T, path string, n int, writers ...string) {
	t.Helper()
	var seq sequence
	result, err := Reader{Path: path}.Scan(t.Context(), Cursor{}, seq.visit)
	if err != nil || result.Torn != 0 {
		t.Fatalf("scan: %v, %d torn lines", err, result.Torn)
	}
	for _, writer := range writers {
		if got := seq.reached(writer); got != n {
			t.Fatalf("writer %s has %d records, want %d", writer, got, n)
		}
	}
}

func rotatedFiles(path string) (plain, compressed int) {
	for _, s := range must(segment.List(path)) {
		if s.Compressed() {
			compressed++
		} else {
			plain++
		}
	}
	return plain, compressed
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// expireStat stands for the passing of statInterval.
func expireStat(l *Log) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.maintenance.file.nextStat = 0
}
