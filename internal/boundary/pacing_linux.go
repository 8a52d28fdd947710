package boundary

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// StopPacing has the connections of l send as fast as their clients read. The
// link to a sandbox is inside this machine and cannot be congested, yet where
// BBR is the default it spends a timer and a wake-up on every burst. Reno is the
// one algorithm that every kernel lets every user choose. Failing only costs speed.
func StopPacing(l net.Listener) {
	socket, ok := l.(syscall.Conn)
	if !ok {
		return
	}
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno") })
	}
}
