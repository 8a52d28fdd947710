package admin

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hedgerow-dns/hedgerow/audit"
)

// BenchmarkCalls times each call over loopback. The usual size is 100 rules,
// 100 clients, 10 connectors and 100,000 records in a day.
func BenchmarkCalls(b *testing.B) {
	for _, scale := range []int{1, 10} {
		b.Run(fmt.Sprintf("x%d", scale), func(b *testing.B) { benchmarkCalls(b, sizedFixture(b, scale)) })
	}
}

func numbered(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i/250, i%250)
	}
	return text.String()
}

func sizedFixture(b *testing.B, scale int) *fixture {
	f := newFixture(b, numbered(100*scale, "allow h%d-%d.test # a reason\n"))
	f.write("clients", numbered(100*scale, "10.1.%d.%d user=u chat=c\n"))
	f.must(f.Policies.Reload())
	for i := range 10 * scale {
		f.write(fmt.Sprint("connectors/", i), numbered(5, "api%d-%d.c"+fmt.Sprint(i)+".test\n"))
	}
	var batch audit.Batch
	for left := 100_000 * scale; left > 0; left-- {
		host := left * left % (130 * scale)
		batch.Add(f.lookup(day/time.Duration(100_000*scale)*time.Duration(left), fmt.Sprintf("h%d-%d.test", host/250, host%250), fmt.Sprint("u-", left%20)))
		if left%1000 == 1 {
			f.must(f.Audit.Commit(&batch))
		}
	}
	return f
}

func benchmarkCalls(b *testing.B, f *fixture) {
	draft := string(f.call("GET /v1/policy", "").body)
	edited := strings.Replace(draft, `"allow"`, `"block"`, 1)
	run := func(name string, call func()) {
		b.Run(strings.NewReplacer("/v1/", "", "/", "-").Replace(name), func(b *testing.B) {
			for b.Loop() {
				call()
			}
		})
	}
	for _, c := range [][2]string{
		{"POST /v1/session", `{"token":"` + token + `"}`}, {"DELETE /v1/session"}, {"GET /v1/status"},
		{"GET /v1/policy"}, {"GET /v1/check?host=h0-7.test"}, {"GET /v1/connectors"}, {"GET /v1/usage"},
		{"POST /v1/draft/lint", edited}, {"POST /v1/draft/check?host=h0-7.test", edited}, {"POST /v1/draft/connectors", edited},
		{"POST /v1/draft/diff", edited}, {"POST /v1/draft/allow?pattern=new.test", edited},
		{"GET /v1/audit"}, {"GET /v1/audit?domain=absent.test"}, {"GET /v1/audit/histogram"}, {"GET /v1/audit/export"},
	} {
		run(c[0], func() { f.drain(c[0], c[1]) })
	}
	run("GET /v1/audit/stream", func() {
		response := f.open("GET /v1/audit/stream", "")
		defer response.Body.Close()
		_, err := bufio.NewReader(response.Body).ReadString('\n')
		f.must(err)
	})
	run("POST /v1/audit", func() { f.drain("POST /v1/audit", `{"domain":"a.test","labels":{"user":"u"}}`) })
	run("PUT and DELETE /v1/clients", func() {
		f.drain("PUT /v1/clients/10.2.0.1", `{"labels":{"user":"u"}}`)
		f.drain("DELETE /v1/clients/10.2.0.1", "")
	})
	etag := f.etag()
	run("PUT /v1/policy", func() {
		etag = f.drain("PUT /v1/policy", edited, "If-Match", etag).Get("ETag")
		draft, edited = edited, draft
	})
}

func (f *fixture) drain(call, body string, headers ...string) http.Header {
	response := f.open(call, body, headers...)
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil || response.StatusCode >= http.StatusBadRequest {
		panic(fmt.Sprint(call, ": ", response.Status, " ", err))
	}
	return response.Header
}

// BenchmarkPutClients has 200 callers relabel the sandboxes of a file of 5,000.
func BenchmarkPutClients(b *testing.B) {
	const clients, callers = 5000, 200
	f := newFixture(b, "default block\n")
	f.write("clients", numbered(clients, "10.1.%d.%d user=u chat=c\n"))
	f.must(f.Policies.Reload())
	var calls, failures atomic.Int64
	var group sync.WaitGroup
	b.ResetTimer()
	for range callers {
		group.Go(func() {
			for n := calls.Add(1); n <= int64(b.N); n = calls.Add(1) {
				response := f.open(fmt.Sprintf("PUT /v1/clients/10.1.%d.%d", n%clients/250, n%250), fmt.Sprintf(`{"labels":{"chat":"c-%d"}}`, n))
				if response.StatusCode != http.StatusNoContent {
					failures.Add(1)
				}
			}
		})
	}
	group.Wait()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "calls/s")
	b.ReportMetric(float64(failures.Load()), "failures")
}
