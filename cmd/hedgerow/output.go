package main

import (
	"github.com/urfave/cli/v2"

	"github.com/rs/zerolog"

	"github.com/hedgerow-dns/hedgerow/internal/insight/render"
	"github.com/hedgerow-dns/hedgerow/internal/terminal"
)

// Results go to c.App.Writer. Messages go through the logger, which escapes them.

// notef tells the user something on standard error.
func notef(c *cli.Context, format string, args ...any) { logger(c).Info().Msgf(format, args...) }

// warnf is notef for something that the user should act on.
func warnf(c *cli.Context, format string, args ...any) { logger(c).Warn().Msgf(format, args...) }

// writeJSON prints a command's result for --json.
func writeJSON(c *cli.Context, result any) error { return render.JSON(c.App.Writer, result) }

// writeOutcome prints the result of a check, as JSON or with writeText, and exits 1 unless ok.
func writeOutcome(c *cli.Context, ok bool, result any, writeText func() error) (err error) {
	if c.Bool("json") {
		err = writeJSON(c, result)
	} else {
		err = writeText()
	}
	if err == nil && !ok {
		return errNegative
	}
	return err
}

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
