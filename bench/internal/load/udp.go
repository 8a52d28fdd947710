//go:build linux

package load

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"runtime"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/sys/unix"
)

// UDP sends the workload until ctx ends or the plan's count is reached, then waits for the replies.
// One socket speaks for all clients, by naming a source address with each packet.
func UDP(ctx context.Context, w Workload, p Plan) (Counts, error) {
	fd, err := socket()
	if err != nil {
		return Counts{}, err
	}
	defer unix.Close(fd)
	sources := make([][]byte, p.Clients)
	for i := range sources {
		sources[i] = unix.PktInfo4(&unix.Inet4Pktinfo{Spec_dst: Client(i).As4()})
	}
	in, out, l := newBatch(), newBatch(), newLedger(w, p)
	out.addressTo(p.Server)

	for lastPacket := time.Duration(0); ; {
		now, due := l.now(), 0
		if l.more(ctx) {
			due = l.due(now)
		} else if l.Lost() == 0 || now-lastPacket > p.patience() {
			return l.Counts, nil
		}
		for i := range due {
			source := sources[l.Sent%len(sources)]
			out.headers[i].Control = &source[0]
			out.headers[i].SetControllen(len(source))
			out.vectors[i].SetLen(len(l.appendQuery(out.data[i][:0], now)))
		}
		if err := out.send(fd, due); err != nil {
			return l.Counts, err
		}
		got, err := in.receive(fd, unix.MSG_DONTWAIT)
		if err != nil {
			return l.Counts, err
		}
		now = l.now()
		for i := range got {
			l.settle(in.packet(i), now)
		}
		switch {
		case due+got > 0:
			lastPacket = now
		case p.Rate == 0 && now-lastPacket > p.patience():
			return l.Counts, nil
		default:
			yield()
		}
	}
}

// due returns how many queries to send now.
func (l *ledger) due(now time.Duration) int {
	n := l.plan.Window - l.Lost()
	if l.plan.Rate > 0 {
		n = 1 + int(now.Seconds()*float64(l.plan.Rate)) - l.Sent
	}
	if l.plan.Count > 0 {
		n = min(n, l.plan.Count-l.Sent)
	}
	return min(n, batchSize)
}

// yield lets the upstream run on this core. The generator never sleeps, because the server would be
// charged for waking it.
func yield() {
	runtime.Gosched()
	_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) // cannot fail
}

// Await asks for host until the server answers it with NOERROR, or ctx ends. It counts the replies.
func Await(ctx context.Context, server netip.AddrPort, host string, every time.Duration) (replies int, _ error) {
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(server))
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	q, reply := pack(host, dns.TypeA, false), make([]byte, packetSize)
	for ctx.Err() == nil {
		if _, err = conn.Write(q.wire); err == nil {
			err = conn.SetReadDeadline(time.Now().Add(100 * time.Millisecond))
		}
		if err == nil {
			_, err = conn.Read(reply)
		}
		if err == nil {
			if replies++; reply[3]&0x0f == dns.RcodeSuccess {
				return replies, nil
			}
			err = errors.New(host + " is " + dns.RcodeToString[int(reply[3]&0x0f)])
		}
		time.Sleep(every)
	}
	return replies, errors.Join(context.Cause(ctx), err)
}
