// Package enforce is the boundary of "serve --enforce": it puts network
// interfaces behind a server, with package firewall.
package enforce

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/hedgerow-dns/hedgerow/audit"
	"github.com/hedgerow-dns/hedgerow/internal/boundary"
	"github.com/hedgerow-dns/hedgerow/internal/boundary/enforce/firewall"
	"github.com/hedgerow-dns/hedgerow/policy"
	"github.com/hedgerow-dns/hedgerow/resolver"
	"github.com/hedgerow-dns/hedgerow/server"
)

// Attach installs the firewall's rules, which outlast the server, and attaches their listeners to s.
func Attach(ctx context.Context, s *server.Server, interfaces firewall.Interfaces) error {
	if len(interfaces) == 0 {
		return errors.New("--enforce needs an interface")
	}
	// Lack of privilege is the likeliest fault, and the ports would report it less clearly.
	if _, err := firewall.Inspect(); err != nil {
		return err
	}
	warnings, err := interfaces.Check()
	for _, warning := range warnings {
		s.Logger().Warn().Msg(warning)
	}
	if err != nil {
		return err
	}
	// The ports come first: a second server must fail before it touches the table.
	dns, connections, err := listen(ctx)
	if err != nil {
		return err
	}
	wall, err := firewall.Install(firewall.Config{
		Interfaces: interfaces, OnRefusal: s.Resolver().Clients().Record, OnGap: func(gap firewall.Gap) { recordGap(s, gap) },
	})
	if err != nil {
		return errors.Join(err, dns.Close(), connections.Close())
	}
	s.Attach(server.Boundary{
		DNS: dns, Gate: []net.Listener{connections}, Target: boundary.OriginalTarget, Run: wall.Run,
		Counters: func(report func(name, help string, value uint64)) {
			stats := wall.Stats()
			report("firewall_refused_packets_total", "Packets that the firewall refused.", stats.Refused)
			report("firewall_restores_total", "Times that the firewall's table was put back.", stats.Restores)
		},
	})
	return nil
}

func listen(ctx context.Context) (dns resolver.Listener, connections net.Listener, err error) {
	var config net.ListenConfig
	config.SetMultipathTCP(false) // such a socket cannot tell its original destination
	connections, err = config.Listen(ctx, "tcp", fmt.Sprint(":", firewall.GatePort))
	if err == nil {
		boundary.StopPacing(connections)
		if dns, err = resolver.Listen(netip.AddrPortFrom(netip.IPv6Unspecified(), firewall.ResolverPort)); err != nil {
			_ = connections.Close()
		}
	}
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		err = fmt.Errorf("%w\nOnly one server can enforce on a machine; give it an --enforce for each interface", err)
	case errors.Is(err, syscall.EACCES):
		err = fmt.Errorf("%w\n--enforce needs CAP_NET_BIND_SERVICE as well as CAP_NET_ADMIN", err)
	}
	return dns, connections, err
}

func recordGap(s *server.Server, gap firewall.Gap) {
	record := &audit.Record{Kind: audit.KindGap, Verdict: policy.Verdict{Reason: policy.ReasonFirewall}, Message: gap.Cause}
	if gap.Err == nil {
		record.Message += fmt.Sprintf("; it was back %s after that was noticed", gap.Repair.Round(time.Microsecond))
	}
	if gap.Covered {
		record.Message += "; its locked copy kept the sandboxes in"
	}
	message := record.Message
	if gap.Err != nil {
		record.Error = gap.Err.Error()
		message += ": " + record.Error
	}
	_ = s.Audit().Write(record) // the log reports its own failures
	// A stalled logger must not hold up the next restore.
	go s.Logger().Warn().Msg(message)
}
