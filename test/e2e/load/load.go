// Package load puts traffic on a running hedgerow, and measures the process.
package load

import (
	"context"
	"maps"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/miekg/dns"

	"github.com/hedgerow-dns/hedgerow/test/lab"
)

// A Client sends queries from one loopback address.
type Client struct {
	Host    *lab.Host
	Server  string     // IP:PORT
	Network string     // "udp" if empty
	From    netip.Addr // the kernel's choice if zero
}

// Connect waits until a server is ready, and returns a client of the address that it suggests.
func Connect(t testing.TB, host *lab.Host, server *lab.Process) Client {
	t.Helper()
	return Client{Host: host, Server: server.WaitServing()}
}

// Dial opens a socket to the server.
func (c Client) Dial(ctx context.Context) (*dns.Conn, error) {
	network, from := "udp", netip.AddrPortFrom(c.From, 0)
	dialer := net.Dialer{Timeout: lab.Patience, LocalAddr: net.UDPAddrFromAddrPort(from)}
	if c.Network == "tcp" {
		network, dialer.LocalAddr = "tcp", net.TCPAddrFromAddrPort(from)
	}
	conn := new(dns.Conn)
	return conn, c.Host.Do(func() (err error) {
		conn.Conn, err = dialer.DialContext(ctx, network, c.Server)
		return err
	})
}

// Query returns a query for a name's IPv4 addresses.
func Query(name string) *dns.Msg { return new(dns.Msg).SetQuestion(dns.Fqdn(name), dns.TypeA) }

func exchange(conn *dns.Conn, name string) (*dns.Msg, error) {
	reply, _, err := (&dns.Client{Timeout: lab.Patience}).ExchangeWithConn(Query(name), conn)
	return reply, err
}

// Ask sends one query, once, and returns the response code and any first
// address, such as "NOERROR 203.0.113.10", or else the error's text.
func (c Client) Ask(name string) string {
	conn, err := c.Dial(context.Background())
	if err != nil {
		return err.Error()
	}
	defer conn.Close()
	reply, err := exchange(conn, name)
	if err != nil {
		return err.Error()
	}
	return outcome(reply)
}

// Want ends the test unless Ask gives want.
func (c Client) Want(t testing.TB, name, want string) {
	t.Helper()
	if got := c.Ask(name); got != want {
		t.Fatalf("%s: got %s, want %s", name, got, want)
	}
}

func outcome(reply *dns.Msg) string {
	for _, record := range reply.Answer {
		if a, ok := record.(*dns.A); ok {
			return dns.RcodeToString[reply.Rcode] + " " + a.A.String()
		}
	}
	return dns.RcodeToString[reply.Rcode]
}

// A Load is a set of workers, each of which sends its next query when the last is answered.
type Load struct {
	// OnReply, if set before Add, sees every reply, one at a time.
	OnReply func(name, outcome string)

	names   func(n int64) string
	ctx     context.Context
	cancel  context.CancelFunc
	sent    atomic.Int64
	workers sync.WaitGroup
	conns   []*dns.Conn

	mu       sync.Mutex
	outcomes map[string]int
}

// New returns a load whose nth query is for names(n). It ends with the test at the latest.
func New(t testing.TB, names func(n int64) string) *Load {
	l := &Load{names: names, outcomes: map[string]int{}}
	l.ctx, l.cancel = context.WithCancel(t.Context())
	t.Cleanup(l.Abort)
	return l
}

// Add starts workers. One that gets no reply counts the error as an outcome, and ends.
func (l *Load) Add(t testing.TB, client Client, workers int) {
	t.Helper()
	for range workers {
		conn, err := client.Dial(l.ctx)
		if err != nil {
			t.Fatal(err)
		}
		l.conns = append(l.conns, conn)
		l.workers.Go(func() { l.work(conn) })
	}
}

func (l *Load) work(conn *dns.Conn) {
	defer conn.Close()
	for l.ctx.Err() == nil {
		name := l.names(l.sent.Add(1))
		reply, err := exchange(conn, name)
		l.mu.Lock()
		if err != nil {
			l.outcomes[err.Error()]++
			l.mu.Unlock()
			return
		}
		l.outcomes[outcome(reply)]++
		if l.OnReply != nil {
			l.OnReply(name, outcome(reply))
		}
		l.mu.Unlock()
	}
}

// Await waits until n more queries have been sent.
func (l *Load) Await(t testing.TB, n int64) {
	t.Helper()
	goal := l.sent.Load() + n
	lab.Eventually(t, "the load to make progress", func() bool { return l.sent.Load() >= goal })
}

// Stop waits for the replies that are due, and returns how often each outcome occurred.
func (l *Load) Stop() map[string]int {
	l.cancel()
	l.workers.Wait()
	return maps.Clone(l.outcomes)
}

// Abort is Stop for a server that will not reply.
func (l *Load) Abort() {
	for _, conn := range l.conns {
		conn.Close()
	}
	l.Stop()
}
