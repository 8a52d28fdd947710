package gate

import (
	"net/netip"
	"sync"
	"time"
)

// A neighbour is an address on one of this machine's links.
type neighbour struct {
	addr netip.Addr
	card card
}

// A card is a network interface of another machine, container or VM.
type card struct {
	link     int
	hardware string
}

// neighbours tells which addresses belong to one sandbox. A sandbox with both
// families often looks a name up from its IPv4 address and connects from an
// IPv6 one, and must find its lease all the same.
type neighbours struct {
	list func() []neighbour

	mu     sync.Mutex
	listed time.Time // when the listing began
	all    []neighbour
}

// otherAddresses returns the addresses that share a card with client. Only a card
// with exactly one IPv4 address gives any: others may front several sandboxes, as with ipvlan.
func (n *neighbours) otherAddresses(client netip.Addr) (others []netip.Addr) {
	all := n.current()
	for _, own := range all {
		if own.addr != client {
			continue
		}
		fours := 0
		for _, other := range all {
			if other.card != own.card {
				continue
			}
			if other.addr.Is4() {
				fours++
			}
			if other.addr != client {
				others = append(others, other.addr)
			}
		}
		if fours != 1 {
			return nil
		}
	}
	return others
}

// current returns a listing no older than the call. Callers that wait together share one.
func (n *neighbours) current() []neighbour {
	asked := time.Now()
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.listed.After(asked) {
		n.listed = time.Now()
		n.all = n.list()
	}
	return n.all
}
