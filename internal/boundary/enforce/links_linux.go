package enforce

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// maxPatterns bounds the rules that every packet of the machine is compared with.
const maxPatterns = 256

// Check compares the patterns with this machine's interfaces. It fails if one
// cannot be enforced, or if enforcing it would cut the machine off.
func (in Interfaces) Check() (warnings []string, err error) {
	if len(in) > maxPatterns {
		return nil, fmt.Errorf("--enforce can be given at most %d times: name the interfaces alike, and give a prefix such as tap*", maxPatterns)
	}
	links, err := netlink.LinkList()
	if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
		return nil, fmt.Errorf("listing interfaces: %w", err)
	}
	for _, pattern := range in {
		if !slices.ContainsFunc(links, func(l netlink.Link) bool { return Interfaces{pattern}.Match(l.Attrs().Name) }) {
			warnings = append(warnings, fmt.Sprintf("no interface matches %s yet; the rules apply as soon as one does", pattern))
		}
	}
	uplinks, err := defaultRouteLinks()
	if err != nil {
		return nil, err
	}
	for _, link := range links {
		attrs := link.Attrs()
		if !in.Match(attrs.Name) {
			continue
		}
		if attrs.Flags&net.FlagLoopback != 0 || slices.Contains(uplinks, attrs.Index) {
			return nil, fmt.Errorf("enforcing %s would cut this machine off: name the bridge, veth or tap that sandboxes are behind", attrs.Name)
		}
		if err := in.checkPort(attrs); err != nil {
			return nil, err
		}
		if attrs.MasterIndex == 0 && !hasAddress(link) {
			warnings = append(warnings, attrs.Name+" has no address, and its sandboxes reach nothing until it has one")
		}
	}
	return warnings, nil
}

// hasAddress reports whether the kernel has somewhere to redirect to.
func hasAddress(link netlink.Link) bool {
	addrs, _ := netlink.AddrList(link, unix.AF_UNSPEC) // a link that is gone has none
	return slices.ContainsFunc(addrs, func(a netlink.Addr) bool { return a.IP.To4() != nil || a.IP.IsGlobalUnicast() })
}

func defaultRouteLinks() ([]int, error) {
	routes, err := netlink.RouteList(nil, unix.AF_UNSPEC)
	if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
		return nil, fmt.Errorf("listing routes: %w", err)
	}
	var indexes []int
	for _, route := range routes {
		if route.Dst != nil {
			if bits, _ := route.Dst.Mask.Size(); bits > 0 {
				continue
			}
		}
		indexes = append(indexes, route.LinkIndex)
		for _, hop := range route.MultiPath {
			indexes = append(indexes, hop.LinkIndex)
		}
	}
	return indexes, nil
}

// checkPort fails for a port of a bridge that is not enforced. Its packets
// reach the rules under the bridge's name, so nothing would match them.
func (in Interfaces) checkPort(port *netlink.LinkAttrs) error {
	if port.MasterIndex == 0 || !in.Match(port.Name) {
		return nil
	}
	master, err := netlink.LinkByIndex(port.MasterIndex)
	if err != nil || in.Match(master.Attrs().Name) {
		return nil //nolint:nilerr // The bridge is gone, and so this is no port.
	}
	return fmt.Errorf("%s is a port of %s, where the rules cannot see it: use --enforce %[2]s", port.Name, master.Attrs().Name)
}

// watchPorts reports enforced interfaces that later become ports of a bridge.
func (f *firewall) watchPorts(ctx context.Context) error {
	reported := map[int]bool{}
	for ctx.Err() == nil { // a subscription ends when it overflows
		subscription, cancel := context.WithCancel(ctx)
		updates := make(chan netlink.LinkUpdate)
		err := netlink.LinkSubscribeWithOptions(updates, subscription.Done(), netlink.LinkSubscribeOptions{ListExisting: true})
		if err != nil {
			cancel()
			return fmt.Errorf("watching interfaces: %w", err)
		}
		for update := range updates {
			link := update.Attrs()
			switch err := f.interfaces.checkPort(link); {
			case err == nil || update.Header.Type == unix.RTM_DELLINK:
				delete(reported, link.Index)
			case !reported[link.Index]:
				reported[link.Index] = true
				f.recordGap(link.Name+" is not enforced", err)
			}
		}
		cancel()
	}
	return nil
}
