package client

import (
	"net/netip"

	"github.com/vishvananda/netlink"
)

// listNeighbors reads the kernel's ARP and neighbor discovery tables. A
// listing that fails or is cut short shares fewer leases, which is the safe side.
func listNeighbors() (all []neighbor) {
	entries, _ := netlink.NeighList(0, netlink.FAMILY_ALL)
	for _, entry := range entries {
		addr, ok := netip.AddrFromSlice(entry.IP)
		if ok && len(entry.HardwareAddr) > 0 && entry.State&netlink.NUD_NOARP == 0 {
			all = append(all, neighbor{addr.Unmap(), nic{entry.LinkIndex, string(entry.HardwareAddr)}})
		}
	}
	return all
}
