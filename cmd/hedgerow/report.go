package main

import (
	"github.com/urfave/cli/v2"

	"github.com/hedgerow-dns/hedgerow/internal/insight"
	"github.com/hedgerow-dns/hedgerow/internal/insight/render"
	"github.com/hedgerow-dns/hedgerow/policy"
)

func reportCommand() *cli.Command {
	return &cli.Command{
		Name:  "report",
		Usage: "sum up the audit log: each rule's hits, unused rules, top hosts and users",
		Description: "A rule's hits are the logged requests that it decides in the policy as it is now, so\n" +
			"deleting an unused rule changes none of their verdicts." + examples(
			"hedgerow report --since 30d",
			"hedgerow report --label user=u-12 --by chat",
			`hedgerow report --markdown >> "$GITHUB_STEP_SUMMARY"`,
		),
		Flags: readingFlags(
			policyFlag(),
			&cli.IntFlag{Name: "top", Value: 10, Usage: "list `N` hosts, users and chats"},
			&cli.StringSliceFlag{Name: "by", Usage: "count decisions for each value of the label `KEY`", DefaultText: "user and chat"},
			markdownFlag(),
		),
		Action: report,
	}
}

func report(c *cli.Context) error {
	if err := oneFormat(c, "markdown"); err != nil {
		return err
	}
	if c.Int("top") < 0 {
		return usagef(c, "--top cannot be negative")
	}
	rd, err := newReading(c)
	if err != nil {
		return err
	}
	path, current, err := reportPolicy(c)
	if err != nil {
		return err
	}
	labels := c.StringSlice("by")
	if len(labels) == 0 {
		labels = []string{"user", "chat"}
	}
	reporter := insight.NewReporter(current, labels)
	if err := rd.analyze(insight.NewSelection(current, path), reporter); err != nil {
		return err
	}
	result := reporter.Report(c.Int("top"))
	if c.Bool("json") {
		return writeJSON(c, result)
	}
	return render.NewDocument(c.App.Writer, c.Bool("markdown")).Report(result)
}

// reportPolicy falls back on the starter policy as run does, whose log this may be.
func reportPolicy(c *cli.Context) (string, *policy.Policy, error) {
	path, err := policyPathOrStarter(c)
	if err != nil || path == "" {
		return "", policy.Starter(), err
	}
	p, err := policy.Load(path)
	return path, p, err
}
