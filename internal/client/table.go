// Package client knows who a source address is, which other addresses it has,
// and how much of each rate and shared resource it is using. The resolver, the
// gate and the boundaries all charge one [Table].
package client

import (
	"net/netip"
	"time"

	"github.com/hedgerow-dns/hedgerow/audit"
	"github.com/hedgerow-dns/hedgerow/policy"
	"github.com/hedgerow-dns/hedgerow/policy/store"
)

// maxClients is how many source addresses are remembered. Past it, the least
// recently seen client is evicted, and its rate limits reset.
const maxClients = 65536

// Config is what a [Table] needs. All of it is required.
type Config struct {
	Policies *store.Store
	Audit    *audit.Log
	Machine  *policy.Machine
	Observe  bool
	// RateLimit is each client's queries a second. Its other rates scale with it.
	RateLimit int
}

// A Table holds every client's state. It is safe for concurrent use.
type Table struct {
	config    Config
	epoch     time.Time
	limits    [rateCount]rateLimit
	quotas    [resourceCount]Quota
	usage     *Map[Usage]
	unserved  Usage
	neighbors neighborTable
	refusals  refusalCounter
}

// NewTable returns a table with no clients. Close it before its audit log.
func NewTable(config Config) *Table {
	t := &Table{config: config, epoch: time.Now(), limits: rateLimits(config.RateLimit), usage: NewMap[Usage](maxClients, nil)}
	t.setQuotas()
	t.unserved.table, t.neighbors.list = t, listNeighbors
	return t
}

// Addr returns the one form of a client's address, whichever kind of socket it came through.
func Addr(addr netip.Addr) netip.Addr { return addr.Unmap().WithZone("") }

// An Identity is who a client is at one moment, and the policy that it has.
type Identity struct {
	store.Client
	config *Config
}

// Identify returns who addr is now.
func (t *Table) Identify(addr netip.Addr) Identity {
	return Identity{t.config.Policies.Current().Client(addr), &t.config}
}

// Evaluate decides a request of this client's, under its labels and its policy.
func (id *Identity) Evaluate(req policy.Request) (d policy.Decision) {
	req.Labels, req.Machine, req.Observe = id.Labels, id.config.Machine, id.config.Observe
	d = id.Policy.Evaluate(req)
	d.PolicyFile = id.PolicyFile
	return d
}

// Refuse returns the decision to block a request of this client's, whatever the rules say.
func (id *Identity) Refuse(req policy.Request, reason policy.Reason) policy.Decision {
	req.Labels = id.Labels
	d := id.Policy.Refuse(req, reason)
	d.PolicyFile = id.PolicyFile
	return d
}

// Usage returns what the client at addr is using.
func (t *Table) Usage(addr netip.Addr) *Usage {
	shard := t.usage.Lock(addr)
	defer shard.Unlock()
	u, ok := shard.Get(addr)
	if !ok {
		u = &Usage{table: t}
		shard.Add(addr, u)
	}
	return u
}

// Unserved returns the usage that all sources outside the served ranges share,
// so that they cannot evict or crowd out a client.
func (t *Table) Unserved() *Usage { return &t.unserved }
