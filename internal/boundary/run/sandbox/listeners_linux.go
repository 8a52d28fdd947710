package sandbox

import (
	"context"
	"net"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hedgerow-dns/hedgerow/internal/boundary/nft"
	"github.com/hedgerow-dns/hedgerow/internal/client"
)

// acceptTimeout bounds the wait for a gate that has stopped accepting, as when out of descriptors.
const acceptTimeout = 2 * time.Second

// awaitAccepted waits until no connection is queued at the gate's listeners. Closing them sooner
// would lose what a command wrote just before it exited, and the record of it.
func (l *Listeners) awaitAccepted() {
	deadline := time.Now().Add(acceptTimeout)
	for _, listener := range l.Gate {
		for hasQueue(listener.(*net.TCPListener)) && time.Now().Before(deadline) {
			time.Sleep(time.Millisecond)
		}
	}
}

func hasQueue(listener *net.TCPListener) (queued bool) {
	raw, _ := listener.SyscallConn()   // fails only for a nil listener
	_ = raw.Control(func(fd uintptr) { // fails only if the listener is closed
		// For a listener, this field is the length of the accept queue.
		info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
		queued = err == nil && info.Unacked > 0
	})
	return queued
}

// adopt takes over the socket at a position in the order that listen makes them.
func (l *Listeners) adopt(fd, position int) error {
	file := os.NewFile(uintptr(fd), "sandbox listener")
	defer file.Close()
	if position == 0 {
		conn, err := net.FilePacketConn(file)
		if udp, ok := conn.(*net.UDPConn); ok {
			l.DNSUDP = append(l.DNSUDP, udp)
		}
		return err
	}
	listener, err := net.FileListener(file)
	switch {
	case err != nil:
	case position == 1:
		l.DNSTCP = append(l.DNSTCP, listener)
	default:
		l.Gate = append(l.Gate, listener)
	}
	return err
}

func (l *Listeners) close() {
	for _, conn := range l.DNSUDP {
		_ = conn.Close()
	}
	for _, listener := range slices.Concat(l.DNSTCP, l.Gate) {
		_ = listener.Close()
	}
}

// ReadRefusals reports the packets that reached no listener, until ctx ends.
func (s *Sandbox) ReadRefusals(ctx context.Context, report func(client.Refusal, int)) error {
	return nft.ReadLog(ctx, s.refused, report)
}
