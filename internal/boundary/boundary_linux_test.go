package boundary

import (
	"net"
	"testing"

	"golang.org/x/sys/unix"
)

func accepted(t *testing.T, prepare func(net.Listener)) *net.TCPConn {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	prepare(l)
	client, err := net.Dial("tcp", l.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	conn, err := l.AcceptTCP()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = client.Close(), conn.Close() })
	return conn
}

func TestClientsAreNotPaced(t *testing.T) {
	var got string
	raw, _ := accepted(t, stopPacing).SyscallConn()
	_ = raw.Control(func(fd uintptr) { got, _ = unix.GetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION) })
	if got != "reno" {
		t.Errorf("the client's connection uses %q", got)
	}
}

func TestAConnectionThatWasNotRedirectedHasNoTarget(t *testing.T) {
	if target := originalTarget(accepted(t, func(net.Listener) {})); target.Addr.IsValid() {
		t.Errorf("its target is %v", target.Addr)
	}
}
