package lab

import (
	"fmt"
	"net"
	"net/netip"
	"testing"
)

// Network is a small world with no route out of it.
//
//	Sandbox                   Gateway                         Internet
//	eth0 10.0.1.2   ──  sb1 10.0.1.1   wan 198.51.100.2  ──  198.51.100.1
//	     fd10:1::2          fd10:1::1      2001:db8:f::2     2001:db8:f::1
//
// Internet also has every address in 203.0.113.0/24, 2001:db8:1::/64 and the
// private 10.99.0.0/24. The gateway forwards everything, so only the code under
// test stands between a sandbox and the internet.
type Network struct {
	Sandbox, Gateway, Internet *Host

	// Upstream is on 198.51.100.1:53, and in the gateway's resolv.conf.
	Upstream *Upstream

	sandboxes int
}

// NewNetwork builds a network with one sandbox.
func NewNetwork(t testing.TB) *Network {
	t.Helper()
	n := &Network{Gateway: NewHost(t), Internet: NewHost(t)}
	n.Internet.Addr, n.Internet.Addr6 = netip.MustParseAddr("198.51.100.1"), netip.MustParseAddr("2001:db8:f::1")
	n.Gateway.Addr, n.Gateway.Addr6 = n.Internet.Addr.Next(), n.Internet.Addr6.Next()
	n.Gateway.Sysctl("net/ipv4/ip_forward", "1")
	n.Gateway.Sysctl("net/ipv6/conf/all/forwarding", "1")
	n.Gateway.attach("wan", n.Internet, "lan")

	n.Internet.Sysctl("net/ipv6/ip_nonlocal_bind", "1")
	n.Internet.Sh(`
		ip route add local 203.0.113.0/24 dev lo
		ip route add local 10.99.0.0/24 dev lo
		ip route add local 2001:db8:1::/64 dev lo
		ip route add 10.0.0.0/16 via 198.51.100.2
		ip route add fd10::/16 via 2001:db8:f::2`)
	n.Upstream = n.Internet.Upstream("198.51.100.1:53")
	n.Sandbox = n.AddSandbox()
	return n
}

// AddSandbox adds the next sandbox. The second is 10.0.2.2 and fd10:2::2,
// behind sb2. A sandbox's resolv.conf names the gateway's end of its link.
func (n *Network) AddSandbox() *Host {
	n.Gateway.t.Helper()
	n.sandboxes++
	h := NewHost(n.Gateway.t)
	h.Addr = netip.MustParseAddr(fmt.Sprintf("10.0.%d.2", n.sandboxes))
	h.Addr6 = netip.MustParseAddr(fmt.Sprintf("fd10:%d::2", n.sandboxes))
	h.attach("eth0", n.Gateway, fmt.Sprint("sb", n.sandboxes))
	return h
}

// attach links h to a router, whose end takes the addresses just below h's.
func (h *Host) attach(name string, router *Host, routerName string) {
	h.t.Helper()
	const configure = "ip addr add %[2]s/24 dev %[1]s; ip addr add %[3]s/64 dev %[1]s nodad; ip link set %[1]s up\n"
	via, via6 := h.Addr.Prev(), h.Addr6.Prev()
	router.Sh(fmt.Sprintf("ip link add %s type veth peer name %s netns %s\n", routerName, name, h.Namespace()) +
		fmt.Sprintf(configure, routerName, via, via6))
	h.Sh(fmt.Sprintf(configure, name, h.Addr, h.Addr6) +
		fmt.Sprintf("ip route add default via %s; ip route add default via %s", via, via6))
	h.SetResolvConf(fmt.Sprintf("nameserver %s\n", via))
	h.waitLink(name)
	router.waitLink(routerName)
}

// waitLink waits for the link-local address, which the kernel adds last.
func (h *Host) waitLink(name string) {
	h.t.Helper()
	Eventually(h.t, "the link "+name, func() bool {
		var addrs []net.Addr
		check(h.t, h.Do(func() error {
			link, err := net.InterfaceByName(name)
			if err == nil {
				addrs, err = link.Addrs()
			}
			return err
		}))
		return len(addrs) == 3
	})
}
