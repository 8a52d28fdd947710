package resolver

import (
	"sync/atomic"

	"github.com/hedgerow-dns/hedgerow/resolver/upstream"
)

// Stats is a Resolver's state, and its counts since it was made. The audit log counts verdicts.
type Stats struct {
	CacheHits, CacheMisses uint64
	CacheEntries           int
	// Unsent counts the UDP replies that the kernel would not take.
	Unsent uint64
	// AcceptErrors counts the failures to accept a connection, as when descriptors run out.
	AcceptErrors uint64
	Upstreams    []upstream.Stats
}

type counters struct {
	cacheHits, cacheMisses, unsent, acceptErrors atomic.Uint64
}

// Stats returns the current figures.
func (r *Resolver) Stats() Stats {
	return Stats{
		CacheHits:    r.counters.cacheHits.Load(),
		CacheMisses:  r.counters.cacheMisses.Load(),
		CacheEntries: r.cache.len(),
		Unsent:       r.counters.unsent.Load(),
		AcceptErrors: r.counters.acceptErrors.Load(),
		Upstreams:    r.upstream.Stats(),
	}
}
