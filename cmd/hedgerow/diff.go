package main

import (
	"time"

	"github.com/urfave/cli/v2"

	"github.com/hedgerow-dns/hedgerow/internal/insight"
	"github.com/hedgerow-dns/hedgerow/internal/insight/render"
	"github.com/hedgerow-dns/hedgerow/policy"
)

func diffCommand() *cli.Command {
	return &cli.Command{
		Name:      "diff",
		Usage:     "list the logged hosts whose verdict would change under another policy",
		ArgsUsage: "NEW",
		Description: "Replays the audit log under the policy file NEW, CNAME chains and addresses included.\n" +
			"Exits 1 if any verdict would change." + examples(
			"hedgerow diff draft.policy --since 7d",
			"hedgerow diff proposed.policy --policy main.policy --markdown",
		),
		Flags: readingFlags(
			&cli.StringFlag{Name: "policy", Usage: "the policy `FILE` to compare with", TakesFile: true, DefaultText: "the verdicts in the log"},
			markdownFlag(),
		),
		Action: diff,
	}
}

func diff(c *cli.Context) error {
	rd, err := newReading(&flagReader{Context: c})
	if err != nil {
		return err
	}
	draft, err := insight.LoadPolicy(c.Args().First())
	if err != nil {
		return err
	}
	base, err := diffBase(c)
	if err != nil {
		return err
	}
	differ := insight.NewDiffer(base, draft, time.Now())
	if err := rd.analyze(insight.NewSelection(nil, c.Args().First(), c.String("policy")), differ); err != nil {
		return err
	}
	result := differ.Diff()
	return writeOutcome(c, result.Changed == 0, result, func() error {
		return render.NewDocument(c.App.Writer, c.Bool("markdown")).Diff(result)
	})
}

// diffBase returns nil, for the logged verdicts, unless --policy names another
// file: a policy edited in place would never differ from itself.
func diffBase(c *cli.Context) (*policy.Policy, error) {
	if !c.IsSet("policy") || insight.SameFile(c.String("policy"), c.Args().First()) {
		return nil, nil
	}
	return insight.LoadPolicy(c.String("policy"))
}
