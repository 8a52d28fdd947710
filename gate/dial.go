package gate

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/hedgerow-dns/hedgerow/audit"
	"github.com/hedgerow-dns/hedgerow/gate/internal/relay"
)

func dialTCP(ctx context.Context, to netip.AddrPort) (*net.TCPConn, error) {
	return new(net.Dialer).DialTCP(ctx, "tcp", netip.AddrPort{}, to)
}

// connect dials a route under a grant.
func (c *connection) connect(g grant, r *route) error {
	won, err := c.race(r)
	if err != nil {
		return err
	}
	c.gate.counts.connected.Add(1)
	c.opened, g.addr = won.record, won.record.Address
	if g.addr != c.target.Addr() && !c.byName() {
		// The other names that were leased the client's address may not have this one.
		g.names = append(g.names[:0], r.lease())
	}
	c.mu.Lock()
	c.server, c.grant = relay.NewStream(won.conn, c.gate.pool, c.account), g
	c.mu.Unlock()
	return cmp.Or(c.ctx.Err(), c.confirm())
}

// An attempt is the dial of one address.
type attempt struct {
	record *audit.Record
	conn   *net.TCPConn
	err    error
}

// A race is the attempts to reach one name. The client cannot fall back by
// itself, since its connect always succeeds at the gate. So the gate does what
// the client would (RFC 8305): it starts on the next address when one fails or
// is slow, and takes the first that answers.
type race struct {
	*connection
	routes  []*route
	tried   []netip.Addr
	results chan attempt
	lookups chan *route
	pending int // dials and look-ups
	tasks   sync.WaitGroup
}

func (c *connection) race(first *route) (attempt, error) {
	ctx, cancel := context.WithTimeout(c.ctx, dialTimeout)
	r := &race{connection: c, routes: []*route{first}, results: make(chan attempt), lookups: make(chan *route)}
	defer r.tasks.Wait()
	defer cancel()
	delay := time.NewTimer(attemptDelay)
	defer delay.Stop()

	var failed error
	for {
		if err := r.startNext(ctx); err != nil {
			return attempt{}, err
		}
		if r.pending == 0 {
			return attempt{}, r.lost(first, failed)
		}
		select {
		case a := <-r.results:
			if r.pending--; a.err == nil {
				return a, nil
			}
			failed = cmp.Or(failed, a.err)
		case found := <-r.lookups:
			r.pending--
			r.routes = append(r.routes, found)
		case <-delay.C:
		case <-ctx.Done():
			return attempt{}, r.lost(first, ctx.Err())
		}
		r.askMore(ctx, first)
		delay.Reset(attemptDelay)
	}
}

func (r *race) lost(first *route, err error) error {
	if len(r.tried) == 0 {
		d := first.decision
		d.Verdict = blockedFor(ReasonForbidden)
		return &refusal{decision: d}
	}
	r.gate.counts.unreachable.Add(1)
	return unreachable(err)
}

// askMore starts the look-ups that the first address would have made needless.
func (r *race) askMore(ctx context.Context, first *route) {
	for i := range first.unasked {
		if first.name.IsZero() {
			break
		}
		more := &route{decision: decision{name: first.name}, unasked: first.unasked[i:]}
		r.pending++
		r.tasks.Go(func() {
			r.ask(ctx, more)
			select {
			case r.lookups <- more:
			case <-ctx.Done():
			}
		})
	}
	first.unasked = nil
}

// startNext records and dials the next address, if there is one.
func (r *race) startNext(ctx context.Context) error {
	d, addr := r.next()
	if !addr.IsValid() {
		return nil
	}
	a := attempt{record: r.record(d, addr)}
	if len(r.tried) > 0 {
		a.record.Message = "after " + r.tried[len(r.tried)-1].String() + " did not answer"
	}
	if err := r.gate.recordable(r.gate.config.Audit.Write(a.record)); err != nil {
		return err
	}
	r.opened, r.tried = a.record, append(r.tried, addr)
	r.pending++
	r.tasks.Go(func() {
		a.conn, a.err = r.gate.dial(ctx, netip.AddrPortFrom(addr, r.target.Port()))
		select {
		case r.results <- a:
		case <-ctx.Done():
			if a.conn != nil {
				_ = a.conn.Close()
			}
		}
	})
	return nil
}

// next takes from the routes in turn, so that a dead family does not hold up the other.
func (r *race) next() (decision, netip.Addr) {
	for i := range r.routes {
		from := r.routes[(len(r.tried)+i)%len(r.routes)]
		for len(from.addrs) > 0 && from.attempts < maxAttempts {
			addr := from.addrs[0]
			from.addrs = from.addrs[1:]
			if !slices.Contains(r.tried, addr) && !r.gate.forbids(netip.AddrPortFrom(addr, r.target.Port())) {
				from.attempts++
				return from.decision, addr
			}
		}
	}
	return decision{}, netip.Addr{}
}
