package main

import (
	"iter"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/hedgerow-dns/hedgerow/internal/insight/render"
	"github.com/hedgerow-dns/hedgerow/policy/lint"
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
	reports, err := lint.Files(path, c.String("clients"), time.Now())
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

// warnOfFindings prints the first few lint findings, for commands other than validate.
func warnOfFindings(c *cli.Context, file string, findings iter.Seq[lint.Finding]) {
	for _, line := range lint.Brief(file, findings) {
		warnf(c, "%s", line)
	}
}
