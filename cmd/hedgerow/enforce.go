package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/hedgerow-dns/hedgerow/audit"
	"github.com/hedgerow-dns/hedgerow/internal/boundary/enforce/firewall"
	"github.com/hedgerow-dns/hedgerow/internal/boundary/nft"
	"github.com/hedgerow-dns/hedgerow/policy"
	"github.com/hedgerow-dns/hedgerow/policy/store"
	"github.com/hedgerow-dns/hedgerow/resolver"
)

// reasonFirewall marks the gap record of a stretch in which the rules did not hold.
const reasonFirewall policy.Reason = "firewall"

func enforceFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "enforce", Usage: "hold all traffic from this `INTERFACE` to the policy; a final * matches a prefix"}
}

func serveEnforce(s *server) error {
	interfaces, err := enforcedInterfaces(s.c)
	if err != nil || len(interfaces) == 0 {
		return err
	}
	// The ports come first: a second server must fail before it touches the table.
	dns, connections, err := listenEnforced(s.c.Context)
	if err != nil {
		return err
	}
	wall, err := firewall.Install(firewall.Config{Interfaces: interfaces, OnRefusal: s.recordRefusal, OnGap: s.recordGap})
	if err != nil {
		return err
	}
	gate := s.newGate(s.forbidden)
	s.measured.Gate, s.measured.Firewall = gate, wall
	s.start(wall.Run)
	s.start(func(ctx context.Context) error { return s.resolver.Serve(ctx, dns) })
	s.start(func(ctx context.Context) error { return gate.Serve(ctx, connections) })
	s.announce("Boundary", interfaces.String()+"; the rules stay after exit, until 'hedgerow unenforce'")
	return nil
}

func enforcedInterfaces(c *cli.Context) (interfaces firewall.Interfaces, err error) {
	if !c.IsSet("enforce") {
		return nil, nil
	}
	if interfaces, err = parseEach(c, "enforce", firewall.ParseInterface); err != nil {
		return nil, err
	}
	if len(interfaces) == 0 {
		return nil, usagef(c, "--enforce needs an interface")
	}
	// Lack of privilege is the likeliest fault, and the ports would report it less clearly.
	if _, err := firewall.Inspect(); err != nil {
		return nil, err
	}
	warnings, err := interfaces.Check()
	for _, warning := range warnings {
		warnf(c, "%s", warning)
	}
	return interfaces, err
}

func listenEnforced(ctx context.Context) (dns resolver.Listener, connections net.Listener, err error) {
	var config net.ListenConfig
	config.SetMultipathTCP(false) // such a socket cannot tell its original destination
	if connections, err = config.Listen(ctx, "tcp", fmt.Sprint(":", firewall.GatePort)); err == nil {
		dns, err = resolver.Listen(netip.AddrPortFrom(netip.IPv6Unspecified(), firewall.ResolverPort))
	}
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		err = fmt.Errorf("%w\nOnly one server can enforce on a machine; give it an --enforce for each interface", err)
	case errors.Is(err, syscall.EACCES):
		err = fmt.Errorf("%w\n--enforce needs CAP_NET_BIND_SERVICE as well as CAP_NET_ADMIN", err)
	}
	dns.Gated = true
	return dns, connections, err
}

func (s *server) recordRefusal(r nft.Refusal) {
	record := packetRecord(r, s.policies.Current().Client(r.Source))
	if r.Reason == firewall.ReasonSource || !r.Source.IsValid() {
		// The address may be another sandbox's, which must not take the blame.
		record.Client, record.Labels, record.Message = netip.Addr{}, nil, r.Origin()
	}
	_ = s.audit.Write(record) // the log tells of its own failures
}

func packetRecord(r nft.Refusal, client store.Client) *audit.Record {
	return &audit.Record{
		Kind: audit.KindPacket, Verdict: policy.Verdict{Action: policy.Block, Reason: policy.Reason(r.Reason)},
		Client: r.Source, Labels: client.Labels,
		Address: r.Destination, Port: r.Port, Protocol: r.Protocol, Count: r.Count,
	}
}

func (s *server) recordGap(gap firewall.Gap) {
	record := &audit.Record{Kind: audit.KindGap, Verdict: policy.Verdict{Reason: reasonFirewall}, Message: gap.Cause}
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
	_ = s.audit.Write(record) // the log tells of its own failures
	// A stalled standard error must not hold up the next restore.
	go warnf(s.c, "%s", message)
}
