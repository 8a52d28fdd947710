package admin

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/hedgerow-dns/hedgerow/internal/insight"
	"github.com/hedgerow-dns/hedgerow/test/lab"
)

type page struct {
	Records    []lab.Record
	Next, Head string
}

func (f *fixture) page(query string) (p page, domains string) {
	f.t.Helper()
	f.call("GET /v1/audit?"+query, "").want(200).decode(&p)
	for _, record := range p.Records {
		domains += record.Domain + " "
	}
	return p, domains
}

// search pages on to the end: under load, a call may use up its time with less than a page.
func (f *fixture) search(query string) string {
	f.t.Helper()
	p, all := f.page(query)
	for p.Next != "" {
		var more string
		p, more = f.page(query + "&cursor=" + p.Next)
		all += more
	}
	return strings.TrimSpace(all)
}

func TestRecordsAreFilteredAndPagedNewestFirst(t *testing.T) {
	f := newFixture(t, "allow *.a.test\n")
	f.record(3*time.Hour, "x.a.test", "u-1")
	f.record(2*time.Hour, "y.a.test", "u-2")
	f.record(time.Minute, "a.test", "u-1")
	for query, want := range map[string]string{
		"limit=1":                     "a.test y.a.test x.a.test",
		"domain=a.test":               "a.test",
		"domain=*.a.test&user=u-1":    "x.a.test",
		"search=y.a":                  "y.a.test",
		"action=block":                "a.test",
		"label=user=u-2&kind=dns":     "y.a.test",
		"since=150m&until=1h":         "y.a.test",
		"client=10.0.4.0/24&chat=c-1": "",
	} {
		if got := f.search(query); got != want {
			t.Errorf("%s: %q, want %q", query, got, want)
		}
	}
	if p, _ := f.page("limit=2"); len(p.Records) != 2 {
		t.Errorf("a page of 2 has %d records", len(p.Records))
	}
	for _, query := range []string{"domian=a.test", "domain=*", "action=maybe", "since=never", "limit=0", "limit=1001", "cursor=7", "domain=%zz"} {
		f.call("GET /v1/audit?"+query, "").want(400)
	}
}

func TestAnExternalRequestIsRecordedAsAnAllow(t *testing.T) {
	f := newFixture(t, "default block\n")
	f.call("POST /v1/audit", `{"domain":"API.crm.test","labels":{"user":"u-1"}}`).want(204)
	f.call("POST /v1/audit", `{"domain":"*.crm.test","action":"block"}`).want(422, `"field":"action"`, `"field":"domain"`)

	want := lab.Record{Kind: "external", Action: "allow", Domain: "api.crm.test", Labels: map[string]string{"user": "u-1"}}
	if all := f.log().Find(lab.Record{}); len(all) != 1 || len(f.log().Find(want)) != 1 {
		t.Errorf("records = %+v", all)
	}
}

// nextBurst reads a stream up to the cursor after its next records.
func nextBurst(t *testing.T, stream *bufio.Scanner) (records, id string) {
	t.Helper()
	for stream.Scan() {
		if line := stream.Text(); strings.HasPrefix(line, "data: {") {
			records += line
		} else if id, ok := strings.CutPrefix(line, "id: "); ok && records != "" {
			return records, id
		}
	}
	t.Fatalf("the stream ended: %v", stream.Err())
	return "", ""
}

func TestAStreamMissesNothingAndRepeatsNothing(t *testing.T) {
	f := newFixture(t, "allow ok.test\n")
	f.record(0, "paged.test", "u-1")
	p, _ := f.page("")
	f.record(0, "between.test", "u-1")
	f.record(0, "ok.test", "u-1")

	call := "GET /v1/audit/stream?action=block&cursor=" + p.Head
	wantOnly := func(response answer, domain string) (id string) {
		records, id := nextBurst(t, bufio.NewScanner(response.Body))
		if strings.Count(records, "data:") != 1 || !strings.Contains(records, domain) || response.Header.Get("Content-Type") != "text/event-stream" {
			t.Errorf("got %s, want only %s", records, domain)
		}
		return id
	}
	id := wantOnly(f.open(call, ""), "between.test")

	fromNow := f.open("GET /v1/audit/stream", "")
	f.record(0, "later.test", "u-1")
	wantOnly(fromNow, "later.test")
	wantOnly(f.open(call, "", "Last-Event-ID", id), "later.test")
}

func TestStreamsAreBounded(t *testing.T) {
	f := newFixture(t, "")
	var last answer
	for range maxStreams {
		last = f.open("GET /v1/audit/stream", "")
	}
	f.call("GET /v1/audit/export", "").want(429)
	f.call("GET /v1/policy", "").want(200)
	last.Body.Close()
	lab.Eventually(t, "the slot to be freed", func() bool { return f.open("GET /v1/audit/export", "").StatusCode == http.StatusOK })
}

func TestHistogramCountsTheRecordsBeforeACursor(t *testing.T) {
	f := newFixture(t, "allow a.test\n")
	noon := time.Date(2020, 1, 1, 12, 0, 0, 0, time.UTC)
	for domain, minute := range map[string]int{"a.test": 3, "b.test": 3, "c.test": 40, "early.test": -1} {
		f.record(time.Since(noon.Add(time.Duration(minute)*time.Minute+time.Second)), domain, "u-1")
	}
	p, _ := f.page("")
	f.record(time.Since(noon.Add(time.Minute)), "after-the-cursor.test", "u-1")

	var got struct {
		Start       time.Time
		StepSeconds int `json:"step_seconds"`
		Buckets     []insight.Bucket
	}
	f.call("GET /v1/audit/histogram?since=2020-01-01T12:00:30Z&until=2020-01-01T13:00:00Z&cursor="+p.Head, "").want(200).decode(&got)
	want := make([]insight.Bucket, 60)
	want[3], want[40] = insight.Bucket{Allow: 1, Block: 1}, insight.Bucket{Block: 1}
	if !got.Start.Equal(noon) || got.StepSeconds != 60 || fmt.Sprint(got.Buckets) != fmt.Sprint(want) {
		t.Errorf("histogram = %+v", got)
	}
	f.call("GET /v1/audit/histogram?since=1h&until=2h", "").want(400)
	f.call("GET /v1/audit/histogram?since=3650d", "").want(200)
}

func TestExport(t *testing.T) {
	f := newFixture(t, "allow a.test\n")
	f.record(0, "a.test", "u-1")
	f.record(0, "b.test", "=1+1")
	a := f.call("GET /v1/audit/export?action=block", "").want(200, "\ufefftime,", ",b.test,", ",'=1+1,")
	if lines := strings.Count(string(a.body), "\n"); lines != 2 {
		t.Errorf("%d lines: %s", lines, a.body)
	}
}

func TestNoFilterIsSilentlyDropped(t *testing.T) {
	f := newFixture(t, "")
	f.call("GET /v1/audit?domain=a.test&domain=b.test", "").want(400, "domain: may be given only once")
	f.call("GET /v1/audit?kind=dns&kind=connect&label=user=u&label=chat=c", "").want(200)
	f.call("GET /v1/check?host=a.test&clinet=10.0.3.7", "").want(400, "clinet")
	f.call("GET /v1/connectors?client=nobody", "").want(400, "client")
}
