package gate

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"

	"github.com/hedgerow-dns/hedgerow/policy"
	"github.com/hedgerow-dns/hedgerow/resolver"
)

var errNoAddress = errors.New("the name has no address")

// A route is the addresses that a connection may try, in order, and the
// decision that allows them.
type route struct {
	decision
	addrs    []netip.Addr
	unasked  []resolver.Family // where more addresses may be found
	attempts int
	err      error // of the last look-up
}

// families returns both families, the client's choice first.
func (c *connection) families() []resolver.Family {
	if c.target.Addr().Is4() {
		return []resolver.Family{resolver.IPv4, resolver.IPv6}
	}
	return []resolver.Family{resolver.IPv6, resolver.IPv4}
}

// ask looks the route's name up in its next family.
func (c *connection) ask(ctx context.Context, r *route) {
	found, err := c.gate.config.Resolver.Lookup(ctx, c.source, r.name, r.unasked[0])
	if r.unasked, r.err = r.unasked[1:], err; err != nil {
		return
	}
	r.decision = decision{Verdict: found.Verdict, name: r.name, chain: found.Chain, removed: found.Removed, policy: found.Policy}
	if !r.allowed() {
		return
	}
	for _, addr := range found.Addrs {
		if addr = addr.Unmap(); addr == c.target.Addr() {
			r.addrs = slices.Insert(r.addrs, 0, addr)
		} else {
			r.addrs = append(r.addrs, addr)
		}
	}
}

// resolve returns a route to name. The other family is asked only if the
// client's has no address, so most connections need one cached look-up.
func (c *connection) resolve(name policy.Name) (*route, error) {
	r := &route{decision: decision{name: name}, unasked: c.families()}
	var private *refusal
	var failed error
	for len(r.unasked) > 0 {
		switch c.ask(c.ctx, r); {
		case len(r.addrs) > 0:
			return r, nil
		case r.err != nil:
			failed = r.err
		case r.Reason == policy.ReasonPrivateAddress:
			private = &refusal{decision: r.decision}
		case !r.allowed():
			return nil, &refusal{decision: r.decision}
		}
	}
	if private != nil {
		return nil, private
	}
	r.err = cmp.Or(failed, errNoAddress)
	return nil, c.unresolved(r)
}

// unresolved records a name that could not be looked up, as an allow that failed.
func (c *connection) unresolved(r *route) error {
	d := c.decideName(r.lease(), netip.Addr{})
	if !d.allowed() {
		return &refusal{decision: d}
	}
	record := c.record(d, c.target.Addr())
	record.Error = r.err.Error()
	_ = c.gate.config.Audit.Write(record) // nothing opens either way
	c.gate.counts.unreachable.Add(1)
	return unreachable(r.err)
}
