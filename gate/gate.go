// Package gate holds a sandbox's TCP connections to the policy. It takes a
// connection and where it was going, decides, records, dials the destination
// itself and relays the bytes.
//
// On ports 80 and 443 the name in the client's first bytes decides. On other
// ports the client must hold a lease on the address, which it gets by looking a
// name up, and a name in the first bytes must be allowed as well.
package gate

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/hedgerow-dns/hedgerow/audit"
	"github.com/hedgerow-dns/hedgerow/gate/internal/inspect"
	"github.com/hedgerow-dns/hedgerow/gate/internal/relay"
	"github.com/hedgerow-dns/hedgerow/internal/client"
	"github.com/hedgerow-dns/hedgerow/policy"
	"github.com/hedgerow-dns/hedgerow/resolver"
)

// Config sets up a [Gate].
type Config struct {
	// Resolver is required. The gate looks names up through it, and shares its
	// policies, audit log and limits.
	Resolver *resolver.Resolver
	// Dialer reaches destinations. Nil means TCP from this machine.
	Dialer Dialer
	// Forbidden lists listeners that no rule opens. One on an unspecified
	// address stands for its port on every local address.
	Forbidden []netip.AddrPort
}

// A Dialer opens the connections that the gate has allowed and recorded.
type Dialer interface {
	// Dial connects to addr, which is one of host's. The host is zero only for a
	// bare address that an observing gate lets through.
	Dial(ctx context.Context, host policy.Name, addr netip.AddrPort) (net.Conn, error)
}

type directDialer struct{}

func (directDialer) Dial(ctx context.Context, _ policy.Name, addr netip.AddrPort) (net.Conn, error) {
	return new(net.Dialer).DialTCP(ctx, "tcp", netip.AddrPort{}, addr)
}

// A Target is where a client's connection was going.
type Target struct {
	// Addr is what the client dialed. If it is zero, the client dialed the gate
	// itself, and is refused.
	Addr netip.AddrPort
}

// A Gate decides and relays connections. It is safe for concurrent use.
type Gate struct {
	config  Config
	log     *audit.Log
	clients *client.Table
	holders *client.Map[holder] // of leases
	open    connSet
	pool    *relay.Pool
	counts  counters

	stopRevoking context.CancelFunc
	headTimeout  time.Duration // a field for tests
}

// New returns a gate. Set it as the Gate of the resolver's listeners, so that
// their answers become leases, and close it before the resolver.
func New(config Config) *Gate {
	if config.Dialer == nil {
		config.Dialer = directDialer{}
	}
	ctx, stop := context.WithCancel(context.Background())
	g := &Gate{
		config: config, log: config.Resolver.Config().Audit, clients: config.Resolver.Clients(),
		open:    connSet{conns: map[*connection]struct{}{}},
		holders: client.NewMap(maxHolders, func(_ netip.Addr, h *holder) { h.addrs.Purge() }),
		pool:    relay.NewPool(inspect.MaxMessage), stopRevoking: stop, headTimeout: headTimeout,
	}
	g.open.running.Go(func() { g.revokeOnChange(ctx) })
	return g
}

// Handle takes charge of conn and returns at once. The client is conn's remote
// address. Between two [*net.TCPConn], bytes are spliced in the kernel. A
// connection with no CloseWrite method is closed when the other end half-closes.
func (g *Gate) Handle(conn net.Conn, target Target) {
	source := addressOf(conn.RemoteAddr()).Addr()
	usage := g.clients.Usage(source)
	c := &connection{gate: g, usage: usage, source: source, client: relay.NewStream(conn, g.pool, usage)}
	if !usage.Take(client.Connections, 1) {
		g.clients.Record(client.Refusal{Kind: audit.KindConnect, Reason: policy.ReasonConnectionLimit, Source: source}, 1)
		c.client.Reset()
		return
	}
	c.target = netip.AddrPortFrom(client.Addr(target.Addr.Addr()), target.Addr.Port())
	c.ctx, c.cancel = context.WithCancel(context.Background())
	if !g.open.add(c) {
		c.client.Reset()
		c.release()
		return
	}
	go c.serve(conn)
}

// Serve handles the connections of l until ctx ends, and then closes l. It asks
// target where each was going. Those that are open stay so until [Gate.Close].
func (g *Gate) Serve(ctx context.Context, l net.Listener, target func(net.Conn) Target) error {
	defer l.Close()
	defer context.AfterFunc(ctx, func() { _ = l.Close() })()
	for {
		conn, err := l.Accept()
		switch {
		case err == nil:
			g.Handle(conn, target(conn))
		case ctx.Err() != nil:
			return nil // the listener was closed to stop
		case errors.Is(err, net.ErrClosed):
			return fmt.Errorf("the gate's listener: %w", err)
		default:
			// Most likely out of descriptors, which passes as connections close.
			g.counts.acceptErrors.Add(1)
			time.Sleep(acceptPause)
		}
	}
}

// Close lets clients finish sending for a moment, and then closes and records
// every connection. A second call does nothing.
func (g *Gate) Close() {
	g.stopRevoking()
	g.open.drain()
	g.pool.CloseIdle()
}

// addressOf returns a socket's address in the form that the policy and the leases use.
func addressOf(addr net.Addr) netip.AddrPort {
	var parsed netip.AddrPort
	if tcp, ok := addr.(*net.TCPAddr); ok {
		parsed = tcp.AddrPort()
	} else if addr != nil {
		parsed, _ = netip.ParseAddrPort(addr.String()) // with no address, the client has the main policy
	}
	return netip.AddrPortFrom(client.Addr(parsed.Addr()), parsed.Port())
}

// Stats describes a gate's work since it was made.
type Stats struct {
	Open int // connections now

	Connected    uint64 // connections made to destinations
	Refused      uint64 // connections and requests blocked, overflows aside
	Revoked      uint64 // connections closed because they were no longer allowed
	Unreachable  uint64 // allowed, but no address answered
	Unrecorded   uint64 // allowed, but refused because the log could not be written
	AcceptErrors uint64

	// Bytes that clients sent and received, counted when each connection closes.
	Sent, Received int64
}

type counters struct {
	connected, refused, revoked, unreachable, unrecorded, acceptErrors atomic.Uint64
	sent, received                                                     atomic.Int64
}

// Stats returns the current figures.
func (g *Gate) Stats() Stats {
	return Stats{
		Open:         int(g.clients.Quota(client.Connections).Used.Load()),
		Connected:    g.counts.connected.Load(),
		Refused:      g.counts.refused.Load(),
		Revoked:      g.counts.revoked.Load(),
		Unreachable:  g.counts.unreachable.Load(),
		Unrecorded:   g.counts.unrecorded.Load(),
		AcceptErrors: g.counts.acceptErrors.Load(),
		Sent:         g.counts.sent.Load(),
		Received:     g.counts.received.Load(),
	}
}
