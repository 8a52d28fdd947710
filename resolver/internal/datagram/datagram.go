// Package datagram reads and writes UDP in batches. Where the system has no call for that, a batch
// holds one message.
package datagram

import (
	"net"
	"net/netip"
)

// A Socket is the part of a [net.UDPConn] that this package uses.
type Socket interface {
	net.Conn
	ReadMsgUDPAddrPort(b, oob []byte) (n, oobn, flags int, addr netip.AddrPort, err error)
	WriteMsgUDPAddrPort(b, oob []byte, addr netip.AddrPort) (n, oobn int, err error)
}

// A Conn is a Socket made ready for a Reader and a Writer.
type Conn struct {
	Socket
	raw rawConn // nil unless it takes batches
}

// A rawConn is the part of a [syscall.RawConn] that batches need.
type rawConn interface {
	Read(try func(fd uintptr) (done bool)) error
	Write(try func(fd uintptr) (done bool)) error
}

// NewConn wraps s.
func NewConn(s Socket) Conn {
	return Conn{Socket: s, raw: batchConn(s)}
}

// A Message is one datagram.
type Message struct {
	Data  []byte
	Route Route
}

// A Route is the remote and local address of a datagram, and so of its reply.
// It is zero for a message to the peer of a connected socket.
type Route struct {
	Peer   netip.AddrPort
	scope  uint32 // the interface of a link-local Peer
	source source
}

// A Reader owns the buffers that datagrams are read into.
type Reader struct {
	messages []Message
	call     batchCall
}

// NewReader returns a Reader for batches of up to count datagrams, each cut to size bytes.
func NewReader(count, size int) *Reader {
	r := &Reader{messages: make([]Message, count)}
	buffer := make([]byte, count*size)
	for i := range r.messages {
		r.messages[i].Data = buffer[i*size : i*size : (i+1)*size]
	}
	return r
}

// Read waits for a datagram, and returns all that have come. They are valid until the next Read.
func (r *Reader) Read(c Conn) ([]Message, error) {
	if c.raw != nil {
		n, err := r.call.read(c.raw, r.messages)
		return r.messages[:n], err
	}
	m := &r.messages[0]
	n, controlSize, _, peer, err := c.ReadMsgUDPAddrPort(m.Data[:cap(m.Data)], m.Route.source.control[:])
	if err != nil {
		return nil, err
	}
	m.Data, m.Route.Peer = m.Data[:n], peer
	m.Route.source.received(controlSize)
	return r.messages[:1], nil
}

// A Writer sends datagrams. The zero value is ready; it is not safe for concurrent use.
type Writer struct {
	call batchCall
}

// Write sends messages. One that fails does not hold back the rest, which may be for other
// peers: Write returns how many failed, and the last error.
func (w *Writer) Write(c Conn, messages []Message) (failed int, last error) {
	for len(messages) > 0 {
		n, err := w.writeSome(c, messages)
		if err != nil {
			n, last = 1, err
			failed++
		}
		messages = messages[n:]
	}
	return failed, last
}

func (w *Writer) writeSome(c Conn, messages []Message) (int, error) {
	if c.raw != nil {
		return w.call.write(c.raw, messages)
	}
	m := &messages[0]
	_, _, err := c.WriteMsgUDPAddrPort(m.Data, m.Route.source.control[:m.Route.source.size], m.Route.Peer)
	return 1, err
}
