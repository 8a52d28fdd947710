package main

import (
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/hedgerow-dns/hedgerow/audit"
	"github.com/hedgerow-dns/hedgerow/internal/cmdline"
	"github.com/hedgerow-dns/hedgerow/internal/insight"
	"github.com/hedgerow-dns/hedgerow/internal/insight/render"
	"github.com/hedgerow-dns/hedgerow/internal/terminal"
)

// readingFlags returns a command's own flags, then those of every command that reads the audit log.
func readingFlags(own ...cli.Flag) []cli.Flag {
	return append(own,
		&cli.StringFlag{Name: "domain", Usage: "only hosts that match `PATTERN`, such as example.com or '*.example.com'"},
		&cli.StringFlag{Name: "client", Usage: "only this client `ADDRESS` or range"},
		&cli.StringSliceFlag{Name: "label", Usage: "only clients with the label `KEY=VALUE`"},
		&cli.StringFlag{Name: "since", Usage: "only from this `TIME` on: an age such as 5m or 7d, a date, or a time"},
		&cli.StringFlag{Name: "until", Usage: "only before this `TIME`"},
		auditLogFlag(),
		jsonFlag(),
	)
}

// A reading is one command's pass over the audit log.
type reading struct {
	audit.Reader
	c        *cli.Context
	progress *terminal.Progress
}

// newReading reads readingFlags, and returns any error that f has met.
func newReading(f *flagReader) (*reading, error) {
	f.require(!f.Bool("json") || !f.Bool("csv"), "--json and --csv do not go together")
	f.require(!f.Bool("json") || !f.Bool("markdown"), "--json and --markdown do not go together")
	bar := terminal.NewProgress(f.App.ErrWriter, "Reading the audit log")
	reader := audit.Reader{Path: f.keep(auditLogPath(f.Context)), Filter: parseFilter(f), Progress: bar.Update}
	return &reading{Reader: reader, c: f.Context, progress: bar}, f.err
}

func parseFilter(f *flagReader) (filter audit.Filter) {
	c, now := f.Context, time.Now()
	for _, flag := range []string{"domain", "action", "kind", "client", "label", "since", "until"} {
		if !c.IsSet(flag) {
			continue
		}
		// A CI job that labels its runs would otherwise pass a diff of only those.
		if variable := cmdline.Variable(c, flag); flag == "label" && variable != "" {
			notef(c, "ignoring %s, which is for 'hedgerow run': to filter by label, pass --label", variable)
			continue
		}
		noteFilterVariable(c, flag)
		values := c.StringSlice(flag)
		if values == nil {
			values = []string{c.String(flag)}
		}
		for _, value := range values {
			f.require(value != "", "--%s needs a value", flag) // a script's unset variable must not show everyone's records
			err := filter.Set(flag, value, now)
			f.require(err == nil, "--%s: %w", flag, err)
		}
	}
	f.require(filter.Until.IsZero() || filter.Since.Before(filter.Until), "--since %s is not before --until %s", c.String("since"), c.String("until"))
	return filter
}

// noteFilterVariable says so if a filter comes from the environment, where the user may not see it.
func noteFilterVariable(c *cli.Context, flag string) {
	if variable := cmdline.Variable(c, flag); variable != "" {
		notef(c, "filtered by the environment variable %s=%s", variable, os.Getenv(variable))
	}
}

// analyze gives the picked records to an analysis, and says which policy it is about.
func (rd *reading) analyze(s *insight.Selection, a insight.Analysis) error {
	// Every record is garbage once it is counted. Collecting half as often saves
	// a tenth of the CPU time, for a third more memory.
	debug.SetGCPercent(200)
	if err := rd.finish(s.Scan(rd.c.Context, rd.Reader, a)); err != nil {
		return err
	}
	if s.LoadErr != nil {
		warnf(rd.c, "cannot load these clients' own policy, so using --policy or its default: %v", s.LoadErr)
	} else if s.OwnFile() != "" {
		notef(rd.c, "these clients have their own policy, so this is about %s", s.OwnFile())
	}
	if s.Skipped > 0 {
		notef(rd.c, "not scored: %s under other policies; pick their clients with --client or --label", render.Counted(s.Skipped, "request"))
	}
	return nil
}

// finish ends the progress bar, and reports a log that is missing or has torn lines.
func (rd *reading) finish(result audit.Result, err error) error {
	rd.progress.Done()
	switch {
	case err != nil:
		return err
	case !result.Found:
		return fmt.Errorf("no audit log at %s: 'hedgerow serve' and 'hedgerow run' write one, or name another with --audit-log", rd.Path)
	case result.Torn > 0 && result.Lines == 0:
		return fmt.Errorf("%s is not an audit log: no line of it is a record (one JSON object a line, in UTF-8)", rd.Path)
	}
	rd.warnTorn(result.Torn)
	return nil
}

func (rd *reading) warnTorn(lines int) {
	if lines > 0 {
		warnf(rd.c, "skipped %s in the audit log", render.Counted(lines, "torn line"))
	}
}

func markdownFlag() cli.Flag {
	return &cli.BoolFlag{Name: "markdown", Usage: "print Markdown, for a pull request or a CI job's summary"}
}
