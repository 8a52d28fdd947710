package gate

import (
	"net/netip"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hedgerow-dns/hedgerow/gate/internal/inspect"
	"github.com/hedgerow-dns/hedgerow/gate/internal/relay"
	"github.com/hedgerow-dns/hedgerow/test/lab"
)

func TestGreedyClientsLeaveRoomForOthers(t *testing.T) {
	c := newCensus(maxConnections)
	fill := func(client byte) (n int) {
		for c.enter(netip.AddrFrom4([4]byte{10, 0, 0, client})) != nil {
			n++
		}
		return n
	}
	if got := fill(0); got != maxClientConnections {
		t.Errorf("the first client got %d connections", got)
	}
	for client := range byte(100) {
		if got := fill(client + 1); got < lightClient {
			t.Fatalf("client %d got %d connections", client+1, got)
		}
	}
	for client := range byte(100) {
		fill(client + 101)
	}
	if c.open != maxConnections || c.overflows.Connections == 0 || c.overflows.ClientConnections == 0 {
		t.Errorf("%d open, overflows %+v", c.open, c.overflows)
	}
}

func TestOverflowIsRecordedWithACount(t *testing.T) {
	r := newRig(t, usualRules, func(g *Gate) { g.census.clientCapacity = 1 })
	r.web(shared+":80", nil)
	first := r.dial(shared + ":80")
	first.send(get("ok.test")).wantReply(200, "")
	for range 5 {
		if conn, err := r.host.DialContext(t.Context(), "tcp", r.door(shared+":80")); err == nil {
			defer conn.Close()
		}
	}
	lab.Eventually(t, "five refusals in the log", func() bool {
		count := 0
		for _, record := range r.log.Find(lab.Record{Reason: "connection-limit", Client: "127.0.0.1"}) {
			count += record.Count
		}
		return count == 5
	})
	r.dialFrom("127.0.0.2", shared+":80").send(get("ok.test")).wantReply(200, "")

	_ = first.Close()
	lab.Eventually(t, "the slot is free", func() bool { return r.gate.Stats().Open == 1 })
	r.dial(shared+":80").send(get("ok.test")).wantReply(200, "")
}

func TestLongMessages(t *testing.T) {
	r := newRig(t, usualRules)
	r.web(shared+":80", nil)
	unfinished := func(size int) string {
		return "GET / HTTP/1.1\r\nHost: ok.test\r\nCookie: " + strings.Repeat("c", size)
	}

	r.dial(shared+":80").send(unfinished(inspect.MaxMessage-100)+"\r\n\r\n").wantReply(200, "")
	r.dial(shared+":80").send(unfinished(inspect.MaxMessage)).wantReply(403, "too long")

	r.dialFrom("127.0.0.2", shared+":80").send(unfinished(relay.BufferSize)+"\r\n\r\n").wantReply(200, "")
	for range maxClientLongMessages + 1 {
		r.dialFrom("127.0.0.2", shared+":80").send(unfinished(relay.BufferSize))
	}
	r.log.Wait(lab.Record{Reason: "connection-limit", Client: "127.0.0.2"})
	r.dial(shared+":80").send(unfinished(relay.BufferSize)+"\r\n\r\n").wantReply(200, "")
}

func TestSilenceOnAWebPortIsRefused(t *testing.T) {
	r := newRig(t, usualRules, func(g *Gate) { g.openingTimeout = 10 * time.Millisecond })
	r.lease(shared, "ok.test")
	r.dial(shared + ":443").wantEnd(syscall.ECONNRESET)
	r.log.Wait(lab.Record{Action: "block", Reason: "no-name"})
	r.wantDialed()
}
