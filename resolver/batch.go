package resolver

import (
	"net/netip"
	"sync"
	"time"

	"github.com/hedgerow-dns/hedgerow/audit"
	"github.com/hedgerow-dns/hedgerow/policy"
	"github.com/hedgerow-dns/hedgerow/resolver/internal/datagram"
	"github.com/hedgerow-dns/hedgerow/resolver/internal/wire"
	"github.com/hedgerow-dns/hedgerow/resolver/upstream"
)

const (
	// batchSize is the most datagrams read at once. More would save little, and delay the first reply.
	batchSize  = 64
	batchBytes = 16 << 10
	// maxQuery is the largest query that is read whole. Real ones are under 600 bytes.
	maxQuery = 4096
)

// An origin is where queries come from and their replies go: a UDP socket or a TCP connection.
type origin struct {
	gated  bool
	stream bool
	// deliver sends the replies of requests. It must not block, nor keep the requests.
	deliver func(b *batch, requests []*request)
	// waiting counts the requests that are with the upstream, and still owed a reply.
	waiting sync.WaitGroup
}

// A request is one query on its way to a reply.
type request struct {
	from   *origin
	addr   netip.Addr
	route  datagram.Route
	client *client // set once it is admitted
	found  finding
	next   *request      // waiting for the same answer
	wake   chan struct{} // closed when found is set, for a Lookup, which goes on by itself

	allowed bool
	reply   []byte
	query   wire.Query
}

// A batch is the requests that one goroutine handles together. They share a reading of the clock,
// a write to the audit log and a send, which is where most of the speed comes from.
type batch struct {
	resolver *Resolver
	now      time.Time

	record    audit.Record
	records   *audit.Batch
	replies   []byte
	ready     []*request
	questions []wire.Question

	hits, misses uint64
	writer       datagram.Writer
	messages     []datagram.Message
}

// begin returns an empty batch. Call finish on it.
func (r *Resolver) begin() *batch {
	b := r.batches.Get().(*batch)
	b.now = time.Now()
	return b
}

// full reports whether the batch holds enough replies. Over TCP each can be 64 KiB, so a count
// would not bound their memory.
func (b *batch) full() bool { return len(b.replies) >= batchBytes }

// accept takes a query that has just been read. It does not keep msg.
func (b *batch) accept(from *origin, route *datagram.Route, msg []byte) {
	req := b.resolver.requests.Get().(*request)
	req.from, req.route, req.addr = from, *route, clientAddr(route.Peer.Addr())
	req.client, req.found = nil, finding{}
	req.query.Parse(msg)
	b.serve(req)
}

// clientAddr gives a client one address, whichever kind of socket it came through.
func clientAddr(addr netip.Addr) netip.Addr { return addr.Unmap().WithZone("") }

// serve wraps answer, so that no way out of it goes unrecorded.
func (b *batch) serve(req *request) {
	rec := b.newRecord(req)
	reply, ready := b.answer(req, rec)
	if !ready {
		return
	}
	if !req.query.Unanswerable {
		rec.Rcode = reply.Rcode.String()
	}
	if !b.resolver.refusals.absorb(rec) {
		b.records.Add(rec)
	}
	if req.query.Unanswerable {
		b.resolver.requests.Put(req)
		return
	}
	if req.from.gated && len(reply.Addrs) > 0 {
		b.resolver.leases.grant(req.addr, req.found, reply.Addrs, b.now)
	}
	req.allowed = rec.Action == policy.Allow
	b.encode(req, reply)
	b.ready = append(b.ready, req)
}

func (b *batch) newRecord(req *request) *audit.Record {
	rec := &b.record
	*rec = audit.Record{
		Time: b.now, Kind: audit.KindDNS, Domain: req.query.Name, Client: req.addr,
		Answers: rec.Answers[:0], Removed: rec.Removed[:0],
	}
	if !rec.Domain.IsZero() {
		rec.Type = req.query.Type.String()
	}
	return rec
}

func (b *batch) encode(req *request, reply wire.Reply) {
	limit := req.query.DatagramSize()
	if req.from.stream {
		limit = wire.MaxMessage
	}
	start := len(b.replies)
	b.replies = req.query.AppendReply(b.replies, reply, limit)
	req.reply = b.replies[start:]
}

// finish forwards what the cache lacked, writes the records, and only then sends the replies.
func (b *batch) finish() {
	r := b.resolver
	if len(b.questions) > 0 {
		r.upstream.Ask(b.questions)
	}
	if r.config.Audit.Commit(b.records) != nil {
		for _, req := range b.ready {
			if req.allowed {
				b.encode(req, wire.Reply{Rcode: wire.ServFail})
			}
		}
	}
	for rest := b.ready; len(rest) > 0; {
		from, n := rest[0].from, 1
		for n < len(rest) && rest[n].from == from {
			n++
		}
		from.deliver(b, rest[:n])
		rest = rest[n:]
	}
	for _, req := range b.ready {
		r.requests.Put(req)
	}
	r.counters.cacheHits.Add(b.hits)
	r.counters.cacheMisses.Add(b.misses)
	b.ready, b.questions, b.replies, b.hits, b.misses = b.ready[:0], b.questions[:0], b.replies[:0], 0, 0
	r.batches.Put(b)
}

// resume takes the upstream's results, and sends the requests that waited through again.
func (r *Resolver) resume(results []upstream.Result) {
	b := r.begin()
	owed := make([]*origin, 0, batchSize)
	for _, result := range results {
		found, req := r.cache.settle(result, b.now)
		for req != nil {
			next := req.next
			r.quotas.waiting.give(&req.client.waiting, 1)
			if req.found = found; req.wake != nil {
				close(req.wake)
			} else {
				owed = append(owed, req.from)
				b.serve(req)
			}
			if req = next; b.full() {
				b.finish()
				b = r.begin()
			}
		}
	}
	b.finish()
	for _, from := range owed {
		from.waiting.Done()
	}
}
