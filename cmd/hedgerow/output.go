package main

import (
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/hedgerow-dns/hedgerow/internal/insight/render"
	"github.com/hedgerow-dns/hedgerow/internal/terminal"
)

// Results go to c.App.Writer. Messages go through notef and warnf, which escape them.

// notef tells the user something on standard error.
func notef(c *cli.Context, format string, args ...any) {
	say(c.App.ErrWriter, terminal.Dim, "hedgerow:", fmt.Sprintf(format, args...))
}

// warnf is notef for something that the user should act on.
func warnf(c *cli.Context, format string, args ...any) {
	say(c.App.ErrWriter, terminal.Yellow, "hedgerow: warning:", fmt.Sprintf(format, args...))
}

func say(w io.Writer, style terminal.Style, prefix, message string) {
	fmt.Fprintln(w, terminal.Colors(w).Paint(style, prefix), terminal.EscapeLines(message))
}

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

// plural returns a count with its noun: "1 rule", "1,000 rules".
func plural(count int, noun string) string { return render.Counted(count, noun) }
