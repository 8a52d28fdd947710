package gate

import (
	"sync/atomic"

	"github.com/hedgerow-dns/hedgerow/internal/client"
)

// Stats describes a gate's work since it was made.
type Stats struct {
	Open int // connections now

	Connected    uint64 // connections made to destinations
	Refused      uint64 // connections and requests blocked, overflows aside
	Revoked      uint64 // connections closed because they were no longer allowed
	Unreachable  uint64 // allowed, but no address answered
	Unrecorded   uint64 // allowed, but refused because the log could not be written
	AcceptErrors uint64

	// Bytes that clients sent and received, counted when each connection closes.
	Sent, Received int64
}

type counters struct {
	connected, refused, revoked, unreachable, unrecorded, acceptErrors atomic.Uint64
	sent, received                                                     atomic.Int64
}

// Stats returns the current figures.
func (g *Gate) Stats() Stats {
	return Stats{
		Open:         int(g.clients.Quota(client.Connections).Used.Load()),
		Connected:    g.counts.connected.Load(),
		Refused:      g.counts.refused.Load(),
		Revoked:      g.counts.revoked.Load(),
		Unreachable:  g.counts.unreachable.Load(),
		Unrecorded:   g.counts.unrecorded.Load(),
		AcceptErrors: g.counts.acceptErrors.Load(),
		Sent:         g.counts.sent.Load(),
		Received:     g.counts.received.Load(),
	}
}
