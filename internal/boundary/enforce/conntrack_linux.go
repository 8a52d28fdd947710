package enforce

import (
	"errors"
	"fmt"
	"net"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// forgetQueries deletes the sandboxes' DNS flows that are, or are not, redirected.
//
// The kernel translates a flow once, at its first packet, and every later one
// keeps it alive. So a stub that keeps its source port would stay on the wrong
// side of a change for good. Other flows are left: their state is what shows
// that a sandbox started them.
func forgetQueries(interfaces Interfaces, redirected bool) error {
	filter := staleQueries{interfaces: interfaces, redirected: redirected, behind: map[string]bool{}}
	for _, family := range []netlink.InetFamily{unix.AF_INET, unix.AF_INET6} {
		_, err := netlink.ConntrackDeleteFilters(netlink.ConntrackTable, family, filter)
		if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
			return fmt.Errorf("clearing tracked DNS flows: %w", err)
		}
	}
	return nil
}

type staleQueries struct {
	interfaces Interfaces
	redirected bool
	behind     map[string]bool // by source address
}

func (s staleQueries) MatchConntrackFlow(flow *netlink.ConntrackFlow) bool {
	return flow.Forward.Protocol == unix.IPPROTO_UDP && flow.Forward.DstPort == dnsPort &&
		(flow.Reverse.SrcPort == ResolverPort) == s.redirected && s.isSandbox(flow.Forward.SrcIP)
}

// isSandbox goes by the route back, since a flow does not name its interface.
func (s staleQueries) isSandbox(source net.IP) bool {
	behind, known := s.behind[string(source)]
	if !known {
		if routes, err := netlink.RouteGet(source); err == nil && len(routes) > 0 {
			link, err := netlink.LinkByIndex(routes[0].LinkIndex)
			behind = err == nil && s.interfaces.Match(link.Attrs().Name)
		}
		s.behind[string(source)] = behind
	}
	return behind
}
