package audit

import (
	"bytes"
	"context"
	"net/netip"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"weak"

	"github.com/hedgerow-dns/hedgerow/audit/internal/segment"
	"github.com/hedgerow-dns/hedgerow/policy"
)

// longLog has compressed files and a current one, each of several blocks.
func longLog(t *testing.T) (path string, l *Log) {
	t.Helper()
	path = tempLog(t)
	l = openLog(t, path, Options{Rotate: 1600 << 10})
	writeRange(l, "a", 1, longLogRecords)
	check(l.Close())
	return path, openLog(t, path, Options{Rotate: 1600 << 10})
}

const longLogRecords = 15_000

func counts(records []Record) (ns []int) {
	for i := range records {
		ns = append(ns, records[i].Count)
	}
	return ns
}

func TestKeptRecordsNeverChange(t *testing.T) {
	path, lines := tempLog(t), new(bytes.Buffer)
	want := make([]Record, 8000) // more blocks than a scan has buffers
	for i := range want {
		r := numbered(strings.Repeat("w", 400), i+1)
		text, addr := strconv.Itoa(i), []netip.Addr{netip.AddrFrom4([4]byte{10, 0, byte(i >> 8), byte(i)})}
		r.Kind, r.Type, r.Reason, r.Policy, r.PolicyFile, r.Rcode = Kind(text), text, policy.Reason(text), text, text, text
		r.Pattern, r.Labels, r.Chain = r.Domain.Exact(), policy.Labels{{Key: text, Value: text}}, []policy.Name{r.Domain}
		r.Answers, r.Removed = addr, addr
		want[i] = *r
		lines.WriteString(line(r))
	}
	appendText(path, lines.String())
	var got []Record
	keep := func(r *Record) error {
		got = append(got, *r)
		if len(got) == len(want) {
			return Stop
		}
		return nil
	}
	rd, ctx := Reader{Path: path}, t.Context()
	start := must(rd.ScanBack(ctx, Cursor{}, func(r *Record) error {
		if r.Count == 1 {
			return Stop
		}
		return nil
	})).Next
	for name, read := range map[string]func(){
		"Scan":       func() { must(rd.Scan(ctx, Cursor{}, keep)) },
		"ScanBack":   func() { must(rd.ScanBack(ctx, Cursor{}, keep)); slices.Reverse(got) },
		"Tail":       func() { must(rd.Tail(ctx, len(want), keep)) },
		"Page":       func() { got = must(rd.Page(ctx, Cursor{}, len(want))).Records; slices.Reverse(got) },
		"Follow":     func() { check(rd.Follow(ctx, start, keep, nil)) },
		"FollowPipe": func() { check(FollowPipe(lines, Filter{}, keep, func(Result) error { return nil })) },
	} {
		got = nil
		read()
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: the %d records kept differ from those written", name, len(got))
		}
	}
}

func TestKeptRecordsDoNotRetainTheirBlock(t *testing.T) {
	block := []byte(strings.Repeat(typicalLine, 100))
	var c chunk
	c.parse(block, 0, &Filter{})
	kept, blockRef := c.entries[50].Record, weak.Make(&block[0])
	runtime.GC()
	if blockRef.Value() != nil || line(&kept) != typicalLine {
		t.Errorf("the block is retained by %+v", kept)
	}
}

func TestPagesSurviveRotation(t *testing.T) {
	path, l := longLog(t)
	rd := Reader{Path: path}
	var from, head Cursor
	want, written := longLogRecords, 0
	for want > 0 {
		page := must(rd.Page(t.Context(), must(ParseCursor(from.String())), 1777))
		for _, n := range counts(page.Records) {
			if n != want {
				t.Fatalf("got record %d, want %d", n, want)
			}
			want--
		}
		if from = page.Next; head.IsZero() {
			head = page.Head
		}
		if from.IsZero() != (want == 0) {
			t.Fatalf("Next is %q with %d records to go", from, want)
		}
		writeRange(l, "b", written+1, written+1000)
		written += 1000
	}
	var seq sequence
	must(rd.Scan(t.Context(), head, seq.visit))
	if seq.reached("b") != written || seq.reached("a") != 0 {
		t.Errorf("after the first page's head come %v", seq.last)
	}
}

func TestASpentBudgetStillMakesHeadway(t *testing.T) {
	path, _ := longLog(t)
	ctx, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	rd := Reader{Path: path, Filter: Filter{Search: "h5.code"}}
	var page Page
	calls := 0
	for ; len(page.Records) == 0 && calls < 50; calls++ {
		page = must(rd.Page(ctx, page.Next, 10))
	}
	if calls < 5 || !slices.Equal(counts(page.Records), []int{5}) {
		t.Errorf("%d calls found %v", calls, counts(page.Records))
	}
}

