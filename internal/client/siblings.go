package client

import (
	"net/netip"
	"slices"
	"sync"
	"time"
)

// Siblings returns the other addresses of the client at addr. A sandbox with both
// families often looks a name up from its IPv4 address, and connects from an IPv6 one.
//
// They must share a NIC, labels and a policy. The NIC alone proves nothing: one
// can pass to the next sandbox while the kernel still lists the last one's addresses.
func (t *Table) Siblings(addr netip.Addr) []netip.Addr {
	snapshot := t.config.Policies.Current()
	own := snapshot.Client(addr)
	return slices.DeleteFunc(sameNIC(t.neighbors.around(addr), addr), func(sibling netip.Addr) bool {
		other := snapshot.Client(sibling)
		return other.Policy != own.Policy || !other.Labels.Equal(own.Labels)
	})
}

// AddNIC declares the addresses of a NIC that the kernel's neighbor table does
// not show, such as one in a sandbox's own namespace. Call it before any traffic.
func (t *Table) AddNIC(addrs ...netip.Addr) {
	n := nic{link: -1 - len(t.neighbors.declared)}
	for _, addr := range addrs {
		t.neighbors.declared = append(t.neighbors.declared, neighbor{addr, n})
	}
}

// A neighbor is an address on one of this machine's links.
type neighbor struct {
	addr netip.Addr
	nic  nic
}

// A nic is a network interface of another machine, container or VM.
type nic struct {
	link int
	mac  string
}

// sameNIC returns the addresses that share a NIC with addr. Only a NIC with
// exactly one IPv4 address gives any: others may front several sandboxes, as with ipvlan.
func sameNIC(all []neighbor, addr netip.Addr) (others []netip.Addr) {
	for _, own := range all {
		if own.addr != addr {
			continue
		}
		ipv4 := 0
		for _, other := range all {
			if other.nic == own.nic && other.addr.Is4() {
				ipv4++
			}
			if other.nic == own.nic && other.addr != addr {
				others = append(others, other.addr)
			}
		}
		if ipv4 != 1 {
			return nil
		}
	}
	return others
}

type neighborTable struct {
	declared []neighbor
	list     func() []neighbor // asks the kernel

	mu     sync.Mutex
	listed time.Time // when the last listing began
	all    []neighbor
}

// around returns the neighbors among which addr would be. A listing from the
// kernel is no older than the call, and callers that wait together share one.
func (n *neighborTable) around(addr netip.Addr) []neighbor {
	if slices.ContainsFunc(n.declared, func(d neighbor) bool { return d.addr == addr }) {
		return n.declared
	}
	asked := time.Now()
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.listed.After(asked) {
		n.listed = time.Now()
		n.all = n.list()
	}
	return n.all
}
