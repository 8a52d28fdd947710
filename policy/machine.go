package policy

import (
	"net"
	"net/netip"
	"sync/atomic"
	"time"
)

// machineRefresh weighs the cost of listing the interfaces against the time for
// which a new address of this machine passes for someone else's.
const machineRefresh = time.Second

// A Machine knows this machine's own addresses, which are [Local] whatever
// range they are in. It is safe for concurrent use. A nil Machine has none.
type Machine struct {
	list   func() ([]net.Addr, error)
	listed atomic.Int64 // when, in Unix nanoseconds
	own    atomic.Pointer[map[netip.Addr]bool]
}

// NewMachine returns a Machine that follows the network interfaces.
func NewMachine() *Machine { return newMachine(net.InterfaceAddrs) }

func newMachine(list func() ([]net.Addr, error)) *Machine {
	m := &Machine{list: list}
	m.own.Store(new(map[netip.Addr]bool))
	m.refresh()
	return m
}

// Scope classifies addr. An IPv4-mapped, NAT64 or 6to4 address has the scope of
// the IPv4 address inside it.
func (m *Machine) Scope(addr netip.Addr, now time.Time) Scope {
	addr = addr.WithZone("")
	inner := embeddedIPv4(addr)
	var scope Scope
	if inner.Is4() {
		scope = scope4(inner.As4())
	} else {
		scope = scope6(inner)
	}
	if localNAT64.Contains(addr) {
		// The operator chooses where in it the IPv4 address lies, so it is never public.
		scope = max(scope, Private)
	}
	if m != nil && scope < Local {
		if own := m.addresses(now); own[inner] || inner != addr && own[addr] {
			return Local
		}
	}
	return scope
}

// addresses lists the interfaces again when that is due. One caller does it,
// and the others do not wait.
func (m *Machine) addresses(now time.Time) map[netip.Addr]bool {
	last, current := m.listed.Load(), now.UnixNano()
	if time.Duration(current-last).Abs() >= machineRefresh && m.listed.CompareAndSwap(last, current) {
		m.refresh()
	}
	return *m.own.Load()
}

// refresh keeps the last list if it cannot get a new one.
func (m *Machine) refresh() {
	addrs, err := m.list()
	if err != nil {
		return
	}
	own := make(map[netip.Addr]bool, len(addrs))
	for _, a := range addrs {
		if network, ok := a.(*net.IPNet); ok {
			addr, _ := netip.AddrFromSlice(network.IP)
			own[addr.Unmap()] = true
		}
	}
	m.own.Store(&own)
}
