package main

import (
	"github.com/urfave/cli/v2"

	"github.com/hedgerow-dns/hedgerow/internal/boundary/enforce"
)

func unenforceCommand() *cli.Command {
	return &cli.Command{
		Name:  "unenforce",
		Usage: "remove the firewall rules that serve --enforce leaves in place",
		Description: "Stop the server first. The sandboxes then reach whatever this machine forwards." + examples(
			"sudo hedgerow unenforce",
		),
		Action: unenforce,
	}
}

func unenforce(c *cli.Context) error {
	interfaces, err := enforce.Remove()
	switch {
	case err != nil:
		return err
	case len(interfaces) == 0:
		notef(c, "no interface was enforced")
	default:
		notef(c, "removed the table inet %s; no longer enforcing %s", enforce.Table, interfaces)
	}
	return nil
}
