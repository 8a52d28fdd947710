package insight

import (
	"time"

	"github.com/hedgerow-dns/hedgerow/audit"
	"github.com/hedgerow-dns/hedgerow/policy"
)

// A request is as much of a record as it takes to decide it again.
type request struct {
	name   policy.Name
	chain  []policy.Name
	needs  policy.Scope  // the least reach that leaves it an address
	logged policy.Action // what the policy said, even if it was only observed
}

// requestOf reports false for a record that no policy could change: one that is
// not a sandbox's request for a name, or that another guard decided.
func requestOf(r *audit.Record) (request, bool) {
	if (r.Kind != audit.KindDNS && r.Kind != audit.KindConnect) || r.Action == 0 || r.Domain.IsZero() {
		return request{}, false
	}
	switch r.Reason {
	case policy.ReasonRule, policy.ReasonDefault, policy.ReasonCNAME, policy.ReasonPrivateAddress:
	default:
		return request{}, false
	}
	req := request{name: r.Domain, chain: r.Chain, needs: reachNeeded(r), logged: r.Action}
	if r.WouldBlock {
		req.logged = policy.Block
	}
	return req, true
}

func reachNeeded(r *audit.Record) policy.Scope {
	if len(r.Answers)+len(r.Removed) == 0 {
		if r.Reason == policy.ReasonPrivateAddress {
			return policy.Private
		}
		return policy.Public
	}
	// The log may come from another machine, so this one's addresses do not count.
	var elsewhere *policy.Machine
	least := policy.Unusable
	for _, addr := range r.Answers {
		if least = min(least, elsewhere.Scope(addr, r.Time)); least == policy.Public {
			return least
		}
	}
	for _, addr := range r.Removed {
		scope := elsewhere.Scope(addr, r.Time)
		if scope == policy.Public {
			scope = policy.Local // it can only have been removed as that machine's own
		}
		least = min(least, scope)
	}
	return least
}

func (req *request) decide(p *policy.Policy, now time.Time) policy.Verdict {
	return p.Evaluate(policy.Request{Name: req.name, Chain: req.chain, Scope: req.needs, Time: now}).Verdict
}

// clone returns a copy that borrows nothing from a record.
func (req *request) clone() request {
	c := request{name: req.name.Clone(), needs: req.needs, logged: req.logged}
	for _, name := range req.chain {
		c.chain = append(c.chain, name.Clone())
	}
	return c
}
