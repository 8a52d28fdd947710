package upstream

import (
	"bufio"
	"context"
	"crypto/tls"
	"net"
	"time"

	"github.com/hedgerow-dns/hedgerow/resolver/internal/wire"
)

const (
	// streamQueries is the most queries outstanding on one connection, which keeps free IDs easy
	// to find.
	streamQueries = 4096
	// streamIdle is how long an unused connection stays open. Longer would save handshakes at the
	// server's expense (RFC 7766 section 6.2.3).
	streamIdle = 10 * time.Second
)

// openStream makes sc a TCP or TLS connection. Queries wait in sendBuf until it is up.
func (sc *serverConn) openStream() {
	ctx, cancel := context.WithCancel(context.Background())
	sc.stop, sc.wake = cancel, make(chan struct{}, 1)
	sc.shard.pool.running.Go(func() {
		conn, err := sc.connect(ctx)
		if err == nil {
			context.AfterFunc(ctx, func() { _ = conn.Close() })
			sc.shard.pool.running.Go(func() { sc.writeStream(ctx, conn) })
			err = sc.readStream(conn)
		}
		sc.shard.lock()
		defer sc.shard.unlock()
		sc.fail(err)
	})
}

func (sc *serverConn) connect(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	conn, err := sc.shard.pool.dial(ctx, "tcp", sc.server.AddrPort)
	if err != nil || sc.server.tls == nil {
		return conn, err
	}
	secure := tls.Client(conn, sc.server.tls)
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return secure, nil
}

func (sc *serverConn) writeStream(ctx context.Context, conn net.Conn) {
	var queries []byte
	for {
		select {
		case <-ctx.Done():
			return
		case <-sc.wake:
		}
		sc.shard.lock()
		sc.connected = true
		queries, sc.sendBuf = sc.sendBuf, queries[:0]
		sc.shard.unlock()
		if _, err := conn.Write(queries); err != nil {
			return // the reader meets the same error, after the replies that came before it
		}
	}
}

func (sc *serverConn) readStream(conn net.Conn) error {
	frames := wire.Frames{Reader: bufio.NewReaderSize(conn, 2+wire.MaxMessage)}
	for {
		_ = conn.SetReadDeadline(time.Now().Add(streamIdle))
		msg, err := frames.Next()
		if err != nil {
			return err
		}
		sc.shard.lock()
		sc.receive(msg)
		for frames.Ready() {
			msg, _ = frames.Next()
			sc.receive(msg)
		}
		sc.shard.unlock()
	}
}