func TestTailAndSinceReadLittle(t *testing.T) {
	path, _ := longLog(t)
	for _, c := range []struct{ tail, since, until, first, last int }{
		{tail: 20, first: 14_981, last: 15_000},
		{since: 14_700, first: 14_700, last: 15_000},
		{since: 3000, until: 3100, first: 3000, last: 3099},
		{tail: 5, until: 5400, first: 5395, last: 5399},
	} {
		rd := Reader{Path: path}
		if c.since > 0 {
			rd.Filter.Since = numbered("", c.since).Time
		}
		if c.until > 0 {
			rd.Filter.Until = numbered("", c.until).Time
		}
		var got []int
		visit := func(r *Record) error { got = append(got, r.Count); return nil }
		var result Result
		if c.tail > 0 {
			result = must(rd.Tail(t.Context(), c.tail, visit))
		} else {
			result = must(rd.Scan(t.Context(), Cursor{}, visit))
		}
		if len(got) != c.last-c.first+1 || got[0] != c.first || !slices.IsSorted(got) || result.Lines > longLogRecords/3 {
			t.Errorf("%+v: read %d lines for %v", c, result.Lines, got)
		}
	}
}

func TestSinceSeesPastAClockThatWasSetBack(t *testing.T) {
	path := tempLog(t)
	l := openLog(t, path, Options{})
	writeRange(l, "before", 10_000, 14_000)
	writeRange(l, "after", 1, 6000)
	if records, _ := readAll(Reader{Path: path, Filter: Filter{Since: numbered("", 13_001).Time}}); len(records) != 1000 {
		t.Errorf("found %d records, want 1000", len(records))
	}
}

func TestSinceFindsTheRecordAcrossTheEndOfABlock(t *testing.T) {
	first, late := line(numbered("a", 1)), numbered("a", 9000)
	for _, inside := range []int{1, 10, 30, 100} { // bytes of the late record that are in the first block
		path, before := tempLog(t), segment.BlockSize-inside
		appendText(path, strings.Repeat("\n", before%len(first))+strings.Repeat(first, before/len(first))+line(late))
		if records, _ := readAll(Reader{Path: path, Filter: Filter{Since: late.Time}}); len(records) != 1 {
			t.Errorf("with %d bytes inside, found %d records", inside, len(records))
		}
	}
}

func TestALabelNamedTimeHidesNoRecord(t *testing.T) {
	path := tempLog(t)
	l := openLog(t, path, Options{Rotate: 2 * segment.BlockSize})
	const count = 6000
	for n := range count {
		r := numbered("a", n+1)
		r.Labels = policy.Labels{{Key: "time", Value: "2020-01-01T00:00:00Z"}}
		check(l.Write(r))
	}
	check(l.Close())
	for _, since := range []int{1000, 5000} { // in a compressed file, and in the current one
		if records, _ := readAll(Reader{Path: path, Filter: Filter{Since: numbered("", since).Time}}); len(records) != count-since+1 {
			t.Errorf("found %d records since number %d of %d", len(records), since, count)
		}
	}
}

func TestDamageIsSkippedAndCounted(t *testing.T) {
	one, two := line(numbered("a", 1)), line(numbered("a", 2))
	for name, c := range map[string]struct {
		text string
		torn int
	}{
		"half a line":         {one + one[:80] + "\n" + two, 1},
		"half a line, run on": {one + one[:80] + two, 1},
		"half a line at last": {one + two + one[:80], 1},
		"NULs":                {one + "\x00\x00\x00\n" + two, 1},
		"NULs, run on":        {one + "\x00\x00\x00" + two, 1},
		"other JSON":          {one + "{}\n[1]\nnull\n" + `{"v":2,"time":"2027-01-02T07:00:00Z"}` + "\n" + two, 4},
		"an overlong line":    {one + strings.Repeat("x", 3<<20) + "\n" + two, 1},
		"no final line break": {one + strings.TrimSpace(two), 0},
		"saved on Windows":    {"\ufeff" + strings.ReplaceAll(one+"\n"+two, "\n", "\r\n"), 0},
		"spaced and extended": {strings.Replace(one, `"v":1,`, `"pod": "p", "v": 1, `, 1) + two, 0},
		"a field named reach": {strings.Replace(one, `"v":1,`, `"v":1,"reach":7,`, 1) + two, 0},
		"a time in some zone": {strings.Replace(one, "07:00:01.123456Z", "16:00:01+09:00", 1) + two, 0},
	} {
		path := tempLog(t)
		appendText(path, c.text)
		for _, filter := range []Filter{{}, {Search: "code"}} {
			if records, torn := readAll(Reader{Path: path, Filter: filter}); !slices.Equal(counts(records), []int{1, 2}) || torn != c.torn {
				t.Errorf("%s: records %v and %d torn lines", name, counts(records), torn)
			}
		}
	}
}

