package main

import (
	"errors"
	"strconv"

	"github.com/rs/zerolog"
	"github.com/urfave/cli/v2"

	"github.com/hedgerow-dns/hedgerow/internal/cmdline"
	"github.com/hedgerow-dns/hedgerow/internal/insight/render"
	"github.com/hedgerow-dns/hedgerow/internal/terminal"
)

// Results go to c.App.Writer. Messages go through the logger, which escapes them.

// notef tells the user something on standard error.
func notef(c *cli.Context, format string, args ...any) { logger(c).Info().Msgf(format, args...) }

// warnf is notef for something that the user should act on.
func warnf(c *cli.Context, format string, args ...any) { logger(c).Warn().Msgf(format, args...) }

// writeOutcome prints the result of a check, as JSON or with writeText, and exits 1 unless ok.
func writeOutcome(c *cli.Context, ok bool, result any, writeText func() error) (err error) {
	if c.Bool("json") {
		err = render.JSON(c.App.Writer, result)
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

// An exitStatus is an error that sets the exit status and prints nothing: the
// command has already said what there was to say.
type exitStatus int

func (s exitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

// errNegative is the answer "no": blocked, invalid, or differences found.
const errNegative exitStatus = 1

// usagef returns the error for a mistake on the command line, which points to the help.
func usagef(c *cli.Context, format string, args ...any) error {
	return cmdline.Usagef(c.Command, format, args...)
}

// exitCode prints a command's error, if it has one to print, and returns its exit status.
func exitCode(log *zerolog.Logger, err error) int {
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	log.Error().Msg(err.Error())
	return 2 // a usage or I/O error
}
