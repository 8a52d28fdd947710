package main

import (
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/hedgerow-dns/hedgerow/policy"
	"github.com/hedgerow-dns/hedgerow/server"
)

// adminFlags are the flags that serve and console share. addr is the default of --admin.
func adminFlags(addr string) []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "admin", Usage: "serve the web console and the admin API on this `ADDR`", Value: addr},
		&cli.StringFlag{
			Name: "admin-token-file", Usage: "the `FILE` that holds the admin token", TakesFile: true,
			DefaultText: "generated into $XDG_STATE_HOME/hedgerow/admin-token",
		},
		&cli.StringFlag{Name: "admin-cert", Usage: "serve them over TLS, with the certificate in this PEM `FILE`", TakesFile: true},
		&cli.StringFlag{Name: "admin-key", Usage: "the PEM `FILE` of that certificate's key", TakesFile: true},
		&cli.BoolFlag{Name: "admin-behind-proxy", Usage: "state that a proxy in front of --admin provides TLS"},
		&cli.StringSliceFlag{Name: "admin-host", Usage: "a `NAME` by which browsers reach the console"},
		&cli.StringFlag{Name: "connectors", Usage: "show the domains that the lists in this `DIR` declare", TakesFile: true},
	}
}

// adminConfig reads adminFlags.
func adminConfig(c *cli.Context) (a *server.Admin, err error) {
	a = &server.Admin{
		CertFile: c.String("admin-cert"), KeyFile: c.String("admin-key"),
		BehindProxy: c.Bool("admin-behind-proxy"), Connectors: c.String("connectors"),
	}
	if c.IsSet("admin-cert") != c.IsSet("admin-key") {
		return nil, usagef(c, "--admin-cert and --admin-key go together")
	}
	if _, err := os.ReadDir(a.Connectors); c.IsSet("connectors") && err != nil {
		return nil, fmt.Errorf("--connectors: %w", err)
	}
	if a.Hosts, err = parseEach(c, "admin-host", policy.ParseName); err != nil {
		return nil, err
	}
	if a.Addr, err = listenAddr(c, "admin"); err != nil {
		return nil, err
	}
	a.CreateToken = !c.IsSet("admin-token-file")
	a.TokenFile, err = statePath(c, "admin-token-file", "admin-token", "the admin token")
	return a, err
}

// describeConsole says where the token is, and never what it is: start-up output ends up in journals.
func describeConsole(s *server.Server, a *server.Admin) string {
	return s.Addrs().AdminURL + " with the token in " + a.TokenFile
}
