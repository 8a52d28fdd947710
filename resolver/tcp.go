package resolver

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/hedgerow-dns/hedgerow/internal/client"
	"github.com/hedgerow-dns/hedgerow/resolver/internal/datagram"
	"github.com/hedgerow-dns/hedgerow/resolver/internal/wire"
)

const (
	// readTimeout is how long a connection may take over its next whole query. A stub that keeps
	// one open reconnects cheaply, while idle ones use up the quota (RFC 7766 section 6.2.3).
	readTimeout = 10 * time.Second
	// writeTimeout is how long a client may leave its replies unread.
	writeTimeout = 5 * time.Second
	// acceptPause keeps a listener that is out of descriptors from spinning.
	acceptPause = 50 * time.Millisecond
	// keptOutbox is the largest buffer that a connection keeps between writes.
	keptOutbox = 8 << 10
)

func (r *Resolver) serveTCP(ctx context.Context, listener net.Listener, gate Gate) error {
	var running sync.WaitGroup
	defer running.Wait()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			if s := r.newSession(conn, gate); s != nil {
				running.Go(func() { s.serve(ctx) })
			}
		case !errors.Is(err, net.ErrClosed):
			r.counters.acceptErrors.Add(1)
			time.Sleep(acceptPause)
		case ctx.Err() != nil:
			return nil
		default:
			return err
		}
	}
}

// A session is one TCP connection. Replies go out as they become ready, not in the order asked
// (RFC 7766 section 6.2.1.1).
type session struct {
	origin
	resolver *Resolver
	conn     net.Conn
	route    datagram.Route
	usage    *client.Usage

	// writing is held by the goroutine that empties the outbox. The reader takes it for each batch,
	// so it reads no more from a client that is not reading.
	writing sync.Mutex
	spare   []byte

	mu     sync.Mutex
	outbox []byte
}

// newSession returns nil, with conn closed, if its client may have no more connections.
func (r *Resolver) newSession(conn net.Conn, gate Gate) *session {
	s := &session{resolver: r, conn: conn, usage: r.clients.Unserved()}
	s.origin = origin{gate: gate, stream: true, deliver: s.enqueue}
	s.route.Peer, _ = netip.ParseAddrPort(conn.RemoteAddr().String()) // with no address it is not served
	if addr := client.Addr(s.route.Peer.Addr()); r.serves(&s.origin, addr) {
		s.usage = r.clients.Usage(addr)
	}
	if !s.usage.Take(client.DNSConnections, 1) {
		_ = conn.Close()
		return nil
	}
	return s
}

func (s *session) serve(ctx context.Context) {
	defer s.usage.Release(client.DNSConnections, 1)
	defer s.conn.Close()
	defer context.AfterFunc(ctx, func() { _ = s.conn.SetReadDeadline(time.Now()) })()

	frames := wire.Frames{Reader: bufio.NewReaderSize(s.conn, 2+maxQuery)}
	for s.conn.SetReadDeadline(time.Now().Add(readTimeout)) == nil && ctx.Err() == nil {
		msg, err := frames.Next()
		if err != nil {
			break
		}
		s.writing.Lock()
		s.serveBatch(msg, &frames)
		s.drain()
	}
	s.waiting.Wait()
	s.writing.Lock()
	s.drain()
}

// serveBatch serves msg and the queries that have arrived behind it.
func (s *session) serveBatch(msg []byte, frames *wire.Frames) {
	s.resolver.turns <- struct{}{}
	defer func() { <-s.resolver.turns }()
	b := s.resolver.begin()
	b.accept(&s.origin, &s.route, msg)
	for frames.Ready() && !b.full() {
		msg, _ = frames.Next()
		b.accept(&s.origin, &s.route, msg)
	}
	b.finish()
}

// enqueue puts replies in the outbox, and starts a writer unless one is at work.
func (s *session) enqueue(_ *batch, requests []*request) {
	size := 0
	for _, req := range requests {
		size += 2 + len(req.reply)
	}
	if !s.usage.Take(client.UnsentBytes, int64(size)) {
		_ = s.conn.Close()
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, req := range requests {
		s.outbox = append(binary.BigEndian.AppendUint16(s.outbox, uint16(len(req.reply))), req.reply...)
	}
	if s.writing.TryLock() {
		go s.drain()
	}
}

// drain writes until the outbox is empty, and then releases writing, which the caller has taken.
func (s *session) drain() {
	for {
		s.mu.Lock()
		replies := s.outbox
		if len(replies) == 0 {
			s.writing.Unlock() // under mu, so that enqueue either is seen here or sees this
			s.mu.Unlock()
			return
		}
		s.outbox, s.spare = s.spare[:0], nil
		s.mu.Unlock()

		_ = s.conn.SetWriteDeadline(time.Now().Add(writeTimeout))
		if _, err := s.conn.Write(replies); err != nil {
			_ = s.conn.Close()
		}
		s.usage.Release(client.UnsentBytes, int64(len(replies)))
		if cap(replies) <= keptOutbox {
			s.spare = replies
		}
	}
}
