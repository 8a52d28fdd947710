package gate

import (
	"cmp"
	"encoding/binary"
	"net"
	"net/netip"

	"golang.org/x/sys/unix"
)

// originalDestination asks connection tracking where conn was going before it
// was redirected.
func originalDestination(conn *net.TCPConn) (target netip.AddrPort, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return target, err
	}
	ask := original6
	if addressOf(conn.LocalAddr()).Addr().Is4() {
		ask = original4
	}
	controlErr := raw.Control(func(fd uintptr) { target, err = ask(int(fd)) })
	return target, cmp.Or(controlErr, err)
}

// The unix package has no getsockopt for a socket address, so these two borrow
// the calls for structures that are large enough to hold one. The option has the
// same number in both families.

func original4(fd int) (netip.AddrPort, error) {
	reply, err := unix.GetsockoptIPv6Mreq(fd, unix.SOL_IP, unix.SO_ORIGINAL_DST)
	if err != nil {
		return netip.AddrPort{}, err
	}
	sockaddr := reply.Multiaddr
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte(sockaddr[4:])), binary.BigEndian.Uint16(sockaddr[2:])), nil
}

func original6(fd int) (netip.AddrPort, error) {
	reply, err := unix.GetsockoptIPv6MTUInfo(fd, unix.SOL_IPV6, unix.SO_ORIGINAL_DST)
	if err != nil {
		return netip.AddrPort{}, err
	}
	port := binary.BigEndian.Uint16(binary.NativeEndian.AppendUint16(nil, reply.Addr.Port))
	return netip.AddrPortFrom(netip.AddrFrom16(reply.Addr.Addr).Unmap(), port), nil
}
