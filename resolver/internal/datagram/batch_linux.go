package datagram

import (
	"encoding/binary"
	"net"
	"net/netip"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

func listeners() int { return runtime.GOMAXPROCS(0) }

func batchConn(s Socket) rawConn {
	conn, ok := s.(syscall.Conn)
	if !ok {
		return nil
	}
	raw, _ := conn.SyscallConn() // fails only for a nil socket
	return raw
}

// forbidFragments sets DF on IPv4 replies, which are small enough for any real path. They then need
// no IP ID, and a forged ICMP message cannot get them fragmented.
func forbidFragments(c *net.UDPConn) {
	if raw, err := c.SyscallConn(); err == nil {
		_ = setOption(raw, unix.IPPROTO_IP, unix.IP_MTU_DISCOVER, unix.IP_PMTUDISC_PROBE) // the default works too
	}
}

// A batchCall holds the arguments and result of recvmmsg or sendmmsg, so that neither allocates.
type batchCall struct {
	headers []mmsghdr
	slots   []slot
	invoke  func(fd uintptr) bool

	trap  uintptr
	count int
	errno syscall.Errno

	streak int // datagrams read since the socket was last empty
}

type mmsghdr struct {
	unix.Msghdr
	size uint32
}

// A slot is the memory that one header points to.
type slot struct {
	data unix.Iovec
	peer unix.RawSockaddrInet6 // or, in its first bytes, a RawSockaddrInet4
}

func (c *batchCall) read(raw rawConn, messages []Message) (int, error) {
	// The kernel changes only the headers that it fills, so the others stay ready.
	stale := c.count
	if c.reserve(len(messages)) {
		stale = len(messages)
	}
	for i := range stale {
		m := &messages[i]
		c.setHeader(i, m.Data[:cap(m.Data)], unix.SizeofSockaddrInet6, m.Route.source.control[:])
	}
	if _, polled := raw.(descriptor); !polled {
		c.allowPreemption()
	}
	c.trap, c.count = unix.SYS_RECVMMSG, 0
	if err := raw.Read(c.invoke); err != nil {
		return 0, err
	}
	if c.errno != 0 {
		return 0, os.NewSyscallError("recvmmsg", c.errno)
	}
	for i := range c.count {
		m := &messages[i]
		m.Data = m.Data[:c.headers[i].size]
		m.Route.Peer, m.Route.scope = c.slots[i].getPeer()
		m.Route.source.received(int(c.headers[i].Controllen))
	}
	return c.count, nil
}

// longStreak is some milliseconds of work, about the scheduler's own time slice.
const longStreak = 4096

// allowPreemption keeps a flood from starving other goroutines. The runtime's sysmon preempts a busy
// goroutine and polls the network in its place, but once asleep it wakes only for a timer or for a system
// call that the scheduler is told of. A flood that is refused writes no records, so a long streak makes one.
func (c *batchCall) allowPreemption() {
	c.streak += c.count
	if c.streak >= longStreak {
		c.streak = 0
		_, _, _ = unix.Syscall(unix.SYS_GETPID, 0, 0, 0)
	}
}

func (c *batchCall) write(raw rawConn, messages []Message) (int, error) {
	c.reserve(len(messages))
	for i := range messages {
		route := &messages[i].Route
		c.setHeader(i, messages[i].Data, c.slots[i].setPeer(route.Peer, route.scope), route.source.control[:route.source.size])
	}
	c.trap = unix.SYS_SENDMMSG
	if err := raw.Write(c.invoke); err != nil {
		return 0, err
	}
	if c.errno != 0 {
		return 0, os.NewSyscallError("sendmmsg", c.errno)
	}
	return c.count, nil
}

// reserve sizes the call for n messages, and reports whether that took new memory.
func (c *batchCall) reserve(n int) bool {
	grow := n > cap(c.headers)
	if grow {
		c.headers, c.slots, c.invoke = make([]mmsghdr, n, 2*n), make([]slot, 2*n), c.syscall
	}
	c.headers = c.headers[:n]
	return grow
}

func (c *batchCall) setHeader(i int, data []byte, peerSize uint32, control []byte) {
	s, h := &c.slots[i], &c.headers[i]
	s.data.Base = unsafe.SliceData(data)
	s.data.SetLen(len(data))
	h.Msghdr = unix.Msghdr{Iov: &s.data, Iovlen: 1, Namelen: peerSize, Control: unsafe.SliceData(control)}
	h.SetControllen(len(control))
	if peerSize > 0 {
		h.Name = (*byte)(unsafe.Pointer(&s.peer))
	}
}

// syscall makes the call, and reports false to wait for the socket and try again. A write never
// waits: a peer that does not drain its share of the buffer would stall every other. The socket
// does not block, so the scheduler need not be told.
func (c *batchCall) syscall(fd uintptr) bool {
	n, _, errno := unix.RawSyscall6(c.trap, fd, uintptr(unsafe.Pointer(&c.headers[0])), uintptr(len(c.headers)), 0, 0, 0)
	c.count, c.errno = max(int(n), 0), errno
	if errno == unix.EAGAIN && c.trap == unix.SYS_RECVMMSG {
		c.streak = 0
		return false
	}
	return true
}

func (s *slot) port() []byte { return (*[2]byte)(unsafe.Pointer(&s.peer.Port))[:] }

func (s *slot) inet4() *unix.RawSockaddrInet4 {
	return (*unix.RawSockaddrInet4)(unsafe.Pointer(&s.peer))
}

func (s *slot) getPeer() (peer netip.AddrPort, scope uint32) {
	port := binary.BigEndian.Uint16(s.port())
	if s.peer.Family == unix.AF_INET {
		return netip.AddrPortFrom(netip.AddrFrom4(s.inet4().Addr), port), 0
	}
	return netip.AddrPortFrom(netip.AddrFrom16(s.peer.Addr), port), s.peer.Scope_id
}

func (s *slot) setPeer(peer netip.AddrPort, scope uint32) (size uint32) {
	switch addr := peer.Addr(); {
	case addr.Is4():
		*s.inet4(), size = unix.RawSockaddrInet4{Family: unix.AF_INET, Addr: addr.As4()}, unix.SizeofSockaddrInet4
	case addr.Is6():
		s.peer, size = unix.RawSockaddrInet6{Family: unix.AF_INET6, Addr: addr.As16(), Scope_id: scope}, unix.SizeofSockaddrInet6
	}
	binary.BigEndian.PutUint16(s.port(), peer.Port())
	return size
}