func TestAnEndlessLineIsRefused(t *testing.T) {
	_, err := Reader{Path: "/dev/zero"}.Scan(t.Context(), Cursor{}, nil)
	if err == nil || !strings.Contains(err.Error(), "no line break") {
		t.Errorf("got %v", err)
	}
}

func TestADamagedArchiveIsNamed(t *testing.T) {
	path, _ := longLog(t)
	oldest := must(Rotated(path))[0]
	f := must(os.OpenFile(oldest, os.O_WRONLY, 0))
	must(f.WriteAt([]byte("damage"), 500))
	check(f.Close())
	_, err := Reader{Path: path}.Scan(t.Context(), Cursor{}, func(*Record) error { return nil })
	if err == nil || !strings.Contains(err.Error(), oldest+" is damaged") {
		t.Errorf("got %v", err)
	}
}

func TestProgressRisesToOne(t *testing.T) {
	path, _ := longLog(t)
	var steps []float64
	readAll(Reader{Path: path, Progress: func(done float64) { steps = append(steps, done) }})
	if len(steps) < 5 || !slices.IsSorted(steps) || steps[len(steps)-1] != 1 {
		t.Errorf("progress went %v", steps)
	}
}

func TestFilters(t *testing.T) {
	path := tempLog(t)
	r := typical()
	appendText(path, line(&r))
	now := epoch().Add(time.Hour).In(time.FixedZone("JST", 9*3600))
	for _, c := range []struct{ key, picks, skips, bad string }{
		{"domain", "API.code.test.", "code.test", "https://api.code.test/"},
		{"domain", "*.code.test", "*.api.code.test", "*"},
		{"search", "I.Code", "u-12", ""},
		{"action", "Allow", "deny", "drop"},
		{"action", "allow", "would-block", ""},
		{"kind", "close, dns", "connect", "dnss"},
		{"client", "::ffff:10.0.3.7", "10.0.3.70", "sandbox"},
		{"client", "::ffff:10.0.3.0/120", "::ffff:10.0.4.0/120", "::ffff:10.0.3.0/129"},
		{"client", "10.0.3.9/24", "10.0.4.0/24", "10.0.3.0/33"},
		{"label", "chat=c-907", "user=c-907", "user"},
		{"since", "1h", "59m", "5"},
		{"since", "1d", "2027-01-03", "01/02/2027"},
		{"since", "16:00", "2027-01-02 16:01", "25:00"},
		{"since", "9:30", "16:01:30", "1M"},
		{"until", "2027-01-02T07:00:01Z", "2027-01-02T07:00:00.123456Z", "soon"},
	} {
		for value, want := range map[string]int{c.picks: 1, c.skips: 0} {
			rd := Reader{Path: path}
			check(rd.Filter.Set(c.key, value, now))
			if records, _ := readAll(rd); len(records) != want {
				t.Errorf("%s %q picks %d records, want %d", c.key, value, len(records), want)
			}
		}
		if c.bad != "" && new(Filter).Set(c.key, c.bad, now) == nil {
			t.Errorf("%s %q is accepted", c.key, c.bad)
		}
	}
}

func TestParseCursorRefusesOtherText(t *testing.T) {
	for _, text := range []string{"x", "0-0-0", "0-0-0-0x", "0-ffff-0-0", "0-0-0--1", "0--1-0-0"} {
		if _, err := ParseCursor(text); err == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}

func TestABorrowingScanVisitsTheSameRecords(t *testing.T) {
	path, _ := longLog(t)
	var lines [2]strings.Builder
	for i, borrow := range []bool{false, true} {
		must(Reader{Path: path, Borrow: borrow}.Scan(t.Context(), Cursor{}, func(r *Record) error {
			lines[i].WriteString(line(r))
			return nil
		}))
	}
	if lines[0].Len() == 0 || lines[0].String() != lines[1].String() {
		t.Errorf("copying gave %d bytes, and borrowing %d other ones", lines[0].Len(), lines[1].Len())
	}
}
