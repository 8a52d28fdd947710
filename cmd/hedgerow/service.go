package main

import (
	"context"
	"net/netip"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/hedgerow-dns/hedgerow/audit"
	"github.com/hedgerow-dns/hedgerow/gate"
	"github.com/hedgerow-dns/hedgerow/policy"
	"github.com/hedgerow-dns/hedgerow/policy/store"
	"github.com/hedgerow-dns/hedgerow/resolver"
	"github.com/hedgerow-dns/hedgerow/resolver/upstream"
)

// serviceFlags are the flags that serve and run share.
func serviceFlags() []cli.Flag {
	return []cli.Flag{
		policyFlag(),
		upstreamFlag(),
		&cli.BoolFlag{Name: "observe", Usage: "let through what the rules would block, and mark it in the log"},
		&cli.StringFlag{
			Name: "audit-log", Usage: "the audit log `FILE`, or - for standard output", TakesFile: true,
			DefaultText: defaultAuditLog,
		},
		&cli.StringFlag{Name: "audit-rotate", Usage: "rotate the log at this `SIZE`", Value: "64MiB"},
		&cli.StringFlag{Name: "audit-keep", Usage: "delete rotated logs past this `LIMIT`, such as 90d or 10GiB", DefaultText: "keep all"},
		&cli.DurationFlag{Name: "max-ttl", Usage: "let answers be cached for at most this `DURATION`", Value: resolver.DefaultMaxTTL},
		&cli.IntFlag{Name: "rate-limit", Usage: "allow each client `N` queries a second, in bursts of ten times that", Value: resolver.DefaultRateLimit},
	}
}

func upstreamFlag() cli.Flag {
	return &cli.StringSliceFlag{
		Name: "upstream", Usage: "the `RESOLVER` for allowed names: IP[:PORT], tcp://IP or tls://IP#NAME",
		DefaultText: "those in /etc/resolv.conf",
	}
}

// A serviceConfig is what a command adds to serviceFlags.
type serviceConfig struct {
	sources   store.Sources // OnLoad is the service's
	auditPath string
	audit     audit.Options    // Rotate, Keep and Warn are the service's
	self      []netip.AddrPort // listeners that an upstream must not lead back to
	allowFrom []netip.Prefix
	quiet     bool // mention only the loads that went wrong
}

// A service is the policy, the log and the resolver, wired together.
type service struct {
	policies *store.Store
	audit    *audit.Log
	machine  *policy.Machine
	resolver *resolver.Resolver
	observe  bool
	loads    *loadReporter
}

func openService(c *cli.Context, config serviceConfig) (*service, error) {
	resolving, err := resolverConfig(c)
	if err != nil {
		return nil, err
	}
	log, err := openAuditLog(c, config.auditPath, config.audit)
	if err != nil {
		return nil, err
	}
	s := &service{audit: log, machine: policy.NewMachine(), observe: resolving.Observe, loads: newLoadReporter(c, log, config.quiet)}
	config.sources.OnLoad = s.loads.record
	if s.policies, err = store.Open(config.sources); err == nil {
		resolving.Policies, resolving.Audit, resolving.Machine = s.policies, s.audit, s.machine
		resolving.Upstream.Self, resolving.AllowFrom = config.self, config.allowFrom
		s.resolver, err = resolver.New(resolving)
	}
	if err != nil {
		log.Close()
		return nil, err
	}
	return s, nil
}

func resolverConfig(c *cli.Context) (resolver.Config, error) {
	config := resolver.Config{Observe: c.Bool("observe"), MaxTTL: c.Duration("max-ttl"), RateLimit: c.Int("rate-limit")}
	if config.MaxTTL < time.Second {
		return config, usagef(c, "--max-ttl must be at least 1s")
	}
	if config.RateLimit < 1 {
		return config, usagef(c, "--rate-limit must be at least 1; to lift it, give a large number")
	}
	var err error
	config.Upstream.Servers, err = parseEach(c, "upstream", upstream.ParseAddress)
	return config, err
}

func openAuditLog(c *cli.Context, path string, options audit.Options) (log *audit.Log, err error) {
	if options.Rotate, err = audit.ParseSize(c.String("audit-rotate")); err != nil {
		return nil, usagef(c, "--audit-rotate: %w", err)
	}
	if options.Keep, err = audit.ParseKeep(c.String("audit-keep")); err != nil {
		return nil, usagef(c, "--audit-keep: %w", err)
	}
	options.Warn = func(message string) { warnf(c, "%s", message) }
	return audit.Open(path, options)
}

// newGate returns a gate that keeps sandboxes from the forbidden listeners.
func (s *service) newGate(forbidden []netip.AddrPort) *gate.Gate {
	return gate.New(gate.Config{
		Policies: s.policies, Audit: s.audit, Machine: s.machine, Resolver: s.resolver, Observe: s.observe, Forbidden: forbidden,
	})
}

// watch applies changes to the files, and tells of them, until ctx ends.
func (s *service) watch(ctx context.Context) {
	// Nothing waits for the reporter, which a stalled standard error can block.
	go s.loads.report(ctx)
	s.policies.Watch(ctx)
}

// close must come after everything that uses the service has stopped.
func (s *service) close() error {
	s.resolver.Close()
	return s.audit.Close()
}
