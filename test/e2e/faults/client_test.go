package faults

import (
	"bytes"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/hedgerow-dns/hedgerow/test/e2e/load"
	"github.com/hedgerow-dns/hedgerow/test/lab"
	"github.com/hedgerow-dns/hedgerow/test/lab/need"
)

// source returns the nth loopback address that the rig's own client does not use.
func source(n int) netip.Addr {
	return netip.AddrFrom4([4]byte{127, byte(1 + n>>16), byte(n >> 8), byte(n)})
}

// open connects from another address, until the test ends.
func (r *rig) open(network string, from netip.Addr) *dns.Conn {
	r.t.Helper()
	conn, err := load.Client{Host: r.Host, Server: r.Addr, Network: network, From: from}.Dial(r.t.Context())
	load.Check(r.t, err)
	r.t.Cleanup(func() { conn.Close() })
	return conn
}

// wantOthersServed asks for names that need the upstream, over both transports.
func (r *rig) wantOthersServed(prefix string) {
	r.t.Helper()
	for _, network := range []string{"udp", "tcp"} {
		load.Client{Host: r.Host, Server: r.Addr, Network: network}.Want(r.t, prefix+network+".ok.test", answered)
	}
}

// burst sends queries without waiting, and has another client ask after
// each hundred. That is few enough for the kernel's queue, which no server can
// keep a flood from filling.
func (r *rig) burst(count int, send func(n int)) {
	r.t.Helper()
	for n := range count {
		send(n)
		if n%100 == 99 {
			r.Want(r.t, fmt.Sprintf("bystander%d.ok.test", n), answered)
		}
	}
	r.wantOthersServed("after")
}

func TestFloodingClient(t *testing.T) {
	r := newRig(t, "--rate-limit", "500")
	flooder := r.open("udp", source(1))
	const flood = 40_000
	r.burst(flood, func(n int) {
		load.Check(t, flooder.WriteMsg(load.Query(fmt.Sprint("flood", n, ".test"))))
		if n%100 != 99 {
			return
		}
		// Reading the replies proves that the server saw every query that the log must account for.
		load.Check(t, flooder.SetReadDeadline(time.Now().Add(lab.Patience)))
		for range 100 {
			_, err := flooder.ReadMsg()
			load.Check(t, err)
		}
	})
	r.wantBoundedMemory()
	r.Stop()

	var accounted, summaries int
	for _, record := range r.Log.Find(lab.Record{Client: source(1).String()}) {
		accounted += max(1, record.Count)
		if record.Reason == "rate-limit" {
			summaries++
		}
	}
	if accounted != flood || summaries == 0 || summaries > 1000 {
		t.Errorf("the log accounts for %d of %d queries, with %d lines for the refused ones", accounted, flood, summaries)
	}
}

func (r *rig) ignoreVoidNames() {
	r.upstream.Tamper(func(reply *dns.Msg) *dns.Msg {
		if strings.HasPrefix(reply.Question[0].Name, "void") {
			return nil
		}
		return reply
	})
}

func voidQuery(n int) *dns.Msg { return load.Query(fmt.Sprint("void", n, ".ok.test")) }

func TestClientAsksOnlyForNamesThatTimeOut(t *testing.T) {
	r := newRig(t)
	r.ignoreVoidNames()
	waster := r.open("udp", source(1))
	r.burst(20_000, func(n int) { load.Check(t, waster.WriteMsg(voidQuery(n))) })
	if r.monitor().Sum("hedgerow_overflows_total") == 0 {
		t.Error("the metrics show no overflow")
	}
	r.wantBoundedMemory()
}

// fromOneAndMany runs an abuse from one address, and then spread over a hundred.
func fromOneAndMany(t *testing.T, abuse func(t *testing.T, from func(n int) netip.Addr)) {
	t.Helper()
	for _, sources := range []int{1, 100} {
		t.Run(fmt.Sprint(sources, " sources"), func(t *testing.T) {
			abuse(t, func(n int) netip.Addr { return source(1 + n%sources) })
		})
	}
}

func TestThousandsOfIdleConnections(t *testing.T) {
	fromOneAndMany(t, func(t *testing.T, from func(int) netip.Addr) {
		r := newRig(t)
		for n := range 8000 {
			r.open("tcp", from(n))
		}
		r.wantOthersServed("")
		r.wantBoundedMemory()
	})
}

func TestConnectionsThatAreNeverRead(t *testing.T) {
	var large []string
	for n := range 250 {
		large = append(large, fmt.Sprint("large.ok.test A 203.0.113.", n))
	}
	query, err := load.Query("large.ok.test").Pack()
	load.Check(t, err)
	// Each connection asks for 4 MB of answers.
	queries := bytes.Repeat(append([]byte{0, byte(len(query))}, query...), 1000)

	fromOneAndMany(t, func(t *testing.T, from func(int) netip.Addr) {
		r := newRig(t, unlimited()...)
		r.upstream.Set(large...)
		for n := range 2000 {
			conn := r.open("tcp", from(n)).Conn
			load.Check(t, conn.SetWriteDeadline(time.Now().Add(100*time.Millisecond)))
			_, _ = conn.Write(queries) // the server may refuse the connection or stop reading it
		}
		r.wantOthersServed("")
		r.wantBoundedMemory()
		if result := r.Stop(); result.Code != 0 {
			t.Errorf("unread replies held up the exit: %s", result)
		}
	})
}

func TestManyClientsAskForNamesThatTimeOut(t *testing.T) {
	r := newRig(t)
	r.ignoreVoidNames()
	var wasters []*dns.Conn
	for n := range 100 {
		wasters = append(wasters, r.open("udp", source(1+n)))
	}
	r.burst(60_000, func(n int) { load.Check(t, wasters[n%len(wasters)].WriteMsg(voidQuery(n))) })
	r.wantBoundedMemory()
}

func TestManySourceAddresses(t *testing.T) {
	r := newRig(t)
	query := load.Query("blocked.test")
	r.burst(100_000, func(n int) {
		conn, err := load.Client{Host: r.Host, Server: r.Addr, From: source(n)}.Dial(t.Context())
		load.Check(t, err)
		load.Check(t, conn.WriteMsg(query))
		conn.Close()
	})
	load.Client{Host: r.Host, Server: r.Addr, From: source(200_000)}.Want(t, "newcomer.ok.test", answered)
	r.wantBoundedMemory()
}

func TestRunningOutOfDescriptors(t *testing.T) {
	r := newRig(t, "--audit-rotate", "16KiB")
	r.Want(t, "cached.ok.test", answered)
	lab.Must(t, r.Host.Command(need.Program(t, "prlimit"), "--nofile=64", "--pid", strconv.Itoa(r.PID())))
	var held []*dns.Conn
	for n := range 200 {
		held = append(held, r.open("tcp", source(n)))
	}

	// What needs no new descriptor goes on, past the size at which the log would rotate.
	for range 200 {
		r.Want(t, "cached.ok.test", answered)
		r.Want(t, "blocked.test", "NXDOMAIN")
	}
	if got := r.Ask("fresh.ok.test"); got != answered && got != "SERVFAIL" {
		t.Errorf("a fresh name: %s", got)
	}

	for _, conn := range held {
		conn.Close()
	}
	lab.Eventually(t, "forwarding to return", func() bool { return r.Ask("again.ok.test") == answered })
	r.wantOthersServed("")
	recorded := 0
	load.EachRecord(t, r.Log.Path, func(record lab.Record) {
		if record.Domain == "cached.ok.test" {
			recorded++
		}
	})
	if recorded != 201 {
		t.Errorf("%d of 201 answers are recorded", recorded)
	}
}
