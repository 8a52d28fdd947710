//go:build !linux

package gate

import (
	"errors"
	"net"
	"net/netip"
)

func originalDestination(*net.TCPConn) (netip.AddrPort, error) {
	return netip.AddrPort{}, errors.New("enforcement needs Linux")
}

func listNeighbours() []neighbour { return nil }

func stopPacing(net.Listener) {}
