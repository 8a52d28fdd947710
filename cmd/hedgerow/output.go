package main

import (
	"github.com/urfave/cli/v2"

	"github.com/hedgerow-dns/hedgerow/internal/insight/render"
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
