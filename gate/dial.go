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
	"github.com/hedgerow-dns/hedgerow/policy"
	"github.com/hedgerow-dns/hedgerow/resolver"
)

// connect dials first's addresses under a grant. If they fail or are slow, it
// also tries those that their name has in the unasked families.
func (c *connection) connect(g grant, first *candidates, unasked []resolver.Family) error {
	r := &race{connection: c, sets: []*candidates{first}, unasked: unasked, results: make(chan attempt), lookups: make(chan *candidates)}
	won, err := r.run()
	if err != nil {
		return err
	}
	c.gate.counts.connected.Add(1)
	c.opened, g.addr = won.record, won.record.Address
	if g.addr != c.target.Addr() && !c.byName() {
		// The other names that were leased the client's address may not have this one.
		g.names = append(g.names[:0], leaseOf(&first.Decision))
	}

	c.mu.Lock()
	c.server, c.grant = relay.NewStream(won.conn, c.gate.pool, c.usage), g
	c.mu.Unlock()
	return cmp.Or(c.ctx.Err(), c.confirm())
}

// An attempt is the dial of one address.
type attempt struct {
	record *audit.Record
	conn   net.Conn
	err    error
}

// A race is the attempts to reach one name. The client cannot fall back by
// itself, since its connect always succeeds at the gate. So the gate does what
// the client would (Happy Eyeballs, RFC 8305): it starts on the next address when
// one fails or is slow, and takes the first that answers.
type race struct {
	*connection
	sets    []*candidates
	unasked []resolver.Family
	tried   []netip.Addr
	results chan attempt
	lookups chan *candidates
	pending int // dials and look-ups
	tasks   sync.WaitGroup
}

func (r *race) run() (attempt, error) {
	ctx, cancel := context.WithTimeout(r.ctx, dialTimeout)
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
			return attempt{}, r.lost(failed)
		}
		delay.Reset(attemptDelay)
		select {
		case a := <-r.results:
			r.pending--
			if a.err == nil {
				return a, nil
			}
			failed = cmp.Or(failed, a.err)
		case found := <-r.lookups:
			r.pending--
			r.sets = append(r.sets, found)
		case <-delay.C:
		case <-ctx.Done():
			return attempt{}, r.lost(ctx.Err())
		}
		r.startLookups(ctx)
	}
}

// lost returns the error of a race that no address won. If none was tried, all were forbidden.
func (r *race) lost(err error) error {
	if len(r.tried) == 0 {
		return r.refuse(leaseOf(&r.sets[0].Decision), policy.ReasonForbidden, "")
	}
	return r.gate.unreachable(err)
}

// startLookups starts the look-ups that the first address would have made needless.
func (r *race) startLookups(ctx context.Context) {
	name := r.sets[0].Name
	if name.IsZero() {
		return
	}
	for _, family := range r.unasked {
		r.pending++
		r.tasks.Go(func() {
			found, _ := r.lookup(ctx, name, family) // a failure only means no more addresses
			select {
			case r.lookups <- found:
			case <-ctx.Done():
			}
		})
	}
	r.unasked = nil
}

// startNext records and dials the next address, if there is one.
func (r *race) startNext(ctx context.Context) error {
	d, addr := r.next()
	if d == nil {
		return nil
	}
	a := attempt{record: r.record(d, addr)}
	if len(r.tried) > 0 {
		a.record.Message = "after " + r.tried[len(r.tried)-1].String() + " did not answer"
	}
	if err := r.gate.checkLog(r.gate.log.Write(a.record)); err != nil {
		return err
	}
	r.opened, r.tried = a.record, append(r.tried, addr)
	r.pending++
	r.tasks.Go(func() {
		a.conn, a.err = r.gate.config.Dialer.Dial(ctx, d.Name, netip.AddrPortFrom(addr, r.target.Port()))
		select {
		case r.results <- a:
		case <-ctx.Done():
			if a.err == nil {
				_ = a.conn.Close()
			}
		}
	})
	return nil
}

// next takes from the sets in turn, so that a dead family does not hold up the other.
func (r *race) next() (*policy.Decision, netip.Addr) {
	for i := range r.sets {
		from := r.sets[(len(r.tried)+i)%len(r.sets)]
		for len(from.untried) > 0 && from.attempts < maxAttempts {
			addr := from.untried[0]
			from.untried = from.untried[1:]
			if !slices.Contains(r.tried, addr) && !r.gate.forbids(netip.AddrPortFrom(addr, r.target.Port())) {
				from.attempts++
				return &from.Decision, addr
			}
		}
	}
	return nil, netip.Addr{}
}
