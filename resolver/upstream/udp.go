package upstream

import (
	"context"
	"encoding/binary"
	"errors"
	"syscall"
	"time"

	"github.com/hedgerow-dns/hedgerow/resolver/internal/datagram"
	"github.com/hedgerow-dns/hedgerow/resolver/internal/wire"
)

// A forger has to guess the source port as well as the ID (RFC 5452 section 9.2). A port for each
// query would cost as much as the query; these keep one from lasting long enough to be found.
const (
	portQueries  = 16
	portLifetime = 100 * time.Millisecond
)

// newUDPReader reads a byte more than the advertised EDNS size, so that an oversized reply shows.
func newUDPReader() *datagram.Reader { return datagram.NewReader(portQueries, wire.MaxDatagram+1) }

// openUDP makes sc a UDP socket on a port that the kernel picks at random. The shard's poller reads
// it where it can; else it gets a goroutine.
func (sc *serverConn) openUDP() (err error) {
	sh, addr := sc.shard, sc.server.AddrPort
	sc.sendBuf = make([]byte, 0, 80*portQueries)
	if addr.Addr().Zone() == "" && sh.canPoll() {
		sc.port, err = sh.poller.Dial(addr, sc)
		sc.stop = func() { sh.poller.Hangup(sc.port) }
		return err
	}
	conn, err := sh.pool.dial(context.Background(), "udp", addr)
	if err != nil {
		return err
	}
	sc.port, sc.stop = datagram.NewConn(conn.(datagram.Socket)), func() { _ = conn.Close() }
	sh.pool.running.Go(func() {
		for reader, closed := newUDPReader(), false; !closed; {
			messages, err := reader.Read(sc.port)
			sh.lock()
			sc.received(messages, err)
			closed = sc.closed
			sh.unlock()
		}
	})
	return nil
}

// canPoll starts the shard's poller if need be, and reports whether there is one.
func (sh *shard) canPoll() bool {
	if sh.poller == nil && sh.pool.polled {
		if poller, err := datagram.NewPoller[*serverConn](); err == nil {
			sh.poller, sh.reader = poller, newUDPReader()
			sh.pool.running.Go(func() { poller.Run(sh.poll) })
		}
	}
	return sh.poller != nil
}

// poll reads the ports that have replies, and reports whether there were any.
func (sh *shard) poll() bool {
	sh.lock()
	defer sh.unlock()
	return sh.poller.Ready(func(sc *serverConn) { sc.received(sh.reader.Read(sc.port)) })
}

func (sc *serverConn) received(messages []datagram.Message, err error) {
	for i := range messages {
		sc.receive(messages[i].Data)
	}
	sc.failUnlessBusy(err)
}

func (sc *serverConn) writeUDP() {
	sh := sc.shard
	sh.messages = sh.messages[:0]
	for rest := sc.sendBuf; len(rest) > 0; {
		end := 2 + int(binary.BigEndian.Uint16(rest))
		sh.messages = append(sh.messages, datagram.Message{Data: rest[2:end]})
		rest = rest[end:]
	}
	sc.sendBuf = sc.sendBuf[:0]
	_, err := sh.writer.Write(sc.port, sh.messages)
	sc.failUnlessBusy(err)
}

// failUnlessBusy treats a full buffer as a lost packet like any other: the call is sent again when due.
func (sc *serverConn) failUnlessBusy(err error) {
	if err != nil && !errors.Is(err, syscall.EAGAIN) {
		sc.fail(err)
	}
}
