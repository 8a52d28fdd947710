package wire

import (
	"net/netip"

	"github.com/hedgerow-dns/hedgerow/policy"
)

// An Answer is the part of an upstream's reply that answers the question. It never changes, so
// any number of clients can share it.
type Answer struct {
	// Rcode is NoError or NXDomain.
	Rcode Rcode
	// Negative reports that there is no record of the type asked for.
	Negative bool
	// TTL is the lowest in the chain. It is zero for a negative answer with no SOA, which must not
	// be cached (RFC 2308 section 5).
	TTL uint32
	// Chain lists the CNAME targets in order.
	Chain []policy.Name
	// Addrs are the addresses at the end of the chain. They stay apart from the other records
	// because each client's rule decides which of them it gets.
	Addrs []netip.Addr

	packed []byte // the other records, compressed for their position after the question
	spans  []span
	owner  uint16 // the offset, in a reply, of the name that owns Addrs
}

// A span gives the offsets in Answer.packed of one record's TTL and of its end.
type span struct{ ttl, end int }

// Size estimates the bytes that a holds, beyond those that every Answer does.
func (a *Answer) Size() int {
	size := len(a.packed) + 16*len(a.spans) + 24*len(a.Addrs)
	for _, name := range a.Chain {
		size += 16 + len(name.String())
	}
	return size
}
