package resolver

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/hedgerow-dns/hedgerow/internal/client"
	"github.com/hedgerow-dns/hedgerow/policy"
	"github.com/hedgerow-dns/hedgerow/resolver/internal/datagram"
	"github.com/hedgerow-dns/hedgerow/resolver/internal/wire"
)

// A Source says where a query came from.
type Source struct {
	// Addr identifies the client.
	Addr netip.Addr
	// Stream lifts the limit that UDP sets on the size of the reply.
	Stream bool
	// Gate is as in [Listener].
	Gate Gate
}

// ErrNoReply is the error for a message that must get no reply, such as a response.
var ErrNoReply = errors.New("the message is not a DNS query")

// Exchange answers one DNS message, exactly as a listener would: the reply is
// returned once its record is written. It does not keep query.
func (r *Resolver) Exchange(ctx context.Context, from Source, query []byte) ([]byte, error) {
	replies := make(chan []byte, 1)
	o := &origin{gate: from.Gate, stream: from.Stream, deliver: func(_ *batch, requests []*request) {
		replies <- bytes.Clone(requests[0].reply)
	}}
	b := r.begin()
	answerable := b.accept(o, &datagram.Route{Peer: netip.AddrPortFrom(from.Addr, 0)}, query)
	b.finish()
	if !answerable {
		return nil, ErrNoReply
	}
	return receive(ctx, replies)
}

// A Family is a kind of address to look up.
type Family uint16

// The families.
const (
	IPv4 = Family(wire.TypeA)
	IPv6 = Family(wire.TypeAAAA)
)

// Lookup resolves name for a connection of the client at addr to port, through the same checks,
// cache and rate limit as its queries. A client that is over its rate is slowed before it is
// blocked. Lookup writes no record and grants no lease: the caller records what it does next.
//
// An error means that no answer could be had for a name that is allowed.
func (r *Resolver) Lookup(ctx context.Context, addr netip.Addr, name policy.Name, port uint16, family Family) (policy.Decision, error) {
	addr = client.Addr(addr)
	usage := r.clients.Usage(addr)
	if !usage.Wait(ctx, client.Queries) {
		who := r.clients.Identify(addr)
		return who.Refuse(policy.Request{Name: name, Port: port, Time: time.Now()}, policy.ReasonRateLimit), nil
	}

	type result struct {
		decision policy.Decision
		err      error
	}
	results := make(chan result, 1)
	req := r.newRequest(&origin{lookup: true, deliver: func(_ *batch, requests []*request) {
		results <- result{requests[0].decision, requests[0].err()}
	}}, addr)
	req.usage, req.port = usage, port
	req.query.Question, req.query.Fault = wire.Question{Name: name, Type: wire.Type(family)}, wire.NoError
	b := r.begin()
	b.serve(req)
	b.finish()

	got, err := receive(ctx, results)
	d := got.decision
	// These are the cache's.
	d.Chain, d.Addrs, d.Admitted = slices.Clone(d.Chain), slices.Clone(d.Addrs), slices.Clone(d.Admitted)
	return d, cmp.Or(err, got.err)
}

func receive[T any](ctx context.Context, from <-chan T) (value T, err error) {
	select {
	case value = <-from:
		return value, nil
	case <-ctx.Done():
		return value, ctx.Err()
	}
}
