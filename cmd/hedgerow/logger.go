package main

import (
	"github.com/rs/zerolog"
	"github.com/urfave/cli/v2"

	"github.com/hedgerow-dns/hedgerow/internal/terminal"
)

// logFormatFlag is read by logger. Its command's Action goes through logErrors.
func logFormatFlag() cli.Flag {
	return &cli.StringFlag{Name: "log-format", Usage: "write Hedgerow's own messages in this `FORMAT`: text or json", Value: "text"}
}

func logsJSON(c *cli.Context) bool { return c.String("log-format") == "json" }

// logger returns the logger of messages on standard error.
func logger(c *cli.Context) *zerolog.Logger {
	return new(terminal.NewLogger(c.App.ErrWriter, logsJSON(c)))
}

// logErrors wraps a command that runs a server, so that its error too is in the format of its messages.
func logErrors(action cli.ActionFunc) cli.ActionFunc {
	return func(c *cli.Context) error {
		if format := c.String("log-format"); format != "text" && format != "json" {
			return usagef(c, "--log-format %s: use text or json", format)
		}
		return exitStatus(exitCode(logger(c), withAdvice(c, action(c))))
	}
}
