package main

import (
	"time"

	"github.com/urfave/cli/v2"

	"github.com/hedgerow-dns/hedgerow/internal/insight/render"
	"github.com/hedgerow-dns/hedgerow/policy"
	"github.com/hedgerow-dns/hedgerow/policy/explain"
)

func rulesListCommand() *cli.Command {
	return &cli.Command{
		Name: "list", Usage: "list the rules with their numbers",
		Description: "The first rule that matches decides." + examples("hedgerow rules list", "hedgerow rules list --json"),
		Flags:       []cli.Flag{policyFlag(), jsonFlag()},
		Action:      listRules,
	}
}

func listRules(c *cli.Context) error {
	path, err := policyPath(c)
	if err != nil {
		return err
	}
	p, err := policy.Load(path)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		action, private := p.Default()
		return render.JSON(c.App.Writer, struct {
			Default        policy.Action        `json:"default"`
			DefaultPrivate bool                 `json:"default_private,omitempty"`
			Rules          []explain.ListedRule `json:"rules"`
		}{action, private, explain.ListRules(p.Rules())})
	}
	return render.RuleTable(c.App.Writer, p, time.Now())
}
