// Package gate holds a sandbox's TCP connections to the policy. A firewall
// redirects every connection to it; the gate decides, records, dials the
// destination itself and relays the bytes.
//
// On ports 80 and 443 the name in the client's first bytes decides. On other
// ports the address must come from a look-up by the same client, and a name in
// the first bytes must be allowed as well.
package gate

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/hedgerow-dns/hedgerow/audit"
	"github.com/hedgerow-dns/hedgerow/gate/internal/inspect"
	"github.com/hedgerow-dns/hedgerow/gate/internal/relay"
	"github.com/hedgerow-dns/hedgerow/policy"
	"github.com/hedgerow-dns/hedgerow/policy/store"
	"github.com/hedgerow-dns/hedgerow/resolver"
)

// A Resolver gives the gate a name's addresses, and the names under which a
// client was given an address. [resolver.Resolver] is one.
type Resolver interface {
	Lookup(ctx context.Context, client netip.Addr, name policy.Name, f resolver.Family) (resolver.Resolution, error)
	Leases(client, addr netip.Addr) []resolver.Lease
}

// Config is what a [Gate] needs.
type Config struct {
	Policies *store.Store
	Audit    *audit.Log
	Machine  *policy.Machine
	Resolver Resolver

	// Observe lets through, and marks, what the policy would block.
	Observe bool

	// Forbidden lists listeners that no rule opens. One on an unspecified
	// address stands for its port on every local address.
	Forbidden []netip.AddrPort
}

// A Gate decides and relays connections. Its limits span all its listeners.
type Gate struct {
	config     Config
	pool       *relay.Pool
	census     *census
	counts     counters
	neighbours *neighbours

	// Tests replace these.
	origin         func(*net.TCPConn) (netip.AddrPort, error)
	dial           func(context.Context, netip.AddrPort) (*net.TCPConn, error)
	openingTimeout time.Duration
}

// New returns a gate that is ready to serve.
func New(config Config) *Gate {
	return &Gate{
		config:         config,
		pool:           relay.NewPool(inspect.MaxMessage),
		census:         newCensus(capacity(descriptorLimit())),
		neighbours:     &neighbours{list: listNeighbours},
		origin:         originalDestination,
		dial:           dialTCP,
		openingTimeout: openingTimeout,
	}
}

// Serve takes redirected TCP connections from l until ctx ends. It then closes
// l, lets clients finish sending for a moment, and closes and records every
// connection before it returns.
func (g *Gate) Serve(ctx context.Context, l net.Listener) error {
	stopPacing(l)
	ctx, stop := context.WithCancel(ctx)
	open := newRoster()
	var tasks sync.WaitGroup
	tasks.Go(func() { g.revokeOnChange(ctx, open) })
	tasks.Go(func() {
		<-ctx.Done()
		_ = l.Close()
	})
	err := g.accept(ctx, l, open)
	stop()
	tasks.Wait()
	open.drain()
	g.pool.CloseIdle()
	return err
}

func (g *Gate) accept(ctx context.Context, l net.Listener, open *roster) error {
	for {
		conn, err := l.Accept()
		switch tcp, isTCP := conn.(*net.TCPConn); {
		case isTCP:
			g.enter(ctx, tcp, open)
		case err == nil:
			_ = conn.Close()
			return fmt.Errorf("the gate needs a TCP listener, not %T", l)
		case ctx.Err() != nil:
			return nil //nolint:nilerr // The listener was closed to stop.
		case errors.Is(err, net.ErrClosed):
			return fmt.Errorf("the gate's listener: %w", err)
		default:
			// Most likely out of descriptors, which passes as connections close.
			g.counts.acceptErrors.Add(1)
			time.Sleep(acceptPause)
		}
	}
}

// enter starts a connection's goroutine, if there is room for it.
func (g *Gate) enter(ctx context.Context, conn *net.TCPConn, open *roster) {
	source := addressOf(conn.RemoteAddr()).Addr()
	account := g.census.enter(source)
	if account == nil {
		g.recordOverflowsSoon(ctx, open)
		_ = conn.SetLinger(0)
		_ = conn.Close()
		return
	}
	c := &connection{gate: g, roster: open, account: account, source: source, client: relay.NewStream(conn, g.pool, account)}
	// A connection outlives ctx by the time that drain gives it.
	c.ctx, c.cancel = context.WithCancel(context.WithoutCancel(ctx))
	open.add(c)
	go c.serve(conn)
}

// addressOf returns a TCP address in the form that the policy and the leases use.
func addressOf(addr net.Addr) netip.AddrPort {
	tcp, _ := addr.(*net.TCPAddr)
	return netip.AddrPortFrom(tcp.AddrPort().Addr().Unmap().WithZone(""), tcp.AddrPort().Port())
}
