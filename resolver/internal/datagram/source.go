package datagram

import (
	"net"
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A source is the control message that tells which address a datagram was sent to. Sent back, it
// makes the reply leave from that address, as RFC 2181 section 4.1 requires.
type source struct {
	size    int
	control [unix.SizeofCmsghdr + 24]byte // room for the larger packet info, with its padding
}

// TrackSource makes replies on c leave from the address that was asked. Only a socket bound to
// a wildcard has a choice.
func TrackSource(c *net.UDPConn) error {
	local := c.LocalAddr().(*net.UDPAddr).AddrPort().Addr()
	if !local.IsUnspecified() {
		return nil
	}
	level, option := unix.IPPROTO_IPV6, unix.IPV6_RECVPKTINFO
	if local.Unmap().Is4() {
		level, option = unix.IPPROTO_IP, unix.IP_PKTINFO
	}
	raw, err := c.SyscallConn()
	if err != nil {
		return err
	}
	return setOption(raw, level, option, 1)
}

// received turns the size bytes of packet info from recvmsg into that for sendmsg. The interface is
// cleared where the address does not need it, so that the routing table picks the egress.
func (s *source) received(size int) {
	s.size = size
	if size < unix.CmsgLen(unix.SizeofInet4Pktinfo) {
		s.size = 0
		return
	}
	header, data := (*unix.Cmsghdr)(unsafe.Pointer(&s.control)), unsafe.Pointer(&s.control[unix.CmsgLen(0)])
	if header.Level == unix.IPPROTO_IP {
		info := (*unix.Inet4Pktinfo)(data)
		info.Ifindex, info.Spec_dst = 0, info.Addr
	} else if info := (*unix.Inet6Pktinfo)(data); !netip.AddrFrom16(info.Addr).IsLinkLocalUnicast() {
		info.Ifindex = 0
	}
}
