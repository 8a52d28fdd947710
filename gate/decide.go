package gate

import (
	"net/netip"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/hedgerow-dns/hedgerow/policy"
	"github.com/hedgerow-dns/hedgerow/policy/store"
	"github.com/hedgerow-dns/hedgerow/resolver"
)

// The reasons that the gate adds to those of the policy.
const (
	ReasonRevoked         policy.Reason = "revoked"          // allowed when it opened, and no longer
	ReasonForbidden       policy.Reason = "forbidden"        // one of Hedgerow's own listeners
	ReasonHiddenTarget    policy.Reason = "hidden-target"    // CONNECT, h2c, two names at once
	ReasonMalformed       policy.Reason = "malformed"        // the destination might read it differently
	ReasonConnectionLimit policy.Reason = "connection-limit" // a bound of the client or the gate
)

// A decision is a verdict with what a record needs to account for it.
type decision struct {
	policy.Verdict
	name    policy.Name
	chain   []policy.Name
	removed []netip.Addr
	policy  string // its hash
}

func (d decision) allowed() bool { return d.Action == policy.Allow }

func (d decision) lease() resolver.Lease { return resolver.Lease{Name: d.name, Chain: d.chain} }

func blockedFor(reason policy.Reason) policy.Verdict {
	return policy.Verdict{Action: policy.Block, Reason: reason}
}

// A grant is the names that admitted a connection. It outlives their TTLs.
type grant struct {
	names []resolver.Lease // the address belongs to these; one must stay allowed
	named resolver.Lease   // what the client asked for, if anything; it must stay allowed too
	addr  netip.Addr       // the address that answered
}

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

func (c *connection) identity() store.Client {
	return c.gate.config.Policies.Current().Client(c.source)
}

// decideName applies the policy in force to a name, and to the address, if one
// is given, that the name was found to have.
func (c *connection) decideName(l resolver.Lease, addr netip.Addr) decision {
	p, now := c.identity().Policy, time.Now()
	v := p.Evaluate(policy.Request{Name: l.Name, Chain: l.Chain, Time: now, Observe: c.gate.config.Observe}).Verdict
	d := decision{Verdict: v, name: l.Name, chain: l.Chain, policy: p.Hash()}
	return c.gate.withinReach(d, addr)
}

// decideAddress is for a connection with no name to decide by. Only an
// observing gate lets it through, and only to a public address.
func (c *connection) decideAddress(reason policy.Reason) decision {
	v := blockedFor(reason)
	if c.gate.config.Observe {
		v.Action, v.WouldBlock = policy.Allow, true
	}
	return c.gate.withinReach(decision{Verdict: v, policy: c.identity().Policy.Hash()}, c.target.Addr())
}

func (g *Gate) withinReach(d decision, addr netip.Addr) decision {
	if d.allowed() && addr.IsValid() && !d.Admits(g.config.Machine.Scope(addr, time.Now())) {
		d.Action, d.Reason, d.WouldBlock = policy.Block, policy.ReasonPrivateAddress, false
	}
	return d
}

// decideLease returns the decision on the target, and the leases that allow it.
func (c *connection) decideLease() (decision, []resolver.Lease) {
	leases := c.gate.config.Resolver.Leases(c.source, c.target.Addr())
	if len(leases) == 0 {
		leases = c.siblingLeases()
	}
	if len(leases) == 0 {
		return c.decideAddress(policy.ReasonNoLookup), nil
	}
	return c.decideAny(leases, c.target.Addr())
}

// siblingLeases returns the leases on the target that the client got under its
// other addresses. A card alone does not prove that: one can pass to the next
// sandbox while the kernel still lists the last one's addresses.
func (c *connection) siblingLeases() (leases []resolver.Lease) {
	snapshot := c.gate.config.Policies.Current()
	own := snapshot.Client(c.source)
	for _, addr := range c.gate.neighbours.otherAddresses(c.source) {
		if other := snapshot.Client(addr); other.Policy == own.Policy && other.Labels.Equal(own.Labels) {
			leases = append(leases, c.gate.config.Resolver.Leases(addr, c.target.Addr())...)
		}
	}
	return leases
}

// decideAny returns the most favourable decision among names, the first of
// equals, and the names that are allowed.
func (c *connection) decideAny(names []resolver.Lease, addr netip.Addr) (best decision, allowed []resolver.Lease) {
	for i, name := range names {
		d := c.decideName(name, addr)
		if d.allowed() {
			allowed = append(allowed, name)
		}
		if i == 0 || d.allowed() && (!best.allowed() || best.WouldBlock && !d.WouldBlock) {
			best = d
		}
	}
	return best, allowed
}

// objection returns the decision, if there is one now, that goes against a grant.
func (c *connection) objection(g grant) (d decision, found bool) {
	if len(g.names) > 0 {
		if d, _ = c.decideAny(g.names, g.addr); !d.allowed() {
			return d, true
		}
	}
	if !g.named.Name.IsZero() {
		if d = c.decideName(g.named, netip.Addr{}); !d.allowed() {
			return d, true
		}
	}
	return decision{}, false
}

// review closes the connection if it is no longer allowed.
func (c *connection) review() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if d, found := c.objection(c.grant); found && c.cause == nil {
		c.revoked = d
		c.gate.counts.revoked.Add(1)
		c.abortLocked(errRevoked)
	}
}

// confirm decides the grant again before a request is passed on under it. It
// also closes the gap in which a change of policy comes after a decision and
// before review can see its grant.
func (c *connection) confirm() error {
	if d, found := c.objection(c.grant); found {
		return &refusal{decision: d}
	}
	return c.gate.recordable(c.gate.config.Audit.Ready())
}

// addName holds a leased connection to the name that its client has now given.
func (c *connection) addName(name policy.Name) error {
	var named resolver.Lease
	if i := slices.IndexFunc(c.grant.names, func(l resolver.Lease) bool { return l.Name == name }); i >= 0 {
		named = c.grant.names[i]
	} else if !name.IsZero() {
		r := &route{decision: decision{name: name}, unasked: c.families()}
		// The look-up is for the CNAME chain. The address is the lease's, and is checked.
		switch c.ask(c.ctx, r); {
		case r.err != nil:
			return c.unresolved(r)
		case !r.allowed() && r.Reason != policy.ReasonPrivateAddress:
			return &refusal{decision: r.decision}
		}
		named = r.lease()
	}
	c.mu.Lock()
	c.grant.named = named
	c.mu.Unlock()
	if err := c.confirm(); err != nil || name.IsZero() || name == c.opened.Domain {
		return err
	}
	return c.gate.recordable(c.gate.config.Audit.Write(c.record(c.decideName(named, netip.Addr{}), c.grant.addr)))
}

// forbids reports whether target is one of Hedgerow's own listeners.
func (g *Gate) forbids(target netip.AddrPort) bool {
	return slices.ContainsFunc(g.config.Forbidden, func(own netip.AddrPort) bool {
		if own.Port() != target.Port() {
			return false
		}
		if addr := own.Addr().Unmap().WithZone(""); addr.IsValid() && !addr.IsUnspecified() {
			return addr == target.Addr()
		}
		return g.config.Machine.Scope(target.Addr(), time.Now()) >= policy.Local
	})
}
