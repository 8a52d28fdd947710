package main

import (
	"iter"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/hedgerow-dns/hedgerow/internal/insight/render"
	"github.com/hedgerow-dns/hedgerow/policy/lint"
	"github.com/hedgerow-dns/hedgerow/policy/store"
)

func validateCommand() *cli.Command {
	return &cli.Command{
		Name:      "validate",
		Usage:     "find the errors and likely mistakes in a policy",
		ArgsUsage: "[FILE]",
		Description: "Lists every error. If there is none, it lists warnings, such as a rule that can never\n" +
			"match, and hints. Exits 1 on an error, or with --strict on a warning." + examples(
			"hedgerow validate",
			"hedgerow validate --strict proposed.policy",
			"hedgerow validate --clients /etc/hedgerow/clients",
		),
		Flags: []cli.Flag{
			policyFlag(), clientsFlag(), jsonFlag(),
			&cli.BoolFlag{Name: "strict", Usage: "fail on warnings too"},
		},
		Action: validate,
	}
}

func validate(c *cli.Context) (err error) {
	path := c.Args().First()
	if !c.Args().Present() {
		if path, err = policyPath(c); err != nil {
			return err
		}
	}
	clients, err := clientsPath(c)
	if err != nil {
		return err
	}
	reports, err := lint.Files(path, clients, time.Now())
	if err != nil {
		return err
	}
	failed := slices.ContainsFunc(reports, func(r lint.Report) bool { return !r.Valid || c.Bool("strict") && r.Warnings > 0 })
	result := struct {
		OK    bool          `json:"ok"`
		Files []lint.Report `json:"files"`
	}{!failed, reports}
	return writeOutcome(c, result.OK, result, func() error { return render.LintReports(c.App.Writer, reports) })
}

// lintAtLoad warns of the mistakes in a policy that a service has loaded. A large
// one is checked in the background, once the service is answering.
func lintAtLoad(c *cli.Context, e store.Event) {
	const large, headStart = 10_000, time.Second
	check := func() { warnOfFindings(c, e.File, lint.Warnings(e.Policy, time.Now())) }
	switch {
	case e.Policy == nil:
	case e.Policy.Len() < large:
		check()
	default:
		time.AfterFunc(headStart, check)
	}
}

// warnOfFindings prints the first few lint findings, for commands other than validate.
func warnOfFindings(c *cli.Context, file string, findings iter.Seq[lint.Finding]) {
	const shown = 10
	count := 0
	for f := range findings {
		switch count++; {
		case count > shown:
			warnf(c, "there are more warnings: 'hedgerow validate' lists them all")
			return
		case f.Line == 0: // a rule from --allow
			warnf(c, "%s", f.Message())
		default:
			warnf(c, "%s:%d: %s", file, f.Line, f.Message())
		}
	}
}
