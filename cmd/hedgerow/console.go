package main

import (
	"errors"
	"os/signal"
	"slices"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/hedgerow-dns/hedgerow/audit"
	"github.com/hedgerow-dns/hedgerow/internal/admin"
	"github.com/hedgerow-dns/hedgerow/policy/store"
)

func consoleCommand() *cli.Command {
	return &cli.Command{
		Name:  "console",
		Usage: "edit the policy and read the audit log in a browser",
		Description: "It serves the console and the admin API over the same files as serve and run,\n" +
			"with no resolver of its own." + examples(
			"hedgerow console",
			"hedgerow console --policy /etc/hedgerow/policy --connectors /etc/hedgerow/connectors",
			"hedgerow console --admin :8443 --admin-cert cert.pem --admin-key key.pem",
		),
		Flags:  slices.Concat([]cli.Flag{policyFlag(), clientsFlag(), auditLogFlag()}, adminFlags("127.0.0.1:8053")),
		Action: runConsole,
	}
}

func runConsole(c *cli.Context) error {
	ctx, stop := signal.NotifyContext(c.Context, syscall.SIGINT, syscall.SIGTERM)
	defer stop()

	policies, err := openConsolePolicies(c)
	if err != nil {
		return err
	}
	path, err := auditLogPath(c)
	if err != nil {
		return err
	}
	// The log's size and age are for the servers that fill it to manage.
	log, err := audit.Open(path, audit.Options{NoRotate: true, Warn: func(message string) { warnf(c, "%s", message) }})
	if err != nil {
		return err
	}
	server, err := openAdmin(c, admin.Config{Policies: policies, Audit: log})
	if err == nil {
		notef(c, "the console is at %s", server)
		go policies.Watch(ctx)
		err = server.serve(ctx)
	}
	return errors.Join(err, log.Close())
}

// openConsolePolicies records no loads: nothing is in force in this process.
func openConsolePolicies(c *cli.Context) (*store.Store, error) {
	path, err := policyPath(c)
	if err != nil {
		return nil, err
	}
	clients, err := clientsPath(c)
	if err != nil {
		return nil, err
	}
	return store.Open(store.Sources{Policy: path, Clients: clients})
}
