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

// candidates are the addresses that a connection may still try, in order, and
// the decision that allows them.
type candidates struct {
	policy.Decision
	untried  []netip.Addr
	attempts int
}

// families returns both families, the client's choice first.
func (c *connection) families() []resolver.Family {
	if c.target.Addr().Is4() {
		return []resolver.Family{resolver.IPv4, resolver.IPv6}
	}
	return []resolver.Family{resolver.IPv6, resolver.IPv4}
}

// lookup returns the addresses of one family that name may use, the client's choice first.
func (c *connection) lookup(ctx context.Context, name policy.Name, family resolver.Family) (*candidates, error) {
	d, err := c.gate.config.Resolver.Lookup(ctx, c.source, name, c.target.Port(), family)
	found := &candidates{Decision: d}
	for _, addr := range d.Admitted {
		if addr = addr.Unmap(); addr == c.target.Addr() {
			found.untried = slices.Insert(found.untried, 0, addr)
		} else {
			found.untried = append(found.untried, addr)
		}
	}
	return found, err
}

// resolve returns name's addresses, and the families that it did not ask for. The
// other is asked only if the client's has no address, so most connections need
// one cached look-up.
func (c *connection) resolve(name policy.Name) (_ *candidates, unasked []resolver.Family, _ error) {
	var private *blockError
	var failed error
	families, lease := c.families(), Lease{Name: name}
	for i, family := range families {
		found, err := c.lookup(c.ctx, name, family)
		switch {
		case len(found.untried) > 0:
			return found, families[i+1:], nil
		case err != nil:
			failed = err
		case found.Reason == policy.ReasonPrivateAddress:
			private = &blockError{Decision: found.Decision}
		case !found.Allowed():
			return nil, nil, &blockError{Decision: found.Decision}
		default:
			lease.Chain = found.Chain
		}
	}
	if private != nil {
		return nil, nil, private
	}
	return nil, nil, c.unresolved(lease, cmp.Or(failed, errNoAddress))
}

// unresolved records a name that could not be looked up, as an allow that failed.
func (c *connection) unresolved(l Lease, err error) error {
	d := c.evaluate(l)
	if !d.Allowed() {
		return &blockError{Decision: d}
	}
	record := c.record(&d, c.target.Addr())
	record.Error = err.Error()
	_ = c.gate.log.Write(record) // nothing opens either way
	return c.gate.unreachable(err)
}
