package gate

import (
	"net/netip"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/hedgerow-dns/hedgerow/internal/client"
	"github.com/hedgerow-dns/hedgerow/policy"
)

// A grant is the names that admitted a connection. It outlives their TTLs.
type grant struct {
	names []Lease    // the address belongs to these; one must stay allowed
	named Lease      // what the client asked for, if anything; it must stay allowed too
	addr  netip.Addr // the address that answered
}

func leaseOf(d *policy.Decision) Lease { return Lease{Name: d.Name, Chain: d.Chain} }

// parseHost reads a server name or Host. Nothing, and an IP address, are no name.
func parseHost(host string) (name policy.Name, ok bool) {
	if _, err := netip.ParseAddr(host); err == nil || host == "" {
		return name, true
	}
	// ParseName would map Unicode to a name that the destination does not see.
	if strings.ContainsFunc(host, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return name, false
	}
	name, err := policy.ParseName(host)
	return name, err == nil
}

// evaluate asks the policy in force about a name, which is zero for a bare
// address, and about any address that it was found to have.
func (c *connection) evaluate(l Lease, addrs ...netip.Addr) policy.Decision {
	who := c.gate.clients.Identify(c.source)
	return who.Evaluate(policy.Request{Name: l.Name, Chain: l.Chain, Addrs: addrs, Port: c.target.Port(), Time: time.Now()})
}

// evaluateLeases returns the decision on the target, and the leases that allow it.
// The client may have got them under another of its addresses.
func (c *connection) evaluateLeases() (policy.Decision, []Lease) {
	addr := c.target.Addr()
	leases := c.gate.Leases(c.source, addr)
	if d, allowed := c.evaluateAny(leases, addr); len(allowed) > 0 && !d.WouldBlock {
		return d, allowed
	}
	for _, sibling := range c.gate.clients.Siblings(c.source) {
		leases = append(leases, c.gate.Leases(sibling, addr)...)
	}
	if len(leases) == 0 {
		return c.evaluate(Lease{}, addr), nil
	}
	return c.evaluateAny(leases, addr)
}

// evaluateAny returns the most favourable decision among names, the first of
// equals, and the names that are allowed.
func (c *connection) evaluateAny(names []Lease, addr netip.Addr) (best policy.Decision, allowed []Lease) {
	for i, name := range names {
		d := c.evaluate(name, addr)
		if d.Allowed() {
			allowed = append(allowed, name)
		}
		if i == 0 || d.Allowed() && (!best.Allowed() || best.WouldBlock && !d.WouldBlock) {
			best = d
		}
	}
	return best, allowed
}

// reevaluate returns the block, if there is one now, that ends a grant.
func (c *connection) reevaluate(g grant) *blockError {
	if len(g.names) > 0 {
		if d, _ := c.evaluateAny(g.names, g.addr); !d.Allowed() {
			return &blockError{Decision: d}
		}
	}
	if !g.named.Name.IsZero() {
		if d := c.evaluate(g.named); !d.Allowed() {
			return &blockError{Decision: d}
		}
	}
	return nil
}

// revokeIfBlocked closes the connection if it is no longer allowed.
func (c *connection) revokeIfBlocked() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if block := c.reevaluate(c.grant); block != nil && c.cause == nil {
		c.revoked = block
		c.gate.counts.revoked.Add(1)
		c.abortLocked(errRevoked)
	}
}

// confirm evaluates the grant again before a request is passed on under it. It
// also closes the gap in which a change of policy comes after a decision and
// before revokeIfBlocked can see its grant.
func (c *connection) confirm() error {
	if block := c.reevaluate(c.grant); block != nil {
		return block
	}
	return c.gate.checkLog(c.gate.log.Ready())
}

// addName holds a leased connection to the name that its client has now given.
func (c *connection) addName(name policy.Name) error {
	var named Lease
	if i := slices.IndexFunc(c.grant.names, func(l Lease) bool { return l.Name == name }); i >= 0 {
		named = c.grant.names[i]
		if name != c.opened.Domain { // it needs no look-up, but gets a record
			if err := c.throttle(client.Queries, name); err != nil {
				return err
			}
		}
	} else if !name.IsZero() {
		// The look-up is for the CNAME chain. The address is the lease's, and is checked.
		found, err := c.lookup(c.ctx, name, c.families()[0])
		switch {
		case err != nil:
			return c.unresolved(Lease{Name: name}, err)
		case !found.Allowed() && found.Reason != policy.ReasonPrivateAddress:
			return &blockError{Decision: found.Decision}
		}
		named = leaseOf(&found.Decision)
	}
	c.mu.Lock()
	c.grant.named = named
	c.mu.Unlock()

	if err := c.confirm(); err != nil || name.IsZero() || name == c.opened.Domain {
		return err
	}
	d := c.evaluate(named)
	return c.gate.checkLog(c.gate.log.Write(c.record(&d, c.grant.addr)))
}

// forbids reports whether target is one of Hedgerow's own listeners.
func (g *Gate) forbids(target netip.AddrPort) bool {
	return slices.ContainsFunc(g.config.Forbidden, func(own netip.AddrPort) bool {
		if own.Port() != target.Port() {
			return false
		}
		if addr := client.Addr(own.Addr()); addr.IsValid() && !addr.IsUnspecified() {
			return addr == target.Addr()
		}
		return g.config.Resolver.Config().Machine.Scope(target.Addr(), time.Now()) >= policy.Local
	})
}
