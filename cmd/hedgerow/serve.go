package main

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/hedgerow-dns/hedgerow/internal/terminal"
	"github.com/hedgerow-dns/hedgerow/policy"
	"github.com/hedgerow-dns/hedgerow/policy/store"
)

func serveCommand() *cli.Command {
	return &cli.Command{
		Name:  "serve",
		Usage: "be the DNS resolver of sandboxes, and record every decision",
		Description: "A saved policy or clients file applies at once. SIGHUP reads them again;\n" +
			"SIGTERM answers the queries in hand and exits." + examples(
			"hedgerow serve --listen 127.0.0.1:1053",
			"hedgerow serve --listen 10.0.3.1 --upstream tls://192.0.2.53#dns.example --metrics 127.0.0.1:9153",
			"hedgerow serve --enforce br-sandbox --clients /etc/hedgerow/clients",
		),
		Flags: slices.Concat(
			[]cli.Flag{
				listenFlag(),
				&cli.StringSliceFlag{Name: "allow-from", Usage: "answer only sources in this `RANGE`", DefaultText: "loopback and private ranges"},
				clientsFlag(),
				enforceFlag(),
			},
			serviceFlags(),
			adminFlags(""),
			[]cli.Flag{metricsFlag()},
		),
		Action: serve,
	}
}

func listenFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "listen", Usage: "answer on this `ADDR`, over UDP and TCP", Value: cli.NewStringSlice("127.0.0.1:53")}
}

// serverParts lists what serve can do besides DNS. A part does nothing without
// its flag. With it, the part binds its sockets and calls start and announce.
// A part that makes a gate comes after every part that calls forbid.
func serverParts() []func(*server) error {
	return []func(*server) error{
		serveAdmin,
		serveMetrics,
		serveEnforce,
	}
}

func serve(c *cli.Context) error {
	// Signals are caught from the start: a long first load must not die of a SIGHUP.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	// Nor must the only resolver die because whoever read its messages has gone.
	signal.Ignore(syscall.SIGPIPE)

	s, err := openServer(c)
	if err != nil {
		return err
	}
	s.start(func(ctx context.Context) error {
		for {
			select {
			case <-hangups:
				_ = s.policies.Reload() // the loadReporter tells of each error
			case <-ctx.Done():
				return nil
			}
		}
	})
	return errors.Join(s.run(), s.close())
}

func openServer(c *cli.Context) (*server, error) {
	addrs, err := parseEach(c, "listen", parseDNSAddr)
	if err != nil {
		return nil, err
	}
	config, err := serveConfig(c, addrs)
	if err != nil {
		return nil, err
	}
	s := &server{c: c, banner: terminal.NewTable(c.App.ErrWriter)}
	if s.listeners, err = listenDNS(addrs); err != nil {
		return nil, err
	}
	for _, l := range s.listeners {
		config.self = append(config.self, l.Addr())
		s.announce("Listening", l.Addr().String()+", UDP and TCP")
		s.start(func(ctx context.Context) error { return s.resolver.Serve(ctx, l) })
	}
	if s.service, err = openService(c, config); err != nil {
		return nil, err
	}
	s.announceService(config)
	return s, nil
}

func serveConfig(c *cli.Context, listen []netip.AddrPort) (config serviceConfig, err error) {
	if config.allowFrom, err = parseEach(c, "allow-from", policy.ParseRange); err != nil {
		return config, err
	}
	if config.auditPath, err = auditLogPath(c); err != nil {
		return config, err
	}
	config.sources, err = serveSources(c, listen)
	return config, err
}

func serveSources(c *cli.Context, listen []netip.AddrPort) (sources store.Sources, err error) {
	if sources.Clients, err = clientsPath(c); err != nil {
		return sources, err
	}
	// Other machines and sandboxes are never served by a policy that nobody chose.
	if c.IsSet("enforce") || slices.ContainsFunc(listen, func(a netip.AddrPort) bool { return !a.Addr().IsLoopback() }) {
		sources.Policy, err = policyPath(c)
		return sources, err
	}
	if sources.Policy, err = policyPathOrStarter(c); err != nil || sources.Policy != "" {
		return sources, err
	}
	// The file that init writes takes over from the starter. The console, though,
	// takes a path to mean a file that it can edit.
	if dir, err := configDir(); err == nil && !c.IsSet("admin") {
		sources.Policy, sources.StarterUntilExists = filepath.Join(dir, "policy"), true
	}
	return sources, nil
}
