package faults

import (
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/hedgerow-dns/hedgerow/test/e2e/load"
	"github.com/hedgerow-dns/hedgerow/test/lab"
)

func silent(*dns.Msg) *dns.Msg { return nil }

// wantAnswers sends fresh names side by side, each only once.
func (r *rig) wantAnswers(prefix string, count int64) {
	var queries sync.WaitGroup
	for n := range count {
		queries.Go(func() {
			if got := r.Ask(prefix + freshName(n)); got != answered {
				r.t.Errorf("%s: %s", prefix+freshName(n), got)
			}
		})
	}
	queries.Wait()
}

func TestSlowUpstreamHoldsUpNothingElse(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Want(t, "cached.ok.test", answered)
	r.upstream.Tamper(func(reply *dns.Msg) *dns.Msg {
		time.Sleep(time.Second)
		return reply
	})
	conn, err := r.Dial(t.Context())
	load.Check(t, err)
	defer conn.Close()
	load.Check(t, conn.SetDeadline(time.Now().Add(lab.Patience)))
	for _, name := range []string{"slow.ok.test", "cached.ok.test", "blocked.test"} {
		load.Check(t, conn.WriteMsg(load.Query(name)))
	}
	var last *dns.Msg
	for range 3 {
		last, err = conn.ReadMsg()
		load.Check(t, err)
	}
	if last.Question[0].Name != "slow.ok.test." || len(last.Answer) != 1 {
		t.Errorf("the last reply is not the slow name's answer:\n%v", last)
	}
}

func TestFlappingUpstreams(t *testing.T) {
	t.Parallel()
	other := lab.Local(t).Upstream("127.0.0.1:0", zone)
	r := newRig(t, "--upstream", other.Addr)
	failing := func(reply *dns.Msg) *dns.Msg { return new(dns.Msg).SetRcode(reply, dns.RcodeServerFailure) }
	down, up := r.upstream, other
	for round, fault := range []func(*dns.Msg) *dns.Msg{silent, silent, failing, failing, silent} {
		down.Tamper(fault)
		up.Tamper(nil)
		r.wantAnswers(strings.Repeat("x", round), 30)
		down, up = up, down
	}
}

func TestLossyUpstream(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var seen sync.Map
	r.upstream.Tamper(func(reply *dns.Msg) *dns.Msg {
		if _, again := seen.LoadOrStore(reply.Question[0].Name, true); !again {
			return nil
		}
		return reply
	})
	r.wantAnswers("", 50)
}

func TestLyingUpstream(t *testing.T) {
	t.Parallel()
	forge := func(reply *dns.Msg, addr string) { reply.Answer[0].(*dns.A).A = net.ParseIP(addr) }
	for name, test := range map[string]struct {
		lie  func(reply *dns.Msg)
		want string
	}{
		"another ID":        {func(m *dns.Msg) { forge(m, "203.0.113.66"); m.Id ^= 0x8000 }, "SERVFAIL"},
		"another question":  {func(m *dns.Msg) { forge(m, "203.0.113.66"); m.Question[0].Name = "other.ok.test." }, "SERVFAIL"},
		"not a response":    {func(m *dns.Msg) { forge(m, "203.0.113.66"); m.Response = false }, "SERVFAIL"},
		"always truncated":  {func(m *dns.Msg) { m.Answer, m.Truncated = nil, true }, "SERVFAIL"},
		"a private address": {func(m *dns.Msg) { forge(m, "10.0.0.5") }, "NOERROR"},
		"an unrelated record": {func(m *dns.Msg) {
			planted, _ := dns.NewRR("victim.ok.test A 203.0.113.66")
			m.Answer = append([]dns.RR{planted}, m.Answer...)
		}, answered},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.upstream.Tamper(func(reply *dns.Msg) *dns.Msg {
				test.lie(reply)
				return reply
			})
			r.Want(t, "a.ok.test", test.want)
			r.upstream.Tamper(nil)
			r.Want(t, "victim.ok.test", answered)
			r.Want(t, "other.ok.test", answered)
		})
	}
}

func TestUpstreamOutageAndReturn(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.upstream.Tamper(silent)
	r.Want(t, "a.ok.test", "SERVFAIL")
	r.Log.Wait(lab.Record{Domain: "a.ok.test", Action: "allow", Rcode: "SERVFAIL"})
	if r.monitor().Sum("hedgerow_upstream_failures_total") == 0 {
		t.Error("the metrics show no failure")
	}
	// Every replica shares the upstream, so its outage must not take them all out of service.
	wantStatus(t, r.monitor(), "/readyz", http.StatusOK)
	r.upstream.Tamper(nil)
	r.Want(t, "b.ok.test", answered)
}

func TestTwoServersForwardToEachOther(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t)
	a := host.Serve(rules, "--listen", "127.0.0.1:53", "--upstream", "127.0.0.2")
	b := host.Serve(rules, "--listen", "127.0.0.2:53", "--upstream", "127.0.0.1")
	client := load.Client{Host: host, Server: a.Addr}
	// A query that still circled after its SERVFAIL would be recorded again during the later ones.
	for n := range int64(3) {
		client.Want(t, freshName(n), "SERVFAIL")
	}
	client.Want(t, "blocked.test", "NXDOMAIN")
	for _, server := range []*lab.Server{a, b} {
		server.Stop()
		records := server.Log.Find(lab.Record{Domain: freshName(0)})
		lastAsked := a.Log.Wait(lab.Record{Domain: "blocked.test"}).Time
		if len(records) == 0 || len(records) > 20 || records[len(records)-1].Time.After(lastAsked) {
			t.Errorf("one query became %d, or never stopped circling: %+v", len(records), records)
		}
	}
}
