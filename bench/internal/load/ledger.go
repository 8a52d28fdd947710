//go:build linux

package load

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net/netip"
	"time"

	"github.com/miekg/dns"
)

const (
	headerLen = 12
	// stubTimeout is when a stub resolver gives up, so a later reply is as good as lost.
	stubTimeout = 5 * time.Second
)

// A Plan says where and how hard to send a workload.
type Plan struct {
	Server        netip.AddrPort
	Clients       int           // source addresses, taken in turn; over TCP, connections
	Window        int           // queries in flight
	Rate          int           // if set, queries a second, however many are in flight (UDP, to 13,000)
	Count         int           // if set, stop after this many
	PerConnection int           // if set, connect again after this many (TCP)
	Timed         bool          // keep each reply's wait
	Echo          bool          // the server is the reflector, whose replies have no verdict
	Patience      time.Duration // the silence after which the rest is lost; zero is a stub's timeout
}

func (p Plan) patience() time.Duration {
	if p.Patience == 0 {
		return stubTimeout
	}
	return p.Patience
}

// Counts say what became of the queries of one run.
type Counts struct {
	Sent, Answered, Wrong int
	FirstWrong            string
	Waits                 []time.Duration
}

// Lost returns how many queries had no reply.
func (t Counts) Lost() int { return t.Sent - t.Answered }

// Check returns an error unless every query had the right reply.
func (t Counts) Check() error {
	switch {
	case t.Wrong > 0:
		return fmt.Errorf("%d wrong replies to %d queries, first %s", t.Wrong, t.Sent, t.FirstWrong)
	case t.Lost() > 0 || t.Sent == 0:
		return fmt.Errorf("lost %d of %d queries", t.Lost(), t.Sent)
	}
	return nil
}

// A ledger gives out a workload's queries and holds each reply against the query with its ID.
type ledger struct {
	Counts
	work   Workload
	plan   Plan
	start  time.Time
	nextID uint16
	open   [1 << 16]entry
}

type entry struct {
	query *query
	sent  time.Duration
}

func newLedger(w Workload, p Plan) *ledger { return &ledger{work: w, plan: p, start: time.Now()} }

// more reports whether there is more to send. Even the shortest run sends something.
func (l *ledger) more(ctx context.Context) bool {
	return l.Sent == 0 || ctx.Err() == nil && (l.plan.Count == 0 || l.Sent < l.plan.Count)
}

func (l *ledger) now() time.Duration { return time.Since(l.start) }

// appendQuery appends the next query to b.
func (l *ledger) appendQuery(b []byte, now time.Duration) []byte {
	for l.open[l.nextID].query != nil && now-l.open[l.nextID].sent < stubTimeout {
		l.nextID++
	}
	q := &l.work.queries[l.work.order[l.Sent%len(l.work.order)]]
	b = append(b, q.wire...)
	wire := b[len(b)-len(q.wire):]
	binary.BigEndian.PutUint16(wire, l.nextID)
	if l.work.stamp != 0 {
		var stamp [stampLen / 2]byte
		binary.BigEndian.PutUint32(stamp[:], l.work.stamp+uint32(l.Sent))
		hex.Encode(wire[headerLen+1:], stamp[:])
	}
	l.open[l.nextID] = entry{q, now}
	l.nextID++
	l.Sent++
	return b
}

func (l *ledger) settle(reply []byte, now time.Duration) {
	if len(reply) < headerLen || l.open[binary.BigEndian.Uint16(reply)].query == nil {
		l.wrong("a reply to no open query")
		return
	}
	e := &l.open[binary.BigEndian.Uint16(reply)]
	if fault := l.fault(e.query, reply); fault != "" {
		l.wrong(fault)
	}
	if l.plan.Timed {
		l.Waits = append(l.Waits, now-e.sent)
	}
	l.Answered++
	e.query = nil
}

func (l *ledger) fault(q *query, reply []byte) string {
	const qr, tc = 0x80, 0x02
	from, rcode := headerLen, int(reply[3]&0x0f)
	if l.work.stamp != 0 {
		from += 1 + stampLen
	}
	switch {
	case reply[2]&(qr|tc) != qr:
		return "not a whole response"
	case !l.plan.Echo && rcode != l.work.rcode:
		return dns.RcodeToString[rcode] + " for " + dns.RcodeToString[l.work.rcode]
	case len(reply) < q.questionEnd || !bytes.Equal(reply[from:q.questionEnd], q.wire[from:q.questionEnd]):
		return "another question"
	case !l.plan.Echo && rcode == dns.RcodeSuccess && !hasAddress(reply, q.questionEnd):
		return "no address"
	}
	return ""
}

// hasAddress reports whether the answers hold a record of the type asked for, and not only CNAMEs.
// Unpacking the reply would slow the generator until it could not keep a server busy.
func hasAddress(reply []byte, questionEnd int) bool {
	const fixed = 10 // type, class, TTL and length
	asked, at := binary.BigEndian.Uint16(reply[questionEnd-4:]), questionEnd
	for range binary.BigEndian.Uint16(reply[6:]) {
		for at < len(reply) && reply[at] != 0 && reply[at] < 0xc0 {
			at += 1 + int(reply[at])
		}
		if at < len(reply) && reply[at] != 0 { // a pointer has a second byte
			at++
		}
		if at++; at+fixed > len(reply) {
			return false
		}
		kind := binary.BigEndian.Uint16(reply[at:])
		if at += fixed + int(binary.BigEndian.Uint16(reply[at+fixed-2:])); kind == asked {
			return at <= len(reply)
		}
	}
	return false
}

func (t *Counts) wrong(why string) { t.add(Counts{Wrong: 1, FirstWrong: why}) }

func (t *Counts) add(other Counts) {
	if t.Wrong == 0 {
		t.FirstWrong = other.FirstWrong
	}
	t.Sent += other.Sent
	t.Answered += other.Answered
	t.Wrong += other.Wrong
}
