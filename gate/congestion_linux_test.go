package gate

import (
	"net"
	"net/netip"
	"testing"

	"golang.org/x/sys/unix"
)

func TestClientsAreNotPaced(t *testing.T) {
	algorithm := make(chan string, 2)
	r := newRig(t, usualRules)
	origin := r.gate.origin
	r.gate.origin = func(conn *net.TCPConn) (netip.AddrPort, error) {
		_ = must(conn.SyscallConn()).Control(func(fd uintptr) {
			algorithm <- must(unix.GetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION))
		})
		return origin(conn)
	}
	r.dial(shared+":80").send(get("bad.test")).wantReply(403, "")
	<-algorithm // that one may have been queued before Serve began
	r.dial(shared+":80").send(get("bad.test")).wantReply(403, "")
	if got := <-algorithm; got != "reno" {
		t.Errorf("the client's connection uses %q", got)
	}
}
