//go:build linux

package load

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// TCP sends the workload on one connection for each client, a window of queries in each write,
// until ctx ends.
func TCP(ctx context.Context, w Workload, p Plan) (Counts, error) {
	var group errgroup.Group
	ledgers := make([]*ledger, p.Clients)
	for i := range ledgers {
		share := w
		share.order = w.order[i*len(w.order)/p.Clients : (i+1)*len(w.order)/p.Clients]
		ledgers[i] = newLedger(share, p)
		group.Go(func() (err error) {
			for err == nil && ledgers[i].more(ctx) {
				err = ledgers[i].converse(ctx, Client(i))
			}
			return err
		})
	}
	err := group.Wait()
	var total Counts
	for _, l := range ledgers {
		total.add(l.Counts)
	}
	return total, err
}

// converse uses one connection for as long as the plan allows.
func (l *ledger) converse(ctx context.Context, client netip.Addr) error {
	conn, err := net.DialTCP("tcp", &net.TCPAddr{IP: client.AsSlice()}, net.TCPAddrFromAddrPort(l.plan.Server))
	if err != nil {
		return err
	}
	defer conn.Close()
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	replies, reply := bufio.NewReaderSize(pollingReader{raw}, 1<<16), make([]byte, 1<<16)
	var burst []byte
	for sent := l.plan.Window; ; sent += l.plan.Window {
		now := l.now()
		burst = burst[:0]
		for range l.plan.Window {
			at := len(burst)
			burst = l.appendQuery(append(burst, 0, 0), now)
			binary.BigEndian.PutUint16(burst[at:], uint16(len(burst)-at-2))
		}
		if err := conn.SetDeadline(time.Now().Add(l.plan.patience())); err != nil {
			return err
		}
		if _, err := conn.Write(burst); err != nil {
			return err
		}
		for range l.plan.Window {
			if _, err := io.ReadFull(replies, reply[:2]); err != nil {
				return err
			}
			n, err := io.ReadFull(replies, reply[:binary.BigEndian.Uint16(reply)])
			if err != nil {
				return err
			}
			l.settle(reply[:n], now)
		}
		if !l.more(ctx) || l.plan.PerConnection > 0 && sent+l.plan.Window > l.plan.PerConnection {
			return nil
		}
	}
}

// A pollingReader reads a connection without sleeping; see yield.
type pollingReader struct{ conn syscall.RawConn }

func (r pollingReader) Read(b []byte) (n int, err error) {
	for {
		if err := r.conn.Read(func(fd uintptr) bool {
			n, err = unix.Read(int(fd), b)
			return true
		}); err != nil {
			return 0, err
		}
		if !errors.Is(err, unix.EAGAIN) {
			break
		}
		yield()
	}
	if n <= 0 {
		return 0, cmp.Or(err, io.EOF)
	}
	return n, nil
}
