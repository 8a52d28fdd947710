package gate

import "sync/atomic"

// Stats describes a gate's work since it was made.
type Stats struct {
	Open     int // connections now
	Capacity int // the most there can be, given the descriptor limit

	Connected    uint64 // connections made to destinations
	Refused      uint64 // connections and requests blocked, overflows aside
	Revoked      uint64 // connections closed because they were no longer allowed
	Unreachable  uint64 // allowed, but no address answered
	Unrecorded   uint64 // allowed, but refused because the log could not be written
	AcceptErrors uint64

	// Bytes that clients sent and received, counted when each connection closes.
	Sent, Received int64

	Overflows Overflows
}

// Overflows counts the refusals at each bound.
type Overflows struct {
	Connections       uint64 // the gate was full
	ClientConnections uint64 // the client had its share
	LongMessages      uint64 // too many long hellos or heads at once
}

type counters struct {
	connected, refused, revoked, unreachable, unrecorded, acceptErrors atomic.Uint64
	sent, received                                                     atomic.Int64
}

// Stats returns the current figures.
func (g *Gate) Stats() Stats {
	g.census.mu.Lock()
	defer g.census.mu.Unlock()
	return Stats{
		Open:         g.census.open,
		Capacity:     g.census.capacity,
		Connected:    g.counts.connected.Load(),
		Refused:      g.counts.refused.Load(),
		Revoked:      g.counts.revoked.Load(),
		Unreachable:  g.counts.unreachable.Load(),
		Unrecorded:   g.counts.unrecorded.Load(),
		AcceptErrors: g.counts.acceptErrors.Load(),
		Sent:         g.counts.sent.Load(),
		Received:     g.counts.received.Load(),
		Overflows:    g.census.overflows,
	}
}
