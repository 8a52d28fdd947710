package gate

import (
	"net/netip"
	"slices"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/hedgerow-dns/hedgerow/internal/client"
	"github.com/hedgerow-dns/hedgerow/policy"
	"github.com/hedgerow-dns/hedgerow/resolver"
)

const (
	// leaseGrace is how long an address stays leased past its TTL. Many programs resolve once and
	// reconnect much later; longer would leave open an address that has changed hands.
	leaseGrace = 10 * time.Minute

	// maxHolders is how many clients' leases are kept, and maxNames how many names an address has.
	maxHolders = 8192
	maxNames   = 8
)

// A Lease says that an address was given to a client in the answer for Name.
type Lease struct {
	Name  policy.Name
	Chain []policy.Name // shared, and not to be changed

	expires time.Time
}

// Grant leases an answer's addresses to its client. A client at its quota loses
// its own least recently used lease.
func (g *Gate) Grant(a resolver.Answer) {
	a.Client = client.Addr(a.Client)
	shard := g.holders.Lock(a.Client)
	defer shard.Unlock()
	if oldest, h, ok := shard.GetOldest(); ok && oldest != a.Client && h.expire(a.Time) {
		shard.RemoveOldest() // or sandboxes that have ended would keep their share
	}
	h, ok := shard.Get(a.Client)
	if !ok {
		h = g.newHolder(a.Client)
		shard.Add(a.Client, h)
	}
	h.expire(a.Time)
	for _, addr := range a.Addrs {
		h.add(addr.Unmap(), Lease{Name: a.Name, Chain: a.Chain, expires: a.Expires.Add(leaseGrace)})
	}
}

// Leases returns the unexpired leases that the client at source has on addr, newest
// first. They say what was answered, which may no longer be allowed.
func (g *Gate) Leases(source, addr netip.Addr) []Lease {
	source = client.Addr(source)
	shard := g.holders.Lock(source)
	defer shard.Unlock()
	h, ok := shard.Get(source)
	if !ok {
		return nil
	}
	held, _ := h.addrs.Get(addr.Unmap())
	now := time.Now()
	return slices.DeleteFunc(slices.Clone(held), func(l Lease) bool { return now.After(l.expires) })
}

// A holder is one client's leases. Its shard's lock guards it.
type holder struct {
	addrs *simplelru.LRU[netip.Addr, []Lease]
	usage *client.Usage
}

func (g *Gate) newHolder(source netip.Addr) *holder {
	h := &holder{usage: g.clients.Usage(source)}
	// It fails only for a size below one.
	h.addrs, _ = simplelru.NewLRU(int(g.clients.Quota(client.Leases).Each), func(netip.Addr, []Lease) { h.usage.Release(client.Leases, 1) })
	return h
}

func (h *holder) add(addr netip.Addr, lease Lease) {
	held, ok := h.addrs.Peek(addr)
	if !ok && !h.usage.Take(client.Leases, 1) {
		if _, _, evicted := h.addrs.RemoveOldest(); !evicted {
			return
		}
		h.usage.Release(client.Leases, -1) // the new lease takes the evicted one's place
	}
	held = slices.DeleteFunc(held, func(old Lease) bool { return old.Name == lease.Name })
	h.addrs.Add(addr, slices.Insert(held[:min(len(held), maxNames-1)], 0, lease))
}

// expire drops the least recently used addresses while all their leases have run
// out, and reports whether none is left.
func (h *holder) expire(now time.Time) bool {
	for {
		_, held, ok := h.addrs.GetOldest()
		if !ok || slices.ContainsFunc(held, func(l Lease) bool { return !now.After(l.expires) }) {
			return !ok
		}
		h.addrs.RemoveOldest()
	}
}
